#include "sample/sources/helper.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/scheduling.h"

#define TRACER_GRACE (60 * MICROSECOND) /* how long it waits to be claimed */
#define HOLD_LIMIT MILLISECOND
#define ARRIVAL_LIMIT (100 * MICROSECOND)

/* The state shares a word with a serial number, which each arming raises. */
enum {
	HELPER_ARMED,
	HELPER_WAITING,
	HELPER_CLAIMED,
	HELPER_GAVE_UP,
	HELPER_ENDED,
	SERIAL_STEP = 8
};

struct Helper {
	pthread_t thread;
	bool runs;
	atomic_uint word;
	_Atomic int64_t due_ns;
	Preemption preemption; /* the helper's to write while it is armed, and then the tracer's */
};

static unsigned state_of(unsigned word)
{
	return word % SERIAL_STEP;
}

static unsigned with_state(unsigned word, unsigned state)
{
	return word - state_of(word) + state;
}

static bool change_state(Helper *helper, unsigned word, unsigned from, unsigned to)
{
	unsigned expected = with_state(word, from);

	return atomic_compare_exchange_strong(&helper->word, &expected, with_state(word, to));
}

static void spin_while(const Helper *helper, unsigned word, int64_t until_ns)
{
	while (helper->word == word && clock_now() < until_ns)
		cpu_relax();
}

static void sleep_while(Helper *helper, unsigned word, int64_t until_ns)
{
	struct timespec until = clock_timespec(until_ns);

	syscall(SYS_futex, &helper->word, FUTEX_WAIT_BITSET_PRIVATE, word,
	        until_ns == NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void take_cpu(Helper *helper, Preempter *preempter, unsigned word, int64_t due_ns)
{
	preempter_before_sleep(preempter);
	sleep_while(helper, word, due_ns);
	if (helper->word != word || clock_now() < due_ns)
		return;
	helper->preemption = preempter_after_sleep(preempter, due_ns);
	if (!change_state(helper, word, HELPER_ARMED, HELPER_WAITING))
		return;
	spin_while(helper, with_state(word, HELPER_WAITING), clock_now() + TRACER_GRACE);
	if (change_state(helper, word, HELPER_WAITING, HELPER_GAVE_UP))
		return;
	spin_while(helper, with_state(word, HELPER_CLAIMED), clock_now() + HOLD_LIMIT);
	change_state(helper, word, HELPER_CLAIMED, HELPER_GAVE_UP);
}

static void *helper_run(void *data)
{
	Helper *helper = data;
	Preempter preempter = preempter_init();

	pthread_setname_np(pthread_self(), "preempt");
	scheduling_make_punctual();
	preempter.is_real_time = scheduling_make_real_time();
	for (unsigned word = 0; (word = helper->word) != HELPER_ENDED;) {
		int64_t due_ns = helper->due_ns;

		if (state_of(word) == HELPER_ARMED && due_ns != NEVER)
			take_cpu(helper, &preempter, word, due_ns);
		else
			sleep_while(helper, word, NEVER);
	}
	preempter_clear(&preempter);
	return NULL;
}

static void wake(Helper *helper)
{
	syscall(SYS_futex, &helper->word, FUTEX_WAKE_PRIVATE, 1);
}

Helper *helper_new(int cpu)
{
	Helper *helper = g_new0(Helper, 1);

	helper->due_ns = NEVER;
	helper->runs = scheduling_start_pinned(&helper->thread, cpu, helper_run, helper);
	return helper;
}

void helper_free(Helper *helper)
{
	if (helper && helper->runs) {
		scheduling_release(helper->thread);
		helper->word = HELPER_ENDED;
		wake(helper);
		pthread_join(helper->thread, NULL);
	}
	g_free(helper);
}

bool helper_can_run(const Helper *helper)
{
	return helper->runs;
}

Claim helper_claim(Helper *helper, Preemption *preemption)
{
	unsigned word = helper->word;

	spin_while(helper, with_state(word, HELPER_ARMED),
	           MAX(helper->due_ns, clock_now() - ARRIVAL_LIMIT / 2) + ARRIVAL_LIMIT);
	bool is_held = change_state(helper, word, HELPER_WAITING, HELPER_CLAIMED);

	if (!is_held && state_of(helper->word) != HELPER_GAVE_UP)
		return CLAIM_ABSENT;
	*preemption = helper->preemption;
	return is_held ? CLAIM_HELD : CLAIM_MISSED;
}

void helper_arm(Helper *helper, int64_t due_ns)
{
	helper->due_ns = due_ns;
	unsigned before =
	    atomic_exchange(&helper->word, with_state(helper->word + SERIAL_STEP, HELPER_ARMED));

	if (state_of(before) != HELPER_CLAIMED && due_ns != NEVER)
		wake(helper);
}
