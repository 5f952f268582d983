#include "sample/sources/preempt_thread.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/scheduling.h"

#define TRACER_GRACE (60 * MICROSECOND) /* how long the thread waits to be claimed */
#define CLAIM_LIMIT MILLISECOND
#define WAKE_LIMIT (100 * MICROSECOND)

/* The state shares a word with a serial number, which each arming raises. */
enum {
	PREEMPT_ARMED,
	PREEMPT_WAITING,
	PREEMPT_CLAIMED,
	PREEMPT_GAVE_UP,
	PREEMPT_ENDED,
	SERIAL_STEP = 8
};

struct PreemptThread {
	pthread_t id;
	int cpu;
	bool has_started;
	atomic_bool is_shut_out; /* of that CPU, by a cpuset */
	atomic_uint word;
	_Atomic int64_t due_ns;
	Preemption preemption; /* written while the thread is armed, and then the tracer's to read */
};

static unsigned state_of(unsigned word)
{
	return word % SERIAL_STEP;
}

static unsigned with_state(unsigned word, unsigned state)
{
	return word - state_of(word) + state;
}

static bool change_state(PreemptThread *thread, unsigned word, unsigned from, unsigned to)
{
	unsigned expected = with_state(word, from);

	return atomic_compare_exchange_strong(&thread->word, &expected, with_state(word, to));
}

static void spin_while(const PreemptThread *thread, unsigned word, int64_t until_ns)
{
	while (thread->word == word && clock_now() < until_ns)
		cpu_relax();
}

static void sleep_while(PreemptThread *thread, unsigned word, int64_t until_ns)
{
	struct timespec until = clock_timespec(until_ns);

	syscall(SYS_futex, &thread->word, FUTEX_WAIT_BITSET_PRIVATE, word,
	        until_ns == NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void preempt_cpu(PreemptThread *thread, Preempter *preempter, unsigned word, int64_t due_ns)
{
	preempter_before_sleep(preempter);
	sleep_while(thread, word, due_ns);
	if (thread->word != word || clock_now() < due_ns)
		return;
	thread->preemption = preempter_after_sleep(preempter, due_ns);
	if (!change_state(thread, word, PREEMPT_ARMED, PREEMPT_WAITING))
		return;
	spin_while(thread, with_state(word, PREEMPT_WAITING), clock_now() + TRACER_GRACE);
	if (change_state(thread, word, PREEMPT_WAITING, PREEMPT_GAVE_UP))
		return;
	spin_while(thread, with_state(word, PREEMPT_CLAIMED), clock_now() + CLAIM_LIMIT);
	change_state(thread, word, PREEMPT_CLAIMED, PREEMPT_GAVE_UP);
}

/* A real-time thread may keep this one off its CPU at any point, and the tracer must not then wait
 * for a lock that this one holds. So it allocates and opens all that it needs before going there.
 */
static void *preempt_thread_run(void *data)
{
	PreemptThread *thread = data;
	Preempter preempter = preempter_init();

	pthread_setname_np(pthread_self(), "preempt");
	scheduling_make_low_latency();
	preempter.is_real_time = scheduling_make_real_time();
	preempter_before_sleep(&preempter);
	preempter_after_sleep(&preempter, NEVER);
	thread->is_shut_out = thread->word != PREEMPT_ENDED && !scheduling_pin(thread->cpu);
	for (unsigned word = 0; (word = thread->word) != PREEMPT_ENDED;) {
		int64_t due_ns = thread->due_ns;

		if (state_of(word) == PREEMPT_ARMED && due_ns != NEVER && !thread->is_shut_out)
			preempt_cpu(thread, &preempter, word, due_ns);
		else
			sleep_while(thread, word, NEVER);
	}
	preempter_clear(&preempter);
	return NULL;
}

static void wake(PreemptThread *thread)
{
	syscall(SYS_futex, &thread->word, FUTEX_WAKE_PRIVATE, 1);
}

PreemptThread *preempt_thread_new(int cpu)
{
	PreemptThread *thread = g_new0(PreemptThread, 1);

	thread->due_ns = NEVER;
	thread->cpu = cpu;
	thread->has_started = pthread_create(&thread->id, NULL, preempt_thread_run, thread) == 0;
	return thread;
}

void preempt_thread_free(PreemptThread *thread)
{
	if (thread && thread->has_started) {
		thread->word = PREEMPT_ENDED;
		scheduling_release(thread->id);
		wake(thread);
		pthread_join(thread->id, NULL);
	}
	g_free(thread);
}

bool preempt_thread_can_run(const PreemptThread *thread)
{
	return thread->has_started && !thread->is_shut_out;
}

Preemption preempt_thread_claim(PreemptThread *thread)
{
	unsigned word = thread->word;

	spin_while(thread, with_state(word, PREEMPT_ARMED),
	           MAX(thread->due_ns, clock_now() - WAKE_LIMIT / 2) + WAKE_LIMIT);
	if (change_state(thread, word, PREEMPT_WAITING, PREEMPT_CLAIMED))
		return thread->preemption;
	if (state_of(thread->word) != PREEMPT_GAVE_UP)
		return (Preemption){ 0 };
	Preemption missed = thread->preemption;

	missed.is_fair = false;
	missed.switch_ns = 0;
	return missed;
}

void preempt_thread_arm(PreemptThread *thread, int64_t due_ns)
{
	thread->due_ns = due_ns;
	unsigned before =
	    atomic_exchange(&thread->word, with_state(thread->word + SERIAL_STEP, PREEMPT_ARMED));

	if (state_of(before) != PREEMPT_CLAIMED && due_ns != NEVER)
		wake(thread);
}
