#include "sample/capture/wait_span.h"

#include "sample/capture/batcher.h"

void wait_span_begin(SampledThread *thread, WaitKind kind)
{
	WaitSpan *wait = thread->wait;

	wait->kind = kind;
	wait->stats = thread->stats;
	wait->seen = thread->sampler->schedule.now;
}

bool wait_span_continues(const SampledThread *thread)
{
	const WaitSpan *wait = thread->wait;

	return wait->kind != WAIT_NONE && !sched_stats_differ(&wait->stats, &thread->stats);
}

CallContext wait_span_copy_context(const SampledThread *thread)
{
	CallContext copy = thread->wait->context;

	copy.object = g_strdup(copy.object);
	return copy;
}

static void report(SampledThread *thread)
{
	WaitSpan *wait = thread->wait;
	Observation still = {
		.kind = wait->kind == WAIT_ASLEEP ? OBSERVED_STILL_ASLEEP : OBSERVED_STILL_QUEUED,
		.count = (uint32_t)CLAMP(wait->seen.ticks - thread->reported.until.ticks, 0, UINT32_MAX),
	};
	Capture capture = { .observation = still,
		                .context = wait_span_copy_context(thread),
		                .woke = wait->woke && wait->kind == WAIT_ASLEEP };

	batcher_add_observation(thread, capture, wait->seen, &wait->stats);
	wait->woke = false;
}

/* Only a tick after the sample shows that the thread has gone on waiting. */
void wait_span_report(SampledThread *thread)
{
	const WaitSpan *wait = thread->wait;

	if (wait->kind != WAIT_NONE && wait->seen.ticks > thread->reported.until.ticks &&
	    wait->seen.time_ns > thread->reported.until.time_ns)
		report(thread);
}

void wait_span_end(SampledThread *thread)
{
	wait_span_report(thread);
	thread->wait->kind = WAIT_NONE;
}

void wait_span_end_by_counts(SampledThread *thread, TickMark now)
{
	WaitSpan *wait = thread->wait;
	int64_t interval_ns = thread->sampler->schedule.interval_ns;
	int64_t used_ns =
	    thread->stats.cpu_ns - wait->stats.cpu_ns + thread->stats.queued_ns - wait->stats.queued_ns;

	if (wait->kind == WAIT_ASLEEP)
		wait->seen = (TickMark){ now.time_ns - used_ns / interval_ns * interval_ns,
			                     now.ticks - used_ns / interval_ns };
	wait_span_end(thread);
}

void wait_span_finish(SampledThread *thread, TickMark end)
{
	WaitSpan *wait = thread->wait;

	if (wait->kind == WAIT_ASLEEP && wait_span_continues(thread) &&
	    end.time_ns > thread->reported.until.time_ns) {
		wait->seen = end;
		report(thread);
	}
	wait_span_end_by_counts(thread, end);
}
