/* The faults that a tracer must not simply pass on to the thread. */
#pragma once

#include "ptrace/tracee.h"

/* At the stop for a signal. The listener may have put code into the target that expects to fault
 * and go on. If that code raised the signal, this moves the thread past the instruction and returns
 * true: the signal must then be dropped. */
bool faults_skip(const Tracee *tracee, int signal);

/* The kernel lets a traced init survive its own faults, so a container's first process would fault
 * for ever instead of crashing. If `signal` is such a fault, this detaches the thread to fault once
 * more and die, and returns true. */
bool faults_detach_crashing_init(Tracee *tracee, int signal);
