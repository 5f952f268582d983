/* The --mine filter: stacks reduced to the user's own code. */
#pragma once

#include "analysis/rows.h"

/* Replaces the selection's nodes. A stack that has own frames keeps only those, and any other
 * stays whole, so no cost is lost. Sets `unowned`. */
void mine_reduce(Selection *selection);

/* The `most` lines of the user's own code that have the highest self cost under --mine. That cost
 * is their total too. */
Rows *rows_own_lines(const Selection *selection, uint32_t most);
