#include "lang/julia/gc.h"

#include "lang/julia/heap.h"
#include "os/memory.h"

enum { GC_NUM };

/* The start of jl_gc_num_t, which is Base.GC_Num. */
typedef struct {
	uint64_t allocation_counts[8];
	uint64_t total_time;
	uint64_t total_allocd, interval;
	uint32_t pause, full_sweep;
	uint64_t max_pause;
} GcNum;

static bool find_gc(Gc *gc, void *state G_GNUC_UNUSED, const Maps *maps)
{
	/* Finalizers run once the world has restarted, and Julia's own figure leaves them out. */
	static const GcSymbol symbols[] = {
		{ "ijl_gc_collect", NULL, GC_COLLECTS },
		{ "jl_safepoint_wait_gc", NULL, GC_COLLECTS },
		{ "jl_gc_mark_threadfun", NULL, GC_HELPS },
		{ "jl_gc_sweep_threadfun", NULL, GC_HELPS },
		{ "jl_parallel_gc_threadfun", NULL, GC_HELPS },
		{ "jl_concurrent_gc_threadfun", NULL, GC_HELPS },
		{ "run_finalizers", NULL, GC_LEAVES },
		{ "gc_num", NULL, GC_VARIABLE + GC_NUM },
		{ 0 },
	};
	const CodeMapping *runtime = julia_find_library(maps, "libjulia-internal");
	if (!runtime)
		return false;

	gc->code = *runtime;
	return gc_search(gc, symbols, GC_NUM + 1);
}

static bool read_gc(const Gc *gc, pid_t tid, GcReading *reading)
{
	GcNum counters;
	if (!memory_read_all(tid, gc->variables[GC_NUM], &counters, sizeof counters))
		return false;

	*reading = (GcReading){ counters.pause, counters.total_time, .longest_ns = counters.max_pause };
	return true;
}

const GcOperations julia_gc_operations = {
	.is_timed = true,
	.hides_callees = true,
	.if_unknown =
	    "Garbage collection is not measured: libjulia-internal is stripped of its symbols.",
	.find = find_gc,
	.read = read_gc,
};
