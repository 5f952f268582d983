/* Gathers captures into batches for the collector, which spares the target a wake-up of that thread
 * for each sample. Before a batch leaves, the mappings are read again, so that each snapshot lies
 * between two readings. */
#pragma once

#include "sample/capture/sampler_state.h"

/* Adds a static warning for the user, unless the batch has it. */
void batcher_warn(const Sampler *sampler, const char *text);

/* The thread's time counts from `from_ns`. If it `is_new`, all of its CPU time counts. */
void batcher_begin_thread(SampledThread *thread, int64_t from_ns, bool is_new);

/* The thread's CPU time since its counting began, as of its latest counts. */
int64_t batcher_used_cpu_ns(const SampledThread *thread);

/* Adds an observation, with the thread's usage up to `until`, when its counts were `stats`. That
 * time is also the span of an OBSERVED_STILL_ kind. Takes over what `capture` points to. */
void batcher_add_observation(SampledThread *thread, Capture capture, TickMark until,
                             const SchedStats *stats);

/* Adds only the thread's usage, up to the current tick and its latest counts. */
void batcher_add_usage(SampledThread *thread);

/* Leaves out the thread's CPU time and queued time up to its latest counts. */
void batcher_skip_usage(SampledThread *thread);

/* These leave out a thread's time and counts during a gap. The second returns false for a thread
 * that was born in the gap, whose time then counts from now. */
void batcher_begin_gap(SampledThread *thread);
bool batcher_end_gap(SampledThread *thread, int64_t gap_ns);

/* When sampling ends: reads the thread's counts, and leaves out whatever they gain later. */
void batcher_end_usage(SampledThread *thread);

/* Adds a capture whose snapshot may be older than the last reading of the mappings, and gives it
 * that reading. Takes the capture over, and returns its index in the batch. */
uint32_t batcher_add_event_stack(SampledThread *thread, Capture capture);

/* Adds the end of the thread, with its remaining time. */
void batcher_end_thread(SampledThread *thread, TraceeFate fate, int64_t end_ns);

/* Reads the mappings of the thread's process now, unless that has taken too much time of late. */
bool batcher_refresh_maps(const SampledThread *thread);

/* Reads a process's mappings, however long that takes. */
void batcher_read_maps(Sampler *sampler, SampledProcess *process);

/* The same through a thread at its exit stop, which keeps the memory that the others let go of. */
void batcher_read_last_maps(const SampledThread *thread);

/* Reads the mappings of each process that has snapshots in the batch. */
void batcher_read_sampled_maps(Sampler *sampler);

/* For when a process runs a new program. */
void batcher_forget_maps(Sampler *sampler, SampledProcess *process);

/* Whether code was mapped or unmapped within the last `within_ns`. */
bool batcher_code_changed(const Sampler *sampler, int64_t within_ns);

/* Whether libraries are being loaded and unloaded, and the mappings have not been read for a while.
 * A library could then be loaded and gone again by the time that the batch is checked. */
bool batcher_maps_are_overdue(const Sampler *sampler);

bool batcher_is_due(const Sampler *sampler, int64_t now_ns);

/* Delivers the batch, which accounts for the time up to `end_ns`, and begins the next. */
void batcher_deliver(Sampler *sampler, int64_t end_ns);
