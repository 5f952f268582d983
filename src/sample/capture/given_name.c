#include "sample/capture/given_name.h"

#include "sample/capture/batcher.h"
#include "sample/capture/stack.h"

#define NAME_AGE (100 * MILLISECOND)
#define SEARCH_PERIOD_MOST SECOND

/* The mappings are otherwise read only for samples. Under --thread there may be none until a
 * runtime is found, since only that knows the wanted name. */
static void seek_runtimes(SampledThread *thread)
{
	SampledProcess *process = thread->process;
	if (clock_now() < process->runtimes_due_ns || !batcher_refresh_maps(thread))
		return;

	process->runtimes_period_ns =
	    CLAMP(2 * process->runtimes_period_ns, MILLISECOND, SEARCH_PERIOD_MOST);
	process->runtimes_due_ns = clock_now() + process->runtimes_period_ns;
}

/* A runtime names a thread soon after its start. Another thread can rename one that sleeps, so a
 * sleeper is still asked for, but ever less often. */
static bool is_due(const SampledThread *thread)
{
	int64_t asked_ns = thread->given_name_ns, age_ns = asked_ns - thread->tracee->born_ns;

	if (!thread->given_name && age_ns < NAME_AGE)
		return true;
	return clock_now() - asked_ns >= MAX(MIN(age_ns, NAME_AGE), asked_ns - thread->last_active_ns);
}

void given_name_follow(SampledThread *thread)
{
	if (!thread->wanted && !thread->process->runtimes &&
	    clock_now() - thread->last_active_ns < SECOND)
		seek_runtimes(thread);
	if (thread->process->runtimes && is_due(thread))
		given_name_read(thread);
}

void given_name_read(SampledThread *thread)
{
	const Runtimes *runtimes = thread->process->runtimes;
	if (!runtimes || thread->process->has_no_memory)
		return;
	char *name = runtimes_name_thread(runtimes, thread->tracee->tid, stack_thread_pointer(thread));

	thread->given_name_ns = clock_now();
	if (!name || g_strcmp0(name, thread->given_name) == 0) {
		g_free(name);
		return;
	}
	g_free(thread->given_name);
	thread->given_name = name;
	thread_note_rename(thread);
}

void given_name_forget(SampledThread *thread)
{
	g_clear_pointer(&thread->given_name, g_free);
	thread->given_name_ns = thread->process->runtimes_due_ns = 0;
	thread->process->runtimes_period_ns = 0;
}
