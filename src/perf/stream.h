/* The samples of one event in one thread.
 *
 * A sample stands for the events since the one before, by the event's own count, so the amounts add
 * up to that count whatever the period was. Events whose samples were lost get no stack. Page
 * faults come in bursts that outrun any ring of stacks, so a second ring holds only each one's
 * place: its PC and SP. */
#pragma once

#include "module/snapshot.h"
#include "perf/pace.h"
#include "perf/ring.h"

typedef struct {
	Snapshot *snapshot; /* without mappings; its PC is 0 if the place is unknown */
	int64_t time_ns, amount;
	uint32_t count; /* of the equal samples that it stands for */
} PerfStreamSample;

/* Where samples go, and what only the tracer knows. */
typedef struct {
	void *context;
	void (*take)(void *context, Metric event, PerfStreamSample sample); /* with its snapshot */
	bool (*is_stopped)(void *context);                                  /* by ptrace, now */
	/* Whether one of our threads got `cpu` as the sampled thread left it, and before its return. */
	bool (*was_displaced)(void *context, int cpu, int64_t left_ns, int64_t back_ns);
	uint64_t stack_top;       /* of the main thread; nothing above it is copied */
	int64_t sleeping_from_ns; /* for perf_stream_note_stop, if it is stopped */
	int64_t now_ns;
	bool is_behind; /* so stacks are to be dropped */

	/* Results, which are added to. */
	int64_t lost;
	bool was_multiplexed, was_throttled;
} PerfStreamSink;

typedef struct PerfStream PerfStream;

/* The stream begins disabled. `counter` and `pace` must outlive it. If it `follows_fp`, the kernel
 * also goes up the frame pointers. NULL with errno set. */
PerfStream *perf_stream_new(const Counter *counter, Pace *pace, pid_t tid, bool follows_fp,
                            size_t ring_bytes);
void perf_stream_free(PerfStream *stream);

/* The memory that the stream locks, and its highest descriptor. */
size_t perf_stream_footprint(const PerfStream *stream);
int perf_stream_last_fd(const PerfStream *stream);

/* Makes an epoll descriptor readable, by edge, when a ring needs reading. */
void perf_stream_watch(const PerfStream *stream, int epoll_fd);
void perf_stream_set_enabled(PerfStream *stream, bool enabled, int64_t now_ns);

/* The kernel ends a thread's events at an exec that changes its privileges. */
bool perf_stream_was_revoked(const PerfStream *stream);

/* Gives the sink the new samples, and adjusts the period. Cheap if there is nothing to do. */
void perf_stream_drain(PerfStream *stream, PerfStreamSink *sink);

/* The same, and accounts for the events since the last sample too. */
void perf_stream_settle(PerfStream *stream, PerfStreamSink *sink);

/* The thread is off its CPU in a ptrace stop; switches.h explains. */
void perf_stream_note_stop(PerfStream *stream, int64_t sleeping_from_ns);
