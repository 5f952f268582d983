#include "ptrace/tracee.h"

#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FDS_FOR_OTHER_USES = 512 };

static int fd_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	int most = (int)MIN(limit.rlim_cur, G_MAXINT);
	return MAX(most - FDS_FOR_OTHER_USES, most / 4);
}

TraceeSet *tracee_set_new(TraceTarget target, TraceListener listener)
{
	TraceeSet *set = g_new(TraceeSet, 1);
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	*set = (TraceeSet){
		.target = target,
		.listener = listener,
		.tracees = g_hash_table_new(NULL, NULL),
		.processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.kept_stopped = g_ptr_array_new(),
		.restarts = g_ptr_array_new(),
		.unseen_children = g_array_new(FALSE, FALSE, sizeof(pid_t)),
		.leak_checks = g_array_new(FALSE, FALSE, sizeof(LeakCheck)),
		.fd_limit = fd_limit(),
		.signal_fd = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK),
	};
	return set;
}

void tracee_set_release(TraceeSet *set)
{
	while (set->all.head)
		tracee_remove(set->all.head->data, FATE_RELEASED);
}

void tracee_set_free(TraceeSet *set)
{
	if (!set)
		return;
	close(set->signal_fd);
	g_array_unref(set->leak_checks);
	g_array_unref(set->unseen_children);
	g_ptr_array_unref(set->restarts);
	g_ptr_array_unref(set->kept_stopped);
	g_hash_table_unref(set->processes);
	g_hash_table_unref(set->tracees);
	g_free(set);
}

static unsigned long options_of(const TraceeSet *set)
{
	/* With TRACESYSGOOD, a system-call stop that we die in sends the thread no SIGTRAP. */
	unsigned long always = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;

	if (set->target.children)
		return always | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
	return set->target.reports_unwanted_forks ? always | PTRACE_O_TRACEFORK : always;
}

void tracee_set_warn(const TraceeSet *set, const char *text)
{
	TRACE_NOTIFY(set, on_warning, text);
}

void tracee_set_wait(const TraceeSet *set, int64_t until_ns)
{
	int64_t left_ns = until_ns - clock_now();
	struct timespec timeout = clock_timespec(CLAMP(left_ns, 0, SECOND));

	ppoll(&(struct pollfd){ set->signal_fd, POLLIN, 0 }, 1, &timeout, NULL);
}

void tracee_set_await(TraceeSet *set, int64_t until_ns)
{
	struct signalfd_siginfo signalled;

	tracee_set_wait(set, until_ns);
	set->scan_wanted |= read(set->signal_fd, &signalled, sizeof signalled) > 0;
}

Tracee *tracee_find(const TraceeSet *set, pid_t tid)
{
	return g_hash_table_lookup(set->tracees, GINT_TO_POINTER(tid));
}

Process *process_find(const TraceeSet *set, pid_t pid)
{
	return g_hash_table_lookup(set->processes, GINT_TO_POINTER(pid));
}

bool tracee_seize(const TraceeSet *set, pid_t tid)
{
	return ptrace(PTRACE_SEIZE, tid, NULL, options_of(set)) == 0;
}

Tracee *tracee_add(TraceeSet *set, pid_t pid, pid_t tid, TraceeOrigin origin)
{
	Tracee *tracee = g_new(Tracee, 1);
	Process *process = process_find(set, pid);

	if (!process) {
		process = g_new0(Process, 1);
		process->pid = pid;
		g_hash_table_insert(set->processes, GINT_TO_POINTER(pid), process);
	}
	*tracee = (Tracee){
		.set = set,
		.process = process,
		.tid = tid,
		.files = thread_files_init(pid, tid, set->fd_limit),
		.set_link.data = tracee,
		.process_link.data = tracee,
		.interrupted_link.data = tracee,
		.born_ns = origin == ORIGIN_SEIZED ? 0 : clock_now(),
	};
	g_hash_table_insert(set->tracees, GINT_TO_POINTER(tid), tracee);
	g_queue_push_tail_link(&set->all, &tracee->set_link);
	g_queue_push_tail_link(&process->tracees, &tracee->process_link);
	TRACE_NOTIFY(set, on_add, tracee, origin);
	return tracee;
}

