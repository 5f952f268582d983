#include "trace/events.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "module/memory.h"
#include "trace/calls.h"
#include "trace/monitor.h"
#include "trace/outbox.h"
#include "trace/restart.h"
#include "trace/sampler.h"

#define SCAN_LIMIT MILLISECOND

enum {
	SCAN_NS_PER_TRACEE = 200, /* at most; if a scan took longer, we were preempted */
	SCAN_SHARE = 20, /* a scan visits every tracee, so it gets one part in this many of our time */
};

typedef enum {
	EVENT_EXIT,
	EVENT_SIGNAL,     /* about to be delivered */
	EVENT_INTERRUPT,  /* ours; also a new thread's first stop, and the end of a group stop */
	EVENT_GROUP_STOP, /* job control */
	EVENT_SYSCALL,    /* of a call that we restarted */
	EVENT_EXEC,
	EVENT_SPAWN,
} EventKind;

static EventKind decode(const siginfo_t *info)
{
	int signal = info->si_status & 0xff;

	if (info->si_code != CLD_TRAPPED)
		return EVENT_EXIT;
	switch (info->si_status >> 8) {
	case 0:
		return signal == SYSCALL_STOP_SIGNAL ? EVENT_SYSCALL : EVENT_SIGNAL;
	case PTRACE_EVENT_STOP:
		return signal == SIGTRAP ? EVENT_INTERRUPT : EVENT_GROUP_STOP;
	case PTRACE_EVENT_EXEC:
		return EVENT_EXEC;
	default:
		return EVENT_SPAWN;
	}
}

/* Events are only peeked at: a signal that has been waited for is lost if we are killed.
 * Returns 1 for an event, 0 for none, and -1 if there is no such tracee. */
static int peek(idtype_t type, pid_t tid, siginfo_t *info)
{
	info->si_pid = 0;
	if (waitid(type, (id_t)tid, info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) != 0)
		return -1;
	return info->si_pid != 0;
}

static int consume(pid_t tid)
{
	int status = 0;

	waitpid(tid, &status, WNOHANG | __WALL | __WNOTHREAD);
	return status;
}

void events_consume_stop(pid_t tid)
{
	siginfo_t info;

	waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
}

bool events_has_one(pid_t tid)
{
	siginfo_t info;

	return peek(P_PID, tid, &info) > 0;
}

static void resume(Session *session, Tracee *tracee, int signal)
{
	TraceCounters *counters = &session->batch->counters;
	/* Let go at a call's entry, a thread is woken as if by a signal, and the call fails. */
	enum __ptrace_request how =
	    tracee->restart.active && !session->leaving ? PTRACE_SYSCALL : PTRACE_CONT;

	tracee->resumed_ns = clock_now(); /* not afterwards: it may take our CPU at once */
	int64_t held_ns = tracee->resumed_ns - tracee->held_since_ns;
	restart_guard_siblings(tracee, signal);
	monitor_note_resume(tracee);
	/* Listening keeps a stopped job stopped, and lets SIGCONT through. */
	ptrace(tracee->group_stopped ? PTRACE_LISTEN : how, tracee->tid, NULL, GINT_TO_POINTER(signal));
	tracee->held = tracee->pinned = false;
	counters->stops++;
	counters->held_ns += held_ns;
	counters->held_max_ns = MAX(counters->held_max_ns, held_ns);
}

void events_release_held(Session *session)
{
	session->holding = false;
	for (const GList *link = session->awake.head; link; link = link->next) {
		Tracee *tracee = link->data;
		if (tracee->held)
			resume(session, tracee, 0);
	}
}

void events_unpin(Session *session, Tracee *tracee)
{
	if (tracee->pinned)
		resume(session, tracee, 0);
}

/* Only a stop on the way to take signals leaves the registers free to be changed. From any other,
 * the interrupt brings the thread to such a one before it runs any code of its own. */
static void pin(Session *session, Tracee *tracee, EventKind kind, int signal)
{
	if (kind == EVENT_INTERRUPT || kind == EVENT_GROUP_STOP) {
		events_consume_stop(tracee->tid);
		tracee->pinned = true;
	} else {
		tracee_interrupt(tracee);
		resume(session, tracee, signal);
	}
}

/* A thread stops within microseconds of our interrupt, unless it must wait for a CPU or finish a
 * system call first. Then it was held only from when we saw it stop. */
static int64_t hold_began(const Tracee *tracee)
{
	int64_t now = clock_now();
	bool prompt = tracee->requested && tracee->seen.ticks == tracee->request.first.ticks;

	return prompt ? MIN(tracee->request.posted_ns, now) : now;
}

