#include "trace/tracer.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/scheduling.h"
#include "os/survivor.h"
#include "ptrace/attach.h"
#include "ptrace/refusal.h"
#include "ptrace/rescue.h"
#include "ptrace/restart.h"
#include "ptrace/stops.h"
#include "sample/capture/batcher.h"
#include "sample/listener.h"
#include "sample/tick.h"
#include "trace/session.h"

#define POLL_PERIOD (5 * MILLISECOND)

enum { ATTACH_WAIT_MS = 20, SUPERVISE_PERIOD_MS = 10, EXIT_POLL_US = 100 };

struct Tracer {
	TracerOptions options;
	Survivor *survivor;
	ThreadFiles own_files; /* of cgattach's main thread, */
	int64_t poll_due_ns;   /* and when to poll again whether that is stopped */
	pid_t tid;
	const TraceeSet *set; /* while there is one */
	int stop_fd, ended_fd;
	GAsyncQueue *attached; /* gets one item when attaching is over, for better or worse */
	GError *error;
	atomic_int seizing;
	atomic_bool stopping;
	atomic_bool is_attaching;
	atomic_bool is_orphaned; /* cgattach has been killed */
	atomic_bool ended;
	atomic_bool target_suspended;
	TraceOutcome outcome;
};

static void on_add(void *context, Tracee *tracee, TraceeOrigin origin)
{
	Session *session = context;

	listener_add_thread(session->sampler, tracee, origin);
	/* A child of vfork must run on: its parent waits for it, and cannot be stopped till then. */
	if (origin == ORIGIN_SEIZED || origin == ORIGIN_VFORK)
		return;
	hooks_queue_event(session, tracee->process,
	                  tracee->tid != tracee->process->pid ? PROCESS_NEW_THREAD
	                  : origin == ORIGIN_UNWANTED_CHILD   ? PROCESS_UNWANTED_FORK
	                                                      : PROCESS_FORK);
}

static void on_remove(void *context, Tracee *tracee, TraceeFate fate)
{
	if (fate == FATE_EXITED)
		hooks_note_thread_exit(context, tracee, false);
	listener_remove_thread(tracee, fate);
}

static void on_end_program(void *context, Tracee *tracee)
{
	hooks_note_thread_exit(context, tracee, true);
}

static void on_begin_program(void *context, Tracee *tracee)
{
	Session *session = context;

	listener_begin_program(tracee);
	if (!session->hooks)
		sampler_start(session->sampler);
	hooks_queue_event(session, tracee->process, PROCESS_EXEC);
}

static bool on_stop(void *context, Tracee *tracee, const Stop *stop)
{
	Session *session = context;

	hooks_note_thread_pointer(session, tracee, kernel_registers_thread_pointer(&stop->registers));
	if (session->hooks && stop->kind == STOP_EXIT && tracee->tid == tracee->process->pid)
		session->hooks->before_exit(session->hooks->context, session, tracee->process->pid);
	return listener_at_stop(tracee, stop);
}

static void on_warning(void *context, const char *text)
{
	batcher_warn(((const Session *)context)->sampler, text);
}

static bool session_init(Session *session, Tracer *tracer)
{
	const TracerOptions *options = &tracer->options;
	TraceTarget target = { options->pid,      tracer->own_files.pid,    options->launched,
		                   options->children, options->hooks != NULL,   options->wake_fd,
		                   &tracer->seizing,  &tracer->target_suspended };
	TraceListener listener = { session,
		                       on_add,
		                       on_remove,
		                       on_end_program,
		                       on_begin_program,
		                       on_stop,
		                       listener_before_resume,
		                       listener_after_stop,
		                       on_warning,
		                       hooks_own_fault };

	*session = (Session){ tracee_set_new(target, listener), .hooks = options->hooks };
	tracer->set = session->set;
	session->sampler =
	    sampler_new(&options->sampling, session->set, tracer->stop_fd, &tracer->error);
	return session->sampler;
}

