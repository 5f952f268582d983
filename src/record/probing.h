/* A recording's probes: its patterns, and the prober that acts on them. Unless said otherwise, this
 * is for the main thread, while no tracer runs. */
#pragma once

#include "probe/prober.h"
#include "record/control.h"
#include "record/options.h"

typedef struct Probing Probing;

/* No target is changed until a probe is asked for. The arguments must outlive the result. */
Probing *probing_new(const RecordOptions *options, ModuleSet *modules);
void probing_free(Probing *probing);

/* For the next tracer; NULL if nothing is asked for. */
const TracerHooks *probing_hooks(Probing *probing);

/* On the tracer's thread: what is new, or NULL. */
Readings *probing_read(Probing *probing, bool with_figures);

/* On the tracer's thread too: whether the probes have refused the target, or may yet do so. */
bool probing_may_refuse(const Probing *probing);

/* Takes effect with the next tracer. */
void probing_override(Probing *probing, const ProbeTarget *target, bool probed);

/* Why the probes ended a tracer, or NULL. The caller frees it. */
GError *probing_take_error(Probing *probing);

/* At any time: the work on probes that the target or the user waits for, or NULL. Free it. */
char *probing_activity(const Probing *probing);

/* At any time: what the user should know now rather than at the end, once; or NULL. Free it. */
char *probing_take_warning(Probing *probing);

/* At the end: why some pattern has matched nothing, or NULL. Free it. */
char *probing_complain(Probing *probing);

/* At the end: why a program that was run later had no probes, or NULL. */
const char *probing_refusal(const Probing *probing);

/* At the end: whether --start-at's function was never called. */
bool probing_never_started(const Probing *probing);
