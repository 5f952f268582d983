/* Gives each thread its perf_event feeds, and turns their samples into captures. Without
 * --event, Sampler.monitor is NULL and all of these do nothing. */
#pragma once

#include "sample/capture/roster.h"

typedef struct PerfSession PerfSession;

/* Sets Sampler.monitor, if events are wanted. */
bool perf_session_create(Sampler *sampler, int stop_fd, GError **error);
void perf_session_free(PerfSession *perf_session);

/* Readable when `stop_fd` is, or a ring needs reading. */
int perf_session_fd(const Sampler *sampler, int stop_fd);

/* Opens or closes feeds, as the thread is wanted or not. They count only while sampling. */
void perf_session_follow(SampledThread *thread);
void perf_session_follow_all(Sampler *sampler);

/* Hands on the rest of the thread's events, and closes its feeds. */
void perf_session_drop(SampledThread *thread);
void perf_session_drop_all(Sampler *sampler);

/* Reads the rings. Returns when to call again at the latest. */
int64_t perf_session_service(Sampler *sampler);

/* For before a process's mappings are replaced: by a later reading, or at an exec's stop. */
void perf_session_drain_process(const SampledProcess *process);
void perf_session_end_program(const SampledProcess *process);

/* For each stop, and again just before the thread is resumed. */
void perf_session_note_stop(SampledThread *thread);
void perf_session_note_resume(const SampledThread *thread);

/* One of our threads got `cpu` at `time_ns`, and so may have preempted a thread. */
void perf_session_note_takeover(Sampler *sampler, int cpu, int64_t time_ns);
