/* Wakes the tracer for each tick, from a timer of the CPU that it is on.
 *
 * The tracer keeps to one CPU, because if it were woken onto an idle one, the threads of the CPU
 * that it had left would go unsampled just when another is idle. Every so often it lets the
 * scheduler move it. It has real-time priority where that is permitted, while it uses little CPU.
 */
#pragma once

#include "sample/sources/preemption.h"

typedef struct Alarm Alarm;

/* For the calling thread. It is an ordinary thread again after alarm_free. */
Alarm *alarm_new(void);
void alarm_free(Alarm *alarm);

/* Readable once the time has come. */
int alarm_fd(const Alarm *alarm);

/* The last call before each sleep. With `proves`, alarm_read tells whom the wake-up preempted. */
void alarm_set(Alarm *alarm, int64_t due_ns, bool proves);

/* The first call of a tick. */
Preemption alarm_read(Alarm *alarm, int64_t due_ns);
