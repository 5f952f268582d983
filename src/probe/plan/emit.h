/* Generates the bytes of a plan's area (stubs, marks and patches), and those of the agent's. */
#pragma once

#include "module/area_format.h"
#include "probe/plan/plan.h"

/* Where things are in the target. */
typedef struct {
	uint64_t area, bias;
	uint64_t owner;       /* the serial of the agent's area */
	uint64_t hook, table; /* the agent's entry code, and its ThreadTable */
	AreaExtent single_thread_pages;
	uint64_t single_thread_cells; /* the plan's cells near the area; 0 unless single-threaded */
	uint32_t first_cell;          /* the shared memory's number for the plan's first cell */
} LoadAddresses;

typedef struct {
	GByteArray *bytes; /* whole pages, whose number does not depend on any address */
	GArray *patches;   /* AreaPatch, as in `bytes`; a patch's group is the index of its unit */
	bool *unreachable; /* by unit: it refers to something beyond a 32-bit displacement */
	GBytes *multi_thread_code; /* with single-thread cells: the stubs for a second thread */
} EmittedArea;

/* Stubs refer to the offsets in the plan's instructions, which this call sets. So the first result
 * for a plan is good only for its size. `failures` is by unit, and may be NULL; no stub jumps to
 * the stub of a unit that has one. */
EmittedArea emit_area(Plan *plan, const LoadAddresses *load, const char *const *failures);
void emitted_area_clear(EmittedArea *emitted);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EmittedArea, emitted_area_clear)

/* The agent's area. Sets `hook` to the offset of its entry code. */
GByteArray *emit_agent(uint64_t address, uint64_t serial, AreaExtent table, AreaExtent shm,
                       uint64_t *hook);

/* The offset in the agent's area of one of its AREAS_MAX KnownAreas. */
uint64_t emit_known_area_offset(uint32_t index);

uint64_t emit_serial(void);
