#include "sample/monitor.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "event/feed.h"
#include "ptrace/wait.h"
#include "sample/batcher.h"
#include "sample/observe.h"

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
	Feed *feeds[COUNTER_KIND_COUNT]; /* NULL where none could be opened */
	GList link;
	bool counting;
} Watch;

struct Monitor {
	Counter counters[COUNTER_KIND_COUNT];
	Pace paces[COUNTER_KIND_COUNT];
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

/* The context of a FeedSink. */
typedef struct {
	SampledThread *thread;
	bool is_stopped;
	bool met_new_code;
} Visitor;

static void warn(const Sampler *sampler, Note note)
{
	batcher_warn(sampler, notes[note]);
}

bool monitor_create(Sampler *sampler, int stop_fd, GError **error)
{
	const CounterChoice *choice = &sampler->options->events;
	if (choice->kinds == 0)
		return true;
	Monitor *monitor = sampler->monitor = g_new0(Monitor, 1);

	monitor->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(monitor->epoll_fd, EPOLL_CTL_ADD, stop_fd,
	          &(struct epoll_event){ .events = EPOLLIN });
	monitor->spare_bytes = counter_lockable_bytes() / (sampler->options->kernel ? 2 : 1);
	for (CounterKind kind = 0; kind < COUNTER_KIND_COUNT; kind++) {
		Counter *counter = &monitor->counters[monitor->counter_count];
		if (!(choice->kinds >> kind & 1U))
			continue;
		if (!counter_init(counter, kind, choice->periods[kind], error))
			return false;
		monitor->paces[monitor->counter_count++] = pace_init(clock_now());
		if (kind == COUNTER_PAGE_FAULTS && counter->attributes.exclude_kernel)
			warn(sampler, NOTE_USER_FAULTS);
		if (kind == COUNTER_CONTEXT_SWITCHES)
			warn(sampler, NOTE_OWN_SWITCHES);
	}
	return true;
}

void monitor_free(Monitor *monitor)
{
	if (!monitor)
		return;
	for (size_t i = 0; i < monitor->counter_count; i++)
		counter_clear(&monitor->counters[i]);
	close(monitor->epoll_fd);
	g_free(monitor);
}

int monitor_fd(const Sampler *sampler, int stop_fd)
{
	return sampler->monitor ? sampler->monitor->epoll_fd : stop_fd;
}

static void take(void *context, CounterKind kind, FeedSample sample)
{
	Visitor *visitor = context;
	uint64_t pc = sample.snapshot->registers.value[REGISTER_PC];

	visitor->met_new_code |= pc != 0 && !maps_find_code(visitor->thread->process->maps, pc);
	batcher_add_stack(visitor->thread, (Capture){ .kind = CAPTURE_STACK,
	                                              .time_ns = sample.time_ns,
	                                              .count = sample.count,
	                                              .snapshot = sample.snapshot,
	                                              .event = (int)kind,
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
	const Monitor *monitor = ((const Visitor *)context)->thread->sampler->monitor;
	int64_t latest_ns = MIN(left_ns + SWITCH_TAKES, back_ns);

	for (size_t i = 0; i < MIN(monitor->takeover_count, TAKEOVERS_KEPT); i++) {
		int64_t time_ns = monitor->takeovers[i].time_ns;
		if (monitor->takeovers[i].cpu == cpu && time_ns >= left_ns && time_ns < latest_ns)
			return true;
	}
	return false;
}

void monitor_note_takeover(Sampler *sampler, int cpu, int64_t time_ns)
{
	Monitor *monitor = sampler->monitor;
	if (!monitor)
		return;
	size_t slot = monitor->takeover_count++ % TAKEOVERS_KEPT;

	monitor->takeovers[slot].cpu = cpu;
	monitor->takeovers[slot].time_ns = time_ns;
}

static void read_feeds(Visitor *visitor, void (*read_one)(Feed *, FeedSink *), int64_t now_ns)
{
	Sampler *sampler = visitor->thread->sampler;
	Monitor *monitor = sampler->monitor;
	const Watch *watch = visitor->thread->watch;
	if (!watch || !watch->counting)
		return;
	FeedSink sink = {
		.context = visitor,
		.take = take,
		.is_stopped = is_stopped,
		.was_displaced = was_displaced,
		.stack_top = visitor->thread->process->stack_top,
		.sleeping_from_ns = sleeping_from(visitor->thread),
		.now_ns = now_ns,
		.is_behind = sampler->options->backlog(sampler->options->context) > BEHIND_BYTES,
	};

	for (size_t i = 0; i < monitor->counter_count; i++)
		if (watch->feeds[i])
			read_one(watch->feeds[i], &sink);
	batcher_batch(sampler)->counters.lost_events += sink.lost;
	if (sink.was_multiplexed)
		warn(sampler, NOTE_MULTIPLEXED);
	if (sink.was_throttled)
		warn(sampler, NOTE_THROTTLED);
}

static Feed *open_feed(Sampler *sampler, size_t index, pid_t tid, int64_t share_bytes,
                       size_t most_bytes)
{
	Monitor *monitor = sampler->monitor;
	size_t bytes = most_bytes;
	Feed *feed = NULL;
	int reason = ENOMEM;

	while (bytes > RING_LEAST_BYTES && (int64_t)bytes > share_bytes)
		bytes /= 2;
	/* The user's other programs draw on the same allowance. */
	for (; !feed && reason == ENOMEM && bytes >= RING_LEAST_BYTES; bytes /= 2) {
		if ((int64_t)bytes >= monitor->spare_bytes)
			continue;
		feed = feed_new(&monitor->counters[index], &monitor->paces[index], tid, bytes);
		reason = errno;
	}
	if (feed && feed_last_fd(feed) < sampler->set->fd_limit) {
		monitor->spare_bytes -= (int64_t)feed_footprint(feed);
		feed_watch(feed, monitor->epoll_fd);
		return feed;
	}
	if (feed || reason == EMFILE || reason == ENFILE)
		warn(sampler, NOTE_FILES);
	else if (reason != ESRCH)
		warn(sampler, reason == ENOMEM ? NOTE_MEMORY : NOTE_REFUSED);
	feed_free(feed);
	return NULL;
}

static void set_counting(const Monitor *monitor, Watch *watch, bool counting)
{
	for (size_t i = 0; i < monitor->counter_count; i++)
		if (watch->feeds[i])
			feed_set_enabled(watch->feeds[i], counting, clock_now());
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
	Monitor *monitor = sampler->monitor;

	if (!is_wanted(thread)) {
		monitor_drop(thread);
		return;
	}
	if (!thread->watch) {
		Watch *watch = thread->watch = g_new0(Watch, 1);
		watch->link.data = thread;
		g_queue_push_tail_link(&monitor->watched, &watch->link);
		for (size_t i = 0; i < monitor->counter_count; i++)
			watch->feeds[i] =
			    open_feed(sampler, i, thread->tracee->tid,
			              share_bytes / (int64_t)monitor->counter_count, ring_most_bytes(thread));
	}
	if (!thread->process->maps) /* it may be gone by the time that its rings are read */
		batcher_refresh_maps(thread);
	if (sampler->started && !thread->watch->counting) {
		thread->watch->counting = true;
		set_counting(monitor, thread->watch, true);
	}
}

void monitor_follow(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	const Monitor *monitor = sampler->monitor;
	if (!monitor)
		return;
	int64_t share = thread->tracee->tid == sampler->set->target.pid
	                    ? FIRST_SHARE
	                    : NEW_SHARE + SHARE_GROWTH * (int64_t)monitor->watched.length;

	follow(thread, monitor->spare_bytes / share);
}

static void learn_if_wanted(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	if (sampler->options->wants_thread && thread->stat_ns == 0)
		thread_refresh(thread, 0);
}

void monitor_follow_all(Sampler *sampler)
{
	if (!sampler->monitor)
		return;
	const GQueue *tracees = &sampler->set->all;
	int64_t share_bytes = sampler->monitor->spare_bytes / FIRST_SHARE / MAX(tracees->length, 1);

	for (const GList *link = tracees->head; link; link = link->next) {
		learn_if_wanted(thread_at(link));
		follow(thread_at(link), share_bytes);
	}
}

void monitor_drop(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	Monitor *monitor = sampler->monitor;
	Watch *watch = thread->watch;
	if (!watch)
		return;

	set_counting(monitor, watch, false);
	read_feeds(&(Visitor){ .thread = thread }, feed_settle, clock_now());
	for (size_t i = 0; i < monitor->counter_count; i++) {
		if (watch->feeds[i])
			monitor->spare_bytes += (int64_t)feed_footprint(watch->feeds[i]);
		feed_free(watch->feeds[i]);
	}
	g_queue_unlink(&monitor->watched, &watch->link);
	g_clear_pointer(&thread->watch, g_free);
}

void monitor_drop_all(Sampler *sampler)
{
	Monitor *monitor = sampler->monitor;
	if (!monitor)
		return;

	for (const GList *link = monitor->watched.head; link; link = link->next)
		set_counting(monitor, ((SampledThread *)link->data)->watch, false);
	while (monitor->watched.head)
		monitor_drop(monitor->watched.head->data);
}

int64_t monitor_service(Sampler *sampler)
{
	Monitor *monitor = sampler->monitor;
	struct epoll_event edges[EDGES_AT_ONCE];
	if (!monitor)
		return NEVER;
	int64_t now = clock_now();

	/* Polling an event uses up its readiness, so epoll cannot tell which one woke us. */
	epoll_wait(monitor->epoll_fd, edges, EDGES_AT_ONCE, 0);
	if (now < monitor->scan_allowed_ns)
		return monitor->scan_allowed_ns;
	for (const GList *link = monitor->watched.head; link; link = link->next) {
		Visitor visitor = { .thread = link->data };
		read_feeds(&visitor, feed_drain, now);
		if (visitor.met_new_code)
			batcher_refresh_maps(visitor.thread);
	}
	monitor->scan_allowed_ns = now + (int64_t)monitor->watched.length * SCAN_PAUSE_PER_THREAD;
	return now + PACE_WINDOW_NS;
}

void monitor_drain_process(const SampledProcess *process)
{
	for (const GList *link = process->process->tracees.head; link; link = link->next)
		if (thread_at(link)->watch)
			read_feeds(&(Visitor){ .thread = thread_at(link) }, feed_drain, clock_now());
}

static bool was_revoked(const Watch *watch)
{
	for (size_t i = 0; watch && i < COUNTER_KIND_COUNT; i++)
		if (watch->feeds[i] && feed_was_revoked(watch->feeds[i]))
			return true;
	return false;
}

void monitor_end_program(const SampledProcess *process)
{
	for (const GList *link = process->process->tracees.head; link; link = link->next) {
		SampledThread *thread = thread_at(link);
		read_feeds(&(Visitor){ .thread = thread, .is_stopped = true }, feed_settle, clock_now());
		if (was_revoked(thread->watch))
			monitor_drop(thread); /* it is followed anew before it is resumed */
	}
}

void monitor_note_stop(SampledThread *thread)
{
	if (!thread->sampler->monitor)
		return;
	learn_if_wanted(thread);
	monitor_follow(thread);
}

void monitor_note_resume(const SampledThread *thread)
{
	const Watch *watch = thread->watch;

	for (size_t i = 0; watch && watch->counting && i < COUNTER_KIND_COUNT; i++)
		if (watch->feeds[i])
			feed_note_stop(watch->feeds[i], sleeping_from(thread));
}
