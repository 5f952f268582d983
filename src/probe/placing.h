/* Plans the probes of a process's modules, and places those that are missing. */
#pragma once

#include "probe/prober_state.h"

/* Whether the code has yet to run, ran before the attach, or has run unprobed since. */
typedef enum { CODE_FRESH, CODE_RUNNING, CODE_MISSED } CodeAge;

/* Makes the plans of all modules. Returns whether the process may load or run more code. */
bool placing_plan_all(Prober *prober, const Maps *maps);

/* Whether any mapped code lacks a plan or its probes. */
bool placing_has_work(const Prober *prober, const Instrumentation *process, const Session *session,
                      const Maps *maps);

/* Places one plan in a stopped process. */
void placing_place(Prober *prober, Instrumentation *process, StopWorld *world, Plan *plan,
                   uint64_t bias, CodeAge age);

/* Installs the agent in a process that has none, and places its probes. */
bool placing_install(Prober *prober, StopWorld *world, CodeAge age, GError **error);

/* Places the probes of modules that were loaded later. While those are read, only a thread that is
 * waiting in the agent stays stopped. */
void placing_catch_up(Prober *prober, Session *session, Instrumentation *process, CodeAge age);

/* If the process has moved code since the last call, puts in the probes that the copy lacks. */
void placing_follow_moves(Prober *prober, Session *session, Instrumentation *process);

/* Jumps are also lost without a move, when a program maps its file again or discards its pages.
 * This checks one of them, a different one for each `turn`, and puts back all that are lost. */
void placing_spot_check(Prober *prober, Session *session, Instrumentation *process, uint64_t turn);

/* Reports the probes that were lost too late for that. Call before the process's code goes, or is
 * restored. Thread `tid` must still have its memory. */
void placing_check_at_end(Prober *prober, Session *session, Instrumentation *process, pid_t tid);
