/* The source of running samples for compute-bound threads, which is much cheaper than on_cpu's
 * search.
 *
 * Only a system call or a page fault can bias an interrupt from another CPU, or the moment at which
 * a thread leaves its CPU. So such a thread is simply interrupted, for as long as its stops land in
 * its own code. The first that does not is dropped, and the thread goes back to being searched for.
 *
 * This is also the last resort for a thread on a CPU that cannot be preempted. */
#include "ptrace/stops.h"
#include "sample/capture/activity.h"
#include "sample/capture/batcher.h"
#include "sample/capture/observe.h"
#include "sample/capture/stack.h"
#include "sample/capture/wait_span.h"
#include "sample/sources/on_cpu.h"
#include "sample/sources/table.h"

#define QUEUED_MOST (4 * MILLISECOND)
#define PREEMPTION_SLACK (60 * MICROSECOND)

enum { STOPS_IN_FLIGHT = 2 };
enum { STOLEN_MOST_SHARE = 8 }; /* of a thread's CPU time, one part in this many may go uncounted */

typedef struct {
	/* While a thread does not sleep, its CPU time and queued time advance with the clock. Their sum
	 * plus this offset is when it last got or left a CPU. */
	int64_t clock_offset_ns;
} SwitchClock;

#define THREAD_STATE(thread) ((SwitchClock *)(thread)->source_states[SOURCE_INTERRUPT])

static void interrupt_after_stop(SampledThread *thread, bool was_sample)
{
	if (was_sample)
		THREAD_STATE(thread)->clock_offset_ns =
		    clock_now() - thread->stats.cpu_ns - thread->stats.queued_ns;
}

/* When the thread last got or left a CPU, or a little earlier. */
static int64_t last_switch_ns(const SampledThread *thread)
{
	return THREAD_STATE(thread)->clock_offset_ns + thread->stats.cpu_ns + thread->stats.queued_ns;
}

static int latest_first(const void *left, const void *right)
{
	int64_t a = last_switch_ns(*(SampledThread *const *)left);
	int64_t b = last_switch_ns(*(SampledThread *const *)right);

	return (a < b) - (a > b);
}

/* Whether the thread may be on a CPU. If it has had none since its last stop, it is queued. */
static bool may_be_running(SampledThread *thread, int64_t last_tick_ns)
{
	SchedStats before = thread->stats;

	if (!thread_read_stats(thread))
		return false;
	if (wait_span_continues(thread)) {
		if (thread->wait->kind == WAIT_QUEUED) {
			thread->wait->seen = thread->sampler->schedule.now;
			activity_mark_handled(thread);
		}
		return false;
	}
	/* Time that a hypervisor or a signal took is in neither count, and must not add up. */
	if (sched_stats_differ(&before, &thread->stats))
		THREAD_STATE(thread)->clock_offset_ns += MAX(last_tick_ns - last_switch_ns(thread), 0);
	return true;
}

/* The CPU of a real-time thread is ours whenever the thread sleeps, so it can seem within reach. */
static bool accepts_skid(SampledThread *thread)
{
	bool unreachable =
	    thread->stat.is_real_time || on_cpu_is_out_of_reach(thread->sampler, thread->stat.cpu);

	return !activity_is_compute_bound(thread) && (unreachable || thread->sampler->options->once);
}

static void interrupt(SampledThread *thread, const Preemption *own)
{
	Sampler *sampler = thread->sampler;
	int64_t slack_ns =
	    PREEMPTION_SLACK + (thread->stats.cpu_ns - thread->wait->stats.cpu_ns) / STOLEN_MOST_SHARE;
	RunHint hint = { last_switch_ns(thread) > own->woke_ns - slack_ns,
		             preemption_began_ns(own->due_ns, own->woke_ns),
		             !activity_is_compute_bound(thread), .is_for_callers = thread->has_timer };
	SleepPoint point;
	if (procfs_poll_thread(&thread->tracee->files, &point) != POLLED_RUNNABLE)
		return;

	thread->is_out_of_reach = hint.accepts_skid && !sampler->options->once;
	activity_mark_handled(thread);
	if (!sampler->is_saturated && thread->stat.cpu != own->cpu)
		stack_prepare(thread);
	observe_runnable(thread, coverage_of_ticks(sampler, 1), hint);
}

/* From the last to the first. Among many threads, each is resumed while later ones are being
 * interrupted, which can end any thread. */
static void interrupt_each(Sampler *sampler, GPtrArray *threads, const Preemption *own)
{
	for (guint i = 0; i < threads->len; i++)
		threads->pdata[i] = GINT_TO_POINTER(((SampledThread *)threads->pdata[i])->tracee->tid);
	for (guint i = threads->len; i-- > 0;) {
		SampledThread *thread = sampler_find_thread(sampler, GPOINTER_TO_INT(threads->pdata[i]));

		if (thread)
			interrupt(thread, own);
		if (i + STOPS_IN_FLIGHT < threads->len)
			stops_handle_thread(sampler->set, GPOINTER_TO_INT(threads->pdata[i + STOPS_IN_FLIGHT]));
	}
}

/* Of more compute-bound threads than CPUs, those that were last scheduled are tried. */
static void interrupt_tick(Sampler *sampler, const Preemption *own)
{
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();
	guint cpus = sampler->online_cpus;

	for (const GList *link = sampler->active.head; link; link = link->next) {
		SampledThread *thread = link->data;
		bool is_for_callers = activity_needs_callers(thread);
		if (!(is_for_callers || activity_needs_stops(thread)) || activity_is_handled(thread) ||
		    observe_is_pending(thread))
			continue;
		if (is_for_callers || accepts_skid(thread)) {
			if (thread_read_stats(thread) && !wait_span_continues(thread))
				interrupt(thread, own);
		} else if (activity_is_compute_bound(thread) &&
		           may_be_running(thread, sampler->last_tick_ns)) {
			g_ptr_array_add(candidates, thread);
		}
	}
	g_ptr_array_sort(candidates, latest_first);
	/* The others need no poll either, until so long has passed that they may be asleep. */
	for (guint i = cpus; i < candidates->len; i++) {
		SampledThread *thread = candidates->pdata[i];
		if (own->woke_ns - last_switch_ns(thread) < QUEUED_MOST)
			activity_mark_handled(thread);
	}
	/* The latest of all is on our CPU, if any is, and cannot stop before we sleep. */
	g_ptr_array_set_size(candidates, (int)MIN(candidates->len, cpus));
	interrupt_each(sampler, candidates, own);
}

/* Of only a few ticks, all may be lost, so this interrupts once each busy thread that no tick has
 * caught running. Its CPU time would otherwise be in no row. */
static void interrupt_finish(Sampler *sampler)
{
	if (sampler->schedule.now.ticks == 0)
		return;
	for (const GList *link = sampler->active.head; link; link = link->next) {
		SampledThread *thread = link->data;
		SleepPoint point;

		if (!thread->has_run && activity_needs_stops(thread) && !observe_is_pending(thread) &&
		    batcher_used_cpu_ns(thread) >= sampler->schedule.interval_ns / 2 &&
		    procfs_poll_thread(&thread->tracee->files, &point) == POLLED_RUNNABLE &&
		    thread_read_stats(thread))
			observe_runnable(thread, coverage_of_ticks(sampler, 1),
			                 (RunHint){ .was_preempted = true, .since_ns = clock_now() });
	}
}

const SampleSource interrupt_source = {
	.state_bytes = { [PER_THREAD] = sizeof(SwitchClock) },
	.finish = interrupt_finish,
	.tick = interrupt_tick,
	.after_stop = interrupt_after_stop,
};
