/* The source of samples of threads that sleep or wait for a CPU. It polls them in turn through
 * /proc, for as long at each tick as the target can spare, and also decides which of them are
 * active. The kernel counts their time in each state, so they can be sampled far less often than
 * running threads without changing any total. */
#pragma once

#include "sample/capture/roster.h"

typedef struct OffCpu OffCpu;

/* Free it with g_free. */
OffCpu *off_cpu_new(void);

/* Also for when sampling starts. */
void off_cpu_begin_thread(SampledThread *thread, int64_t from_ns);
void off_cpu_end_thread(SampledThread *thread);

/* The wait that it is next seen in does not stand for this gap. */
void off_cpu_skip(SampledThread *thread, int64_t gap_ns);

/* Makes it active, if it can be sampled. */
void off_cpu_activate(SampledThread *thread);

/* After attaching: makes the runnable threads active, so that the first tick can find them on a
 * CPU. It takes a while, and handles stops meanwhile. */
void off_cpu_find_runnable(Sampler *sampler);

/* When sampling starts: makes a few threads active in any case. */
void off_cpu_start(Sampler *sampler);

/* Polls all dormant and unseen threads, however long that takes. */
void off_cpu_catch_up(Sampler *sampler);

/* After sampling has ended: polls the threads that have not had their first turn. */
void off_cpu_finish(Sampler *sampler);

/* Once a tick: adds to the time that polls may take. Returns whether that is enough for a round. */
bool off_cpu_earn(Sampler *sampler);

/* Takes from that time. */
void off_cpu_charge(Sampler *sampler, int64_t cost_ns);

/* A round of the active and dozing threads, and one of the dormant and unseen ones. */
void off_cpu_poll_awake(Sampler *sampler);
void off_cpu_poll_dormant(Sampler *sampler);

/* Whether no thread has lately been seen to wake or to fall asleep. */
bool off_cpu_is_calm(const Sampler *sampler);
