#include "ptrace/sandbox.h"

#include <errno.h>
#include <linux/filter.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

GPtrArray *sandbox_filters(pid_t tid)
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

bool sandbox_diverts_calls(pid_t tid)
{
	/* PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG and its answer, which older headers lack. */
	const long request = 0x4211;
	struct {
		uint64_t mode, selector, offset, length;
	} config = { 0 };

	return syscall(SYS_ptrace, request, (long)tid, sizeof config, &config) == 0 && config.mode != 0;
}
