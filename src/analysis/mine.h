/* The --mine filter: stacks reduced to the user's own code. */
#pragma once

#include "analysis/selection.h"

/* Replaces the selection's nodes. A stack that has own frames keeps only those, and any other
 * stays whole, so no cost is lost. Sets `unowned`. */
void mine_reduce(Selection *selection);
