#include "sample/capture/preemption.h"

#include <sched.h>
#include <unistd.h>

#include "os/clock.h"

/* Once the scheduler has decided to preempt a thread, it stops its clock until the switch. So our
 * thread's own count of its waiting leaves out the system call that the kernel may finish first,
 * and is above this only if the preemption was refused. */
#define GRANTED_WAIT (10 * MICROSECOND)
#define WAKING_TAKES (15 * MICROSECOND)

enum { QUANTILE_STEP = 100 };

int64_t preemption_began_ns(int64_t due_ns, int64_t woke_ns)
{
	return MAX(due_ns, woke_ns - WAKING_TAKES);
}

Preempter preempter_init(void)
{
	return (Preempter){ .files = thread_files_init(getpid(), gettid(), G_MAXINT) };
}

void preempter_clear(Preempter *preempter)
{
	thread_files_close(&preempter->files, 0);
}

static int64_t read_queued_ns(Preempter *preempter)
{
	SchedStats stats = { 0 };

	/* A real-time thread is kept waiting only by the kernel, or by another such thread. */
	if (!preempter->is_real_time)
		procfs_sched_stats(&preempter->files, &stats);
	return stats.queued_ns;
}

void preempter_before_sleep(Preempter *preempter)
{
	preempter->queued_ns = read_queued_ns(preempter);
	preempter->cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	preempter->slept_ns = clock_now();
}

Preemption preempter_after_sleep(Preempter *preempter, int64_t due_ns)
{
	Preemption preemption = { sched_getcpu(), due_ns, clock_now(), .is_fair = true };
	SwitchTime own;
	if (preempter->slept_ns >= due_ns)
		return preemption;

	preemption.is_fair = procfs_switch_time(&preempter->files, &own) &&
	                     read_queued_ns(preempter) - preempter->queued_ns <= GRANTED_WAIT;
	if (!preemption.is_fair)
		return preemption;
	int64_t used_ns = own.cpu_ns - preempter->cpu_ns;

	/* This follows the cost that four sleeps in five exceed. */
	preempter->sleeping_cpu_ns +=
	    used_ns > preempter->sleeping_cpu_ns ? QUANTILE_STEP : -4 * QUANTILE_STEP;
	preemption.switch_from_ns = own.time_ns - MAX(used_ns - preempter->sleeping_cpu_ns, 0);
	preemption.switch_ns = own.time_ns;
	return preemption;
}