/* A sleeper that stops for no sample, and runs no handler, goes back to the wait that it was in. */
static void excuse_turns(Tracee *tracee, EventKind kind, int signal, bool was_waiting)
{
	if (kind == EVENT_SYSCALL && tracee->restart.active)
		tracee->wait_arrivals++;
	else if (tracee->asleep && was_waiting &&
	         !(signal && procfs_signal_is_caught(tracee->tid, signal)))
		tracee->wait_arrivals += 2;
}

/* A thread that has had no CPU since its last sample stops again in the same return from a call. */
static bool stops_in_place(const Tracee *tracee)
{
	return tracee->requested && tracee->sampled &&
	       tracee->request.stats.arrivals == tracee->stats.arrivals;
}

/* Counts what the stop did to a call that cannot be made again. */
static void note_harm(Session *session, Tracee *tracee, const KernelRegisters *registers,
                      int signal, bool caused)
{
	Syscall call = kernel_registers_syscall(registers);
	int64_t result = kernel_registers_result(registers);
	bool cut = call_was_cut_short(tracee, &call, result);
	bool lingered = call_was_lingering(tracee, &call);
	bool seen_before = result == tracee->short_count && stops_in_place(tracee);

	tracee->short_count = cut ? result : 0;
	if (!(cut || lingered) ||
	    !(caused || (signal && !procfs_signal_is_caught(tracee->tid, signal))))
		return;
	session->batch->counters.short_transfers += cut && !seen_before;
	if (lingered)
		session->batch->note = "Tracing may have ended the wait of a close early (SO_LINGER). The "
		                       "kernel still sends the socket's data.";
}

static void note_thread_pointer(Session *session, Tracee *tracee, uint64_t pointer)
{
	if (pointer != tracee->thread_pointer && session->options->hooks)
		hooks_note_thread_pointer(session, tracee->process->pid, tracee->tid, pointer,
		                          tracee->born_ns);
	tracee->thread_pointer = pointer;
}

static void handle_stop(Session *session, Tracee *tracee, EventKind kind, int signal)
{
	KernelRegisters registers;
	StopSample sample;

	tracee->held_since_ns = hold_began(tracee);
	bool caused = tracee->interrupted || (signal && !tracee->asleep);
	tracee->interrupted = false; /* any stop uses up a pending interrupt */
	tracee->group_stopped = kind == EVENT_GROUP_STOP;
	if (ptrace(PTRACE_GETREGS, tracee->tid, NULL, &registers) != 0)
		return; /* it was killed, and its exit follows */
	if (!kernel_registers_are_native(&registers)) {
		session->batch->note = "A 32-bit program was not sampled; only x86-64 is supported.";
		tracee->process->is_32_bit = true;
		tracee_set_requested(session, tracee, false);
	}
	if (!tracee->group_stopped)
		restart_repair(session, tracee, &registers, signal, kind == EVENT_SYSCALL);

	Syscall call = kernel_registers_syscall(&registers);
	bool sampling = tracee->requested;
	if (call_is_copy(&call))
		note_harm(session, tracee, &registers, signal, caused);
	if (sampling)
		sampler_take(session, tracee, &registers, kind == EVENT_EXEC, &sample);
	tracee->resumed_pc = registers_from_kernel(&registers).value[REGISTER_PC];
	note_thread_pointer(session, tracee, kernel_registers_thread_pointer(&registers));
	if (tracee->process->pinned) {
		pin(session, tracee, kind, signal);
	} else if (sampling && session->holding && tracee->queue == &session->awake &&
	           (kind == EVENT_INTERRUPT || kind == EVENT_SYSCALL)) {
		events_consume_stop(tracee->tid);
		tracee->held = true;
	} else {
		resume(session, tracee, signal);
	}
	if (!call_is_copy(&call))
		note_harm(session, tracee, &registers, signal, caused);
	if (sampling)
		sampler_finish(session, tracee, &registers, &sample);
	else
		excuse_turns(tracee, kind, signal,
		             call_was_waiting(&call, kernel_registers_result(&registers)));
}

static void handle_exit(Session *session, pid_t tid)
{
	const TracerOptions *options = session->options;
	Tracee *tracee = session_find(session, tid);
	bool of_target = tid == options->pid || (tracee && tracee->process->pid == options->pid);
	ThreadStat stat;

	if (tid == options->pid && !options->children && procfs_stat_of(tid, tid, &stat))
		session->outcome.had_children |= stat.children_faults > 0;
	if (tracee) {
		hooks_note_departure(session, tid, false);
		sampler_catch_exit(session, tracee);
		session_remove(session, tracee, CAPTURE_EXIT);
	}
	int status = consume(tid);
	if (!of_target)
		return;
	/* The leader is reported last, unless it had exited before we came. */
	session->outcome.wait_status = status;
	session->outcome.target_ended = !session_find_process(session, options->pid);
	if (tid == options->pid && (options->launched || !options->children))
		session->finished = true;
}

