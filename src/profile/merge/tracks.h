/* Sums what profiles track besides time: allocations, frees and events. Only what every input
 * recorded is kept, since a part would pass for the whole. */
#pragma once

#include "profile/merge/sum.h"

/* Removes the entries of what the sum's counter `tracks` no longer has. Call it between inputs. */
void tracks_drop_partial(ProfileSum *sum);

/* Adds the input's entries. Its threads and stacks must have been added. */
void tracks_add(ProfileSum *sum);
