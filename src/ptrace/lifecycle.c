#include "ptrace/lifecycle.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/memory.h"
#include "ptrace/leak_check.h"
#include "ptrace/wait.h"

/* Whether a new process, at its first stop, runs in its parent's memory. */
static bool shares_parent_memory(pid_t pid)
{
	KernelRegisters registers;

	if (!tracee_read_registers(pid, &registers))
		return false;
	Syscall call = kernel_registers_syscall(&registers);
	uint64_t flags = call.number == SYS_clone ? call.args[0] : 0;

	if (call.number == SYS_clone3)
		memory_read_all(pid, call.args[0], &flags, sizeof flags);
	return call.number == SYS_vfork || flags & CLONE_VM;
}

Tracee *lifecycle_adopt(TraceeSet *set, pid_t tid)
{
	const TraceTarget *target = &set->target;
	pid_t pid = tgkill(target->pid, tid, 0) == 0 ? target->pid
	            : tgkill(tid, tid, 0) == 0       ? tid
	                                             : (pid_t)procfs_status_number(tid, "Tgid");
	/* Unless forks are traced, an unwanted child was made by a clone that looks like a thread's. */
	bool is_unwanted = pid != target->pid && !target->children;

	set->outcome.had_children |= is_unwanted;
	if (is_unwanted && !target->reports_unwanted_forks) {
		ptrace(PTRACE_DETACH, tid, NULL, NULL);
		return NULL;
	}
	pid = pid > 0 ? pid : tid;
	return tracee_add(set, pid, tid,
	                  is_unwanted                 ? ORIGIN_UNWANTED_CHILD
	                  : tid != pid                ? ORIGIN_THREAD
	                  : shares_parent_memory(tid) ? ORIGIN_VFORK
	                                              : ORIGIN_FORK);
}

void lifecycle_keep_unseen(const TraceeSet *set, GArray *tids)
{
	siginfo_t info;

	for (uint32_t i = tids->len; i-- > 0;) {
		pid_t tid = g_array_index(tids, pid_t, i);
		if (tracee_find(set, tid) || wait_peek(tid, &info) < 0)
			g_array_remove_index_fast(tids, i);
	}
}

void lifecycle_note_spawn(const Tracee *parent)
{
	GArray *unseen_children = parent->set->unseen_children;
	unsigned long child = 0;

	if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &child) == 0)
		g_array_append_vals(unseen_children, &(pid_t){ (pid_t)child }, 1);
	lifecycle_keep_unseen(parent->set, unseen_children);
}

static void warn_of_lost_privileges(const TraceeSet *set, pid_t pid)
{
	g_autofree char *path = procfs_program_link(pid);
	struct stat program;

	if (geteuid() != 0 && stat(path, &program) == 0 &&
	    (((program.st_mode & S_ISUID) && program.st_uid != geteuid()) ||
	     ((program.st_mode & S_ISGID) && program.st_gid != getegid())))
		tracee_set_warn(set, "A set-uid or set-gid program ran without its privileges, as Linux "
		                     "drops them under tracing. Run cgattach as root to keep them.");
}

Tracee *lifecycle_exec(TraceeSet *set, pid_t pid)
{
	unsigned long former_tid = (unsigned long)pid;

	/* Until the stop is consumed, the kernel refuses requests for a thread whose id changed. */
	wait_consume_stop(pid);
	ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid);
	Tracee *caller = tracee_find(set, (pid_t)former_tid), *leader = tracee_find(set, pid);

	if (caller)
		TRACE_NOTIFY(set, on_end_program, caller);
	if (former_tid != (unsigned long)pid) {
		if (caller)
			tracee_remove(caller, FATE_REPLACED);
		if (leader)
			tracee_remove(g_steal_pointer(&leader), FATE_REPLACED);
	}
	leader = leader ? leader : tracee_add(set, pid, pid, ORIGIN_SEIZED);
	leader->sleep.known = false;
	leader->process->finisher = 0;
	leak_check_prepare(leader, false);
	warn_of_lost_privileges(set, pid);
	TRACE_NOTIFY(set, on_begin_program, leader);
	return leader;
}

void lifecycle_exit(TraceeSet *set, pid_t tid)
{
	const TraceTarget *target = &set->target;
	Tracee *tracee = tracee_find(set, tid);
	bool of_target = tid == target->pid || (tracee && tracee->process->pid == target->pid);
	ThreadStat stat;

	if (tid == target->pid && !target->children && procfs_stat_of(tid, tid, &stat))
		set->outcome.had_children |= stat.children_faults > 0;
	if (tracee)
		tracee_remove(tracee, FATE_EXITED);
	int status = wait_reap(tid);
	if (!of_target)
		return;
	/* The leader is reported last, unless it had exited before we came. */
	set->outcome.wait_status = status;
	set->outcome.target_ended = !process_find(set, target->pid);
	if (tid == target->pid && (target->launched || !target->children))
		set->finished = true;
}
