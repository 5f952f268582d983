#include "trace/tracer.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "os/scheduling.h"
#include "ptrace/attach.h"
#include "ptrace/restart.h"
#include "ptrace/stops.h"
#include "sample/batcher.h"
#include "sample/membership.h"
#include "sample/monitor.h"
#include "sample/tick.h"
#include "trace/session.h"

enum { ATTACH_PATIENCE_US = 20000, EXIT_POLL_US = 100 };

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

static void on_add(void *context, Tracee *tracee, Origin origin)
{
	Session *session = context;

	membership_add(session->sampler, tracee, origin);
	/* A child of vfork must run on: no Hold can gather its parent, which waits for it. */
	if (origin == ORIGIN_SEIZED || origin == ORIGIN_VFORK)
		return;
	hooks_note_arrival(session, tracee->process,
	                   tracee->tid != tracee->process->pid ? ARRIVAL_THREAD
	                   : origin == ORIGIN_STRANGER         ? ARRIVAL_STRANGER
	                                                       : ARRIVAL_CHILD);
}

static void on_remove(void *context, Tracee *tracee, Fate fate)
{
	if (fate == FATE_EXITED)
		hooks_note_departure(context, tracee, false);
	membership_remove(tracee, fate);
}

static void on_end_program(void *context, Tracee *tracee)
{
	hooks_note_departure(context, tracee, true);
}

static void on_begin_program(void *context, Tracee *tracee)
{
	Session *session = context;

	membership_begin_program(tracee);
	if (!session->hooks)
		sampler_start(session->sampler);
	hooks_note_arrival(session, tracee->process, ARRIVAL_EXEC);
}

static bool on_stop(void *context, Tracee *tracee, const Stop *stop)
{
	hooks_note_thread_pointer(context, tracee, kernel_registers_thread_pointer(&stop->registers));
	return membership_stop(tracee, stop);
}

static void on_before_resume(void *context G_GNUC_UNUSED, Tracee *tracee)
{
	monitor_note_resume(tracee->data);
}

static void on_after_stop(void *context G_GNUC_UNUSED, Tracee *tracee, const Stop *stop)
{
	membership_after_stop(tracee, stop);
}

static void on_warning(void *context, const char *text)
{
	batcher_warn(((const Session *)context)->sampler, text);
}

static bool session_init(Session *session, Tracer *tracer)
{
	const TracerOptions *options = &tracer->options;
	TraceTarget target = {
		options->pid,     options->launched, options->children,        options->hooks != NULL,
		options->wake_fd, &tracer->seizing,  &tracer->target_suspended
	};
	TraceListener listener = { session,          on_add,           on_remove,
		                       on_end_program,   on_begin_program, on_stop,
		                       on_before_resume, on_after_stop,    on_warning };

	*session = (Session){ tracee_set_new(target, listener), .hooks = options->hooks };
	session->sampler =
	    sampler_new(&options->sampling, session->set, tracer->stop_fd, &tracer->error);
	return session->sampler;
}

static void session_clear(Session *session)
{
	sampler_free(session->sampler);
	tracee_set_free(session->set);
	g_clear_pointer(&session->arrivals, g_array_unref);
	g_clear_pointer(&session->owners, g_array_unref);
}

/* Returns the time at which sampling ended. */
static int64_t trace(Session *session, const Tracer *tracer)
{
	Sampler *sampler = session->sampler;
	TraceeSet *set = session->set;

	for (;;) {
		tick_run(sampler);
		stops_service(set);
		int64_t hooks_ns = hooks_service(session, clock_now()), now = clock_now();
		int64_t end_ns = sampler->deadline_ns;
		if (tracer->stopping || set->finished || now >= end_ns || sampler_is_done(sampler))
			return sampler->started ? MIN(end_ns, now) : now;

		int64_t restart_ns = restart_service(set, now), sampler_ns = sampler_service(sampler);
		int64_t wake_ns = MIN(MIN(hooks_ns, restart_ns), MIN(sampler_ns, stops_due_ns(set)));
		sampler_wait(sampler, tracer->stop_fd, MIN(wake_ns, end_ns));
	}
}

static bool attach(Session *session, Tracer *tracer)
{
	const TracerOptions *options = &tracer->options;
	const TracerHooks *hooks = options->from_exec ? NULL : options->hooks;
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

static void leave(Session *session, int64_t end_ns)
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
	scheduling_make_punctual();
	bool attached = session_init(&session, tracer) && attach(&session, tracer);

	g_async_queue_push(tracer->attached, tracer); /* only now, so that no later stop is missed */
	if (session.sampler)
		leave(&session, attached ? trace(&session, tracer) : clock_now());
	tracer->outcome = session.set->outcome;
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
