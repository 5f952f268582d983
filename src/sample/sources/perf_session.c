#include "sample/sources/perf_session.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "perf/stream.h"
#include "ptrace/wait.h"
#include "sample/capture/batcher.h"
#include "sample/capture/observe.h"

#define SWITCH_TAKES (60 * MICROSECOND) /* from a thread's leaving to our reading the clock */
#define LOOK_TAKES (20 * MICROSECOND)
#define SCAN_PAUSE_PER_THREAD 400 /* in nanoseconds: twenty times what a look costs */

enum {
	RING_LEAST_BYTES = 16 << 10,
	/* The most for each ring. A newcomer waits while the kernel clears it. */
	MAIN_RING_BYTES = 16 << 20,
	RING_BYTES = 2 << 20,
	NEW_THREAD_RING_BYTES = 512 << 10,
	FIRST_SHARE = 2,         /* the first threads get one part in this many of the memory, */
	NEW_SHARE = 8,           /* and a later one of what is left, */
	SHARE_GROWTH = 2,        /* a number that grows with each, so that a large pool fits too */
	BEHIND_BYTES = 24 << 20, /* of backlog: events give way before ticks have to */
	TAKEOVERS_KEPT = 256,
	EDGES_AT_ONCE = 64,
};

typedef enum {
	NOTE_MEMORY,
	NOTE_FILES,
	NOTE_REFUSED,
	NOTE_USER_FAULTS,
	NOTE_OWN_SWITCHES,
	NOTE_MULTIPLEXED,
	NOTE_THROTTLED,
	NOTE_COUNT
} Note;

static const char *const notes[NOTE_COUNT] = {
	"Some threads' events are missing: there was no locked memory left for their rings. Raise "
	"`ulimit -l`, or choose threads with --thread.",
	"Some threads' events are missing: there were no descriptors left for them. Raise "
	"`ulimit -Hn`, or choose threads with --thread.",
	"Some threads' events are missing: the kernel refused to count them, as it does for a program "
	"that is not dumpable.",
	"Page faults inside system calls, such as a read into fresh memory, are not counted. That "
	"takes root, or kernel.perf_event_paranoid 1.",
	"Context switches that cgattach caused are left out, as far as they can be told from the "
	"program's own.",
	"The processor's counters were not always free, so their figures are scaled estimates.",
	"The kernel throttled an event, and missed some of its count. Give it a longer period.",
};

typedef struct Watch {
	PerfStream *streams[METRIC_COUNT]; /* NULL where none could be opened */
	GList link;
	bool counting;
} Watch;

struct PerfSession {
	Counter counters[METRIC_COUNT];
	Pace paces[METRIC_COUNT];
	size_t counter_count;
	GQueue watched; /* SampledThread */
	int epoll_fd;
	int64_t spare_bytes; /* of locked memory */
	int64_t scan_allowed_ns;
	struct {
		int cpu;
		int64_t time_ns;
	} takeovers[TAKEOVERS_KEPT];
	size_t takeover_count;
};

/* The context of a PerfStreamSink. */
typedef struct {
	SampledThread *thread;
	bool is_stopped;
	bool met_new_code;
} Visitor;

static void warn(const Sampler *sampler, Note note)
{
	batcher_warn(sampler, notes[note]);
}

