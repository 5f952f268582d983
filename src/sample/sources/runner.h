/* What the sources of running samples know of a thread. */
#pragma once

#include "sample/capture/roster.h"

typedef struct Runner {
	int until_computing;  /* samples */
	int64_t covered_tick; /* the last that dealt with it */

	/* For search.c. */
	int64_t searched_tick; /* the last that looked for it, */
	int64_t cpu_before_ns; /* its CPU time as known before that one, */
	int64_t searched_cpu_ns;
	bool ran_lately; /* and whether that one found more */

	/* For direct.c. While it does not sleep, its CPU time and its queuing add up to the time that
	 * has passed until it last got or left a CPU. This is what to add to their sum for that moment.
	 */
	int64_t clock_offset_ns;
} Runner;

void runner_begin_thread(SampledThread *thread);
void runner_end_thread(SampledThread *thread);

/* Whether it is to be sampled by stops when it runs. */
bool runner_is_eligible(const SampledThread *thread);

/* Whether it has lately neither slept nor been found in the kernel; direct.h explains. */
bool runner_is_computing(const SampledThread *thread);

/* Whether this tick has dealt with the thread, so that it needs no other look. */
bool runner_is_covered(const SampledThread *thread);
void runner_cover(SampledThread *thread);

/* For a stop that was a sample, once the thread has been resumed. */
void runner_note_stop(SampledThread *thread, const Stop *stop);

/* For any source that sees it asleep, or sees that it has been at work. */
void runner_note_sleep(SampledThread *thread);
void runner_note_work(const SampledThread *thread);
