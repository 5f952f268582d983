#include "sample/sources/kernel_timer.h"

#include <errno.h>

#include "perf/timer.h"
#include "sample/capture/activity.h"
#include "sample/capture/batcher.h"
#include "sample/capture/mutexes.h"
#include "sample/capture/stack.h"
#include "sample/capture/wait_span.h"
#include "sample/sources/table.h"

#define DEEP_FOR (250 * MILLISECOND) /* after the last stack that was too deep */
#define RING_HOLDS (48 * MILLISECOND)

enum {
	SHALLOW_BYTES = 16 << 10,
	DEEP_BYTES = 60 << 10,
	RECORDS_LEAST = 15,
	RING_MOST_BYTES = 4 << 20,
	RING_SHARE = 16,       /* a ring gets more than the least only from one part in this many */
	IDLE_TIMERS_MOST = 64, /* beyond this many, dormant threads have none */
	SAMPLE_TIMER_COSTS = 4,
	TIMESLICE_TIMER_COSTS = 2, /* a timer starts and stops with its thread */
	SILENT_INTERVALS = 3,
	CALLERS_TRIAL_SAMPLES = 64, /* stops begin before the unwinder can tell if they are needed */
	WEIGHT_MOST_INTERVALS = 8,
	BEHIND_BYTES = 28 << 20, /* of backlog */
};

typedef struct {
	Counter counter; /* valid if `is_permitted` */
	bool is_tried, is_permitted;
	GQueue running; /* SampledThread */
	int64_t spare_bytes;
	int64_t least_records; /* in the ring of any active thread; 0 if one has none */
} KernelTimers;

typedef struct {
	CpuTimer timer; /* open while the thread has_timer */
	GList link;     /* without data until the thread first wants a timer */
	size_t stack_bytes;
	bool was_too_deep;
	bool follows_fp;       /* since a copy has only one of the thread's stacks */
	int64_t retry_ns;      /* when to try again for a timer */
	int64_t sample_cpu_ns; /* the thread's CPU time as known at its last sample */
	int64_t timeslices;    /* its count of timeslices likewise */
} ThreadTimer;

#define STATE(sampler) ((KernelTimers *)(sampler)->source_states[SOURCE_KERNEL_TIMER])
#define THREAD_STATE(thread) ((ThreadTimer *)(thread)->source_states[SOURCE_KERNEL_TIMER])

static bool kernel_timer_create(Sampler *sampler, GError **error G_GNUC_UNUSED)
{
	STATE(sampler)->spare_bytes =
	    counter_lockable_bytes() / (sampler->options->events.tracks ? 2 : 1);
	return true;
}

static void kernel_timer_destroy(Sampler *sampler)
{
	if (STATE(sampler)->is_permitted)
		counter_clear(&STATE(sampler)->counter);
}

/* Without a stack whose top is known, only the unwinder can tell that the copy was too short. */
static void check_depth(SampledThread *thread, Capture *capture)
{
	const Snapshot *snapshot = capture->snapshot;
	bool is_full = snapshot->stack_size == THREAD_STATE(thread)->stack_bytes;
	uint64_t top = stack_find_top(thread, snapshot->stack_address);

	capture->may_overrun_ring = top == 0 || snapshot->by_fp;
	THREAD_STATE(thread)->was_too_deep |=
	    (top && is_full && top - snapshot->stack_address > snapshot->stack_size) ||
	    atomic_exchange(&thread->shared->overruns_ring, false);
}

static uint64_t find_top(void *thread, uint64_t sp)
{
	return stack_find_top(thread, sp);
}

/* Returns whether the sample is in code that our reading of the mappings lacks. */
static bool add_sample(SampledThread *thread, TimerSample sample, HeldMutexes holds)
{
	Sampler *sampler = thread->sampler;
	int64_t weight_ns = MIN(sample.cpu_ns, WEIGHT_MOST_INTERVALS * sampler->schedule.interval_ns);
	Capture capture = {
		.kind = CAPTURE_TIMER,
		.observation = { OBSERVED_RUNNING, 1, sample.time_ns, sample.cpu_ns, weight_ns },
		.snapshot = sample.snapshot,
		.kernel_frames = sample.kernel_frames,
		.context.holds = holds,
	};

	if (thread->wait->kind != WAIT_NONE && sample.time_ns > thread->tracee->sleep.since_ns)
		wait_span_report(thread);
	sampler->kernel_taken_ns += SAMPLE_TIMER_COSTS * sampler->timer_cost_ns;
	if (sample.snapshot)
		check_depth(thread, &capture);
	batcher_add_event_stack(thread, capture);
	return sample.snapshot &&
	       !maps_find_code(thread->process->maps, sample.snapshot->registers.value[REGISTER_PC]);
}