bool perf_session_create(Sampler *sampler, int stop_fd, GError **error)
{
	const CounterChoice *choice = &sampler->options->events;
	if (choice->tracks == 0)
		return true;
	PerfSession *perf_session = sampler->perf_session = g_new0(PerfSession, 1);

	perf_session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(perf_session->epoll_fd, EPOLL_CTL_ADD, stop_fd,
	          &(struct epoll_event){ .events = EPOLLIN });
	perf_session->spare_bytes = counter_lockable_bytes() / (sampler->options->kernel ? 2 : 1);
	for (Metric kind = 0; kind < METRIC_COUNT; kind++) {
		Counter *counter = &perf_session->counters[perf_session->counter_count];
		if (!(choice->tracks & metrics[kind].tracks))
			continue;
		if (!counter_init(counter, kind, choice->periods[kind], error))
			return false;
		perf_session->paces[perf_session->counter_count++] = pace_init(clock_now());
		if (kind == METRIC_PAGE_FAULTS && counter->attributes.exclude_kernel)
			warn(sampler, NOTE_USER_FAULTS);
		if (kind == METRIC_CONTEXT_SWITCHES)
			warn(sampler, NOTE_OWN_SWITCHES);
	}
	return true;
}

void perf_session_free(PerfSession *perf_session)
{
	if (!perf_session)
		return;
	for (size_t i = 0; i < perf_session->counter_count; i++)
		counter_clear(&perf_session->counters[i]);
	close(perf_session->epoll_fd);
	g_free(perf_session);
}

int perf_session_fd(const Sampler *sampler, int stop_fd)
{
	return sampler->perf_session ? sampler->perf_session->epoll_fd : stop_fd;
}

static void take(void *context, Metric kind, PerfStreamSample sample)
{
	Visitor *visitor = context;
	uint64_t pc = sample.snapshot->registers.value[REGISTER_PC];

	visitor->met_new_code |= pc != 0 && !maps_find_code(visitor->thread->process->maps, pc);
	batcher_add_stack(visitor->thread, (Capture){ .kind = CAPTURE_STACK,
	                                              .time_ns = sample.time_ns,
	                                              .count = sample.count,
	                                              .snapshot = sample.snapshot,
	                                              .event = kind,
	                                              .amount = sample.amount });
}

static bool is_stopped(void *context)
{
	const Visitor *visitor = context;
	const Tracee *tracee = visitor->thread->tracee;

	return visitor->is_stopped || tracee_is_parked(tracee) || wait_is_pending(tracee->tid);
}

/* A thread that we saw running can fall asleep before our interrupt arrives. */
static int64_t sleeping_from(const SampledThread *thread)
{
	const Tracee *tracee = thread->tracee;

	if (tracee->sleep.known)
		return 0;
	return observe_is_pending(thread) ? observe_asked_ns(thread) - LOOK_TAKES : NEVER;
}

static bool was_displaced(void *context, int cpu, int64_t left_ns, int64_t back_ns)
{
	const PerfSession *perf_session = ((const Visitor *)context)->thread->sampler->perf_session;
	int64_t latest_ns = MIN(left_ns + SWITCH_TAKES, back_ns);

	for (size_t i = 0; i < MIN(perf_session->takeover_count, TAKEOVERS_KEPT); i++) {
		int64_t time_ns = perf_session->takeovers[i].time_ns;
		if (perf_session->takeovers[i].cpu == cpu && time_ns >= left_ns && time_ns < latest_ns)
			return true;
	}
	return false;
}

void perf_session_note_takeover(Sampler *sampler, int cpu, int64_t time_ns)
{
	PerfSession *perf_session = sampler->perf_session;
	if (!perf_session)
		return;
	size_t slot = perf_session->takeover_count++ % TAKEOVERS_KEPT;

	perf_session->takeovers[slot].cpu = cpu;
	perf_session->takeovers[slot].time_ns = time_ns;
}

static void read_streams(Visitor *visitor, void (*read_one)(PerfStream *, PerfStreamSink *),
                         int64_t now_ns)
{
	Sampler *sampler = visitor->thread->sampler;
	PerfSession *perf_session = sampler->perf_session;
	const Watch *watch = visitor->thread->watch;
	if (!watch || !watch->counting)
		return;
	PerfStreamSink sink = {
		.context = visitor,
		.take = take,
		.is_stopped = is_stopped,
		.was_displaced = was_displaced,
		.stack_top = visitor->thread->process->stack_top,
		.sleeping_from_ns = sleeping_from(visitor->thread),
		.now_ns = now_ns,
		.is_behind = sampler->options->backlog(sampler->options->context) > BEHIND_BYTES,
	};

	for (size_t i = 0; i < perf_session->counter_count; i++)
		if (watch->streams[i])
			read_one(watch->streams[i], &sink);
	batcher_batch(sampler)->counters.lost_events += sink.lost;
	if (sink.was_multiplexed)
		warn(sampler, NOTE_MULTIPLEXED);
	if (sink.was_throttled)
		warn(sampler, NOTE_THROTTLED);
}

