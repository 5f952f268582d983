#include "trace/tracer.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "trace/attach.h"
#include "trace/events.h"
#include "trace/monitor.h"
#include "trace/mutexes.h"
#include "trace/outbox.h"
#include "trace/resident.h"
#include "trace/restart.h"
#include "trace/tick.h"

#define DRAIN_LIMIT (200 * MILLISECOND)
/* Time for the unwinder to ask for a sleeper's registers. */
#define ONCE_LEAST (100 * MILLISECOND)
#define ONCE_MOST SECOND

enum { FDS_FOR_OTHER_USES = 512, ATTACH_PATIENCE_US = 20000, EXIT_POLL_US = 100 };

struct Tracer {
	TracerOptions options;
	GThread *thread;
	pid_t tid;
	int stop_fd;
	GAsyncQueue *attached; /* gets one item when attaching is over, for better or worse */
	GError *error;
	atomic_int seizing;
	atomic_bool stopping;
	atomic_bool ended;
	atomic_bool target_suspended;
	TraceOutcome outcome;
};

static int fd_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	int most = (int)MIN(limit.rlim_cur, G_MAXINT);
	return MAX(most - FDS_FOR_OTHER_USES, most / 4);
}

static void session_init(Session *session, Tracer *tracer)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	*session = (Session){
		.options = &tracer->options,
		.seizing = &tracer->seizing,
		.target_suspended = &tracer->target_suspended,
		.tracees = g_hash_table_new(NULL, NULL),
		.processes = g_hash_table_new(NULL, NULL),
		.restarts = g_ptr_array_new(),
		.mutexes = mutexes_new(),
		.unborn = g_array_new(FALSE, FALSE, sizeof(pid_t)),
		.round = tick_round_new(),
		.fd_limit = fd_limit(),
		.own_files = thread_files_init(getpid(), tracer->tid, G_MAXINT),
		.signal_fd = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK),
		.preempter = preempter_new(),
		.batch = capture_batch_new(),
		.checkpoint_due_ns = NEVER,
	};
}

static void session_clear(Session *session)
{
	capture_batch_free(session->batch);
	monitor_free(session->monitor);
	preempter_free(session->preempter);
	schedule_clear(&session->schedule);
	close(session->signal_fd);
	thread_files_close(&session->own_files, 0);
	g_array_unref(session->round);
	g_clear_pointer(&session->arrivals, g_array_unref);
	g_array_unref(session->unborn);
	g_clear_pointer(&session->owners, g_array_unref);
	g_ptr_array_unref(session->restarts);
	g_ptr_array_unref(session->mutexes);
	g_hash_table_unref(session->processes);
	g_hash_table_unref(session->tracees);
}

static bool once_is_done(const Session *session, int64_t now)
{
	int64_t elapsed = now - session->schedule.origin_ns;

	return session->options->once &&
	       elapsed > (session->requests.length == 0 && session->schedule.now.ticks > 2 ? ONCE_LEAST
	                                                                                   : ONCE_MOST);
}

/* Samples that come in between ticks count towards a tick's cost too. */
static int64_t service_events(Session *session)
{
	guint requests = session->requests.length;
	int64_t began = requests > 0 ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0;
	int64_t next_ns = events_service(session);

	if (session->requests.length < requests)
		session->cost_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	return next_ns;
}

/* Returns the time at which sampling ended. */
static int64_t trace(Session *session, const Tracer *tracer)
{
	const Schedule *schedule = &session->schedule;
	int64_t end_ns = tracer->options.end_ns;

	for (;;) {
		int64_t now = clock_now();
		monitor_note_takeover(session, sched_getcpu(), now);
		if (session->sampling && now >= schedule->next_ns && schedule->next_ns < end_ns &&
		    now - end_ns < schedule->interval_ns)
			tick_run(session);
		int64_t wake_ns = service_events(session), hooks_ns = hooks_service(session, clock_now());
		if (session->scan_wanted)
			wake_ns = MIN(wake_ns, session->scan_allowed_ns);
		int64_t monitor_ns = monitor_service(session);
		int64_t resident_ns = resident_service(session, clock_now());
		wake_ns = MIN(MIN(wake_ns, hooks_ns), MIN(monitor_ns, resident_ns));
		now = clock_now();
		if (tracer->stopping || session->finished || now >= end_ns || once_is_done(session, now))
			return session->sampling ? CLAMP(end_ns, session->counted_until_ns, now) : now;

		int64_t restart_ns = restart_service(session, now),
		        outbox_ns = outbox_service(session, now);
		wake_ns = MIN(MIN(wake_ns, end_ns), MIN(restart_ns, outbox_ns));
		events_wait(session, monitor_fd(session, tracer->stop_fd),
		            session->sampling ? MIN(wake_ns, schedule->next_ns) : wake_ns);
	}
}

