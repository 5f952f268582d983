/* Keeps probes in the code that a process's runtime compiles; see lang/base/compiler.h. */
#pragma once

#include "probe/placing.h"

/* Finds which of the functions that exist are wanted. This does not touch the process. */
void compiled_probes_choose(Prober *prober, pid_t pid, const Maps *maps);

/* Places the probes of the functions that are new since the last call. */
void compiled_probes_catch_up(Prober *prober, Session *session, Instrumentation *process,
                              CodeAge age);

/* Whether the process's compiler, if it has one, reports all new code before that runs. */
bool compiled_probes_are_hooked(const Prober *prober, const Instrumentation *process);

/* For a forked child that keeps its parent's probes. */
void compiled_probes_inherit(Prober *prober, Session *session, pid_t parent, pid_t child);
