#include "os/scheduling.h"

#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/procfs.h"

#define SHORTEST_SLICE (100 * MICROSECOND)

enum { CPUS_MOST = 8192, RESET_ON_FORK = 1, IDLE_COLUMN = 4, IO_WAIT_COLUMN = 5 };

/* struct sched_attr, which the C library does not declare. */
typedef struct {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
} SchedAttributes;

typedef struct {
	cpu_set_t parts[CPUS_MOST / CPU_SETSIZE];
} CpuMask;

/* A policy that the user chose for cgattach, as with chrt, is never overridden. */
static bool has_default_policy(void)
{
	return sched_getscheduler(getpid()) == SCHED_OTHER;
}

void scheduling_make_background(void)
{
	if (has_default_policy())
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
}

void scheduling_make_low_latency(void)
{
	SchedAttributes attributes = { 0 };

	/* Since Linux 6.12, a thread that asks for a shorter slice preempts others when it wakes. */
	if (has_default_policy() &&
	    syscall(SYS_sched_getattr, getpid(), &attributes, sizeof attributes, 0) == 0) {
		attributes.runtime_ns = SHORTEST_SLICE;
		attributes.flags = RESET_ON_FORK; /* which only a privileged thread may clear again */
		syscall(SYS_sched_setattr, 0, &attributes, 0);
	}
	prctl(PR_SET_TIMERSLACK, 1UL);
}

bool scheduling_make_real_time(void)
{
	return has_default_policy() &&
	       sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 }) == 0;
}

static CpuMask mask_of(int cpu)
{
	CpuMask only = { 0 };

	CPU_SET_S((size_t)cpu, sizeof only, only.parts);
	return only;
}

static CpuMask allowed_mask(void)
{
	CpuMask allowed = { 0 };

	sched_getaffinity(getpid(), sizeof allowed, allowed.parts);
	return allowed;
}

bool scheduling_pin(int cpu)
{
	CpuMask only = mask_of(cpu);

	return sched_setaffinity(0, sizeof only, only.parts) == 0;
}

void scheduling_release(pthread_t thread)
{
	CpuMask allowed = allowed_mask();

	if (has_default_policy())
		pthread_setschedparam(thread, SCHED_OTHER | SCHED_RESET_ON_FORK,
		                      &(struct sched_param){ 0 });
	pthread_setaffinity_np(thread, sizeof allowed, allowed.parts);
}

int64_t scheduling_timer_cost_ns(void)
{
	enum { TRIES = 8, SOON_NS = 200000 }; /* so soon that no other timer is earlier */
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	int64_t least_ns = NEVER;

	for (int i = 0; i < TRIES; i++) {
		int64_t began = clock_now();

		timerfd_settime(fd, 0, &(struct itimerspec){ .it_value.tv_nsec = SOON_NS }, NULL);
		int64_t took_ns = clock_now() - began;
		least_ns = MIN(least_ns, took_ns);
	}
	close(fd);
	return least_ns;
}

int64_t scheduling_idle_ns(void)
{
	CpuMask allowed = allowed_mask();
	g_autofree char *text = procfs_read(NULL, "/proc/stat");
	uint64_t ticks = 0;

	/* "cpuN user nice system idle iowait ..." */
	for (char *at = text; at && (at = strstr(at, "\ncpu"));) {
		uint64_t cpu = g_ascii_strtoull(at + strlen("\ncpu"), &at, 10);

		for (int column = 1; column <= IO_WAIT_COLUMN; column++) {
			uint64_t value = g_ascii_strtoull(at, &at, 10);
			if (column >= IDLE_COLUMN && CPU_ISSET_S(cpu, sizeof allowed, allowed.parts))
				ticks += value;
		}
	}
	return (int64_t)ticks * (SECOND / sysconf(_SC_CLK_TCK));
}
