/* Two sets of runs, compared as a whole, by function and by path of calls. docs/compare.md has the
 * method. Every cost here is a mean over one side's runs, in the unit of the basis. */
#pragma once

#include "analysis/change.h"
#include "analysis/selection.h"

typedef enum {
	BASIS_RUN,       /* nanoseconds a run */
	BASIS_SHARE,     /* percent of a run's cost */
	BASIS_OPERATION, /* nanoseconds an operation */
} Basis;

typedef struct {
	Change self, total;
	bool is_cause;  /* the change starts here; its callers and callees only follow */
	double effect;  /* of a cause: the difference that it accounts for */
	uint32_t where; /* of a cause: the function in which most of that is spent */
} FunctionChange;

typedef struct {
	/* The functions of both sides, matched. It has no samples, and no lines but declarations. */
	Profile *profile;
	Filter filter;
	Basis basis;
	uint32_t runs[SIDE_COUNT];
	char *commands[SIDE_COUNT]; /* printable */

	/* The tree of calls, merged by function. Both have the same nodes in the same order, some with
	 * no cost on one side. Only `profile`, `filter`, `total`, `nodes` and `node_count` are set. A
	 * cost's samples are those of all the side's runs. */
	Selection sides[SIDE_COUNT];

	Change whole;
	Change elapsed;            /* in nanoseconds a run; its means are 0 where it tells nothing */
	FunctionChange *functions; /* by function */
	Change *paths;             /* by node, of its total. Significant only if its function is. */
	uint32_t tests;            /* how many the p-values are corrected for */

	double visible_pct;   /* the least change that these runs would usually find; NaN if unknown */
	uint32_t runs_needed; /* on each side, to find one of 5%; 0 if unknown */
	GPtrArray *notes;     /* printable sentences */
} Comparison;

void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

/* "1.25 s" or "12.5%". `with_sign` is for a difference. Free with g_free. */
char *comparison_format_cost(const Comparison *comparison, double cost, bool with_sign);

/* One printable line on the whole program, which ends in the verdict. Free with g_free. */
char *comparison_headline(const Comparison *comparison);
