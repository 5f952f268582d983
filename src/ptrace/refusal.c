#include "ptrace/refusal.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/procfs.h"
#include "os/survivor.h"

enum { YAMA_DESCENDANTS = 1, YAMA_ADMIN_ONLY = 2, YAMA_NOBODY = 3 };

static bool refuse(GError **error, pid_t pid, const char *why)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot attach to process %d: %s", pid,
	            why);
	return false;
}

bool refusal_is_32_bit(pid_t pid)
{
	g_autofree char *path = procfs_program_link(pid);
	unsigned char identity[EI_NIDENT] = { 0 };
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;

	bool is_32_bit = read(fd, identity, sizeof identity) > 0 && identity[EI_CLASS] == ELFCLASS32;
	close(fd);
	return is_32_bit;
}

bool refusal_check(pid_t pid, pid_t own_pid, GError **error)
{
	ThreadStat stat;
	int64_t group = procfs_status_number(pid, "Tgid");

	if (!procfs_stat_of(pid, pid, &stat))
		return refuse(error, pid, "no such process");
	if (group == own_pid)
		return refuse(error, pid, "it is this cgattach itself");
	if (group > 0 && group != pid) {
		g_autofree char *why = g_strdup_printf(
		    "it is a thread of process %d; use -p %d --thread %d", (int)group, (int)group, pid);
		return refuse(error, pid, why);
	}
	if (stat.kernel_thread)
		return refuse(error, pid, "it is a kernel thread, which ptrace cannot follow; perf can");
	if (stat.state == 'Z' && procfs_status_number(pid, "Threads") <= 1)
		return refuse(error, pid, "it has exited, and its parent has yet to collect it");
	if (refusal_is_32_bit(pid))
		return refuse(error, pid,
		              "it is a 32-bit program, and only x86-64 is supported; use a 64-bit build");
	return true;
}

char *refusal_advice(const RefusalFacts *facts)
{
	if (facts->tracer != 0)
		return g_strdup_printf("it is already traced by %s (pid %d), and can have only one tracer; "
		                       "end or detach that first",
		                       facts->tracer_name, facts->tracer);
	if (facts->yama_scope >= YAMA_NOBODY)
		return g_strdup(
		    "Yama forbids all tracing (kernel.yama.ptrace_scope is 3); that lasts until "
		    "the machine is booted with a lower setting");
	if (!facts->privileged && facts->own_uid == 0)
		return g_strdup(
		    "this root lacks CAP_SYS_PTRACE, as in most containers; start the container "
		    "with --cap-add SYS_PTRACE, or run cgattach on the host");
	if (!facts->privileged && facts->uid != facts->own_uid)
		return g_strdup_printf("it belongs to another user (uid %u); run cgattach with sudo",
		                       facts->uid);
	if (!facts->privileged && !facts->dumpable)
		return g_strdup("it changed its credentials or made itself non-dumpable; run cgattach with "
		                "sudo");
	if (!facts->privileged && facts->yama_scope == YAMA_ADMIN_ONLY)
		return g_strdup("Yama lets only root trace (kernel.yama.ptrace_scope is 2); run cgattach "
		                "with sudo");
	if (!facts->privileged && facts->yama_scope == YAMA_DESCENDANTS)
		return g_strdup("Yama lets you trace only programs that cgattach starts "
		                "(kernel.yama.ptrace_scope is 1); use `cgattach -- COMMAND`, or sudo");
	if (facts->filtered)
		return g_strdup("a seccomp policy, such as a container's, forbids ptrace here; start the "
		                "container with --cap-add SYS_PTRACE, or run cgattach on the host");
	return g_strdup("permission denied by a security policy (AppArmor, SELinux, a user namespace), "
	                "or it has capabilities that you lack; run cgattach as root on the host");
}

static bool has_ptrace_capability(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective >> CAP_SYS_PTRACE & 1);
}

static int yama_scope(void)
{
	g_autofree char *scope = procfs_read(NULL, "/proc/sys/kernel/yama/ptrace_scope");

	return scope ? (int)strtol(scope, NULL, 10) : 0;
}

bool refusal_needs_ancestor(void)
{
	return yama_scope() == YAMA_DESCENDANTS && !has_ptrace_capability();
}

bool refusal_explain(pid_t pid, pid_t tid, int reason, GError **error)
{
	if (reason == ESRCH)
		return refuse(error, pid, "no such process");
	g_autofree char *memory = g_strdup_printf("/proc/%d/mem", tid);
	int64_t tracing_thread = procfs_status_number(tid, "TracerPid");
	pid_t tracer = tracing_thread > 0
	                   ? survivor_owner((pid_t)procfs_status_number((pid_t)tracing_thread, "Tgid"))
	                   : 0;
	ThreadStat tracer_stat = { .name = "a process" };
	struct stat owner = { 0 };

	procfs_stat_of(tracer, tracer, &tracer_stat);
	stat(memory, &owner); /* the files of a process that is not dumpable belong to root */
	RefusalFacts facts = {
		.tracer = MAX(tracer, 0),
		.tracer_name = tracer_stat.name,
		.own_uid = getuid(),
		.uid = (uid_t)procfs_status_number(tid, "Uid"),
		.dumpable = owner.st_uid == getuid(),
		.privileged = has_ptrace_capability(),
		.filtered = procfs_status_number(getpid(), "Seccomp") > 0,
		.yama_scope = yama_scope(),
	};
	g_autofree char *why = refusal_advice(&facts);
	return refuse(error, pid, why);
}
