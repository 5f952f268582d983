#include "trace/session.h"

#include <sys/ptrace.h>

#include "trace/monitor.h"
#include "trace/mutexes.h"
#include "trace/outbox.h"
#include "trace/resident.h"
#include "trace/restart.h"

/* The share of a CPU that sampling may take before its rate is lowered. */
#define BUDGET 0.4

enum {
	/* A new thread may not live long enough to show that it needs the cure for skid. */
	FIRST_CURE_TICKS = 100,
	/* A fault takes the sample if it comes within some 10 µs of the interrupt. */
	SKIDDING_FAULTS_PER_SECOND = 500,
	FAULT_WINDOW_MS = 15,
};

Tracee *session_find(const Session *session, pid_t tid)
{
	return g_hash_table_lookup(session->tracees, GINT_TO_POINTER(tid));
}

Process *session_find_process(const Session *session, pid_t pid)
{
	return g_hash_table_lookup(session->processes, GINT_TO_POINTER(pid));
}

void process_identify(Process *process, pid_t tid)
{
	ThreadStat leader = { 0 }, live = { 0 };
	if (process->name)
		return;

	/* A leader that has exited still has its name, but no memory. */
	procfs_stat_of(process->pid, process->pid, &leader);
	if (tid != process->pid)
		procfs_stat_of(process->pid, tid, &live);
	process->start_ticks = leader.start_ticks;
	process->stack_top = MAX(leader.stack_top, live.stack_top);
	process->name = g_strdup(leader.name);
	g_free(process->command);
	process->command = procfs_command_line(tid);
	/* An exiting process has none. Execs are identified at their stops, so this is a mere fork. */
	if (!(process->command && *process->command) && leader.parent > 0 &&
	    procfs_stat_of(leader.parent, leader.parent, &live) &&
	    strcmp(live.name, leader.name) == 0) {
		g_free(process->command);
		process->command = procfs_command_line(leader.parent);
	}
}

void session_start_sampling(Session *session)
{
	const TracerOptions *options = session->options;

	session->sampling = true;
	monitor_follow_all(session);
	int64_t now = clock_now();
	session->schedule =
	    schedule_init(now, options->interval_ns, g_get_num_processors() > 1 ? BUDGET : BUDGET / 2,
	                  g_random_int());
	session->counted_until_ns = now;
	session->checkpoint_due_ns = now + MIN(options->preview_ns, options->checkpoint_ns);
}

void session_reset_process(Session *session, Process *process)
{
	monitor_end_program(session, process);
	g_clear_pointer(&process->name, g_free);
	g_clear_pointer(&process->maps, maps_unref);
	mutexes_forget(session, process);
	session->code_changed_ns = clock_now();
}

static Process *process_for(Session *session, pid_t pid)
{
	Process *process = session_find_process(session, pid);

	if (!process) {
		process = g_new0(Process, 1);
		process->pid = pid;
		resident_add(session, process);
		g_hash_table_insert(session->processes, GINT_TO_POINTER(pid), process);
	}
	return process;
}

static void process_remove(Session *session, Process *process)
{
	g_hash_table_remove(session->processes, GINT_TO_POINTER(process->pid));
	resident_remove(session, process);
	mutexes_forget(session, process);
	maps_unref(process->maps);
	g_free(process->name);
	g_free(process->command);
	g_free(process);
}

Tracee *session_add(Session *session, pid_t pid, pid_t tid, bool is_new)
{
	Tracee *tracee = g_new0(Tracee, 1);

	tracee->thread = g_atomic_rc_box_new0(TracedThread);
	tracee->thread->pid = pid;
	tracee->thread->tid = tracee->tid = tid;
	tracee->process = process_for(session, pid);
	tracee->files = thread_files_init(pid, tid, session->fd_limit);
	tracee->process_link.data = tracee->queue_link.data = tracee->request_link.data = tracee;
	tracee->cure_ticks = FIRST_CURE_TICKS;
	tracee->reported_cpu_ns = is_new ? 0 : -1;
	tracee->born_ns = is_new ? clock_now() : 0;
	if (session->sampling)
		tracee->reported = schedule_mark_at(&session->schedule, clock_now());
	tracee->seen = tracee->reported;

	g_hash_table_insert(session->tracees, GINT_TO_POINTER(tid), tracee);
	g_queue_push_tail_link(&tracee->process->tracees, &tracee->process_link);
	tracee_move(tracee, &session->awake);
	return tracee;
}

