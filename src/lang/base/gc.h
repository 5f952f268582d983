/* The garbage collector of one runtime in one process: where its code and counters are, and what
 * each language supplies to find and read them. */
#pragma once

#include "module/snapshot.h"

/* What a symbol is to the collector. */
typedef enum {
	GC_COLLECTS, /* a function that does its work, or waits for it */
	GC_HELPS,    /* a helper thread's loop, which sleeps between collections */
	GC_LEAVES,   /* a function that the collector calls for work that is not its own */
	GC_VARIABLE, /* plus an index in `variables` */
} GcRole;

/* Matches the names that start with `prefix` and then hold `part`. If that is NULL, matches only
 * `prefix` itself and its pieces, such as `prefix.cold`. A list ends with a NULL prefix. */
typedef struct {
	const char *prefix, *part;
	GcRole role;
} GcSymbol;

typedef struct {
	uint64_t start, end; /* link-time */
	GcRole role;
} GcFunction;

/* A collector's counters, which run from the start of its runtime. */
typedef struct {
	uint64_t collections; /* that have ended */
	uint64_t paused_ns;   /* this and the next are 0 if the runtime does not keep them */
	uint64_t longest_ns;
	/* A collection may be under way. `paused_ns` may then hold a pause that is not counted yet. */
	bool is_collecting;
	bool is_partial; /* the runtime leaves some of its pauses out of `collections` */
} GcReading;

enum { GC_VARIABLES_MOST = 4 };

typedef struct GcOperations GcOperations;

/* Reference-counted, and unchanged once it is found. */
typedef struct {
	const GcOperations *operations;
	CodeMapping code;                      /* of the runtime */
	GArray *functions;                     /* GcFunction */
	uint64_t variables[GC_VARIABLES_MOST]; /* for `read`; gc_offer() gives run-time addresses */
	Module *marker;                        /* that of the frame [gc] */
} Gc;

/* All run on the tracer's thread. */
struct GcOperations {
	/* The runtime keeps `paused_ns`. Otherwise pauses are sampled, by `is_collecting`. */
	bool is_timed;
	bool hides_callees;     /* what the collector's functions call shows only under --native */
	const char *if_unknown; /* the note for when `find` fails */

	/* Fills in `functions` and `variables`. `state` is the runtime's. If the collector is in
	 * another of the `maps` than `code`, it first replaces that. */
	bool (*find)(Gc *gc, void *state, const Maps *maps);
	/* At each tick, while the process runs. Gives zeros if the runtime has not started. */
	bool (*read)(const Gc *gc, pid_t tid, GcReading *reading);
	/* Optional: the longest pause of the collections after the first `before` and up to `until`,
	 * or 0 if the runtime has forgotten some. */
	uint64_t (*read_longest)(const Gc *gc, pid_t tid, uint64_t before, uint64_t until);
};

/* One that is yet to be found. */
Gc *gc_new(const GcOperations *operations, const CodeMapping *code, Module *marker);
Gc *gc_ref(Gc *gc);
void gc_unref(Gc *gc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gc, gc_unref)

/* For `find`: adds a symbol, at its link-time address, if it is one of those that are `wanted`. */
void gc_offer(Gc *gc, const GcSymbol *wanted, const char *name, uint64_t address, uint64_t size);

/* For `find`: offers every symbol of the file. Returns whether that gave any function, and the
 * first `variable_count` variables. */
bool gc_search(Gc *gc, const GcSymbol *wanted, size_t variable_count);

/* On any thread: puts the frame [gc] above the collector's frames, if the chain has any. */
void gc_mark_chain(const Gc *gc, CallChain *chain, bool is_asleep);
