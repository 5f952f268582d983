#include "probe/policy.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/seccomp.h"
#include "arch/syscalls.h"
#include "probe/bpf.h"
#include "probe/rehearsal.h"
#include "ptrace/sandbox.h"

enum {
	HEADROOM = 4,            /* probes may take a quarter of what a limit leaves */
	PRIVATE_BYTES = 2 << 20, /* the part of them that RLIMIT_DATA counts */
	SPARE_MAPPINGS = 1024,   /* for one or two a module, and for the target's own growth */
};

#define OR_SAMPLE ", or record without probes"

static G_GNUC_PRINTF(2, 3) bool refuse(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error,
	                  g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_FAILED, format, arguments));
	va_end(arguments);
	return false;
}

/* NULL if it cannot be read. */
static char *proc_text(pid_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

/* The number after `label`; `otherwise` if there is none, as for "unlimited". */
static uint64_t number_after(const char *text, const char *label, guint base, uint64_t otherwise)
{
	const char *found = text ? strstr(text, label) : NULL;
	char *end = NULL;

	if (!found)
		return otherwise;
	found += strlen(label);
	uint64_t number = g_ascii_strtoull(found, &end, base);
	return end == found ? otherwise : number;
}

static uint64_t seccomp_mode(const char *status)
{
	return number_after(status, "\nSeccomp:", 10, SECCOMP_MODE_DISABLED);
}

/* What rules out any probe in this thread. */
static bool check_kind(const char *status, GError **error)
{
	if (!status)
		return refuse(error, "its status in /proc cannot be read; it may have exited");
	if (strstr(status, "\nx86_Thread_features:\tshstk"))
		return refuse(error, "it runs with a shadow stack, which would kill it at a call that a "
		                     "probe has moved; start it with "
		                     "GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK" OR_SAMPLE);
	if (seccomp_mode(status) == SECCOMP_MODE_STRICT)
		return refuse(error, "it is in seccomp's strict mode, which would kill it for mapping the "
		                     "probes; run it without its sandbox" OR_SAMPLE);
	return true;
}

static bool check_room(uint64_t limit, uint64_t used_kib, uint64_t bytes, const char *name,
                       GError **error)
{
	uint64_t room = limit - MIN(limit, used_kib << 10);

	return room / HEADROOM >= bytes ||
	       refuse(error,
	              "its %s leaves it %.1f MiB, and probes would take %.1f MiB of that; raise the "
	              "limit with prlimit" OR_SAMPLE,
	              name, (double)room / (1 << 20), (double)bytes / (1 << 20));
}

static bool check_limits(pid_t tid, const char *status, uint64_t bytes, GError **error)
{
	g_autofree char *limits = proc_text(tid, "limits");

	return check_room(number_after(limits, "\nMax address space", 10, UINT64_MAX),
	                  number_after(status, "\nVmSize:", 10, 0), bytes, "RLIMIT_AS", error) &&
	       check_room(number_after(limits, "\nMax data size", 10, UINT64_MAX),
	                  number_after(status, "\nVmData:", 10, 0), MIN(bytes, PRIVATE_BYTES),
	                  "RLIMIT_DATA", error);
}

static bool check_mappings(pid_t tid, const char *status, GError **error)
{
	g_autofree char *setting = NULL;

	g_file_get_contents("/proc/sys/vm/max_map_count", &setting, NULL, NULL);
	uint64_t most = number_after(setting, "", 10, UINT64_MAX);
	uint64_t pages = (number_after(status, "\nVmSize:", 10, 0) << 10) / (uint64_t)getpagesize();
	if (pages + SPARE_MAPPINGS <= most)
		return true; /* it has no more mappings than pages */

	g_autofree char *maps = proc_text(tid, "maps");
	uint64_t count = 0;
	for (const char *at = maps; at && (at = strchr(at, '\n')); at++)
		count++;
	return count + SPARE_MAPPINGS <= most ||
	       refuse(error,
	              "it has %" G_GUINT64_FORMAT " mappings of the %" G_GUINT64_FORMAT " allowed, and "
	              "probes add more; raise vm.max_map_count" OR_SAMPLE,
	              count, most);
}

static bool shares_namespace(pid_t tid, const char *kind)
{
	g_autofree char *its_path = g_strdup_printf("/proc/%d/ns/%s", tid, kind);
	g_autofree char *our_path = g_strdup_printf("/proc/thread-self/ns/%s", kind);
	struct stat its, ours;

	return stat(its_path, &its) == 0 && stat(our_path, &ours) == 0 && its.st_dev == ours.st_dev &&
	       its.st_ino == ours.st_ino;
}

/* Filters are only ever added. So one with as many as we have, in our container, is taken to have
 * those of the container or those that it inherited from us. */
static bool check_filters_are_ours(pid_t tid, const char *status, GError **error)
{
	g_autofree char *own = proc_text(gettid(), "status");
	uint64_t count = number_after(status, "\nSeccomp_filters:", 10, 0);

	if (count > 0 && count == number_after(own, "\nSeccomp_filters:", 10, 0) &&
	    shares_namespace(tid, "mnt") && shares_namespace(tid, "pid"))
		return true;
	return refuse(error, "it has a seccomp filter that may kill it for mapping the probes, and "
	                     "that cgattach cannot read; run cgattach as root outside any container or "
	                     "sandbox" OR_SAMPLE);
}

static bool may_read_filters(void)
{
	g_autofree char *own = proc_text(gettid(), "status");

	return seccomp_mode(own) == SECCOMP_MODE_DISABLED &&
	       (number_after(own, "\nCapEff:", 16, 0) >> CAP_SYS_ADMIN & 1);
}

bool policy_check_process(pid_t tid, uint64_t bytes, GError **error)
{
	g_autofree char *status = proc_text(tid, "status");

	return check_kind(status, error) && check_limits(tid, status, bytes, error) &&
	       check_mappings(tid, status, error) &&
	       (seccomp_mode(status) == SECCOMP_MODE_DISABLED || may_read_filters() ||
	        check_filters_are_ours(tid, status, error));
}

/* NULL if the call goes through. */
static const char *penalty_of(uint32_t verdict)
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

static bool refuse_call(GError **error, const char *penalty, const Syscall *call)
{
	return refuse(error,
	              "its seccomp policy %s a call of %s that probes need; allow that call, or run it "
	              "without its sandbox" OR_SAMPLE,
	              penalty, syscall_name(call->number));
}

static bool check_call(const GPtrArray *filters, const Syscall *call, uint64_t pc, GError **error)
{
	struct seccomp_data data = seccomp_data_of(call, pc);

	for (guint i = 0; i < filters->len; i++) {
		const GArray *filter = filters->pdata[i];
		const char *penalty = penalty_of(bpf_run((const void *)filter->data, filter->len, &data));
		if (penalty)
			return refuse_call(error, penalty, call);
	}
	return true;
}

bool policy_check_calls(pid_t tid, const Syscall *calls, size_t count, uint64_t pc, GError **error)
{
	g_autofree char *status = proc_text(tid, "status");

	if (!check_kind(status, error))
		return false;
	if (sandbox_diverts_calls(tid))
		return refuse(error,
		              "it intercepts its own system calls (syscall user dispatch), and would "
		              "get SIGSYS for mapping the probes; record without probes");
	if (seccomp_mode(status) == SECCOMP_MODE_DISABLED)
		return true;

	g_autoptr(GPtrArray) filters = sandbox_filters(tid);
	if (!filters) {
		if (!check_filters_are_ours(tid, status, error))
			return false;
		size_t worked = rehearsal_run(calls, count);
		return worked == count || refuse_call(error, "does not let through", &calls[worked]);
	}
	for (size_t i = 0; i < count; i++)
		if (!check_call(filters, &calls[i], pc, error))
			return false;
	return true;
}