static PerfStream *open_stream(Sampler *sampler, size_t index, pid_t tid, int64_t share_bytes,
                               size_t most_bytes)
{
	PerfSession *perf_session = sampler->perf_session;
	size_t bytes = most_bytes;
	PerfStream *stream = NULL;
	int reason = ENOMEM;

	while (bytes > RING_LEAST_BYTES && (int64_t)bytes > share_bytes)
		bytes /= 2;
	/* The user's other programs draw on the same allowance. */
	for (; !stream && reason == ENOMEM && bytes >= RING_LEAST_BYTES; bytes /= 2) {
		if ((int64_t)bytes >= perf_session->spare_bytes)
			continue;
		stream = perf_stream_new(&perf_session->counters[index], &perf_session->paces[index], tid,
		                         bytes);
		reason = errno;
	}
	if (stream && perf_stream_last_fd(stream) < sampler->set->fd_limit) {
		perf_session->spare_bytes -= (int64_t)perf_stream_footprint(stream);
		perf_stream_watch(stream, perf_session->epoll_fd);
		return stream;
	}
	if (stream || reason == EMFILE || reason == ENFILE)
		warn(sampler, NOTE_FILES);
	else if (reason != ESRCH)
		warn(sampler, reason == ENOMEM ? NOTE_MEMORY : NOTE_REFUSED);
	perf_stream_free(stream);
	return NULL;
}

