#include "trace/preempt.h"

#include <errno.h>
#include <glib.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/registers.h"
#include "trace/clock.h"
#include "trace/procfs.h"

#define SHORTEST_SLICE (100 * MICROSECOND)
#define OWN_TIMER_DELAY (40 * MICROSECOND) /* long enough for the thread to be back at work */
#define TRACER_GRACE (10 * MICROSECOND)    /* how long a helper waits to be asked */
#define HOLD_LIMIT (150 * MICROSECOND)
#define ARRIVAL_LIMIT (300 * MICROSECOND)

enum { HELPER_IDLE, HELPER_ASKED, HELPER_HOLDING, HELPER_ENDED };

typedef struct {
	GThread *thread;
	int cpu;
	atomic_int state;
	atomic_bool skips_switch_time;
	_Atomic int64_t next_ns;             /* when its timer is set for */
	_Atomic int64_t since_ns, switch_ns; /* its last Takeover */
} Helper;

struct Preempter {
	GHashTable *helpers; /* by CPU */
};

void preempt_make_punctual(void)
{
	/* struct sched_attr, which the C library does not declare. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes = { 0 };

	prctl(PR_SET_TIMERSLACK, 1UL);
	/* Since Linux 6.12, a thread that asks for a shorter slice preempts others when it wakes. */
	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
	    attributes.policy == SCHED_OTHER) {
		attributes.runtime_ns = SHORTEST_SLICE;
		syscall(SYS_sched_setattr, 0, &attributes, 0);
	}
}

void preempt_make_patient(void)
{
	if (sched_getscheduler(0) == SCHED_OTHER)
		sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
}

static bool change_state(Helper *helper, int from, int to)
{
	return atomic_compare_exchange_strong(&helper->state, &from, to);
}

static void spin_while(const Helper *helper, int state, int64_t limit_ns)
{
	for (int64_t end = clock_now() + limit_ns; helper->state == state && clock_now() < end;)
		cpu_relax();
}

static void wake(Helper *helper)
{
	syscall(SYS_futex, &helper->state, FUTEX_WAKE_PRIVATE, 1);
}

/* Returns from a timer of this CPU, and never straight from the tracer's wake-up, which skids. */
static void sleep_until_wanted(Helper *helper)
{
	struct timespec due = clock_timespec(helper->next_ns);
	struct timespec delay = clock_timespec(OWN_TIMER_DELAY);
	bool timed = helper->next_ns > clock_now();

	if (syscall(SYS_futex, &helper->state, FUTEX_WAIT_BITSET_PRIVATE, HELPER_IDLE,
	            timed ? &due : NULL, NULL, FUTEX_BITSET_MATCH_ANY) == 0 ||
	    errno != ETIMEDOUT)
		nanosleep(&delay, NULL);
}

static void *helper_run(void *data)
{
	Helper *helper = data;
	size_t count = (size_t)helper->cpu + 1;
	cpu_set_t *only = CPU_ALLOC(count);
	ThreadFiles files = thread_files_init(getpid(), gettid(), G_MAXINT);

	CPU_ZERO_S(CPU_ALLOC_SIZE(count), only);
	CPU_SET_S(count - 1, CPU_ALLOC_SIZE(count), only);
	if (sched_setaffinity(0, CPU_ALLOC_SIZE(count), only) != 0)
		helper->state = HELPER_ENDED; /* the CPU is outside our cpuset */
	CPU_FREE(only);
	preempt_make_punctual();

	while (helper->state != HELPER_ENDED) {
		sleep_until_wanted(helper);
		helper->since_ns = clock_now();
		helper->switch_ns = helper->skips_switch_time ? 0 : procfs_switch_time(&files);
		spin_while(helper, HELPER_IDLE, TRACER_GRACE);
		if (change_state(helper, HELPER_ASKED, HELPER_HOLDING)) {
			spin_while(helper, HELPER_HOLDING, HOLD_LIMIT);
			change_state(helper, HELPER_HOLDING, HELPER_IDLE);
		}
	}
	thread_files_close(&files, 0);
	return NULL;
}

static void helper_free(void *data)
{
	Helper *helper = data;

	helper->state = HELPER_ENDED;
	wake(helper);
	if (helper->thread)
		g_thread_join(helper->thread);
	g_free(helper);
}

static Helper *helper_for(Preempter *preempter, int cpu)
{
	Helper *helper = g_hash_table_lookup(preempter->helpers, GINT_TO_POINTER(cpu));

	if (!helper) {
		helper = g_new0(Helper, 1);
		helper->cpu = cpu;
		helper->thread = g_thread_try_new("preempt", helper_run, helper, NULL);
		if (!helper->thread)
			helper->state = HELPER_ENDED;
		g_hash_table_insert(preempter->helpers, GINT_TO_POINTER(cpu), helper);
	}
	return helper;
}

Preempter *preempter_new(void)
{
	Preempter *preempter = g_new0(Preempter, 1);

	preempter->helpers = g_hash_table_new_full(NULL, NULL, NULL, helper_free);
	return preempter;
}

void preempter_free(Preempter *preempter)
{
	if (!preempter)
		return;
	g_hash_table_unref(preempter->helpers);
	g_free(preempter);
}

bool preempter_take(Preempter *preempter, int cpu, Takeover *takeover)
{
	Helper *helper = helper_for(preempter, cpu);
	if (!change_state(helper, HELPER_IDLE, HELPER_ASKED))
		return false;
	int64_t until_timer = helper->next_ns - clock_now();

	if (until_timer < -TRACER_GRACE || until_timer > ARRIVAL_LIMIT / 2)
		wake(helper);
	spin_while(helper, HELPER_ASKED, ARRIVAL_LIMIT);
	if (change_state(helper, HELPER_ASKED, HELPER_IDLE) || helper->state != HELPER_HOLDING)
		return false;
	*takeover = (Takeover){ helper->since_ns, helper->switch_ns };
	return true;
}

void preempter_release(Preempter *preempter, int cpu, int64_t next_ns, bool times_switch)
{
	Helper *helper = helper_for(preempter, cpu);

	helper->next_ns = next_ns;
	helper->skips_switch_time = !times_switch;
	change_state(helper, HELPER_HOLDING, HELPER_IDLE);
}
