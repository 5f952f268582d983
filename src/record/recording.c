#include "record/recording.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "module/kernel.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "perf/timer.h"
#include "profile/pattern.h"

#define CHECKPOINT_PERIOD (500 * MILLISECOND)
#define PREVIEW_AFTER (100 * MILLISECOND) /* so that a live view does not start empty */

enum { UNTRACED_POLL_MS = 50, TRACED_POLL_MS = 1000 };

static void start_duration(Recording *recording, int64_t from_ns)
{
	if (recording->end_ns == NEVER && recording->options->duration_ns > 0)
		recording->end_ns = from_ns + recording->options->duration_ns;
}

/* Attaching to thousands of threads, or placing probes, must not use up the duration. */
static int64_t begin(void *context, int64_t now_ns)
{
	Recording *recording = context;

	start_duration(recording, now_ns);
	return recording->end_ns;
}

/* The duration does not include reading a library for its probes, while the target waits. */
static int64_t prolong(void *context, int64_t gap_ns)
{
	Recording *recording = context;

	recording->end_ns += recording->end_ns == NEVER ? 0 : gap_ns;
	return recording->end_ns;
}

static void on_wait(void *context)
{
	const Recording *recording = context;
	g_autofree char *activity = probing_activity(recording->probing);

	if (recording->listener.tell)
		recording->listener.tell(recording->listener.context, activity);
}

static void push_to_collector(void *context, CaptureBatch *batch)
{
	Recording *recording = context;

	batch->extra = probing_read(recording->probing, batch->is_checkpoint);
	batch->free_extra = (GDestroyNotify)readings_free;
	if (recording->has_attached && !probing_may_refuse(recording->probing))
		collector_defer_saving(recording->collector, false);
	collector_push(recording->collector, batch);
}

static size_t backlog(void *context)
{
	return collector_backlog(((Recording *)context)->collector);
}

static bool wants_thread(void *context, const ProfileThread *thread)
{
	for (char **pattern = ((Recording *)context)->options->threads; *pattern; pattern++)
		if (pattern_matches_thread(*pattern, thread))
			return true;
	return false;
}

static void unwind_live(void *context, pid_t tid, const MapsSpan *maps, CallChain *chain)
{
	unwinder_walk_live(((Recording *)context)->live_unwinder, tid, maps, chain);
}

static bool start_tracer(Recording *recording, int64_t end_ns, bool from_exec, GError **error)
{
	const RecordOptions *options = recording->options;
	int64_t period = options->rotate_ns > 0 ? options->rotate_ns : CHECKPOINT_PERIOD;
	int64_t checkpoints = (period + CHECKPOINT_PERIOD - 1) / CHECKPOINT_PERIOD;
	TracerOptions wanted = {
		.pid = recording->target.pid,
		.launched = recording->launch != NULL,
		.from_exec = from_exec,
		.children = options->children,
		.wake_fd = recording->wake_fd,
		.hooks = end_ns && !recording->refuses_probes ? probing_hooks(recording->probing) : NULL,
		.on_wait = on_wait,
		.sampling = {
			.interval_ns = options->interval_ns,
			.end_ns = end_ns,
			.checkpoint_ns = (period + checkpoints - 1) / checkpoints,
			.preview_ns = options->keep_samples ? PREVIEW_AFTER : NEVER,
			.rotates = options->rotate_ns > 0,
			.is_default_rate = options->is_default_rate,
			.stop_all = options->stop_all,
			.unwind_live = options->unwind_live,
			.kernel = options->kernel,
			.native = options->native,
			.once = options->once,
			.events = end_ns ? options->events : (CounterChoice){ 0 },
			.modules = recording->modules,
			.context = recording,
			.begin = end_ns ? begin : NULL,
			.prolong = prolong,
			.deliver = push_to_collector,
			.backlog = backlog,
			.wants_thread = options->threads ? wants_thread : NULL,
			.unwind = unwind_live,
		},
	};

	recording->tracer = tracer_start(&wanted, error);
	if (recording->tracer && end_ns)
		recording->has_attached = true;
	return recording->tracer != NULL;
}

static void stop_tracer(Recording *recording)
{
	if (!recording->tracer)
		return;
	target_note_outcome(&recording->target, tracer_finish(g_steal_pointer(&recording->tracer)));
	GError *error = probing_take_error(recording->probing);
	if (error)
		g_propagate_error(recording->error ? NULL : &recording->error, error);
}

static bool should_collect(const Recording *recording)
{
	return !recording->paused && !recording->suspended && clock_now() >= recording->begin_ns;
}