static bool drain(SampledThread *thread)
{
	const SampleOptions *options = thread->sampler->options;
	ThreadTimer *own = THREAD_STATE(thread);
	TimerSample sample;
	bool met_new_code = false;
	if (!thread->has_timer || !ring_has_records(&own->timer.ring))
		return false;
	HeldMutexes holds = mutexes_held_throughout(thread);

	while (options->backlog(options->context) < BEHIND_BYTES &&
	       timer_read(&own->timer, find_top, thread, &sample))
		met_new_code |= add_sample(thread, sample, holds);
	own->sample_cpu_ns = thread->stats.cpu_ns;
	thread->sampler->kernel_taken_ns += (thread->stats.timeslices - own->timeslices) *
	                                    TIMESLICE_TIMER_COSTS * thread->sampler->timer_cost_ns;
	own->timeslices = thread->stats.timeslices;
	return met_new_code;
}

static void kernel_timer_poll(Sampler *sampler)
{
	for (const GList *link = STATE(sampler)->running.head; link; link = link->next) {
		SampledThread *thread = link->data;

		if (thread->queue != &sampler->active &&
		    ring_has_records(&THREAD_STATE(thread)->timer.ring)) {
			if (thread_read_stats(thread) && !wait_span_continues(thread))
				wait_span_end_by_counts(thread, sampler->schedule.previous);
			thread_activate(thread);
		}
		if (drain(thread))
			batcher_refresh_maps(thread);
	}
}

static void kernel_timer_drain_process(const SampledProcess *process, bool is_exec G_GNUC_UNUSED)
{
	for (const GList *link = process->process->tracees.head; link; link = link->next)
		drain(thread_at(link));
}

void kernel_timer_drop(SampledThread *thread)
{
	KernelTimers *timers = STATE(thread->sampler);
	ThreadTimer *own = THREAD_STATE(thread);
	if (!thread->has_timer)
		return;

	drain(thread);
	timers->spare_bytes += (int64_t)ring_footprint(&own->timer.ring);
	ring_close(&own->timer.ring);
	g_queue_unlink(&timers->running, &own->link);
	thread->has_timer = false;
}

static size_t choose_ring_bytes(const Sampler *sampler, size_t stack_bytes)
{
	const KernelTimers *timers = STATE(sampler);
	size_t records = (size_t)(RING_HOLDS / sampler->schedule.interval_ns);
	size_t least = (size_t)1 << g_bit_storage(RECORDS_LEAST * stack_bytes);
	size_t bytes = MIN((size_t)1 << g_bit_storage(records * stack_bytes), RING_MOST_BYTES);

	while (bytes > least && (int64_t)bytes > timers->spare_bytes / RING_SHARE)
		bytes /= 2;
	return MAX(bytes, least);
}

static void start_timer(SampledThread *thread)
{
	Sampler *sampler = thread->sampler;
	KernelTimers *timers = STATE(sampler);
	ThreadTimer *own = THREAD_STATE(thread);
	size_t ring_bytes = choose_ring_bytes(sampler, own->stack_bytes);

	own->follows_fp = runtimes_switch_stacks(thread->process->runtimes);
	errno = ENOMEM;
	bool is_open = (int64_t)ring_bytes < timers->spare_bytes &&
	               timer_open(&own->timer, &timers->counter, thread->tracee->tid, own->stack_bytes,
	                          own->follows_fp, ring_bytes);
	if (is_open && own->timer.ring.fd >= sampler->set->fd_limit) {
		ring_close(&own->timer.ring);
		is_open = false;
		errno = EMFILE;
	}
	if (!is_open) {
		own->retry_ns = clock_now() + SECOND;
		if (errno != ESRCH && sampler->options->kernel)
			batcher_warn(sampler, "Some threads were sampled by stops, without the kernel's "
			                      "frames: there was no locked memory or descriptor left for "
			                      "them. Raise `ulimit -l` and `ulimit -Hn`, or use --thread.");
		return;
	}
	timers->spare_bytes -= (int64_t)ring_footprint(&own->timer.ring);
	own->sample_cpu_ns = thread->stats.cpu_ns;
	own->timeslices = thread->stats.timeslices;
	g_queue_push_tail_link(&timers->running, &own->link);
	thread->has_timer = true;
	thread->shared->lacked_callers = own->follows_fp ? CALLERS_TRIAL_SAMPLES : 0;
	if (!thread->process->maps)
		batcher_refresh_maps(thread);
}

static bool is_permitted(Sampler *sampler)
{
	KernelTimers *timers = STATE(sampler);

	if (!timers->is_tried)
		timers->is_permitted =
		    timer_counter_init(&timers->counter, sampler->schedule.interval_ns, NULL);
	timers->is_tried = true;
	return timers->is_permitted;
}

/* A timer first fires after a whole period. So a new thread gets one only at its first sample,
 * which comes at a random point of its first period; or short threads would never be sampled. */
