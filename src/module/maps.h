/* A process's mappings at one moment. Immutable and reference-counted. */
#pragma once

#include "module/moved_code.h"

typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t inode;
	bool guarded; /* a few inaccessible pages lie below it, as under a thread's stack */
} DataMapping;

typedef struct {
	GArray *code;     /* CodeMapping, by address */
	GArray *objects;  /* CodeMapping, by address: generated code that is registered for debuggers */
	GArray *data;     /* DataMapping, by address */
	GPtrArray *areas; /* ProbeArea, by address; these are not in `code` */
	GArray *probes;   /* CodeMapping, one for each area */
	Module *generated; /* stands for all code without a file; NULL while there is none */
	Jitdump *jitdump;  /* that of `generated`, which this keeps open; or NULL */
	MovedCode *moved;  /* shared with later readings, and so only for the thread that makes them */
	GArray *blank; /* CodeMapping, by address: code that was cleared, to be filled with its copy */
	pid_t tid;     /* the thread through which they were read */
} Maps;

/* Reads the mappings of thread `tid`. NULL once it has exited. `previous` is the last reading of
 * the same program, or NULL. */
Maps *maps_read(ModuleSet *modules, pid_t tid, const Maps *previous);

/* The first reading of a forked child, which spares comparing its parent's moved code again. */
Maps *maps_read_forked(ModuleSet *modules, pid_t tid, const Maps *parent);

/* Completes a new reading with the objects of GDB's interface, unless the process's generated code
 * has a finder, which is cheaper. */
void maps_add_registered_objects(Maps *maps, ModuleSet *modules);

Maps *maps_ref(Maps *maps);
void maps_unref(Maps *maps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Maps, maps_unref)

bool maps_same_code(const Maps *a, const Maps *b);

/* The mapping that holds `address`, or NULL. `maps` may be NULL. Probe areas count as code. */
const CodeMapping *maps_find_code(const Maps *maps, uint64_t address);
const DataMapping *maps_find_data(const Maps *maps, uint64_t address);

/* The kernel does not tell a tracer about mmap, so a sample is placed between two readings. */
typedef struct {
	Maps *before;
	Maps *after;
} MapsSpan;

MapsSpan maps_span_copy(const MapsSpan *span);
void maps_span_clear(MapsSpan *span);

/* The mapping that held `address` during the span. NULL if there was none, or if one module
 * replaced another there, since either could be the right one. */
const CodeMapping *maps_span_find(const MapsSpan *span, uint64_t address);

/* The area that held `address` during the span; NULL likewise. */
const ProbeArea *maps_span_find_area(const MapsSpan *span, uint64_t address);

/* Moves the `pc` of a thread that is at a probe's jump to where it really is. False if the areas
 * disagree about that. */
bool maps_span_undo_patch(const MapsSpan *span, uint64_t *pc);

/* The place of `address` in the writable segments of a module, .bss included. No module if it is
 * in none, or may not have been for all of the span. */
CodeAddress maps_span_find_variable(const MapsSpan *span, uint64_t address);
