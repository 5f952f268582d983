/* The runs of `compare --cmd A --cmd B`. The two commands are recorded alternately, so that a drift
 * in the machine's speed affects both alike. */
#pragma once

#include "compare/change.h"

typedef struct {
	char **commands;        /* by side, for the shell */
	uint32_t runs, warmups; /* of each command */
	GPtrArray *options;     /* the words to pass on to each recording */
	char *keep;             /* the directory for the profiles; NULL for a temporary one */
} RunPlan;

/* Called with each profile as soon as it is complete; the file may be deleted afterwards. `name` is
 * for messages. */
typedef bool RunTaker(void *data, Side side, const char *path, const char *name, GError **error);

/* Shows progress on a terminal. Returns 0, or else prints why and returns the exit status:
 * EXIT_OWN_FAILURE, or 128+N after signal N. */
int run_plan_record(const RunPlan *plan, RunTaker *take, void *data);