static bool wants_timer(SampledThread *thread)
{
	Sampler *sampler = thread->sampler;

	return (sampler->options->kernel || thread->is_out_of_reach) && thread->wanted &&
	       !thread->tracee->process->is_32_bit && (!thread->tracee->born_ns || thread->has_run) &&
	       is_permitted(sampler);
}

/* The kernel ends a thread's timer as it exits, and at an exec that changes its privileges. */
static void review(SampledThread *thread, int64_t now_ns)
{
	ThreadTimer *own = THREAD_STATE(thread);
	int64_t silent_ns = thread->stats.cpu_ns - own->sample_cpu_ns;

	if (own->was_too_deep) {
		kernel_timer_drop(thread);
		own->retry_ns = own->stack_bytes == DEEP_BYTES ? now_ns + DEEP_FOR : 0;
		own->stack_bytes = DEEP_BYTES;
		own->was_too_deep = false;
	} else if (own->follows_fp != runtimes_switch_stacks(thread->process->runtimes) ||
	           (silent_ns > SILENT_INTERVALS * thread->sampler->schedule.interval_ns &&
	            ring_was_revoked(&own->timer.ring))) {
		kernel_timer_drop(thread);
	}
}

static bool leave_to_stops(SampledThread *thread, int64_t now_ns)
{
	if (!stack_has_runtime_frames(thread, now_ns))
		return false;

	kernel_timer_drop(thread);
	if (thread->sampler->options->kernel)
		batcher_warn(thread->sampler,
		             "Python's threads were sampled by stops, as only those give Python's frames. "
		             "Their time in the kernel is the one function [kernel]; for the kernel's "
		             "frames instead, record with --native.");
	return true;
}

static void follow(SampledThread *thread, int64_t now_ns)
{
	ThreadTimer *own = THREAD_STATE(thread);

	if (thread->has_timer)
		review(thread, now_ns);
	if ((!thread->has_timer && !wants_timer(thread)) || leave_to_stops(thread, now_ns) ||
	    thread->has_timer)
		return;
	if (!own->link.data) {
		*own = (ThreadTimer){ .link.data = thread, .stack_bytes = SHALLOW_BYTES };
		thread->ring_sources++;
	}
	if (own->retry_ns > 0 && (thread->stack.needs_stop || thread->stack.bytes > DEEP_BYTES))
		own->retry_ns = now_ns + DEEP_FOR;
	if (now_ns >= own->retry_ns) {
		own->retry_ns = 0;
		start_timer(thread);
	}
}

void kernel_timer_follow(Sampler *sampler)
{
	KernelTimers *timers = STATE(sampler);
	int64_t now = clock_now();
	int64_t least_records =
	    sampler->options->kernel && timers->running.length > 0 && sampler->light.length == 0
	        ? INT64_MAX
	        : 0;

	for (const GList *link = timers->running.head, *next = NULL; link; link = next) {
		SampledThread *thread = link->data;
		next = link->next;
		if (!thread->wanted ||
		    (thread->queue == &sampler->dormant && timers->running.length > IDLE_TIMERS_MOST))
			kernel_timer_drop(thread);
	}
	for (const GList *link = sampler->active.head; link; link = link->next) {
		SampledThread *thread = link->data;
		follow(thread, now);
		if (thread->has_timer && !activity_needs_callers(thread))
			least_records =
			    MIN(least_records, (int64_t)(ring_footprint(&THREAD_STATE(thread)->timer.ring) /
			                                 THREAD_STATE(thread)->stack_bytes));
		else if (thread->wait->kind != WAIT_ASLEEP)
			least_records = 0;
	}
	if (sampler->options->kernel && sampler->dormant.length <= IDLE_TIMERS_MOST / 2)
		for (const GList *link = sampler->dormant.head; link; link = link->next)
			follow(link->data, now);
	timers->least_records = least_records;
}

/* No ring may fill between two ticks, which can be almost two strides apart, and may be late. */
static void kernel_timer_pace(Sampler *sampler)
{
	sampler->schedule.stride = MIN(sampler->schedule.stride, STATE(sampler)->least_records / 3);
}

static void kernel_timer_stop(Sampler *sampler)
{
	while (STATE(sampler)->running.head)
		kernel_timer_drop(STATE(sampler)->running.head->data);
}

const SampleSource kernel_timer_source = {
	.state_bytes = { [PER_SAMPLER] = sizeof(KernelTimers), [PER_THREAD] = sizeof(ThreadTimer) },
	.create = kernel_timer_create,
	.stop = kernel_timer_stop,
	.destroy = kernel_timer_destroy,
	.pace = kernel_timer_pace,
	.poll = kernel_timer_poll,
	.drain_process = kernel_timer_drain_process,
};