void tracee_remove(Tracee *tracee, TraceeFate fate)
{
	TraceeSet *set = tracee->set;
	Process *process = tracee->process;

	TRACE_NOTIFY(set, on_remove, tracee, fate);
	tracee_set_state(tracee, TRACEE_FREE);
	if (tracee->restart.active)
		g_ptr_array_remove_fast(set->restarts, tracee);
	g_queue_unlink(&set->all, &tracee->set_link);
	g_hash_table_remove(set->tracees, GINT_TO_POINTER(tracee->tid));
	g_queue_unlink(&process->tracees, &tracee->process_link);
	if (process->tracees.length == 0)
		g_hash_table_remove(set->processes, GINT_TO_POINTER(process->pid));
	thread_files_close(&tracee->files, 0);
	g_free(tracee);
}

void tracee_detach(Tracee *tracee)
{
	pid_t tid = tracee->tid;

	tracee_remove(tracee, FATE_DETACHED);
	ptrace(PTRACE_DETACH, tid, NULL, NULL);
}

void tracee_set_state(Tracee *tracee, TraceeState state)
{
	TraceeSet *set = tracee->set;

	if (tracee->state == TRACEE_INTERRUPTED)
		g_queue_unlink(&set->interrupted, &tracee->interrupted_link);
	else if (tracee->state == TRACEE_KEPT_STOPPED)
		g_ptr_array_remove_fast(set->kept_stopped, tracee);
	tracee->state = state;
	if (state == TRACEE_INTERRUPTED)
		g_queue_push_tail_link(&set->interrupted, &tracee->interrupted_link);
	else if (state == TRACEE_KEPT_STOPPED)
		g_ptr_array_add(set->kept_stopped, tracee);
}

static void interrupt(Tracee *tracee, bool spares_call)
{
	bool is_on_its_way = tracee->state == TRACEE_INTERRUPTED;
	if (tracee_is_kept_or_detached(tracee) ||
	    (is_on_its_way && (spares_call || !tracee->restart.is_shielded)))
		return;

	if (!is_on_its_way)
		tracee->stopped_since_ns = clock_now();
	if (!spares_call && ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) != 0)
		return;
	tracee->restart.is_interrupted |= tracee->restart.is_shielded && !spares_call;
	tracee_set_state(tracee, TRACEE_INTERRUPTED);
}

void tracee_interrupt(Tracee *tracee)
{
	interrupt(tracee, tracee->restart.is_shielded && tracee->state != TRACEE_STOPPED);
}

void tracee_interrupt_at_once(Tracee *tracee)
{
	interrupt(tracee, false);
}

bool tracee_read_registers(pid_t tid, KernelRegisters *registers)
{
	return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0;
}

bool tracee_write_registers(pid_t tid, const KernelRegisters *registers)
{
	return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

bool tracee_is_kept_or_detached(const Tracee *tracee)
{
	return tracee->state == TRACEE_KEPT_STOPPED || tracee->state == TRACEE_WORLD_STOPPED ||
	       tracee->state == TRACEE_DETACHED;
}

bool tracee_stop_at_exit(const Tracee *tracee, bool wanted)
{
	/* While we wait in PTRACE_SEIZE, such a stop could block the exec that we wait for. */
	return *tracee->set->target.seizing == 0 &&
	       ptrace(PTRACE_SETOPTIONS, tracee->tid, NULL,
	              options_of(tracee->set) | (wanted ? PTRACE_O_TRACEEXIT : 0)) == 0;
}

bool tracee_exits_with_process(const Tracee *tracee, const Stop *stop)
{
	return kernel_registers_syscall(&stop->registers).number != SYS_exit ||
	       tracee->process->tracees.length == 1;
}

bool tracee_may_have_seccomp(Tracee *tracee)
{
	if (!tracee->may_have_seccomp)
		tracee->may_have_seccomp = procfs_may_have_seccomp(tracee->tid);
	return tracee->may_have_seccomp;
}

pid_t tracee_own_tid(Tracee *tracee)
{
	if (!tracee->own_tid)
		tracee->own_tid = procfs_own_tid(tracee->tid);
	return tracee->own_tid;
}
