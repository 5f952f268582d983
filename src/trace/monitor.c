#include "trace/monitor.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

#include "event/feed.h"
#include "trace/attach.h"
#include "trace/events.h"
#include "trace/outbox.h"

#define SWITCH_TAKES (60 * MICROSECOND) /* from a thread's leaving to our reading the clock */
#define LOOK_TAKES (20 * MICROSECOND)
#define SCAN_PAUSE_PER_THREAD 400 /* in nanoseconds: twenty times what a look costs */

enum {
	RING_LEAST_BYTES = 16 << 10,
	/* The most for each ring. A newcomer waits while the kernel clears it. */
	MAIN_RING_BYTES = 16 << 20,
	RING_BYTES = 2 << 20,
	NEW_THREAD_RING_BYTES = 512 << 10,
	LOCKED_MOST_BYTES = 128 << 20,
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

struct Watch {
	Feed *feeds[COUNTER_KIND_COUNT]; /* NULL where none could be opened */
	GList link;
	bool counting;
};

struct Monitor {
	Counter counters[COUNTER_KIND_COUNT];
	Pace paces[COUNTER_KIND_COUNT];
	size_t counter_count;
	GQueue watched; /* Tracee */
	int epoll_fd;
	int64_t spare_bytes; /* of locked memory */
	int64_t scan_allowed_ns;
	uint32_t notes_due, notes_given;
	struct {
		int cpu;
		int64_t time_ns;
	} takeovers[TAKEOVERS_KEPT];
	size_t takeover_count;
};

/* The context of a FeedSink. */
typedef struct {
	Session *session;
	Tracee *tracee;
	bool is_stopped;
	bool met_new_code;
} Visitor;

static int64_t lockable_bytes(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (geteuid() == 0 || limit.rlim_cur >= LOCKED_MOST_BYTES)
		return LOCKED_MOST_BYTES;
	return (int64_t)limit.rlim_cur +
	       counter_setting("mlock_kb", 0) * 1024 * sysconf(_SC_NPROCESSORS_ONLN);
}

bool monitor_create(Session *session, int stop_fd, GError **error)
{
	const CounterChoice *choice = &session->options->events;
	if (choice->kinds == 0)
		return true;
	Monitor *monitor = session->monitor = g_new0(Monitor, 1);

	monitor->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(monitor->epoll_fd, EPOLL_CTL_ADD, stop_fd,
	          &(struct epoll_event){ .events = EPOLLIN });
	monitor->spare_bytes = lockable_bytes();
	for (CounterKind kind = 0; kind < COUNTER_KIND_COUNT; kind++) {
		Counter *counter = &monitor->counters[monitor->counter_count];
		if (!(choice->kinds >> kind & 1U))
			continue;
		if (!counter_init(counter, kind, choice->periods[kind], error))
			return false;
		monitor->paces[monitor->counter_count++] = pace_init(clock_now());
		if (kind == COUNTER_PAGE_FAULTS && counter->attributes.exclude_kernel)
			monitor->notes_due |= 1U << NOTE_USER_FAULTS;
		if (kind == COUNTER_CONTEXT_SWITCHES)
			monitor->notes_due |= 1U << NOTE_OWN_SWITCHES;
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

int monitor_fd(const Session *session, int stop_fd)
{
	return session->monitor ? session->monitor->epoll_fd : stop_fd;
}

/* A batch has room for one, so the gravest come first. */
static void give_note(Session *session)
{
	Monitor *monitor = session->monitor;
	int note = g_bit_nth_lsf(monitor->notes_due & ~monitor->notes_given, -1);

	if (note >= 0 && !session->batch->note) {
		session->batch->note = notes[note];
		monitor->notes_given |= 1U << note;
	}
}

static void take(void *context, CounterKind kind, FeedSample sample)
{
	Visitor *visitor = context;
	uint64_t pc = sample.snapshot->registers.value[REGISTER_PC];

	visitor->met_new_code |= pc != 0 && !maps_find_code(visitor->tracee->process->maps, pc);
	outbox_add_past_stack(visitor->session, visitor->tracee,
	                      (Capture){ .time_ns = sample.time_ns,
	                                 .count = sample.count,
	                                 .snapshot = sample.snapshot,
	                                 .event = (int)kind,
	                                 .amount = sample.amount });
}

static bool is_stopped(void *context)
{
	const Visitor *visitor = context;
	const Tracee *tracee = visitor->tracee;

	return visitor->is_stopped || tracee->held || tracee->pinned || events_has_one(tracee->tid);
}

/* A thread that we saw running can fall asleep before our interrupt arrives. */
static int64_t sleeping_from(const Tracee *tracee)
{
	if (!tracee->requested)
		return tracee->asleep ? 0 : NEVER;
	return tracee->request.was_asleep ? 0 : tracee->request.posted_ns - LOOK_TAKES;
}

static bool was_displaced(void *context, int cpu, int64_t left_ns, int64_t back_ns)
{
	const Monitor *monitor = ((const Visitor *)context)->session->monitor;
	int64_t latest_ns = MIN(left_ns + SWITCH_TAKES, back_ns);

	for (size_t i = 0; i < MIN(monitor->takeover_count, TAKEOVERS_KEPT); i++) {
		int64_t time_ns = monitor->takeovers[i].time_ns;
		if (monitor->takeovers[i].cpu == cpu && time_ns >= left_ns && time_ns < latest_ns)
			return true;
	}
	return false;
}

void monitor_note_takeover(Session *session, int cpu, int64_t time_ns)
{
	Monitor *monitor = session->monitor;
	if (!monitor)
		return;
	size_t slot = monitor->takeover_count++ % TAKEOVERS_KEPT;

	monitor->takeovers[slot].cpu = cpu;
	monitor->takeovers[slot].time_ns = time_ns;
}

static void read_feeds(Visitor *visitor, void (*read_one)(Feed *, FeedSink *), int64_t now_ns)
{
	Session *session = visitor->session;
	Monitor *monitor = session->monitor;
	const Watch *watch = visitor->tracee->watch;
	if (!watch || !watch->counting)
		return;
	FeedSink sink = {
		.context = visitor,
		.take = take,
		.is_stopped = is_stopped,
		.was_displaced = was_displaced,
		.stack_top = visitor->tracee->process->stack_top,
		.sleeping_from_ns = sleeping_from(visitor->tracee),
		.now_ns = now_ns,
		.is_behind = session->options->backlog(session->options->context) > BEHIND_BYTES,
	};

	for (size_t i = 0; i < monitor->counter_count; i++)
		if (watch->feeds[i])
			read_one(watch->feeds[i], &sink);
	session->batch->counters.lost_events += sink.lost;
	monitor->notes_due |= (uint32_t)sink.was_multiplexed << NOTE_MULTIPLEXED |
	                      (uint32_t)sink.was_throttled << NOTE_THROTTLED;
}

static Feed *open_feed(Session *session, size_t index, pid_t tid, int64_t share_bytes,
                       size_t most_bytes)
{
	Monitor *monitor = session->monitor;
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
	if (feed && feed_last_fd(feed) < session->fd_limit) {
		monitor->spare_bytes -= (int64_t)feed_footprint(feed);
		feed_watch(feed, monitor->epoll_fd);
		return feed;
	}
	if (feed || reason == EMFILE || reason == ENFILE)
		monitor->notes_due |= 1U << NOTE_FILES;
	else if (reason != ESRCH)
		monitor->notes_due |= 1U << (reason == ENOMEM ? NOTE_MEMORY : NOTE_REFUSED);
	feed_free(feed);
	return NULL;
}

static void set_counting(const Monitor *monitor, Watch *watch, bool counting)
{
	for (size_t i = 0; i < monitor->counter_count; i++)
		if (watch->feeds[i])
			feed_set_enabled(watch->feeds[i], counting, clock_now());
}

static bool is_wanted(const Session *session, const Tracee *tracee)
{
	return tracee->queue && !tracee->process->is_32_bit && !session->leaving &&
	       !session->finished && (tracee->wanted || !session->options->wants_thread);
}

static size_t ring_most_bytes(const Session *session, const Tracee *tracee)
{
	bool is_new_thread = tracee->reported_cpu_ns == 0 && tracee->tid != tracee->process->pid;

	if (tracee->tid == session->options->pid)
		return MAIN_RING_BYTES;
	return is_new_thread ? NEW_THREAD_RING_BYTES : RING_BYTES;
}

/* `share_bytes` is the most for all of its rings. */
static void follow(Session *session, Tracee *tracee, int64_t share_bytes)
{
	Monitor *monitor = session->monitor;

	if (!is_wanted(session, tracee)) {
		monitor_drop(session, tracee);
		return;
	}
	if (!tracee->watch) {
		Watch *watch = tracee->watch = g_new0(Watch, 1);
		watch->link.data = tracee;
		g_queue_push_tail_link(&monitor->watched, &watch->link);
		for (size_t i = 0; i < monitor->counter_count; i++)
			watch->feeds[i] =
			    open_feed(session, i, tracee->tid, share_bytes / (int64_t)monitor->counter_count,
			              ring_most_bytes(session, tracee));
	}
	if (!tracee->process->maps) /* it may be gone by the time that its rings are read */
		outbox_refresh_maps(session, tracee);
	if (session->sampling && !tracee->watch->counting) {
		tracee->watch->counting = true;
		set_counting(monitor, tracee->watch, true);
	}
}

void monitor_follow(Session *session, Tracee *tracee)
{
	const Monitor *monitor = session->monitor;
	if (!monitor)
		return;
	int64_t share = tracee->tid == session->options->pid
	                    ? FIRST_SHARE
	                    : NEW_SHARE + SHARE_GROWTH * (int64_t)monitor->watched.length;

	follow(session, tracee, monitor->spare_bytes / share);
}

static void learn_if_wanted(Session *session, Tracee *tracee)
{
	if (session->options->wants_thread && tracee->stat_ns == 0)
		tracee_refresh(session, tracee, 0);
}

void monitor_follow_all(Session *session)
{
	if (!session->monitor)
		return;
	g_autoptr(GList) tracees = g_hash_table_get_values(session->tracees);
	int64_t share_bytes =
	    session->monitor->spare_bytes / FIRST_SHARE / MAX(g_hash_table_size(session->tracees), 1);

	for (const GList *link = tracees; link; link = link->next) {
		learn_if_wanted(session, link->data);
		follow(session, link->data, share_bytes);
	}
}

void monitor_drop(Session *session, Tracee *tracee)
{
	Monitor *monitor = session->monitor;
	Watch *watch = tracee->watch;
	if (!watch)
		return;

	set_counting(monitor, watch, false);
	read_feeds(&(Visitor){ .session = session, .tracee = tracee }, feed_settle, clock_now());
	for (size_t i = 0; i < monitor->counter_count; i++) {
		if (watch->feeds[i])
			monitor->spare_bytes += (int64_t)feed_footprint(watch->feeds[i]);
		feed_free(watch->feeds[i]);
	}
	g_queue_unlink(&monitor->watched, &watch->link);
	g_clear_pointer(&tracee->watch, g_free);
}

void monitor_drop_all(Session *session)
{
	Monitor *monitor = session->monitor;
	if (!monitor)
		return;

	for (const GList *link = monitor->watched.head; link; link = link->next)
		set_counting(monitor, ((Tracee *)link->data)->watch, false);
	while (monitor->watched.head)
		monitor_drop(session, monitor->watched.head->data);
	give_note(session);
}

int64_t monitor_service(Session *session)
{
	Monitor *monitor = session->monitor;
	struct epoll_event edges[EDGES_AT_ONCE];
	if (!monitor)
		return NEVER;
	int64_t now = clock_now();

	/* Polling an event uses up its readiness, so epoll cannot tell which one woke us. */
	epoll_wait(monitor->epoll_fd, edges, EDGES_AT_ONCE, 0);
	if (now < monitor->scan_allowed_ns)
		return monitor->scan_allowed_ns;
	for (const GList *link = monitor->watched.head; link; link = link->next) {
		Visitor visitor = { .session = session, .tracee = link->data };
		read_feeds(&visitor, feed_drain, now);
		if (visitor.met_new_code)
			outbox_refresh_maps(session, visitor.tracee);
	}
	give_note(session);
	monitor->scan_allowed_ns = now + (int64_t)monitor->watched.length * SCAN_PAUSE_PER_THREAD;
	return now + PACE_WINDOW_NS;
}

void monitor_drain_process(Session *session, const Process *process)
{
	if (!session->monitor)
		return;
	for (const GList *link = process->tracees.head; link; link = link->next)
		read_feeds(&(Visitor){ .session = session, .tracee = link->data }, feed_drain, clock_now());
}

static bool was_revoked(const Watch *watch)
{
	for (size_t i = 0; watch && i < COUNTER_KIND_COUNT; i++)
		if (watch->feeds[i] && feed_was_revoked(watch->feeds[i]))
			return true;
	return false;
}

void monitor_end_program(Session *session, const Process *process)
{
	for (const GList *link = process->tracees.head; link; link = link->next) {
		Tracee *tracee = link->data;
		read_feeds(&(Visitor){ .session = session, .tracee = tracee, .is_stopped = true },
		           feed_settle, clock_now());
		if (was_revoked(tracee->watch))
			monitor_drop(session, tracee); /* it is followed anew before it is resumed */
	}
}

void monitor_note_stop(Session *session, Tracee *tracee, int event)
{
	if (!session->monitor)
		return;
	/* A short program's libraries may never be seen unless it stops as it exits. While we wait in
	 * PTRACE_SEIZE, though, such a stop could block the exec that we wait for. */
	if ((!tracee->resumed_ns || event == PTRACE_EVENT_EXEC) && *session->seizing == 0)
		ptrace(PTRACE_SETOPTIONS, tracee->tid, NULL,
		       attach_options(session->options) |
		           (tracee->tid == tracee->process->pid ? PTRACE_O_TRACEEXIT : 0));
	learn_if_wanted(session, tracee);
	monitor_follow(session, tracee);
	if (event == PTRACE_EVENT_EXIT && tracee->watch)
		outbox_read_maps(session, tracee->process);
}

void monitor_note_resume(const Tracee *tracee)
{
	const Watch *watch = tracee->watch;

	for (size_t i = 0; watch && watch->counting && i < COUNTER_KIND_COUNT; i++)
		if (watch->feeds[i])
			feed_note_stop(watch->feeds[i], sleeping_from(tracee));
}
