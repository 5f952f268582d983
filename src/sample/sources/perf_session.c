#include "sample/sources/perf_session.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "perf/stream.h"
#include "ptrace/wait.h"
#include "sample/capture/batcher.h"
#include "sample/capture/observe.h"
#include "sample/capture/stack.h"
#include "sample/sources/table.h"

#define SWITCH_TAKES (60 * MICROSECOND) /* from a thread's leaving to our reading the clock */
#define POLL_TAKES (20 * MICROSECOND)
#define SCAN_PAUSE_PER_THREAD 400 /* in nanoseconds: twenty times what checking it costs */

enum {
	RING_LEAST_BYTES = 16 << 10,
	/* The most for each ring. A new thread waits while the kernel clears it. */
	MAIN_RING_BYTES = 16 << 20,
	RING_BYTES = 2 << 20,
	NEW_THREAD_RING_BYTES = 512 << 10,
	FIRST_SHARE = 2,         /* the first threads get one part in this many of the memory, */
	NEW_SHARE = 8,           /* and a later one of what is left, */
	SHARE_GROWTH = 2,        /* a number that grows with each, so that a large pool fits too */
	BEHIND_BYTES = 24 << 20, /* of backlog: events give way before ticks have to */
	PREEMPTIONS_KEPT = 256,
	EDGES_AT_ONCE = 64,
};

typedef struct {
	PerfStream *streams[METRIC_COUNT]; /* NULL where none could be opened */
	GList link;                        /* without data while the thread has no streams */
	bool counting;
	bool follows_fp; /* since a copy has only one of the thread's stacks */
} ThreadStreams;

typedef struct {
	Counter counters[METRIC_COUNT];
	Pace paces[METRIC_COUNT];
	size_t counter_count;
	GQueue threads; /* SampledThread */
	int epoll_fd;
	int64_t spare_bytes; /* of locked memory */
	int64_t scan_allowed_ns;
	struct {
		int cpu;
		int64_t time_ns;
	} preemptions[PREEMPTIONS_KEPT];
	size_t preemption_count;
} PerfSession;

#define STATE(sampler) ((PerfSession *)(sampler)->source_states[SOURCE_PERF_SESSION])
#define THREAD_STATE(thread) ((ThreadStreams *)(thread)->source_states[SOURCE_PERF_SESSION])

/* The context of a PerfStreamSink. */
typedef struct {
	SampledThread *thread;
	bool is_stopped;
	bool met_new_code;
} StreamReader;

static bool perf_session_is_enabled(const SampleOptions *options)
{
	return options->events.tracks != 0;
}

static bool perf_session_create(Sampler *sampler, GError **error)
{
	const CounterChoice *choice = &sampler->options->events;
	PerfSession *session = STATE(sampler);

	session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, sampler->wake_fd,
	          &(struct epoll_event){ .events = EPOLLIN });
	sampler->wake_fd = session->epoll_fd;
	session->spare_bytes = counter_lockable_bytes() / (sampler->options->kernel ? 2 : 1);
	for (Metric event = 0; event < METRIC_COUNT; event++) {
		Counter *counter = &session->counters[session->counter_count];
		if (!(choice->tracks & metrics[event].tracks))
			continue;
		if (!counter_init(counter, event, choice->periods[event], error))
			return false;
		session->paces[session->counter_count++] = pace_init(clock_now());
		if (event == METRIC_PAGE_FAULTS && counter->attributes.exclude_kernel)
			batcher_warn(sampler,
			             "Page faults inside system calls, such as a read into fresh memory, are "
			             "not counted. That takes root, or kernel.perf_event_paranoid 1.");
		if (event == METRIC_CONTEXT_SWITCHES)
			batcher_warn(sampler, "Context switches that cgattach caused are left out, as far as "
			                      "they can be told from the program's own.");
	}
	return true;
}

static void perf_session_destroy(Sampler *sampler)
{
	PerfSession *session = STATE(sampler);

	for (size_t i = 0; i < session->counter_count; i++)
		counter_clear(&session->counters[i]);
	close(session->epoll_fd);
}

