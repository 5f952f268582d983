/* Keeps probes in the traced processes while a tracer runs with its hooks, and removes them when
 * the tracer ends. One prober serves all the tracers of a recording, across pauses. */
#pragma once

#include "probe/plan/planner.h"
#include "probe/prober_options.h"
#include "trace/hooks.h"

Prober *prober_new(const ProberOptions *options);
void prober_free(Prober *prober);

/* For the next tracer. */
const TracerHooks *prober_hooks(Prober *prober);

/* The rest is for the tracer's thread, or for while no tracer runs. */

/* What is new since the last call; the caller frees it. Without `with_figures`, which takes longer,
 * counts and times are not read. */
Readings *prober_read(Prober *prober, bool with_figures);

/* Why the prober ended a tracer, or NULL. The caller frees it. */
GError *prober_take_error(Prober *prober);

/* Why a program that the target exec'd later has no probes, or NULL. */
const char *prober_refusal(const Prober *prober);

/* Whether the target has its probes, and can no longer be refused. */
bool prober_has_accepted(const Prober *prober);

/* Whether --start-at's function is still to be called. */
bool prober_is_waiting(const Prober *prober);

Planner *prober_planner(const Prober *prober);