static void set_counting(const PerfSession *perf_session, Watch *watch, bool counting)
{
	for (size_t i = 0; i < perf_session->counter_count; i++)
		if (watch->streams[i])
			perf_stream_set_enabled(watch->streams[i], counting, clock_now());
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

/* `share_bytes` is the most for all of its rings. */
static void follow(SampledThread *thread, int64_t share_bytes)
{
	Sampler *sampler = thread->sampler;
	PerfSession *perf_session = sampler->perf_session;

	if (!is_wanted(thread)) {
		perf_session_drop(thread);
		return;
	}
	if (!thread->watch) {
		Watch *watch = thread->watch = g_new0(Watch, 1);
		watch->link.data = thread;
		g_queue_push_tail_link(&perf_session->watched, &watch->link);
		for (size_t i = 0; i < perf_session->counter_count; i++)
			watch->streams[i] = open_stream(sampler, i, thread->tracee->tid,
			                                share_bytes / (int64_t)perf_session->counter_count,
			                                ring_most_bytes(thread));
	}
	if (!thread->process->maps) /* it may be gone by the time that its rings are read */
		batcher_refresh_maps(thread);
	if (sampler->started && !thread->watch->counting) {
		thread->watch->counting = true;
		set_counting(perf_session, thread->watch, true);
	}
}

void perf_session_follow(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	const PerfSession *perf_session = sampler->perf_session;
	if (!perf_session)
		return;
	int64_t share = thread->tracee->tid == sampler->set->target.pid
	                    ? FIRST_SHARE
	                    : NEW_SHARE + SHARE_GROWTH * (int64_t)perf_session->watched.length;

	follow(thread, perf_session->spare_bytes / share);
}

static void learn_if_wanted(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	if (sampler->options->wants_thread && thread->stat_ns == 0)
		thread_refresh(thread, 0);
}

void perf_session_follow_all(Sampler *sampler)
{
	if (!sampler->perf_session)
		return;
	const GQueue *tracees = &sampler->set->all;
	int64_t share_bytes =
	    sampler->perf_session->spare_bytes / FIRST_SHARE / MAX(tracees->length, 1);

	for (const GList *link = tracees->head; link; link = link->next) {
		learn_if_wanted(thread_at(link));
		follow(thread_at(link), share_bytes);
	}
}

void perf_session_drop(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	PerfSession *perf_session = sampler->perf_session;
	Watch *watch = thread->watch;
	if (!watch)
		return;

	set_counting(perf_session, watch, false);
	read_streams(&(Visitor){ .thread = thread }, perf_stream_settle, clock_now());
	for (size_t i = 0; i < perf_session->counter_count; i++) {
		if (watch->streams[i])
			perf_session->spare_bytes += (int64_t)perf_stream_footprint(watch->streams[i]);
		perf_stream_free(watch->streams[i]);
	}
	g_queue_unlink(&perf_session->watched, &watch->link);
	g_clear_pointer(&thread->watch, g_free);
}

void perf_session_drop_all(Sampler *sampler)
{
	PerfSession *perf_session = sampler->perf_session;
	if (!perf_session)
		return;

	for (const GList *link = perf_session->watched.head; link; link = link->next)
		set_counting(perf_session, ((SampledThread *)link->data)->watch, false);
	while (perf_session->watched.head)
		perf_session_drop(perf_session->watched.head->data);
}

int64_t perf_session_service(Sampler *sampler)
{
	PerfSession *perf_session = sampler->perf_session;
	struct epoll_event edges[EDGES_AT_ONCE];
	if (!perf_session)
		return NEVER;
	int64_t now = clock_now();

	/* Polling an event uses up its readiness, so epoll cannot tell which one woke us. */
	epoll_wait(perf_session->epoll_fd, edges, EDGES_AT_ONCE, 0);
	if (now < perf_session->scan_allowed_ns)
		return perf_session->scan_allowed_ns;
	for (const GList *link = perf_session->watched.head; link; link = link->next) {
		Visitor visitor = { .thread = link->data };
		read_streams(&visitor, perf_stream_drain, now);
		if (visitor.met_new_code)
			batcher_refresh_maps(visitor.thread);
	}
	perf_session->scan_allowed_ns =
	    now + (int64_t)perf_session->watched.length * SCAN_PAUSE_PER_THREAD;
	return now + PACE_WINDOW_NS;
}

void perf_session_drain_process(const SampledProcess *process)
{
	for (const GList *link = process->process->tracees.head; link; link = link->next)
		if (thread_at(link)->watch)
			read_streams(&(Visitor){ .thread = thread_at(link) }, perf_stream_drain, clock_now());
}

static bool was_revoked(const Watch *watch)
{
	for (size_t i = 0; watch && i < METRIC_COUNT; i++)
		if (watch->streams[i] && perf_stream_was_revoked(watch->streams[i]))
			return true;
	return false;
}

void perf_session_end_program(const SampledProcess *process)
{
	for (const GList *link = process->process->tracees.head; link; link = link->next) {
		SampledThread *thread = thread_at(link);
		read_streams(&(Visitor){ .thread = thread, .is_stopped = true }, perf_stream_settle,
		             clock_now());
		if (was_revoked(thread->watch))
			perf_session_drop(thread); /* it is followed anew before it is resumed */
	}
}

void perf_session_note_stop(SampledThread *thread)
{
	if (!thread->sampler->perf_session)
		return;
	learn_if_wanted(thread);
	perf_session_follow(thread);
}

void perf_session_note_resume(const SampledThread *thread)
{
	const Watch *watch = thread->watch;

	for (size_t i = 0; watch && watch->counting && i < METRIC_COUNT; i++)
		if (watch->streams[i])
			perf_stream_note_stop(watch->streams[i], sleeping_from(thread));
}