static void session_clear(Session *session)
{
	sampler_free(session->sampler);
	tracee_set_free(session->set);
	g_clear_pointer(&session->pending_events, g_array_unref);
	g_clear_pointer(&session->pointer_owners, g_array_unref);
}

/* A SIGSTOP to cgattach does not reach the tracer's process. Nobody collects samples then, but the
 * target's stops are still handled, so that it need not stop too. */
static void serve_while_cgattach_is_stopped(TraceeSet *set, Tracer *tracer)
{
	ThreadStat stat;
	if (clock_now() < tracer->poll_due_ns)
		return;

	while (!tracer->stopping && !set->finished && procfs_stat(&tracer->own_files, &stat) &&
	       stat.state == 'T') {
		int64_t now = clock_now(), restart_ns = restart_service(set, now);

		stops_resume_kept(set); /* an exit would wait in vain for its samples to be woven */
		tracee_set_wait(set, MIN(now + POLL_PERIOD, MIN(restart_ns, stops_due_ns(set))));
		stops_service(set);
	}
	tracer->poll_due_ns = clock_now() + POLL_PERIOD;
}

/* Returns the time at which sampling ended. */
static int64_t run_sampling_loop(Session *session, Tracer *tracer)
{
	Sampler *sampler = session->sampler;
	TraceeSet *set = session->set;

	for (;;) {
		if (!tick_awaits_stops(sampler))
			serve_while_cgattach_is_stopped(set, tracer);
		tick_run(sampler);
		stops_service(set);
		int64_t hooks_ns = hooks_service(session, clock_now()), now = clock_now();
		int64_t end_ns = sampler->deadline_ns;
		if (tracer->stopping || set->finished || now >= end_ns || sampler_is_done(sampler))
			return sampler->started ? MIN(end_ns, now) : now;

		int64_t restart_ns = restart_service(set, now), sampler_ns = sampler_service(sampler);
		int64_t wake_ns = MIN(MIN(hooks_ns, restart_ns), MIN(sampler_ns, stops_due_ns(set)));
		sampler_sleep(sampler, MIN(wake_ns, end_ns));
	}
}

static bool attach(Session *session, Tracer *tracer)
{
	const TracerOptions *options = &tracer->options;
	const TracerHooks *hooks = options->from_exec ? NULL : options->hooks;

	if (hooks)
		sampler_begin_gap(session->sampler);
	bool attached = (!hooks || hooks->prepare(hooks->context, options->pid, &tracer->error)) &&
	                attach_target(session->set, &tracer->error);

	tracer->seizing = 0;
	if (!attached || options->from_exec)
		return attached;
	sampler_prepare(session->sampler);
	if (hooks)
		return hooks->begin(hooks->context, session, options->pid, &tracer->error);
	sampler_start(session->sampler);
	return true;
}

static void end_session(Session *session, int64_t end_ns)
{
	session->set->leaving = true;
	sampler_leave(session->sampler, end_ns);
	if (session->hooks) {
		hooks_service(session, clock_now());
		session->hooks->finish(session->hooks->context, session);
	}
	sampler_finish(session->sampler);
}

static void *tracer_run(void *data)
{
	Tracer *tracer = data;
	Session session;

	tracer->tid = gettid();
	scheduling_make_low_latency();
	bool has_sampler = session_init(&session, tracer);
	bool attached = has_sampler && attach(&session, tracer);

	if (has_sampler)
		sampler_end_gap(session.sampler);
	tracer->is_attaching = false;
	g_async_queue_push(tracer->attached, tracer); /* only now, so that no later stop is missed */
	int64_t end_ns = attached ? run_sampling_loop(&session, tracer) : clock_now();

	if (tracer->is_orphaned) { /* there is nobody to report to, and cleaning up takes locks */
		stops_drain(session.set);
		eventfd_write(tracer->ended_fd, 1);
		syscall(SYS_exit, 0);
	}
	if (has_sampler)
		end_session(&session, end_ns);
	tracer->outcome = session.set->outcome;
	tracer->set = NULL;
	session_clear(&session);
	tracer->ended = true;
	eventfd_write(tracer->ended_fd, 1);
	eventfd_write(tracer->options.wake_fd, 1);
	return NULL;
}