static void note_lost_privileges(Session *session, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
	struct stat program;

	if (geteuid() != 0 && stat(path, &program) == 0 &&
	    (((program.st_mode & S_ISUID) && program.st_uid != geteuid()) ||
	     ((program.st_mode & S_ISGID) && program.st_gid != getegid())))
		session->batch->note = "A set-uid or set-gid program ran without its privileges, as Linux "
		                       "drops them under tracing. Run cgattach as root to keep them.";
}

/* Whichever thread calls exec comes out of it as the leader. Returns its tracee. */
static Tracee *handle_exec(Session *session, pid_t pid)
{
	unsigned long former_tid = (unsigned long)pid;

	/* Until this, the kernel refuses requests for a thread whose id changed. */
	events_consume_stop(pid);
	ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid);
	hooks_note_departure(session, (pid_t)former_tid, true);
	if (former_tid != (unsigned long)pid || !session->sampling) {
		pid_t gone[] = { (pid_t)former_tid, pid };
		for (size_t i = 0; i < G_N_ELEMENTS(gone); i++) {
			Tracee *old = session_find(session, gone[i]);
			if (old) {
				old->reported_cpu_ns = -1; /* its files now show another thread */
				session_remove(session, old, CAPTURE_EXIT);
			}
		}
	}
	if (!session->sampling && !session->options->hooks)
		session_start_sampling(session);
	Tracee *tracee = session_find(session, pid);
	tracee = tracee ? tracee : session_add(session, pid, pid, false);

	session_reset_process(session, tracee->process);
	outbox_add_sleep(session, tracee);
	tracee->asleep = false;
	tracee->foreign_window = 0;
	tracee->thread->leaves_snapshots = false;
	tracee->stat_ns = 0;
	tracee_refresh(session, tracee, 0);
	process_identify(tracee->process, pid);
	tracee_move(tracee, &session->awake);
	note_lost_privileges(session, pid);
	hooks_note_arrival(session, pid, ARRIVAL_EXEC);
	return tracee;
}

/* Whether a new process, at its first stop, runs in its parent's memory. */
static bool borrows_memory(pid_t pid)
{
	KernelRegisters registers;

	if (ptrace(PTRACE_GETREGS, pid, NULL, &registers) != 0)
		return false;
	Syscall call = kernel_registers_syscall(&registers);
	uint64_t flags = call.number == SYS_clone ? call.args[0] : 0;

	if (call.number == SYS_clone3)
		memory_read_all(pid, call.args[0], &flags, sizeof flags);
	return call.number == SYS_vfork || flags & CLONE_VM;
}

/* A thread or process that the kernel began to trace for us shows itself by its first stop. */
static Tracee *adopt(Session *session, pid_t tid)
{
	const TracerOptions *options = session->options;
	bool of_target = tgkill(options->pid, tid, 0) == 0;
	pid_t pid = of_target ? options->pid : (pid_t)procfs_status_number(tid, "Tgid");
	/* Without hooks, a stranger was made by a clone that looks like a thread's. */
	bool is_stranger = pid != options->pid && !options->children;

	session->outcome.had_children |= is_stranger;
	if (is_stranger && !options->hooks) {
		ptrace(PTRACE_DETACH, tid, NULL, NULL);
		return NULL;
	}
	Tracee *tracee = session_add(session, pid > 0 ? pid : tid, tid, !is_stranger);
	if (is_stranger)
		tracee_move(tracee, NULL);
	/* A child of vfork must run on: no Hold can gather its parent, which waits for it. */
	if (tid != tracee->process->pid)
		hooks_note_arrival(session, tracee->process->pid, ARRIVAL_THREAD);
	else if (is_stranger || (options->hooks && !borrows_memory(tid)))
		hooks_note_arrival(session, tid, is_stranger ? ARRIVAL_STRANGER : ARRIVAL_CHILD);
	return tracee;
}

/* The kernel lets a traced init survive its own faults, so a container's first process would fault
 * for ever instead of crashing. Let go, it faults once more and dies. */
static bool release_crashing_init(Session *session, Tracee *tracee, int signal)
{
	pid_t tid = tracee->tid;
	siginfo_t cause;

	if ((signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE) ||
	    ptrace(PTRACE_GETSIGINFO, tid, NULL, &cause) != 0 || cause.si_code <= 0 ||
	    procfs_signal_is_caught(tid, signal) || !procfs_is_init(tid))
		return false;
	if (tracee->process->pid == session->options->pid) {
		session->outcome.target_ended = session->finished = true;
		session->outcome.wait_status = signal;
	}
	session_remove(session, tracee, CAPTURE_EXIT);
	ptrace(PTRACE_DETACH, tid, NULL, NULL);
	return true;
}

