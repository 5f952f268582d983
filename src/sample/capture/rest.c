#include "sample/capture/rest.h"

#include "sample/capture/batcher.h"

void rest_begin(SampledThread *thread, RestKind kind)
{
	Rest *rest = thread->rest;

	rest->kind = kind;
	rest->stats = thread->stats;
	rest->seen = thread->sampler->schedule.now;
}

bool rest_continues(const SampledThread *thread)
{
	const Rest *rest = thread->rest;

	return rest->kind != REST_NONE && !sched_stats_differ(&rest->stats, &thread->stats);
}

Situation rest_situation(const SampledThread *thread)
{
	Situation copy = thread->rest->situation;

	copy.object = g_strdup(copy.object);
	return copy;
}

static void report(SampledThread *thread, Mark reported)
{
	Rest *rest = thread->rest;
	Observation still = {
		.kind = rest->kind == REST_ASLEEP ? OBSERVED_STILL_ASLEEP : OBSERVED_STILL_QUEUED,
		.count = (uint32_t)CLAMP(rest->seen.ticks - reported.ticks, 0, UINT32_MAX),
	};
	Capture capture = { .observation = still,
		                .situation = rest_situation(thread),
		                .woke = rest->woke && rest->kind == REST_ASLEEP };

	batcher_add_observation(thread, capture, rest->seen, &rest->stats);
	rest->woke = false;
}

/* Only a later tick shows that it has rested. */
void rest_report(SampledThread *thread)
{
	const Rest *rest = thread->rest;
	Mark reported = batcher_reported(thread);

	if (rest->kind != REST_NONE && rest->seen.ticks > reported.ticks &&
	    rest->seen.time_ns > reported.time_ns)
		report(thread, reported);
}

void rest_end(SampledThread *thread)
{
	rest_report(thread);
	thread->rest->kind = REST_NONE;
}

void rest_end_by_counts(SampledThread *thread, Mark now)
{
	Rest *rest = thread->rest;
	int64_t interval_ns = thread->sampler->schedule.interval_ns;
	int64_t used_ns =
	    thread->stats.cpu_ns - rest->stats.cpu_ns + thread->stats.queued_ns - rest->stats.queued_ns;

	if (rest->kind == REST_ASLEEP)
		rest->seen = (Mark){ now.time_ns - used_ns / interval_ns * interval_ns,
			                 now.ticks - used_ns / interval_ns };
	rest_end(thread);
}

void rest_finish(SampledThread *thread, Mark end)
{
	Rest *rest = thread->rest;
	Mark reported = batcher_reported(thread);

	if (rest->kind == REST_ASLEEP && rest_continues(thread) && end.time_ns > reported.time_ns) {
		rest->seen = end;
		report(thread, reported);
	}
	rest_end_by_counts(thread, end);
}
