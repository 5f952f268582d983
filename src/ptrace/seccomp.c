#include "ptrace/seccomp.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/seccomp.h"
#include "ptrace/bpf.h"
#include "ptrace/code_cave.h"
#include "ptrace/seccomp_dry_run.h"

GPtrArray *seccomp_read_filters(pid_t tid)
{
	g_autoptr(GPtrArray) filters = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	/* The request takes no size, so there is room for the longest that a filter can be. */
	g_autofree struct sock_filter *steps = g_new0(struct sock_filter, BPF_MAXINSNS);
	long count = 0;

	while ((count = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, (uintptr_t)filters->len, steps)) > 0) {
		GArray *filter = g_array_new(false, false, sizeof *steps);
		g_ptr_array_add(filters, g_array_append_vals(filter, steps, (guint)count));
	}
	return count < 0 && errno == ENOENT && filters->len > 0 ? g_steal_pointer(&filters) : NULL;
}

bool seccomp_has_user_dispatch(pid_t tid)
{
	/* PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG and its answer, which older headers lack. */
	const long request = 0x4211;
	struct {
		uint64_t mode, selector, offset, length;
	} config = { 0 };

	return syscall(SYS_ptrace, request, (long)tid, sizeof config, &config) == 0 && config.mode != 0;
}

/* NULL if the call goes through. */
static const char *denial_of(uint32_t verdict)
{
	switch (verdict & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
		return NULL;
	case SECCOMP_RET_ERRNO:
		return "forbids";
	case SECCOMP_RET_TRAP:
		return "sends it SIGSYS for";
	case SECCOMP_RET_TRACE:
	case SECCOMP_RET_USER_NOTIF:
		return "has a supervisor judge";
	default:
		return "kills it for";
	}
}

const char *seccomp_denial(const GPtrArray *filters, const Syscall *call, uint64_t pc)
{
	struct seccomp_data data = seccomp_data_of(call, pc);
	const char *denial = NULL;

	for (guint i = 0; i < filters->len && !denial; i++) {
		const GArray *filter = filters->pdata[i];
		denial = denial_of(bpf_run((const void *)filter->data, filter->len, &data));
	}
	return denial;
}

static bool shares_namespace(pid_t tid, const char *kind)
{
	g_autofree char *its_path = g_strdup_printf("/proc/%d/ns/%s", tid, kind);
	g_autofree char *our_path = g_strdup_printf("/proc/thread-self/ns/%s", kind);
	struct stat its, ours;

	return stat(its_path, &its) == 0 && stat(our_path, &ours) == 0 &&
	       stat_is_same_file(&its, &ours);
}

bool seccomp_filters_are_ours(pid_t tid)
{
	int64_t count = procfs_status_number(tid, "Seccomp_filters");

	return count > 0 && count == procfs_status_number(gettid(), "Seccomp_filters") &&
	       shares_namespace(tid, "mnt") && shares_namespace(tid, "pid");
}

static bool judge_socket_calls(const Tracee *tracee)
{
	static const Syscall calls[] = {
		{ SYS_poll, { 0, 1, 0 } },
		{ SYS_ioctl, { G_MAXINT, FIONREAD } },
		{ SYS_ioctl, { G_MAXINT, SIOCATMARK } },
		{ SYS_getsockopt, { G_MAXINT, SOL_SOCKET, SO_RCVTIMEO } },
		{ SYS_sendto, { G_MAXINT, 0, 1, MSG_NOSIGNAL } },
		{ SYS_sendmsg, { G_MAXINT, 0, MSG_NOSIGNAL } },
	};
	g_autoptr(GPtrArray) filters = seccomp_read_filters(tracee->tid);
	TraceeSet *set = tracee->set;

	for (size_t i = 0; filters && i < G_N_ELEMENTS(calls); i++)
		if (seccomp_denial(filters, &calls[i], code_cave_find(tracee)))
			return false;
	if (filters || !seccomp_filters_are_ours(tracee->tid))
		return filters != NULL;
	if (set->own_seccomp.filters == 0)
		set->own_seccomp = (SeccompVerdict){ 1, seccomp_dry_run(calls, G_N_ELEMENTS(calls)) ==
			                                        G_N_ELEMENTS(calls) };
	return set->own_seccomp.allows_socket_calls;
}

bool seccomp_allows_socket_calls(Tracee *tracee)
{
	if (!tracee_may_have_seccomp(tracee))
		return true;
	int64_t filters = procfs_status_number(tracee->tid, "Seccomp_filters");

	if (filters <= 0 || filters != tracee->seccomp.filters)
		tracee->seccomp = (SeccompVerdict){ filters, judge_socket_calls(tracee) };
	return tracee->seccomp.allows_socket_calls;
}
