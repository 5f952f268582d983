/* Plans the probes of a process's modules, and puts in those that it lacks. */
#pragma once

#include "probe/prober_state.h"

/* Whether the code has yet to run, ran before the attach, or has run unprobed since. */
typedef enum { CODE_FRESH, CODE_RUNNING, CODE_MISSED } CodeAge;

/* Makes the plans of all modules. Returns whether one of them may bring new code. */
bool placing_plan_all(Prober *prober, const Maps *maps);

/* Whether any mapped code lacks a plan or its probes. */
bool placing_has_work(const Prober *prober, const Instrumentation *process, const Session *session,
                      const Maps *maps);

/* Gives a process that has none the runtime, and then its probes. */
bool placing_install(Prober *prober, StopWorld *world, CodeAge age, GError **error);

/* For modules that came later. Only the thread that waits for us stays held while they are read. */
void placing_catch_up(Prober *prober, Session *session, Instrumentation *process, CodeAge age);
