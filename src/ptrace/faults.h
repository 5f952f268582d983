/* Faults in code that the listener has put into a target, and that is written to go on after them.
 */
#pragma once

#include "ptrace/tracee.h"

/* At the stop for a signal. If the listener owns up to the instruction that raised it, moves the
 * thread past that and returns true: the signal must then be dropped. */
bool faults_skip(const Tracee *tracee, int signal);

/* The kernel lets a traced init survive its own faults, so a container's first process would fault
 * for ever instead of crashing. If `signal` is such a fault, this lets it go to fault once more and
 * die, and returns true. */
bool faults_detach_crashing_init(Tracee *tracee, int signal);
