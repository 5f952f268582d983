#include "sample/alarm.h"

#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/scheduling.h"

#define STAY (100 * MILLISECOND) /* on one CPU, and for STAY_TICKS at least */
#define STARVED_AFTER (20 * MILLISECOND)

enum { STAY_TICKS = 10, LOOKOUT_PERIOD_MS = 50, REAL_TIME_MOST_PERCENT = 50 };

struct Alarm {
	Preempter preempter;
	int fd;
	int armed_cpu;
	int64_t stay_began_ns, stay_began_cpu_ns;
	int64_t stay_ticks;
	bool proves;

	/* A real-time thread can keep the tracer off its CPU for good. The lookout then releases it. */
	GThread *lookout;
	int quit_fd;
	pthread_t tracer;
	atomic_bool is_pinned;
	_Atomic int64_t due_ns;
};

static void *look_out(void *data)
{
	Alarm *alarm = data;

	while (poll(&(struct pollfd){ alarm->quit_fd, POLLIN, 0 }, 1, LOOKOUT_PERIOD_MS) <= 0)
		if (clock_now() - alarm->due_ns > STARVED_AFTER &&
		    atomic_exchange(&alarm->is_pinned, false))
			scheduling_release(alarm->tracer);
	return NULL;
}

Alarm *alarm_new(void)
{
	Alarm *alarm = g_new(Alarm, 1);

	*alarm = (Alarm){
		.preempter = preempter_init(),
		.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
		.quit_fd = eventfd(0, EFD_CLOEXEC),
		.tracer = pthread_self(),
		.stay_began_ns = clock_now(),
	};
	alarm->lookout = g_thread_try_new("lookout", look_out, alarm, NULL);
	scheduling_make_punctual();
	return alarm;
}

static void leave_cpu(Alarm *alarm)
{
	alarm->is_pinned = alarm->preempter.is_real_time = false;
	scheduling_release(alarm->tracer);
	scheduling_make_punctual();
}

void alarm_free(Alarm *alarm)
{
	if (!alarm)
		return;
	leave_cpu(alarm);
	eventfd_write(alarm->quit_fd, 1);
	if (alarm->lookout)
		g_thread_join(alarm->lookout);
	close(alarm->quit_fd);
	close(alarm->fd);
	preempter_clear(&alarm->preempter);
	g_free(alarm);
}

int alarm_fd(const Alarm *alarm)
{
	return alarm->fd;
}

static void settle(Alarm *alarm, int64_t now_ns)
{
	int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	bool is_light = 100 * (cpu_ns - alarm->stay_began_cpu_ns) <
	                REAL_TIME_MOST_PERCENT * (now_ns - alarm->stay_began_ns);
	if (!alarm->lookout)
		return;

	alarm->is_pinned = true; /* first, so that the lookout knows whenever it is so */
	alarm->stay_ticks = 0;
	scheduling_pin();
	alarm->preempter.is_real_time = is_light && scheduling_make_real_time();
	alarm->stay_began_ns = now_ns;
	alarm->stay_began_cpu_ns = cpu_ns;
}

void alarm_set(Alarm *alarm, int64_t due_ns, bool proves)
{
	int64_t now = clock_now();
	bool is_new = due_ns != alarm->due_ns;

	alarm->due_ns = due_ns;
	alarm->stay_ticks += is_new;
	if (!alarm->is_pinned && is_new)
		settle(alarm, now);
	else if (alarm->is_pinned && now - alarm->stay_began_ns > STAY &&
	         alarm->stay_ticks >= STAY_TICKS)
		leave_cpu(alarm);
	if (is_new || alarm->armed_cpu != sched_getcpu()) {
		alarm->armed_cpu = sched_getcpu();
		timerfd_settime(alarm->fd, TFD_TIMER_ABSTIME,
		                &(struct itimerspec){ .it_value = clock_timespec(due_ns) }, NULL);
	}
	alarm->proves = proves;
	if (proves)
		preempter_before_sleep(&alarm->preempter);
}

Preemption alarm_read(Alarm *alarm, int64_t due_ns)
{
	Preemption preemption = { sched_getcpu(), due_ns, clock_now(), .is_fair = !alarm->proves };

	if (alarm->proves && preemption.cpu == alarm->armed_cpu)
		preemption = preempter_after_sleep(&alarm->preempter, due_ns);
	alarm->proves = false;
	return preemption;
}
