/* Where a thread rests: the place of its last sample, for as long as it has not run since. Its time
 * there needs no further stack, and is handed on in one piece. */
#pragma once

#include "sample/capture/roster.h"

typedef enum { REST_NONE, REST_QUEUED, REST_ASLEEP } RestKind;

typedef struct Rest {
	RestKind kind;
	SchedStats stats;    /* it has not run while these are its counts */
	Mark seen;           /* the last tick that found it so */
	Situation situation; /* of its last sample, also once it has run */

	/* Of the wait in Tracee.sleep. */
	uint32_t wait_serial;
	bool woke;             /* into it, and no sample has said so yet */
	int64_t wait_arrivals; /* up to this count, its timeslices were caused by stops */
	bool returns_to_wait;  /* we stopped it there, and it has to run to go back to sleep */
} Rest;

/* It rests from the current tick on, with its latest counts. */
void rest_begin(SampledThread *thread, RestKind kind);

/* Whether it still rests, by its latest counts. */
bool rest_continues(const SampledThread *thread);

/* Hands on its time up to `seen`. */
void rest_report(SampledThread *thread);

/* As rest_report, and it no longer rests. */
void rest_end(SampledThread *thread);

/* The same for a thread that may not have been looked at for long. It is taken to have rested until
 * `now`, but for the time that its latest counts show it to have used. */
void rest_end_by_counts(SampledThread *thread, Mark now);

/* The same when its time ends, which can be long after the last tick. */
void rest_finish(SampledThread *thread, Mark end);

/* A copy of its last situation, for a capture to own. */
Situation rest_situation(const SampledThread *thread);
