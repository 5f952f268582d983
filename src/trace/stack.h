/* Takes a thread's stack: as a copy of as much as it needs, or by unwinding it on the spot. */
#pragma once

#include "trace/session.h"

/* Before interrupting: a trial read warms the caches that the real one needs while it is held. */
void stack_prepare(const Tracee *tracee);

/* For a thread that we hold stopped. Sets the sample's snapshot or its chain. */
void stack_take_held(Session *session, Tracee *tracee, const Registers *registers, Capture *sample);

/* For a sleeper. The caller must check afterwards that it has not run meanwhile. */
Snapshot *stack_take_asleep(Session *session, Tracee *tracee, const SleepPoint *point);

/* Call once the thread runs again, after its sample was added: notices new code and new stacks. */
void stack_check_maps(Session *session, const Tracee *tracee, const Registers *registers);