static void conclude(Recording *recording)
{
	static const char children_hint[] = "The program did next to nothing itself, but it had child "
	                                    "processes. Add --children to profile them too.";
	if (recording->over)
		return;
	recording->over = true;
	stop_tracer(recording);
	ctl_socket_close(&recording->ctl);

	g_autoptr(GArray) children = procfs_children(recording->target.pid);
	bool missed_children = !recording->options->children &&
	                       (recording->target.outcome.had_children || children->len > 0);
	g_autofree char *ending = target_describe_ending(&recording->target);
	recording->complaint = recording->error ? NULL : probing_complain(recording->probing);
	if (recording->complaint)
		collector_note(recording->collector,
		               probing_refusal(recording->probing) ? NULL : recording->complaint, true);
	else if (probing_never_started(recording->probing))
		collector_note(recording->collector,
		               "Nothing was collected: --start-at's function was not called.", false);
	if (!recording->error)
		collector_defer_saving(recording->collector, false);
	collector_finish(recording->collector, ending, missed_children ? children_hint : NULL,
	                 recording->error ? NULL : &recording->error);
}

/* Starts or ends the tracer, or the whole recording, as the state now requires. */
static void synchronize(Recording *recording)
{
	if (recording->over)
		return;
	bool ended = collector_has_failed(recording->collector) ||
	             (recording->tracer && tracer_has_ended(recording->tracer));

	if (!should_collect(recording))
		stop_tracer(recording);
	ended |= recording->error != NULL;
	if (!ended && !recording->tracer) {
		ended = clock_now() >= recording->end_ns || target_has_ended(&recording->target) ||
		        (should_collect(recording) &&
		         !start_tracer(recording, recording->end_ns, false, &recording->error));
		if (recording->error && target_has_ended(&recording->target))
			g_clear_error(&recording->error);
	}
	if (ended)
		conclude(recording);
}

static char *answer_request(void *context, const char *request, GError **error)
{
	Recording *recording = context;
	uint32_t generation = 0;

	if (strcmp(request, "pause") == 0 || strcmp(request, "resume") == 0) {
		recording_set_paused(recording, strcmp(request, "pause") == 0);
	} else if (strcmp(request, "status") != 0) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "unknown request '%s'", request);
		return NULL;
	}
	if (recording->error) {
		g_propagate_error(error, g_error_copy(recording->error));
		return NULL;
	}
	const char *state = recording->paused ? "paused" : recording->tracer ? "recording" : "delayed";
	g_autofree char *path = collector_path(recording->collector);
	int64_t collected_ns = collector_lock(recording->collector, &generation)->counters.duration_ns;
	collector_unlock(recording->collector);
	return g_strdup_printf("%s: process %d, recorder %d, %.1f s in %s",
	                       recording->over ? "finished" : state, recording->target.pid, getpid(),
	                       (double)collected_ns / SECOND, path ? path : "memory");
}

static void prepare_process(void)
{
	struct rlimit files;
	sigset_t child;

	/* If we were started with SIGCHLD ignored, the kernel would not announce stops. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &child, NULL);
	/* Dying of a closed pipe or a file size limit would lose the end of the profile. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static Recording *recording_new(const RecordOptions *options, Launch *launch)
{
	Recording *recording = g_new0(Recording, 1);
	pid_t pid = launch ? launch->pid : options->pid;
	g_autofree char *command = launch ? g_strjoinv(" ", launch->argv) : procfs_command_line(pid);
	ThreadStat stat = { 0 };

	procfs_stat_of(pid, pid, &stat);
	*recording = (Recording){
		.options = options,
		.launch = launch,
		.target = { pid, stat.start_ticks, .is_launched = launch != NULL },
		.modules = module_set_new(options->symbols.debug_directories),
		.live_unwinder = unwinder_new(),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.poll_fd = epoll_create1(EPOLL_CLOEXEC),
		.ctl = { { -1, -1 } },
		.paused = options->paused,
	};
	recording->probing = probing_new(options, recording->modules);
	recording->collector = collector_new(
	    options, recording->modules, command && *command ? command : stat.name, recording->wake_fd);
	epoll_ctl(recording->poll_fd, EPOLL_CTL_ADD, recording->wake_fd,
	          &(struct epoll_event){ .events = EPOLLIN });
	recording->begin_ns = clock_now() + options->delay_ns;
	recording->end_ns = NEVER;
	if (options->paused || options->probes[OPTION_START]) /* sampling may never start */
		start_duration(recording, recording->begin_ns);
	return recording;
}

