/* Code that cannot be written without a risk to other processes. A write to a shared mapping would
 * reach them. A write to a hugetlb page that a forked child shares needs another such page, and if
 * none is free the kernel takes the child's, which kills it. So no jump is put into either, though
 * a program may copy jumps there itself. */
#pragma once

#include "probe/patch/address_space.h"

/* The MapsLine, without paths, of such code in a stopped process. */
GArray *shared_code_list(const StopWorld *world);

bool shared_code_overlaps(const GArray *shared, uint64_t start, uint64_t size);

/* Makes writable each of the mappings that has jumps to the ProbeAreas in `areas`, if nothing else
 * maps the pages of those. Moves them from `shared` to the result. */
GArray *shared_code_unprotect(StopWorld *world, GArray *shared, const GPtrArray *areas);

/* Gives such mappings back the permissions that they had. */
void shared_code_protect(StopWorld *world, const GArray *unprotected);