static gboolean awaits_stop(void *tid G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED)
{
	Tracee *tracee = value;
	ThreadStat stat;

	return tracee->interrupted && !tracee->group_stopped && procfs_stat(&tracee->files, &stat) &&
	       stat.state != 'D' && stat.state != 'Z';
}

/* An interrupt still on its way could break a call that nobody would be left to repair. */
static void drain(Session *session)
{
	int64_t end = clock_now() + DRAIN_LIMIT;

	events_scan(session);
	while (g_hash_table_find(session->tracees, awaits_stop, NULL) && clock_now() < end) {
		events_wait(session, -1, clock_now() + MILLISECOND);
		events_scan(session);
	}
}

static bool attach(Session *session, Tracer *tracer)
{
	const TracerHooks *hooks = tracer->options.from_exec ? NULL : tracer->options.hooks;
	bool attached =
	    monitor_create(session, tracer->stop_fd, &tracer->error) &&
	    (!hooks || hooks->prepare(hooks->context, tracer->options.pid, &tracer->error)) &&
	    attach_target(session, &tracer->error);

	tracer->seizing = 0;
	if (attached && !tracer->options.from_exec)
		monitor_follow_all(session);
	return attached &&
	       (!hooks || hooks->begin(hooks->context, session, tracer->options.pid, &tracer->error));
}

static void *tracer_run(void *data)
{
	Tracer *tracer = data;
	const TracerHooks *hooks = tracer->options.hooks;
	Session session;

	tracer->tid = gettid();
	preempt_make_punctual();
	session_init(&session, tracer);
	bool attached = attach(&session, tracer);
	if (attached && !tracer->options.from_exec && !session.sampling && !hooks)
		session_start_sampling(&session);
	g_async_queue_push(tracer->attached, tracer); /* only now, so that no later event is missed */
	int64_t end_ns = attached ? trace(&session, tracer) : clock_now();

	session.leaving = true;
	monitor_drop_all(&session);
	g_clear_pointer(&session.preempter, preempter_free);
	if (hooks) {
		hooks_service(&session, clock_now());
		hooks->finish(hooks->context, &session);
	}
	drain(&session);
	outbox_finish(&session, end_ns);
	tracer->outcome = session.outcome;
	session_clear(&session);
	tracer->ended = true;
	eventfd_write(tracer->options.wake_fd, 1);
	return NULL;
}

Tracer *tracer_start(const TracerOptions *options, GError **error)
{
	Tracer *tracer = g_new0(Tracer, 1);

	tracer->options = *options;
	tracer->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	tracer->attached = g_async_queue_new();
	tracer->thread = g_thread_new("tracer", tracer_run, tracer);
	while (!g_async_queue_timeout_pop(tracer->attached, ATTACH_PATIENCE_US))
		attach_unblock(tracer->seizing);
	if (!tracer->error)
		return tracer;
	g_propagate_error(error, tracer->error);
	tracer_finish(tracer);
	return NULL;
}

bool tracer_has_ended(const Tracer *tracer)
{
	return tracer->ended;
}

bool tracer_target_is_suspended(const Tracer *tracer)
{
	return tracer->target_suspended;
}

TraceOutcome tracer_finish(Tracer *tracer)
{
	tracer->stopping = true;
	eventfd_write(tracer->stop_fd, 1);
	g_thread_join(tracer->thread);
	/* A join returns a moment before the kernel has let the thread's tracees go. */
	while (tgkill(getpid(), tracer->tid, 0) == 0)
		g_usleep(EXIT_POLL_US);
	TraceOutcome outcome = tracer->outcome;

	close(tracer->stop_fd);
	g_async_queue_unref(tracer->attached);
	g_free(tracer);
	return outcome;
}
