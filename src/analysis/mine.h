/* The --mine filter: stacks reduced to the user's own code. */
#pragma once

#include "analysis/rows.h"

/* Replaces the selection's nodes. A stack that has own frames keeps only those, and any other
 * stays whole, so no cost is lost. Sets `unowned`. */
void mine_reduce(Selection *selection);

/* The lines of the user's own code that have self cost under --mine, the dearest first. */
Rows *rows_own_lines(const Selection *selection);
