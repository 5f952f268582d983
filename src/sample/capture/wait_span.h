/* A wait span is the time from a thread's last sample for as long as it has not run since: asleep,
 * or queued for a CPU. That time needs no further stack, and is added to a batch in one piece. */
#pragma once

#include "sample/capture/sampler_state.h"

typedef enum { WAIT_NONE, WAIT_QUEUED, WAIT_ASLEEP } WaitKind;

typedef struct WaitSpan {
	WaitKind kind;
	SchedStats stats;    /* the thread has not run while these are its counts */
	TickMark seen;       /* the last tick that found them unchanged */
	CallContext context; /* of the thread's last sample, also once it has run */

	/* Of the wait in Tracee.sleep. */
	uint32_t wait_serial;
	bool woke;               /* the wait is new, and no sample has said so yet */
	int64_t wait_timeslices; /* up to this count, timeslices were caused by stops */
	bool returns_to_wait;    /* after our stop, the thread has to run to go back to sleep */
} WaitSpan;

/* The span begins at the current tick, with the thread's latest counts. */
void wait_span_begin(SampledThread *thread, WaitKind kind);

/* Whether the span goes on, by the thread's latest counts. */
bool wait_span_continues(const SampledThread *thread);

/* Adds the span's time up to `seen` to the batch. */
void wait_span_report(SampledThread *thread);

/* As wait_span_report, and ends the span. */
void wait_span_end(SampledThread *thread);

/* Ends the span of a thread that may not have been polled for long. The span is taken to have
 * lasted until `now`, but for the time that the thread's latest counts show it to have used. */
void wait_span_end_by_counts(SampledThread *thread, TickMark now);

/* Ends the span with the thread or the recording, which can be long after the last tick. */
void wait_span_finish(SampledThread *thread, TickMark end);

/* A copy of the thread's last context, for a capture to own. */
CallContext wait_span_copy_context(const SampledThread *thread);
