/* The runs of a comparison. Each is reduced to its cost by path of calls as it is added, so only
 * one profile is in memory at a time. */
#pragma once

#include "analysis/gc.h"
#include "compare/change.h"

/* What is compared. */
typedef enum {
	BASIS_RUN,       /* the metric's amount per run */
	BASIS_SHARE,     /* percent of a run's cost */
	BASIS_OPERATION, /* the metric's amount per operation */
} Basis;

typedef struct {
	uint32_t parent; /* lower than this path's id; path 0 is the empty one */
	uint32_t function;
} CallPath;

/* Paths by id, and their ids by content. */
typedef struct {
	GArray *array;
	GHashTable *numbers;
} CallPaths;

CallPaths call_paths_init(void);
void call_paths_clear(CallPaths *paths);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallPaths, call_paths_clear)
uint32_t call_paths_intern(CallPaths *paths, uint32_t parent, uint32_t function);
#define call_path_at(paths, id) (&g_array_index((paths)->array, CallPath, id))

/* The self cost of a call path in one run. */
typedef struct {
	uint32_t path;
	Cost self;
} Leaf;

/* A function whose calls a probe counted from a run's start to its end. */
typedef struct {
	uint32_t function;
	const char *name; /* in place of `function`, if it was never called or sampled; else NULL */
	double calls, sampled_ns, timed_calls, timed_ns;
} RunCount;

/* What is kept of one recording. Its strings belong to the set's profile. */
typedef struct {
	Side side;
	const char *name, *command, *mode, *ending;
	const char *emptiness; /* why no sample passes the filter, or "" */
	const char *omission;  /* what the metric leaves out, or "" */
	GPtrArray *warnings;
	ProfileCounters counters;
	double operations;
	Cost total;
	bool exact; /* every allocation or event has its stack */
	GcFigures gc;
	GArray *leaves;
	GArray *counts;   /* of RunCount; empty under a filter that counts cannot follow */
	bool lost_counts; /* there were counts, but such a filter */
	GArray *modules;  /* uint32_t, by the recording's module: the set's id for it */
} ComparedRun;

typedef struct {
	Filter filter;
	Basis basis;
	GArray *runs;
	CallPaths paths;
	const char *repeated;      /* the name of a recording that one side was given twice, or NULL */
	const char *on_both_sides; /* likewise, of one that both sides were given */

	/* Only modules, files and functions. A module is one build on one side, and its functions are
	 * not yet matched with those of any other. */
	Profile *profile;
	GArray *module_sides; /* Side, by module */
	GArray *own;          /* bool, by function: whether it is the user's own */
} RunSet;

#define run_at(set, index) (&g_array_index((set)->runs, ComparedRun, index))

/* Refers to the filter's patterns. */
RunSet *run_set_new(const Filter *filter, Basis basis);
void run_set_free(RunSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunSet, run_set_free)

/* `name` is for messages. `operations` matters only for BASIS_OPERATION. A recording counts
 * once on a side, however often it is added. */
void run_set_add(RunSet *set, Side side, const Profile *profile, const char *name,
                 double operations);

/* A merged profile is one run, with the mean cost of its recordings. */
static inline int64_t run_recordings(const ComparedRun *run)
{
	return MAX(run->counters.merged, 1);
}

/* The factor that turns the run's amounts into the unit of the basis. */
double run_scale(const RunSet *set, const ComparedRun *run);
