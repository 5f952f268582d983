/* Gives each thread its perf_event feeds, and turns their samples into captures. Without
 * --event, Sampler.monitor is NULL and all of these do nothing. */
#pragma once

#include "sample/roster.h"

typedef struct Monitor Monitor;

/* Sets Sampler.monitor, if events are wanted. */
bool monitor_create(Sampler *sampler, int stop_fd, GError **error);
void monitor_free(Monitor *monitor);

/* Readable when `stop_fd` is, or a ring needs reading. */
int monitor_fd(const Sampler *sampler, int stop_fd);

/* Opens or closes feeds, as the thread is wanted or not. They count only while sampling. */
void monitor_follow(SampledThread *thread);
void monitor_follow_all(Sampler *sampler);

/* Hands on the rest of the thread's events, and closes its feeds. */
void monitor_drop(SampledThread *thread);
void monitor_drop_all(Sampler *sampler);

/* Reads the rings. Returns when to call again at the latest. */
int64_t monitor_service(Sampler *sampler);

/* For before a process's mappings are replaced: by a later reading, or at an exec's stop. */
void monitor_drain_process(const SampledProcess *process);
void monitor_end_program(const SampledProcess *process);

/* For each stop, and again just before the thread is resumed. */
void monitor_note_stop(SampledThread *thread);
void monitor_note_resume(const SampledThread *thread);

/* One of our threads got `cpu` at `time_ns`, and so may have preempted a thread. */
void monitor_note_takeover(Sampler *sampler, int cpu, int64_t time_ns);
