/* Faults in code that the listener has put into a target, and that is written to go on after them.
 */
#pragma once

#include "ptrace/tracee.h"

/* At the stop for a signal. If the listener owns up to the instruction that raised it, moves the
 * thread past that and returns true: the signal must then be dropped. */
bool faults_skip(const Tracee *tracee, int signal);