static void ask_to_stop(Tracer *tracer)
{
	tracer->stopping = true;
	eventfd_write(tracer->stop_fd, 1);
}

/* A call that our interrupt has broken off is repaired some microseconds later. If cgattach is
 * killed in between, the tracer lives on to do that. */
static void on_owner_died(void *data)
{
	Tracer *tracer = data;

	tracer->is_orphaned = true;
	ask_to_stop(tracer);
}

/* Once cgattach is dead, any lock or answer that the tracer waits for is a dead thread's. */
static bool is_stuck(const Tracer *tracer)
{
	ThreadFiles files = thread_files_init(getpid(), tracer->tid, 0);
	SleepPoint point;

	return procfs_poll_thread(&files, &point) == POLLED_ASLEEP && point.call.number == SYS_futex;
}

static void on_stuck_thread(void *data)
{
	const Tracer *tracer = data;

	if (tracer->set)
		rescue_exec(tracer->set);
}

/* Waits until the tracer has ended, or it is time to check on it. The signal of cgattach's death
 * may go to any thread, so this thread learns of the death from the request to stop. */
static bool await_end(const Tracer *tracer)
{
	bool is_stopping = tracer->stopping;
	struct pollfd events[] = { { tracer->ended_fd, POLLIN, 0 }, { tracer->stop_fd, POLLIN, 0 } };

	poll(events, is_stopping ? 1 : 2,
	     is_stopping || tracer->is_attaching ? SUPERVISE_PERIOD_MS : -1);
	return events[0].revents != 0;
}

static void supervise_tracer(void *data)
{
	Tracer *tracer = data;
	GThread *thread = g_thread_new("tracer", tracer_run, tracer);
	int stuck_polls = 0;

	while (!await_end(tracer)) {
		stuck_polls = tracer->is_orphaned && is_stuck(tracer) ? stuck_polls + 1 : 0;
		if (stuck_polls == 2)
			survivor_interrupt_stuck(tracer->tid);
		if (tracer->seizing)
			attach_unblock(tracer->seizing);
	}
	if (!tracer->is_orphaned)
		g_thread_join(thread);
	/* A join returns a moment before the kernel has let the thread's tracees go. */
	while (tgkill(getpid(), tracer->tid, 0) == 0)
		g_usleep(EXIT_POLL_US);
}

Tracer *tracer_start(const TracerOptions *options, GError **error)
{
	Tracer *tracer = g_new0(Tracer, 1);

	tracer->options = *options;
	tracer->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	tracer->attached = g_async_queue_new();
	tracer->ended_fd = eventfd(0, EFD_CLOEXEC);
	tracer->own_files = thread_files_init(getpid(), getpid(), G_MAXINT);
	tracer->is_attaching = true;
	tracer->survivor =
	    survivor_start((SurvivorWork){ supervise_tracer, on_owner_died, on_stuck_thread, tracer },
	                   !refusal_needs_ancestor());
	while (!g_async_queue_timeout_pop(tracer->attached, ATTACH_WAIT_MS * 1000UL))
		options->on_wait(options->sampling.context);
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
	ask_to_stop(tracer);
	survivor_join(tracer->survivor);
	TraceOutcome outcome = tracer->outcome;

	if (tracer->options.launched && outcome.target_ended) /* its zombie is now ours to reap */
		waitpid(tracer->options.pid, NULL, WNOHANG);
	thread_files_close(&tracer->own_files, 0);
	close(tracer->ended_fd);
	close(tracer->stop_fd);
	g_async_queue_unref(tracer->attached);
	g_free(tracer);
	return outcome;
}