void session_remove(Session *session, Tracee *tracee, CaptureKind how)
{
	Process *process = tracee->process;

	monitor_drop(session, tracee);
	outbox_add_end(session, tracee, how);
	tracee_set_requested(session, tracee, false);
	tracee_move(tracee, NULL);
	restart_forget(session, tracee);
	g_hash_table_remove(session->tracees, GINT_TO_POINTER(tracee->tid));
	g_queue_unlink(&process->tracees, &tracee->process_link);
	if (process->tracees.length == 0)
		process_remove(session, process);

	thread_files_close(&tracee->files, 0);
	g_atomic_rc_box_release(tracee->thread);
	g_free(tracee->object);
	g_free(tracee->spare);
	g_free(tracee);
}

void tracee_move(Tracee *tracee, GQueue *queue)
{
	if (tracee->queue)
		g_queue_unlink(tracee->queue, &tracee->queue_link);
	tracee->queue = queue;
	if (queue)
		g_queue_push_tail_link(queue, &tracee->queue_link);
}

int64_t tracee_take_cpu(Tracee *tracee, int64_t cpu_ns)
{
	if (tracee->reported_cpu_ns < 0 || cpu_ns < tracee->reported_cpu_ns)
		return 0;
	int64_t used = cpu_ns - tracee->reported_cpu_ns;

	tracee->reported_cpu_ns = cpu_ns;
	return used;
}

bool tracee_is_sandboxed(Tracee *tracee)
{
	if (!tracee->sandboxed)
		tracee->sandboxed = procfs_may_have_seccomp(tracee->tid);
	return tracee->sandboxed;
}

void tracee_interrupt(Tracee *tracee)
{
	if (!tracee->interrupted)
		tracee->interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

void tracee_set_requested(Session *session, Tracee *tracee, bool requested)
{
	if (requested && !tracee->requested)
		g_queue_push_tail_link(&session->requests, &tracee->request_link);
	else if (!requested && tracee->requested)
		g_queue_unlink(&session->requests, &tracee->request_link);
	tracee->requested = requested;
}

static void watch_faults(Tracee *tracee, int64_t faults, int64_t now)
{
	if (now - tracee->faults_ns < FAULT_WINDOW_MS * MILLISECOND)
		return;
	double rate = (double)(faults - tracee->faults) * SECOND / (double)(now - tracee->faults_ns);

	tracee->faults_often = tracee->faults_ns != 0 && rate > SKIDDING_FAULTS_PER_SECOND;
	if (tracee->faults_often)
		tracee->cure_ticks = MAX(tracee->cure_ticks, FIRST_CURE_TICKS);
	tracee->faults = faults;
	tracee->faults_ns = now;
}

void tracee_refresh(Session *session, Tracee *tracee, int64_t age_ns)
{
	const TracerOptions *options = session->options;
	int64_t now = clock_now();
	ThreadStat stat;
	if (now - tracee->stat_ns < age_ns || !procfs_stat(&tracee->files, &stat))
		return;

	bool was_wanted = tracee->wanted, was_known = tracee->stat_ns != 0;
	watch_faults(tracee, stat.faults, now);
	if (tracee->stat_ns == 0 || strcmp(stat.name, tracee->stat.name) != 0) {
		tracee->named = false;
		tracee->wanted = !options->wants_thread ||
		                 options->wants_thread(options->context, stat.name, tracee->tid);
	}
	tracee->stat = stat;
	tracee->stat_ns = now;
	if (was_known && tracee->wanted != was_wanted)
		monitor_follow(session, tracee);
}
