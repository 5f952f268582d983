/* Takes a thread's stack: as a copy of as much as it needs, or by unwinding it on the spot. */
#pragma once

#include "sample/capture/sampler_state.h"

/* For when the thread runs a new program. */
void stack_forget(SampledThread *thread);

/* The thread's TCB, whose address is 0 while it is not known. */
const Tcb *stack_find_tcb(SampledThread *thread);

/* As the thread's last stop showed it, or else by its TCB. 0 if it is not known. */
uint64_t stack_thread_pointer(SampledThread *thread);

/* For a thread that is asleep at `sp`: tries harder to find that TCB. */
void stack_search_sleeper(SampledThread *thread, uint64_t sp);

/* The top of the stack that holds `sp`, or 0 for a foreign one: a coroutine's or a signal's. */
uint64_t stack_find_top(SampledThread *thread, uint64_t sp);

/* Whether a language runtime has frames of the thread that a copy of its stack does not give. */
bool stack_has_runtime_frames(SampledThread *thread, int64_t now_ns);

/* Before interrupting: a trial copy brings in the pages and cache lines that the real one needs
 * while the thread is stopped. */
void stack_prepare(SampledThread *thread);

/* For a stopped thread. Sets the sample's snapshot or its chain, and what runtimes add. */
void stack_take_stopped(SampledThread *thread, const Registers *registers, bool is_in_call,
                        Capture *sample);

/* For a sleeping thread. The caller must check afterwards that it has not run meanwhile. */
Capture stack_take_asleep(SampledThread *thread, const SleepPoint *point);

/* The bounds of the stack that the thread was given, in the latest reading of the mappings. `low`
 * and `top` are left alone if that cannot be told. */
void stack_find_own(const SampledThread *thread, uint64_t thread_pointer, uint64_t *low,
                    uint64_t *top);

/* Call once the thread runs again, after its sample was added: notices new code and new stacks. */
void stack_check_maps(SampledThread *thread, const Registers *registers);
