/* What the parts of the prober share. */
#pragma once

#include "os/clock.h"
#include "probe/patch/instrumentation.h"
#include "probe/plan/planner.h"
#include "probe/prober_options.h"

/* A request is noticed this soon; or, since one seldom comes alone, sooner after another. */
#define POLL_PERIOD (3 * MILLISECOND)
#define EAGER_POLL_PERIOD (100 * MICROSECOND)
#define EAGER_FOR (10 * MILLISECOND)

typedef struct Prober {
	ProberOptions options;
	TracerHooks hooks;
	Planner *planner;
	Session *session; /* NULL until a tracer has attached, and once it has finished */
	ShmSettings settings;
	Lifeline lifeline;
	GHashTable *processes; /* by pid */
	Readings *readings;
	GError *error;
	char *refusal; /* why the last program that was refused has no probes */

	pid_t launched; /* until it has the modules that it starts with; else 0 */
	int loads;      /* of those, how many its loader has told of */
	bool has_begun; /* with some program */
	bool is_resuming, is_in_gap;
	int64_t eager_until_ns, next_rescan_ns;
} Prober;

Instrumentation *prober_instrumentation(const Prober *prober, pid_t pid);

/* The caller frees the list. */
GList *prober_instrumentations(const Prober *prober);

/* During long work: tells every process that its requests will still be answered. */
void prober_renew_wait_budgets(void *data);
