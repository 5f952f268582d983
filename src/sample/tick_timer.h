/* Wakes the tracer for each tick, from a timer of the CPU that it is on.
 *
 * The tracer keeps to one CPU, because if it were woken onto an idle one, the threads of the CPU
 * that it had left would go unsampled just when another is idle. Every so often it lets the
 * scheduler move it. While it uses little CPU, it has real-time priority if permitted. */
#pragma once

#include "sample/capture/preemption.h"

typedef struct TickTimer TickTimer;

/* For the calling thread, which is an ordinary thread again after tick_timer_free. */
TickTimer *tick_timer_new(void);
void tick_timer_free(TickTimer *timer);

/* The last call before each sleep. Returns a descriptor that is readable once the time has come.
 * With `proves_preemption`, tick_timer_read tells when the wake-up preempted a thread. */
int tick_timer_set(TickTimer *timer, int64_t due_ns, bool proves_preemption);

/* The first call of a tick. */
Preemption tick_timer_read(TickTimer *timer, int64_t due_ns);
