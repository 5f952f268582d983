/* The --mine filter: stacks reduced to the user's own code. */
#pragma once

#include "table/rows.h"

/* Replaces the selection's nodes. A stack that has own frames keeps only those, and any other
 * stays whole, so no cost is lost. Sets `unowned`. */
void mine_reduce(Selection *selection);

/* The `most` lines of the user's own code that have the highest self cost under --mine. That cost
 * is their total too. */
Rows *rows_own_lines(const Selection *selection, uint32_t most);

/* A compiler can give an instruction a header's line, yet not say where that was inlined. This
 * moves such a frame to its function's file. */
void mine_leave_header(const Profile *profile, const bool *system_files, ProfileFrame *frame);
