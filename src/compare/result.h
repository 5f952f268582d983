/* What a comparison found: for the whole program, by function and by call path. Every cost here is
 * a mean over one side's runs, in the unit of the basis. */
#pragma once

#include "compare/runs.h"

/* A note warns if the runs are too few to show a change of this size. */
#define SMALL_CHANGE_PCT 5.0

/* A few samples on one side and none on the other can be chance, and count as PRESENT_IN_BOTH. */
typedef enum { PRESENT_IN_BOTH, PRESENT_NEW, PRESENT_VANISHED } Presence;

/* From probes, by side. NAN unless every run of the side counted the function. */
typedef struct {
	double calls[SIDE_COUNT];       /* in a run, or in an operation */
	double per_call_ns[SIDE_COUNT]; /* sampled */
	double mean_ns[SIDE_COUNT];     /* measured */
} CallsChange;

typedef struct {
	Change self, total;
	CallsChange calls;
	Presence presence;
	bool is_own;     /* the user's, and not the system's */
	int64_t samples; /* of its total, in all runs */
	uint32_t node;   /* the call path on which its total differs most */
	bool is_cause;   /* the change starts here; its callers and callees only follow */
	/* The difference that the function accounts for. 0 unless it is a cause, or a suspect: one that
	 * would be a cause if its change were significant. */
	double effect;
	uint32_t spent_in; /* with an effect: the function whose own code has most of the effect */
} FunctionChange;

typedef struct {
	/* The functions of both sides, matched. It has no samples, and no lines but declarations. */
	Profile *profile;
	Filter filter;
	Basis basis;
	bool exact; /* in every run, every allocation or event has its stack */
	uint32_t runs[SIDE_COUNT];
	char *commands[SIDE_COUNT]; /* printable */

	/* The tree of calls, merged by function. Both sides have the same nodes in the same order, some
	 * with no cost on one side. Only `profile`, `filter`, `total`, `nodes` and `node_count` are
	 * set. A cost's samples are those of all the side's runs. */
	Selection sides[SIDE_COUNT];

	Change whole;
	Change elapsed;            /* in nanoseconds a run; its means are 0 where it does not apply */
	FunctionChange *functions; /* by function */
	Change *paths;             /* by node, of its total. Significant only if its function is. */
	uint32_t tests;            /* how many tests the p-values are corrected for */
	bool has_calls;            /* a side has counted some function */

	/* Sums over a side's runs, and the recordings in those. All 0 if any run lacks the figures. */
	GcFigures gc[SIDE_COUNT];
	double gc_recordings[SIDE_COUNT];

	double visible_pct;   /* the least change that these runs would usually find; NaN if unknown */
	uint32_t runs_needed; /* on each side, to find a small change; 0 if unknown */
	GPtrArray *notes;     /* printable sentences */
} Comparison;

/* Whether there are enough runs for a verdict. */
static inline bool comparison_is_tested(const Comparison *comparison)
{
	return comparison->runs[BEFORE] > 1 && comparison->runs[AFTER] > 1;
}

/* Whether any cost was tested. The elapsed time does not count: it needs no samples. */
static inline bool comparison_has_verdict(const Comparison *comparison)
{
	return comparison->tests > (comparison->elapsed.verdict != VERDICT_NONE);
}