static void take(void *context, Metric event, PerfStreamSample sample)
{
	StreamReader *reader = context;
	uint64_t pc = sample.snapshot->registers.value[REGISTER_PC];

	reader->met_new_code |= pc != 0 && !maps_find_code(reader->thread->process->maps, pc);
	if (stack_has_runtime_frames(reader->thread, sample.time_ns))
		batcher_warn(
		    reader->thread->sampler,
		    "The stacks of events show the interpreter's frames. Python's can be read only "
		    "while a thread stands still, and an event does not stop it.");
	batcher_add_event_stack(reader->thread, (Capture){ .kind = CAPTURE_EVENT_STACK,
	                                                   .time_ns = sample.time_ns,
	                                                   .count = sample.count,
	                                                   .snapshot = sample.snapshot,
	                                                   .event = event,
	                                                   .amount = sample.amount });
}

static bool is_stopped(void *context)
{
	const StreamReader *reader = context;
	const Tracee *tracee = reader->thread->tracee;

	return reader->is_stopped || tracee_is_kept_or_detached(tracee) || wait_is_pending(tracee->tid);
}

/* A thread that we saw running can fall asleep before our interrupt arrives. */
static int64_t sleeping_from(const SampledThread *thread)
{
	const Tracee *tracee = thread->tracee;

	if (tracee->sleep.known)
		return 0;
	return observe_is_pending(thread) ? observe_asked_ns(thread) - POLL_TAKES : NEVER;
}

static bool was_displaced(void *context, int cpu, int64_t left_ns, int64_t back_ns)
{
	const PerfSession *session = STATE(((const StreamReader *)context)->thread->sampler);
	int64_t latest_ns = MIN(left_ns + SWITCH_TAKES, back_ns);

	for (size_t i = 0; i < MIN(session->preemption_count, PREEMPTIONS_KEPT); i++) {
		int64_t time_ns = session->preemptions[i].time_ns;
		if (session->preemptions[i].cpu == cpu && time_ns >= left_ns && time_ns < latest_ns)
			return true;
	}
	return false;
}

void perf_session_note_preemption(Sampler *sampler, int cpu, int64_t time_ns)
{
	PerfSession *session = STATE(sampler);
	size_t slot = session->preemption_count++ % PREEMPTIONS_KEPT;

	session->preemptions[slot].cpu = cpu;
	session->preemptions[slot].time_ns = time_ns;
}

static void read_streams(StreamReader *reader, void (*read_one)(PerfStream *, PerfStreamSink *),
                         int64_t now_ns)
{
	Sampler *sampler = reader->thread->sampler;
	PerfSession *session = STATE(sampler);
	const ThreadStreams *own = THREAD_STATE(reader->thread);
	if (!own->counting)
		return;
	PerfStreamSink sink = {
		.context = reader,
		.take = take,
		.is_stopped = is_stopped,
		.was_displaced = was_displaced,
		.stack_top = reader->thread->process->stack_top,
		.sleeping_from_ns = sleeping_from(reader->thread),
		.now_ns = now_ns,
		.is_behind = sampler->options->backlog(sampler->options->context) > BEHIND_BYTES,
	};

	for (size_t i = 0; i < session->counter_count; i++)
		if (own->streams[i])
			read_one(own->streams[i], &sink);
	sampler->batch->counters.lost_events += sink.lost;
	if (sink.was_multiplexed)
		batcher_warn(sampler, "The processor's counters were not always free, so their figures are "
		                      "scaled estimates.");
	if (sink.was_throttled)
		batcher_warn(sampler, "The kernel throttled an event, and missed some of its count. Give "
		                      "it a longer period.");
}

