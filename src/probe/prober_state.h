/* The state that prober.c, placing.c and collecting.c share. */
#pragma once

#include "os/clock.h"
#include "probe/patch/instrumentation.h"
#include "probe/plan/planner.h"
#include "probe/prober_options.h"

/* How often the agent's requests are polled. They come in bursts, so polling is eager after one. */
#define POLL_PERIOD (3 * MILLISECOND)
#define EAGER_POLL_PERIOD (100 * MICROSECOND)
#define EAGER_FOR (10 * MILLISECOND)

struct Prober {
	ProberOptions options;
	TracerHooks hooks;
	Planner *planner;
	Session *session; /* NULL until a tracer has attached, and once it has finished */
	ShmSettings settings;
	RobustFutexes futexes;
	GHashTable *processes; /* pid to Instrumentation */
	GHashTable *compiled;  /* pid to CompiledCode, of the processes that have a compiler */
	Readings *readings;
	GError *error;
	char *refusal; /* why the last program that was refused has no probes */

	pid_t launched; /* a launched program that is still loading its first modules; or 0 */
	bool has_begun; /* some program has been instrumented */
	bool is_resuming, is_in_gap;
	int64_t eager_until_ns, next_rescan_ns, next_spot_check_ns;
	uint64_t spot_checks; /* so far */
};

Instrumentation *prober_instrumentation(const Prober *prober, pid_t pid);

/* The caller frees the list. */
GList *prober_instrumentations(const Prober *prober);

/* Call during long work, so that threads with requests go on waiting. `data` is the Prober. */
void prober_renew_wait_budgets(void *data);
