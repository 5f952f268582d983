#include "sample/sources/interrupt.h"

#include "ptrace/stops.h"
#include "sample/capture/batcher.h"
#include "sample/capture/observe.h"
#include "sample/capture/rest.h"
#include "sample/capture/stack.h"
#include "sample/sources/processors.h"
#include "sample/sources/runner.h"

#define QUEUED_MOST (4 * MILLISECOND)
#define PREEMPTION_SLACK (60 * MICROSECOND)

enum { STOPS_IN_FLIGHT = 2 };
enum { STOLEN_MOST_SHARE = 8 }; /* of a thread's CPU time, one part in this many may go uncounted */

/* When it last got or left a CPU, or a little earlier. */
static int64_t last_switch_ns(const SampledThread *thread)
{
	return thread->runner->clock_offset_ns + thread->stats.cpu_ns + thread->stats.queued_ns;
}

static int latest_first(const void *left, const void *right)
{
	int64_t a = last_switch_ns(*(SampledThread *const *)left);
	int64_t b = last_switch_ns(*(SampledThread *const *)right);

	return (a < b) - (a > b);
}

/* Whether it may be on a CPU. One that has not had a CPU since its last stop is in the queue. */
static bool may_be_running(SampledThread *thread, int64_t last_tick_ns)
{
	SchedStats before = thread->stats;

	if (!thread_read_stats(thread))
		return false;
	if (rest_continues(thread)) {
		if (thread->rest->kind == REST_QUEUED) {
			thread->rest->seen = thread->sampler->schedule.now;
			runner_cover(thread);
		}
		return false;
	}
	/* Time that a hypervisor or a signal took is in neither count, and must not add up. */
	if (sched_stats_differ(&before, &thread->stats))
		thread->runner->clock_offset_ns += MAX(last_tick_ns - last_switch_ns(thread), 0);
	return true;
}

static bool accepts_skid(SampledThread *thread)
{
	bool unreachable =
	    processor_is_out_of_reach(processors_at(thread->sampler->processors, thread->stat.cpu));

	return !runner_is_computing(thread) && (unreachable || thread->sampler->options->once);
}

static void interrupt(SampledThread *thread, const Preemption *own)
{
	Sampler *sampler = thread->sampler;
	int64_t slack_ns =
	    PREEMPTION_SLACK + (thread->stats.cpu_ns - thread->rest->stats.cpu_ns) / STOLEN_MOST_SHARE;
	Guess guess = { last_switch_ns(thread) > own->woke_ns - slack_ns,
		            preemption_began_ns(own->due_ns, own->woke_ns), !runner_is_computing(thread) };
	SleepPoint point;
	if (procfs_poll_thread(&thread->tracee->files, &point) != SEEN_RUNNABLE)
		return;

	thread->is_out_of_reach = guess.accepts_skid && !sampler->options->once;
	runner_cover(thread);
	if (!sampler->is_crowded && thread->stat.cpu != own->cpu)
		stack_prepare(thread);
	observe_runnable(thread, coverage_of_ticks(sampler, 1), guess);
}

/* From the last to the first. Among many, each is let go while later ones are being interrupted,
 * which can end any thread. */
static void interrupt_in_turn(Sampler *sampler, GPtrArray *threads, const Preemption *own)
{
	for (guint i = 0; i < threads->len; i++)
		threads->pdata[i] = GINT_TO_POINTER(((SampledThread *)threads->pdata[i])->tracee->tid);
	for (guint i = threads->len; i-- > 0;) {
		SampledThread *thread = roster_find(sampler, GPOINTER_TO_INT(threads->pdata[i]));

		if (thread)
			interrupt(thread, own);
		if (i + STOPS_IN_FLIGHT < threads->len)
			stops_handle_thread(sampler->set, GPOINTER_TO_INT(threads->pdata[i + STOPS_IN_FLIGHT]));
	}
}

/* Of more computing threads than CPUs, those that were last scheduled are tried. */
void direct_sample(Sampler *sampler, const Preemption *own)
{
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();
	guint cpus = sampler->processors->online;

	for (const GList *link = sampler->active.head; link; link = link->next) {
		SampledThread *thread = link->data;
		if (!runner_is_eligible(thread) || runner_is_covered(thread) || observe_is_pending(thread))
			continue;
		if (accepts_skid(thread) && thread_read_stats(thread) && !rest_continues(thread))
			interrupt(thread, own);
		else if (runner_is_computing(thread) && may_be_running(thread, sampler->last_tick_ns))
			g_ptr_array_add(candidates, thread);
	}
	g_ptr_array_sort(candidates, latest_first);
	/* The others need no poll either, until so long has passed that they may be asleep. */
	for (guint i = cpus; i < candidates->len; i++) {
		SampledThread *thread = candidates->pdata[i];
		if (own->woke_ns - last_switch_ns(thread) < QUEUED_MOST)
			runner_cover(thread);
	}
	/* The latest of all is on our CPU, if any is, and cannot stop before we sleep. */
	g_ptr_array_set_size(candidates, (int)MIN(candidates->len, cpus));
	interrupt_in_turn(sampler, candidates, own);
}

void direct_finish(Sampler *sampler)
{
	if (sampler->schedule.now.ticks == 0)
		return;
	for (const GList *link = sampler->active.head; link; link = link->next) {
		SampledThread *thread = link->data;
		SleepPoint point;

		if (!thread->has_run && runner_is_eligible(thread) && !observe_is_pending(thread) &&
		    batcher_used_cpu_ns(thread) >= sampler->schedule.interval_ns / 2 &&
		    procfs_poll_thread(&thread->tracee->files, &point) == SEEN_RUNNABLE &&
		    thread_read_stats(thread))
			observe_runnable(thread, coverage_of_ticks(sampler, 1),
			                 (Guess){ .was_preempted = true, .since_ns = clock_now() });
	}
}