static PerfStream *open_stream(SampledThread *thread, size_t index, int64_t share_bytes,
                               size_t most_bytes)
{
	Sampler *sampler = thread->sampler;
	PerfSession *session = STATE(sampler);
	size_t bytes = most_bytes;
	PerfStream *stream = NULL;
	int reason = ENOMEM;

	while (bytes > RING_LEAST_BYTES && (int64_t)bytes > share_bytes)
		bytes /= 2;
	/* The user's other programs draw on the same allowance. */
	for (; !stream && reason == ENOMEM && bytes >= RING_LEAST_BYTES; bytes /= 2) {
		if ((int64_t)bytes >= session->spare_bytes)
			continue;
		stream = perf_stream_new(&session->counters[index], &session->paces[index],
		                         thread->tracee->tid, THREAD_STATE(thread)->follows_fp, bytes);
		reason = errno;
	}
	if (stream && perf_stream_last_fd(stream) < sampler->set->fd_limit) {
		session->spare_bytes -= (int64_t)perf_stream_footprint(stream);
		perf_stream_watch(stream, session->epoll_fd);
		return stream;
	}
	if (stream || reason == EMFILE || reason == ENFILE)
		batcher_warn(sampler, "Some threads' events are missing: there were no descriptors left "
		                      "for them. Raise `ulimit -Hn`, or choose threads with --thread.");
	else if (reason == ENOMEM)
		batcher_warn(sampler,
		             "Some threads' events are missing: there was no locked memory left for their "
		             "rings. Raise `ulimit -l`, or choose threads with --thread.");
	else if (reason != ESRCH)
		batcher_warn(sampler, "Some threads' events are missing: the kernel refused to count them, "
		                      "as it does for a program that is not dumpable.");
	perf_stream_free(stream);
	return NULL;
}

static void set_counting(const PerfSession *session, ThreadStreams *own, bool counting)
{
	for (size_t i = 0; i < session->counter_count; i++)
		if (own->streams[i])
			perf_stream_set_enabled(own->streams[i], counting, clock_now());
}

/* Adds the thread's remaining events to the batch, and closes its streams. */
static void perf_session_drop(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	PerfSession *session = STATE(sampler);
	ThreadStreams *own = THREAD_STATE(thread);
	if (!own->link.data)
		return;

	set_counting(session, own, false);
	read_streams(&(StreamReader){ .thread = thread }, perf_stream_settle, clock_now());
	for (size_t i = 0; i < session->counter_count; i++) {
		if (own->streams[i])
			session->spare_bytes += (int64_t)perf_stream_footprint(own->streams[i]);
		perf_stream_free(own->streams[i]);
	}
	g_queue_unlink(&session->threads, &own->link);
	*own = (ThreadStreams){ 0 };
	thread->ring_sources--;
}

static bool is_wanted(const SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;

	return thread->queue && !thread->tracee->process->is_32_bit && !sampler->set->leaving &&
	       !sampler->set->finished && thread->wanted;
}

static size_t ring_most_bytes(const SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;

	bool is_new_thread = thread->tracee->born_ns != 0 && thread->tracee->tid != thread->shared->pid;

	if (thread->tracee->tid == sampler->set->target.pid)
		return MAIN_RING_BYTES;
	return is_new_thread ? NEW_THREAD_RING_BYTES : RING_BYTES;
}

/* `share_bytes` is the most for all of the thread's rings. */
static void follow(SampledThread *thread, int64_t share_bytes)
{
	Sampler *sampler = thread->sampler;
	PerfSession *session = STATE(sampler);
	ThreadStreams *own = THREAD_STATE(thread);

	if (!is_wanted(thread)) {
		perf_session_drop(thread);
		return;
	}
	if (!thread->process->maps) /* the process may be gone before its rings are read */
		batcher_refresh_maps(thread);
	bool follows_fp = runtimes_switch_stacks(thread->process->runtimes);

	if (own->follows_fp != follows_fp)
		perf_session_drop(thread);
	if (!own->link.data) {
		thread->ring_sources++;
		own->follows_fp = follows_fp;
		own->link.data = thread;
		g_queue_push_tail_link(&session->threads, &own->link);
		for (size_t i = 0; i < session->counter_count; i++)
			own->streams[i] = open_stream(thread, i, share_bytes / (int64_t)session->counter_count,
			                              ring_most_bytes(thread));
	}
	if (sampler->started && !own->counting) {
		own->counting = true;
		set_counting(session, own, true);
	}
}

