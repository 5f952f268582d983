/* Gathers captures into batches. Before a batch leaves, the mappings are read again, so that each
 * snapshot lies between two readings. Batching also spares the target our other threads' wake-ups.
 */
#pragma once

#include "sample/capture/sampler_state.h"

typedef struct Batcher Batcher;

Batcher *batcher_new(void);
void batcher_free(Batcher *batcher);

/* The batch that is being filled. */
CaptureBatch *batcher_batch(const Sampler *sampler);

/* Adds a static warning for the user, unless the batch has it. */
void batcher_warn(const Sampler *sampler, const char *text);

/* Its time counts from `from_ns`. So does its CPU time, unless it `is_new` and all of that is to
 * count. */
void batcher_begin_thread(SampledThread *thread, int64_t from_ns, bool is_new);

/* Since its counting began, as of its latest counts. */
int64_t batcher_used_cpu_ns(const SampledThread *thread);

/* Hands on an observation with the thread's usage up to `until`, when its counts were `stats`.
 * That is also the span of one that it is still where it was. Takes over what `capture` points to.
 */
void batcher_add_observation(SampledThread *thread, Capture capture, TickMark until,
                             const SchedStats *stats);

/* The same with no more than its usage, up to the current tick and its latest counts. */
void batcher_add_usage(SampledThread *thread);

/* Leaves out the CPU time and the queuing up to its latest counts. */
void batcher_skip_usage(SampledThread *thread);

/* These leave out a thread's time and counts during a gap. The second returns false for one that
 * was born in the gap, whose time then counts from now. */
void batcher_begin_gap(SampledThread *thread);
bool batcher_end_gap(SampledThread *thread, int64_t gap_ns);

/* Leaves a gap out of the recording's duration. */
void batcher_skip(Sampler *sampler, int64_t gap_ns);

/* When sampling ends: reads its counts, and leaves out whatever they gain later. */
void batcher_end_usage(SampledThread *thread);

/* Adds a capture with a snapshot, which gets its mappings here, from before the last reading of
 * them or since. Takes it over, and returns its index in the batch. */
uint32_t batcher_add_stack(SampledThread *thread, Capture capture);

/* Hands on the rest of its time, and frees its state. */
void batcher_end_thread(SampledThread *thread, Fate fate, int64_t end_ns);

/* Reads the mappings of the thread's process now, unless that has taken too much time of late. */
bool batcher_refresh_maps(const SampledThread *thread);

/* The same, whatever it takes. */
void batcher_read_maps(Sampler *sampler, SampledProcess *process);

/* Reads them for each process that has snapshots in the batch. */
void batcher_read_sampled_maps(Sampler *sampler);

/* For when a process runs a new program. */
void batcher_forget_maps(const Sampler *sampler, SampledProcess *process);

/* Whether code was mapped or unmapped within the last `within_ns`. */
bool batcher_code_changed(const Sampler *sampler, int64_t within_ns);

/* Whether libraries come and go, and no tick has led to a reading for a while. Another library may
 * then be in place, and be gone again by the time that the batch is checked. */
bool batcher_maps_are_overdue(const Sampler *sampler);

bool batcher_is_due(const Sampler *sampler, int64_t now_ns);

/* Hands on the batch, which accounts for the time up to `end_ns`, and begins the next. */
void batcher_deliver(Sampler *sampler, int64_t end_ns);
