/* Maps and unmaps memory in a held process. */
#pragma once

#include "module/area_format.h"
#include "trace/hooks.h"

typedef struct {
	Hold *hold;
	uint64_t cave;
} Space;

/* Tries nothing in the process: false, with the reason, if its policy does not allow the calls that
 * adding takes, or those that only removing does. */
bool space_open(Space *space, Hold *hold, bool to_add, GError **error);

/* Puts back the bytes that calls are made from, which a killed cgattach may not have. */
void space_tidy(const Space *space);

/* These return an address, or 0 on failure. */

/* Executable, and within reach of a 32-bit displacement from all of `near`, unless that is empty.
 */
uint64_t space_map_code(const Space *space, uint64_t size, AreaExtent near, GError **error);

/* Writable, and empty again in a forked child. */
uint64_t space_map_private(const Space *space, uint64_t size, GError **error);

/* Makes a memory file in the process and maps it. `prepare` is given our own descriptor of it in
 * between, to size it and to keep. */
uint64_t space_map_shared(const Space *space, uint64_t size,
                          bool (*prepare)(void *data, int fd, GError **error), void *data,
                          GError **error);

/* Whether its policy allows space_alias(). */
bool space_may_alias(const Space *space);

/* Maps shared memory once more, in place of `over`. */
bool space_alias(const Space *space, uint64_t shared, AreaExtent over, GError **error);

void space_unmap(const Space *space, AreaExtent extent);
