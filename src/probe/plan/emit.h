/* Writes the area of stubs for a plan. */
#pragma once

#include "module/area_format.h"
#include "probe/plan/plan.h"

/* Addresses in the target. */
typedef struct {
	uint64_t area, bias;
	uint64_t owner; /* the serial of the runtime's area */
	uint64_t hook, table;
	AreaExtent single_thread_pages;
	uint64_t single_thread_cells; /* the plan's first, within reach of the area; 0 unless there is
	                                 one thread */
	uint32_t first_cell;          /* the board's for the plan's first */
} LoadAddresses;

typedef struct {
	GByteArray *bytes;         /* whole pages, whose number does not depend on any address */
	GArray *patches;           /* as in them; a patch's group is the index of its unit */
	bool *unreachable;         /* by unit: something that it needs is too far away */
	GBytes *multi_thread_code; /* with solo cells: the start of the area as it must be for several
	                              threads */
} EmittedArea;

/* Also sets the offsets in the plan's steps, which it needs: so its first result for a plan tells
 * only the size. No stub leads to that of a unit with one of the `failures`, which may be NULL. */
EmittedArea emit_area(Plan *plan, const LoadAddresses *load, const char *const *failures);
void emitted_area_clear(EmittedArea *emitted);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EmittedArea, emitted_area_clear)

/* The runtime's area. Sets `hook` to its hook's offset. */
GByteArray *emit_agent(uint64_t address, uint64_t serial, AreaExtent table, AreaExtent shm,
                       uint64_t *hook);

/* Where in that area one of its AREAS_MAX KnownArea is. */
uint64_t emit_known_area_offset(uint32_t index);

uint64_t emit_serial(void);
