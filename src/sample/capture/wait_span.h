/* Where a thread rests: the place of its last sample, for as long as it has not run since. Its time
 * there needs no further stack, and is handed on in one piece. */
#pragma once

#include "sample/capture/sampler_state.h"

typedef enum { WAIT_NONE, WAIT_QUEUED, WAIT_ASLEEP } WaitKind;

typedef struct WaitSpan {
	WaitKind kind;
	SchedStats stats;    /* it has not run while these are its counts */
	TickMark seen;       /* the last tick that found it so */
	CallContext context; /* of its last sample, also once it has run */

	/* Of the wait in Tracee.sleep. */
	uint32_t wait_serial;
	bool woke;               /* into it, and no sample has said so yet */
	int64_t wait_timeslices; /* up to this count, its timeslices were caused by stops */
	bool returns_to_wait;    /* we stopped it there, and it has to run to go back to sleep */
} WaitSpan;

/* It rests from the current tick on, with its latest counts. */
void wait_span_begin(SampledThread *thread, WaitKind kind);

/* Whether it still rests, by its latest counts. */
bool wait_span_continues(const SampledThread *thread);

/* Hands on its time up to `seen`. */
void wait_span_report(SampledThread *thread);

/* As wait_span_report, and it no longer rests. */
void wait_span_end(SampledThread *thread);

/* The same for a thread that may not have been looked at for long. It is taken to have rested until
 * `now`, but for the time that its latest counts show it to have used. */
void wait_span_end_by_counts(SampledThread *thread, TickMark now);

/* The same when its time ends, which can be long after the last tick. */
void wait_span_finish(SampledThread *thread, TickMark end);

/* A copy of its last situation, for a capture to own. */
CallContext wait_span_copy_context(const SampledThread *thread);