/* Opens or closes streams, as the thread is wanted or not. They count only while sampling. */
static void perf_session_follow(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	const PerfSession *session = STATE(sampler);
	int64_t share = thread->tracee->tid == sampler->set->target.pid
	                    ? FIRST_SHARE
	                    : NEW_SHARE + SHARE_GROWTH * (int64_t)session->threads.length;

	follow(thread, session->spare_bytes / share);
}

static void learn_if_wanted(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	if (sampler->options->wants_thread && thread->stat_ns == 0)
		thread_refresh(thread, 0);
}

static void perf_session_prepare(Sampler *sampler)
{
	const GQueue *tracees = &sampler->set->all;
	int64_t share_bytes = STATE(sampler)->spare_bytes / FIRST_SHARE / MAX(tracees->length, 1);

	for (const GList *link = tracees->head; link; link = link->next) {
		learn_if_wanted(thread_at(link));
		follow(thread_at(link), share_bytes);
	}
}

void perf_session_drop_all(Sampler *sampler)
{
	PerfSession *session = STATE(sampler);

	for (const GList *link = session->threads.head; link; link = link->next)
		set_counting(session, THREAD_STATE((SampledThread *)link->data), false);
	while (session->threads.head)
		perf_session_drop(session->threads.head->data);
}

static int64_t perf_session_service(Sampler *sampler)
{
	PerfSession *session = STATE(sampler);
	struct epoll_event edges[EDGES_AT_ONCE];
	int64_t now = clock_now();

	/* Polling an event uses up its readiness, so epoll cannot tell which one woke us. */
	epoll_wait(session->epoll_fd, edges, EDGES_AT_ONCE, 0);
	if (now < session->scan_allowed_ns)
		return session->scan_allowed_ns;
	for (const GList *link = session->threads.head; link; link = link->next) {
		StreamReader reader = { .thread = link->data };
		read_streams(&reader, perf_stream_drain, now);
		if (reader.met_new_code)
			batcher_refresh_maps(reader.thread);
	}
	session->scan_allowed_ns = now + (int64_t)session->threads.length * SCAN_PAUSE_PER_THREAD;
	return now + PACE_WINDOW_NS;
}

static bool was_revoked(const ThreadStreams *own)
{
	for (size_t i = 0; i < METRIC_COUNT; i++)
		if (own->streams[i] && perf_stream_was_revoked(own->streams[i]))
			return true;
	return false;
}

static void perf_session_drain_process(const SampledProcess *process, bool is_exec)
{
	for (const GList *link = process->process->tracees.head; link; link = link->next) {
		SampledThread *thread = thread_at(link);
		read_streams(&(StreamReader){ .thread = thread, .is_stopped = is_exec },
		             is_exec ? perf_stream_settle : perf_stream_drain, clock_now());
		if (is_exec && was_revoked(THREAD_STATE(thread)))
			perf_session_drop(thread); /* it gets new streams before it is resumed */
	}
}

static void perf_session_at_stop(SampledThread *thread)
{
	learn_if_wanted(thread);
	perf_session_follow(thread);
}

static void perf_session_before_resume(SampledThread *thread)
{
	const ThreadStreams *own = THREAD_STATE(thread);

	for (size_t i = 0; own->counting && i < METRIC_COUNT; i++)
		if (own->streams[i])
			perf_stream_note_stop(own->streams[i], sleeping_from(thread));
}

const SampleSource perf_session_source = {
	.state_bytes = { [PER_SAMPLER] = sizeof(PerfSession), [PER_THREAD] = sizeof(ThreadStreams) },
	.is_enabled = perf_session_is_enabled,
	.create = perf_session_create,
	.prepare = perf_session_prepare,
	.stop = perf_session_drop_all,
	.destroy = perf_session_destroy,
	.service = perf_session_service,
	.drain_process = perf_session_drain_process,
	.wanted_changed = perf_session_follow,
	.remove_thread = perf_session_drop,
	.at_stop = perf_session_at_stop,
	.before_resume = perf_session_before_resume,
};
