/* Reads and checks a target's probe areas (area_format.h). Immutable and reference-counted. */
#pragma once

#include "module/area_format.h"
#include "module/module_set.h"

typedef struct {
	AreaHeader header;
	AreaMark *marks;    /* header.mark_count of them */
	AreaPatch *patches; /* header.patch_count of them */
	Module *probe;      /* [probe], which stands for all the probes' own work */
	Module *agent; /* the agent's image, for unwinding; NULL if there is none or it is damaged */
} ProbeArea;

/* The areas, by address, in `lines`: the MapsLine of thread `tid`'s process. The areas in
 * `previous`, which may be NULL, are not read again. Never NULL. */
GPtrArray *areas_read(ModuleSet *modules, pid_t tid, const GArray *lines,
                      const GPtrArray *previous);

/* The one of `areas` that holds `address`, or NULL. */
ProbeArea *areas_find(const GPtrArray *areas, uint64_t address);

/* The mark that holds for `address`, or NULL. */
const AreaMark *area_find_mark(const ProbeArea *area, uint64_t address);

/* The address of the copy of the instruction at `original`; 0 if the area has none. */
uint64_t area_find_copy(const ProbeArea *area, uint64_t original);

/* The patch that starts at `address`, or NULL. */
const AreaPatch *area_find_patch(const ProbeArea *area, uint64_t address);

/* Puts back what the areas' jumps replaced, in `size` bytes that were read at `address`. */
void areas_undo_patches(const GPtrArray *areas, uint64_t address, uint8_t *bytes, size_t size);
