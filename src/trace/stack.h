/* Takes a thread's stack: as a copy of as much as it needs, or by unwinding it on the spot. */
#pragma once

#include "trace/session.h"

/* Before interrupting: a trial copy brings in the pages and cache lines that the real one needs
 * while the thread is held. */
void stack_prepare(Tracee *tracee);

/* For a thread that we hold stopped. Sets the sample's snapshot or its chain. */
void stack_take_held(Session *session, Tracee *tracee, const Registers *registers, Capture *sample);

/* For a sleeper. The caller must check afterwards that it has not run meanwhile. */
Snapshot *stack_take_asleep(Session *session, Tracee *tracee, const SleepPoint *point);

/* The bounds of the stack that the thread was given, in the latest reading of the mappings. They
 * are left as they are if it cannot be told. `sp` may be on another stack. */
void stack_find_own(const Tracee *tracee, uint64_t thread_pointer, uint64_t sp, uint64_t *low,
                    uint64_t *top);

/* Call once the thread runs again, after its sample was added: notices new code and new stacks. */
void stack_check_maps(Session *session, const Tracee *tracee, const Registers *registers);