/* A launched command that suspends itself, as editors and shells do, expects its shell to see. */
static void watch_job_control(const Session *session, const Tracee *tracee, int stop_signal)
{
	if (tracee->tid != session->options->pid || !session->options->launched)
		return;
	*session->target_suspended = stop_signal != 0 && stop_signal != SIGSTOP;
	if (*session->target_suspended)
		eventfd_write(session->options->wake_fd, 1);
}

static void keep_unborn(const Session *session, GArray *tids)
{
	siginfo_t info;

	for (uint32_t i = tids->len; i-- > 0;) {
		pid_t tid = g_array_index(tids, pid_t, i);
		if (session_find(session, tid) || peek(P_PID, tid, &info) < 0)
			g_array_remove_index_fast(tids, i);
	}
}

static void note_spawn(const Session *session, pid_t parent)
{
	unsigned long child = 0;

	if (ptrace(PTRACE_GETEVENTMSG, parent, NULL, &child) == 0)
		g_array_append_vals(session->unborn, &(pid_t){ (pid_t)child }, 1);
	keep_unborn(session, session->unborn);
}

static void handle(Session *session, const siginfo_t *info)
{
	EventKind kind = decode(info);
	pid_t tid = info->si_pid;
	if (kind == EVENT_EXIT) {
		handle_exit(session, tid);
		return;
	}
	Tracee *tracee = kind == EVENT_EXEC ? handle_exec(session, tid) : session_find(session, tid);

	tracee = tracee ? tracee : adopt(session, tid);
	int signal = kind == EVENT_SIGNAL ? info->si_status : 0;
	if (!tracee || release_crashing_init(session, tracee, signal))
		return;
	if (kind == EVENT_SPAWN && session->options->hooks)
		note_spawn(session, tid);
	watch_job_control(session, tracee, kind == EVENT_GROUP_STOP ? info->si_status & 0xff : 0);
	monitor_note_stop(session, tracee, info->si_status >> 8);
	handle_stop(session, tracee, kind, signal);
}

static void handle_thread(Session *session, pid_t tid)
{
	siginfo_t info;

	if (peek(P_PID, tid, &info) > 0)
		handle(session, &info);
}

void events_check_requests(Session *session)
{
	GQueue *requests = &session->requests;

	for (guint left = requests->length; left > 0 && requests->head; left--) {
		GList *link = g_queue_pop_head_link(requests);
		g_queue_push_tail_link(requests, link);
		handle_thread(session, ((const Tracee *)link->data)->tid);
	}
}

void events_scan(Session *session)
{
	int64_t began = clock_now(), before = began;
	siginfo_t info;
	int found = 0;

	/* A storm of signals must not keep us here past the next tick. */
	while (before - began < SCAN_LIMIT && (found = peek(P_ALL, 0, &info)) > 0) {
		handle(session, &info);
		before = clock_now();
	}
	int64_t now = clock_now();
	session->scan_wanted = found > 0;
	session->scan_allowed_ns =
	    now + MIN(now - before, (int64_t)g_hash_table_size(session->tracees) * SCAN_NS_PER_TRACEE) *
	              SCAN_SHARE;
	if (found < 0 && errno == ECHILD)
		session->finished = true;
}

int64_t events_service(Session *session)
{
	struct signalfd_siginfo signalled;

	/* Pending SIGCHLDs merge into one, which names only the first of the threads. */
	if (read(session->signal_fd, &signalled, sizeof signalled) > 0) {
		session->scan_wanted = true;
		events_check_requests(session);
		handle_thread(session, (pid_t)signalled.ssi_pid);
	}
	if (session->scan_wanted && clock_now() >= session->scan_allowed_ns)
		events_scan(session);
	return session->scan_wanted ? session->scan_allowed_ns : NEVER;
}

void events_await(Session *session, int64_t until_ns)
{
	struct signalfd_siginfo signalled;

	events_wait(session, -1, until_ns);
	session->scan_wanted |= read(session->signal_fd, &signalled, sizeof signalled) > 0;
}

void events_await_births(Session *session, int64_t until_ns)
{
	/* Not those that are made meanwhile, which need never end. */
	g_autoptr(GArray) awaited = g_array_copy(session->unborn);

	for (keep_unborn(session, awaited); awaited->len > 0 && clock_now() < until_ns;
	     keep_unborn(session, awaited)) {
		events_await(session, clock_now() + MILLISECOND);
		events_scan(session);
	}
}

void events_wait(const Session *session, int other_fd, int64_t until_ns)
{
	struct pollfd fds[] = { { session->signal_fd, POLLIN, 0 }, { other_fd, POLLIN, 0 } };
	int64_t left_ns = until_ns - clock_now();
	struct timespec timeout = clock_timespec(CLAMP(left_ns, 0, SECOND));

	ppoll(fds, G_N_ELEMENTS(fds), &timeout, NULL);
}