static bool check_kernel(const RecordOptions *options, GError **error)
{
	Counter trial;

	if (!timer_counter_init(&trial, options->interval_ns, error))
		return false;
	counter_clear(&trial);
	if (kernel_has_addresses())
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_ACCES,
	            "--kernel: /proc/kallsyms hides its addresses, so the kernel's functions cannot be "
	            "named. Use sudo, or have kernel.kptr_restrict lowered");
	return false;
}

bool recording_check(const RecordOptions *options, GError **error)
{
	return counter_choice_check(&options->events, error) &&
	       (!options->kernel || check_kernel(options, error));
}

Recording *recording_start(const RecordOptions *options, Launch *launch, WaitListener listener,
                           GError **error)
{
	prepare_process();
	g_autoptr(Recording) recording = recording_new(options, launch);

	recording->listener = listener;
	/* Attach even if collection is to begin later, so that a refusal comes now. */
	bool at_once = should_collect(recording);

	collector_defer_saving(recording->collector,
	                       !at_once || (launch && probing_may_refuse(recording->probing)));
	bool started = collector_claim(recording->collector, error) &&
	               start_tracer(recording, at_once ? recording->end_ns : 0, launch != NULL, error);
	if (!at_once)
		stop_tracer(recording);
	if (!options->once)
		recording->ctl = ctl_socket_listen(recording->target.pid, recording->poll_fd);
	started = started && (!launch || launch_execute(launch, error));
	if (started && collector_open(recording->collector, launch ? &recording->error : error))
		return g_steal_pointer(&recording);

	stop_tracer(recording);
	ctl_socket_close(&recording->ctl);
	recording->over = true;
	if (launch && started) /* the command runs, and has to be seen to its end */
		return g_steal_pointer(&recording);
	if (launch && !recording->target.outcome.target_ended)
		launch_abandon(launch);
	return NULL;
}

void recording_free(Recording *recording)
{
	if (!recording)
		return;
	conclude(recording);
	collector_free(recording->collector);
	probing_free(recording->probing);
	g_free(recording->complaint);
	unwinder_free(recording->live_unwinder);
	module_set_free(recording->modules);
	close(recording->wake_fd);
	close(recording->poll_fd);
	g_clear_error(&recording->error);
	g_free(recording);
}

int recording_service(Recording *recording)
{
	eventfd_t wakes = 0;

	eventfd_read(recording->wake_fd, &wakes);
	synchronize(recording);
	ctl_socket_serve(&recording->ctl, answer_request, recording);

	int64_t until_begin_ms = (recording->begin_ns - clock_now() + MILLISECOND - 1) / MILLISECOND;
	if (recording->tracer)
		return TRACED_POLL_MS;
	return recording->paused || recording->over ? UNTRACED_POLL_MS
	                                            : (int)CLAMP(until_begin_ms, 0, UNTRACED_POLL_MS);
}

ControlPhase recording_phase(const Recording *recording)
{
	if (recording->over)
		return PHASE_SAVED;
	return recording->tracer ? PHASE_RECORDING : PHASE_PAUSED;
}

void recording_set_paused(Recording *recording, bool paused)
{
	recording->paused = paused;
	recording->begin_ns = paused ? recording->begin_ns : 0;
	synchronize(recording);
	if (paused) /* so no tracer runs; paused time counts */
		start_duration(recording, MAX(recording->begin_ns, clock_now()));
}

void recording_set_suspended(Recording *recording, bool suspended)
{
	recording->suspended = suspended;
	synchronize(recording);
}

/* The threads are moved out of the old probes, as they must be, when a tracer ends. */
bool recording_set_probed(Recording *recording, const ProbeTarget *target, bool probed,
                          GError **error)
{
	bool was_tracing = recording->tracer;

	recording->refuses_probes = false;
	stop_tracer(recording);
	probing_override(recording->probing, target, probed);
	bool done = !was_tracing || target_has_ended(&recording->target) ||
	            start_tracer(recording, recording->end_ns, false, error);
	if (!done) {
		probing_override(recording->probing, target, false);
		recording->refuses_probes = true;
	}
	synchronize(recording);
	return done;
}

bool recording_finish(Recording *recording, GError **error)
{
	conclude(recording);
	if (recording->error)
		g_propagate_error(error, g_error_copy(recording->error));
	return !recording->error;
}

bool recording_command_runs(Recording *recording)
{
	return recording->tracer || !target_has_ended(&recording->target);
}

bool recording_command_is_suspended(const Recording *recording)
{
	return recording->tracer && tracer_target_is_suspended(recording->tracer);
}
