/* The sampler from its start to its end, and its work between ticks: waiting, and delivering what
 * the sources have observed.
 *
 * A sample's way: tick.h runs the sources (sources/table.h), which choose a thread.
 * capture/observe.h copies its stack, and capture/batcher.h delivers that to record/collector.h,
 * whose builder unwinds it and has accounting.h give it its time. */
#pragma once

#include "sample/capture/sampler_state.h"

/* sampler_sleep returns early once `stop_fd` is readable. NULL with `error`. */
Sampler *sampler_new(const SampleOptions *options, TraceeSet *set, int stop_fd, GError **error);
void sampler_free(Sampler *sampler);

/* After attaching, outside the handling of any stop: does the slow part of starting. */
void sampler_prepare(Sampler *sampler);

/* Until this, threads are only traced. Not in a gap. */
void sampler_start(Sampler *sampler);

/* A gap is for long work of our own that the target waits for. Its time is in no total, and the
 * recording lasts that much longer. No tick may run in it. Each returns false if it
 * had nothing to do, as when it is repeated. */
bool sampler_begin_gap(Sampler *sampler);
bool sampler_end_gap(Sampler *sampler);

/* The work between ticks. Returns when to call again at the latest. */
int64_t sampler_service(Sampler *sampler);

/* Sleeps until the next tick, a SIGCHLD, `until_ns`, or until a source has work. */
void sampler_sleep(Sampler *sampler, int64_t until_ns);

/* Under `once`, whether there is nothing left to wait for. */
bool sampler_is_done(const Sampler *sampler);

/* No more ticks follow. Samples that were asked for are still taken. */
void sampler_leave(Sampler *sampler, int64_t end_ns);

/* Takes the pending samples, releases the tracees, and delivers the last batch. */
void sampler_finish(Sampler *sampler);
