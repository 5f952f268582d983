/* What the sources have learned of how a thread runs, which decides the source that samples it. */
#pragma once

#include "sample/capture/sampler_state.h"

/* Whether the thread is to be sampled by ptrace stops when it runs. */
bool activity_needs_stops(const SampledThread *thread);

/* Whether its timer's samples need stops as well, for record/borrowed_callers. */
bool activity_needs_callers(const SampledThread *thread);

/* Whether it has lately neither slept nor been found in the kernel; see sources/interrupt.c. */
bool activity_is_compute_bound(const SampledThread *thread);

/* Whether a source has dealt with the thread at this tick, so that no other needs to. */
bool activity_is_handled(const SampledThread *thread);
void activity_mark_handled(SampledThread *thread);

/* For a stop that was a sample, once the thread has been resumed. */
void activity_note_stop(SampledThread *thread, const Stop *stop);

/* For a thread that is seen asleep or is new, and for one that has been at work. */
void activity_note_sleep(SampledThread *thread);
void activity_note_work(const SampledThread *thread);
