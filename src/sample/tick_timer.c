#include "sample/tick_timer.h"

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

enum { STAY_TICKS = 10, WATCHDOG_PERIOD_MS = 50, REAL_TIME_MOST_PERCENT = 50 };

struct TickTimer {
	Preempter preempter;
	int fd;
	int armed_cpu;
	int64_t stay_began_ns, stay_began_cpu_ns;
	int64_t stay_ticks;
	bool proves_preemption;

	/* A real-time thread can keep the tracer off its CPU for good. The watchdog then unpins it. */
	GThread *watchdog;
	int quit_fd;
	pthread_t tracer;
	atomic_bool is_pinned;
	_Atomic int64_t due_ns;
};

static void *run_watchdog(void *data)
{
	TickTimer *timer = data;

	while (poll(&(struct pollfd){ timer->quit_fd, POLLIN, 0 }, 1, WATCHDOG_PERIOD_MS) <= 0)
		if (clock_now() - timer->due_ns > STARVED_AFTER &&
		    atomic_exchange(&timer->is_pinned, false))
			scheduling_release(timer->tracer);
	return NULL;
}

TickTimer *tick_timer_new(void)
{
	TickTimer *timer = g_new(TickTimer, 1);

	*timer = (TickTimer){
		.preempter = preempter_init(),
		.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
		.quit_fd = eventfd(0, EFD_CLOEXEC),
		.tracer = pthread_self(),
		.stay_began_ns = clock_now(),
	};
	timer->watchdog = g_thread_try_new("watchdog", run_watchdog, timer, NULL);
	scheduling_make_low_latency();
	return timer;
}

static void unpin(TickTimer *timer)
{
	timer->is_pinned = timer->preempter.is_real_time = false;
	scheduling_release(timer->tracer);
	scheduling_make_low_latency();
}

void tick_timer_free(TickTimer *timer)
{
	if (!timer)
		return;
	unpin(timer);
	eventfd_write(timer->quit_fd, 1);
	if (timer->watchdog)
		g_thread_join(timer->watchdog);
	close(timer->quit_fd);
	close(timer->fd);
	preempter_clear(&timer->preempter);
	g_free(timer);
}

static void pin_to_cpu(TickTimer *timer, int64_t now_ns)
{
	int64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	bool is_light = 100 * (cpu_ns - timer->stay_began_cpu_ns) <
	                REAL_TIME_MOST_PERCENT * (now_ns - timer->stay_began_ns);
	if (!timer->watchdog)
		return;

	timer->is_pinned = true; /* first, so that the watchdog never misses a pinned tracer */
	timer->stay_ticks = 0;
	scheduling_pin(sched_getcpu());
	timer->preempter.is_real_time = is_light && scheduling_make_real_time();
	timer->stay_began_ns = now_ns;
	timer->stay_began_cpu_ns = cpu_ns;
}

int tick_timer_set(TickTimer *timer, int64_t due_ns, bool proves_preemption)
{
	int64_t now = clock_now();
	bool is_new = due_ns != timer->due_ns;

	timer->due_ns = due_ns;
	timer->stay_ticks += is_new;
	if (!timer->is_pinned && is_new)
		pin_to_cpu(timer, now);
	else if (timer->is_pinned && now - timer->stay_began_ns > STAY &&
	         timer->stay_ticks >= STAY_TICKS)
		unpin(timer);
	if (is_new || timer->armed_cpu != sched_getcpu()) {
		timer->armed_cpu = sched_getcpu();
		timerfd_settime(timer->fd, TFD_TIMER_ABSTIME,
		                &(struct itimerspec){ .it_value = clock_timespec(due_ns) }, NULL);
	}
	timer->proves_preemption = proves_preemption;
	if (proves_preemption)
		preempter_before_sleep(&timer->preempter);
	return timer->fd;
}

Preemption tick_timer_read(TickTimer *timer, int64_t due_ns)
{
	Preemption preemption = { sched_getcpu(), due_ns, clock_now(),
		                      .is_fair = !timer->proves_preemption };

	if (timer->proves_preemption && preemption.cpu == timer->armed_cpu)
		preemption = preempter_after_sleep(&timer->preempter, due_ns);
	timer->proves_preemption = false;
	return preemption;
}
