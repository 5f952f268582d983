#include "probe/patch/policy.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <unistd.h>

#include "arch/syscalls.h"
#include "os/memory.h"
#include "os/proc_maps.h"
#include "ptrace/seccomp.h"
#include "ptrace/seccomp_dry_run.h"

enum { RESERVE_LEAST_BYTES = 8 << 20, RESERVE_MOST_BYTES = 32 << 20 };

enum {
	HEADROOM = 4,             /* probes may take a quarter of what a limit leaves */
	PRIVATE_BYTES = 64 << 10, /* the part of the probes' memory that RLIMIT_DATA counts */
	SPARE_MAPPINGS = 1024,    /* for one or two a module, and for the target's own growth */
};

#define OR_SAMPLE ", or record without probes"

bool policy_refuse(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error,
	                  g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_FAILED, format, arguments));
	va_end(arguments);
	return false;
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

/* Valgrind's launcher execs a tool named TOOL-PLATFORM, with VALGRIND_LAUNCHER set. */
static bool check_valgrind(pid_t tid, GError **error)
{
	g_autofree char *path = procfs_program_link(tid);
	g_autofree char *program = g_file_read_link(path, NULL);
	g_autofree char *launcher = program && strstr(program, "-amd64-linux")
	                                ? procfs_environment_value(tid, "VALGRIND_LAUNCHER")
	                                : NULL;

	return !launcher ||
	       policy_refuse(error, "it runs under Valgrind, which would kill it for a jump to "
	                            "the probes; run it without Valgrind" OR_SAMPLE);
}

static bool has_shadow_stack(const char *status)
{
	return status && strstr(status, "\nx86_Thread_features:\tshstk");
}

static bool refuse_shadow_stack(GError **error)
{
	return policy_refuse(error,
	                     "it runs with a shadow stack, which does not let exceptions through "
	                     "probes; start it with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK" OR_SAMPLE);
}

/* glibc turns a shadow stack on after it has loaded the libraries: if a tunable asks for that, or
 * if it is the system's default, which cgattach then has too. */
bool policy_check_start(pid_t tid, GError **error)
{
	g_autofree char *tunables = procfs_environment_value(tid, "GLIBC_TUNABLES");
	g_autofree char *own = procfs_read(NULL, "/proc/%d/status", gettid());
	bool is_asked = tunables && (strstr(tunables, "SHSTK") || strstr(tunables, "x86_shstk=on"));

	if (!(is_asked || has_shadow_stack(own)) || (tunables && strstr(tunables, "-SHSTK")))
		return true;
	g_autofree char *cpus = procfs_read(NULL, "/proc/cpuinfo");
	return (cpus && !strstr(cpus, " user_shstk")) || refuse_shadow_stack(error);
}

/* Refuses a thread with a shadow stack, or in seccomp's strict mode. */
static bool check_kind(const char *status, GError **error)
{
	if (!status)
		return policy_refuse(error, "its status in /proc cannot be read; it may have exited");
	if (has_shadow_stack(status))
		return refuse_shadow_stack(error);
	if (seccomp_mode(status) == SECCOMP_MODE_STRICT)
		return policy_refuse(error,
		                     "it is in seccomp's strict mode, which would kill it for mapping the "
		                     "probes; run it without its sandbox" OR_SAMPLE);
	return true;
}

static bool check_room(uint64_t limit, uint64_t used_kib, uint64_t bytes, const char *name,
                       GError **error)
{
	uint64_t room = limit - MIN(limit, used_kib << 10);

	return room / HEADROOM >= bytes ||
	       policy_refuse(
	           error,
	           "its %s leaves it %.1f MiB, and probes would take %.1f MiB of that; raise the "
	           "limit with prlimit" OR_SAMPLE,
	           name, (double)room / (1 << 20), (double)bytes / (1 << 20));
}

static bool check_limits(pid_t tid, const char *status, uint64_t bytes, GError **error)
{
	g_autofree char *limits = procfs_read(NULL, "/proc/%d/limits", tid);

	return check_room(number_after(limits, "\nMax address space", 10, UINT64_MAX),
	                  number_after(status, "\nVmSize:", 10, 0), bytes, "RLIMIT_AS", error) &&
	       check_room(number_after(limits, "\nMax data size", 10, UINT64_MAX),
	                  number_after(status, "\nVmData:", 10, 0), MIN(bytes, PRIVATE_BYTES),
	                  "RLIMIT_DATA", error);
}

/* The kernel refuses mlockall if the whole address space is larger than the limit. */
bool policy_spares_locking(pid_t tid, uint64_t bytes)
{
	g_autofree char *limits = procfs_read(NULL, "/proc/%d/limits", tid);
	g_autofree char *status = procfs_read(NULL, "/proc/%d/status", tid);
	uint64_t limit = number_after(limits, "\nMax locked memory", 10, UINT64_MAX);
	uint64_t size_kib = number_after(status, "\nVmSize:", 10, 0);

	return size_kib << 10 > limit || number_after(status, "\nVmLck:", 10, 0) > 0 ||
	       number_after(status, "\nCapEff:", 16, 0) >> CAP_IPC_LOCK & 1 ||
	       check_room(limit, size_kib, bytes, "RLIMIT_MEMLOCK", NULL);
}

uint64_t policy_choose_reserve(pid_t tid)
{
	int64_t size = procfs_status_number(tid, "VmSize") * 1024, reserve = RESERVE_LEAST_BYTES;

	while (reserve < RESERVE_MOST_BYTES && reserve * 2 <= size / 8)
		reserve *= 2;
	return (uint64_t)reserve;
}

static bool check_mappings(pid_t tid, const char *status, GError **error)
{
	g_autofree char *setting = procfs_read(NULL, "/proc/sys/vm/max_map_count");
	uint64_t most = number_after(setting, "", 10, UINT64_MAX);
	uint64_t pages = (number_after(status, "\nVmSize:", 10, 0) << 10) / (uint64_t)getpagesize();
	if (pages + SPARE_MAPPINGS <= most)
		return true; /* it has no more mappings than pages */

	g_autofree char *maps = maps_text(tid);
	uint64_t count = 0;
	for (const char *at = maps; at && (at = strchr(at, '\n')); at++)
		count++;
	return count + SPARE_MAPPINGS <= most ||
	       policy_refuse(error,
	                     "it has %" G_GUINT64_FORMAT " mappings of the %" G_GUINT64_FORMAT
	                     " allowed, and "
	                     "probes add more; raise vm.max_map_count" OR_SAMPLE,
	                     count, most);
}

static bool check_filters_are_ours(pid_t tid, GError **error)
{
	return seccomp_filters_are_ours(tid) ||
	       policy_refuse(error,
	                     "it has a seccomp filter that may kill it for mapping the probes, and "
	                     "that cgattach cannot read; run cgattach as root outside any container or "
	                     "sandbox" OR_SAMPLE);
}

static bool may_read_filters(void)
{
	g_autofree char *own = procfs_read(NULL, "/proc/%d/status", gettid());

	return seccomp_mode(own) == SECCOMP_MODE_DISABLED &&
	       (number_after(own, "\nCapEff:", 16, 0) >> CAP_SYS_ADMIN & 1);
}

bool policy_check_process(pid_t tid, uint64_t bytes, GError **error)
{
	g_autofree char *status = procfs_read(NULL, "/proc/%d/status", tid);

	return check_kind(status, error) && check_valgrind(tid, error) &&
	       check_limits(tid, status, bytes, error) && check_mappings(tid, status, error) &&
	       (seccomp_mode(status) == SECCOMP_MODE_DISABLED || may_read_filters() ||
	        check_filters_are_ours(tid, error));
}

static bool refuse_call(GError **error, const char *penalty, const Syscall *call)
{
	return policy_refuse(
	    error,
	    "its seccomp policy %s a call of %s that probes need; allow that call, or run it "
	    "without its sandbox" OR_SAMPLE,
	    penalty, syscall_name(call->number));
}

/* Sets `needs_dry_run` if the thread's filters cannot be read, but are the same as cgattach's. */
static bool check_thread(pid_t tid, const Syscall *calls, size_t count, uint64_t pc,
                         bool *needs_dry_run, GError **error)
{
	g_autofree char *status = procfs_read(NULL, "/proc/%d/status", tid);

	if (!check_kind(status, error))
		return false;
	if (seccomp_has_user_dispatch(tid))
		return policy_refuse(
		    error, "it intercepts its own system calls (syscall user dispatch), and would "
		           "get SIGSYS for mapping the probes; record without probes");
	if (seccomp_mode(status) == SECCOMP_MODE_DISABLED)
		return true;

	g_autoptr(GPtrArray) filters = seccomp_read_filters(tid);
	if (!filters)
		return (*needs_dry_run = check_filters_are_ours(tid, error));
	for (size_t i = 0; i < count; i++) {
		const char *penalty = seccomp_denial(filters, &calls[i], pc);
		if (penalty)
			return refuse_call(error, penalty, &calls[i]);
	}
	return true;
}

bool policy_check_calls(const GArray *tids, const Syscall *calls, size_t count, uint64_t pc,
                        GError **error)
{
	bool needs_dry_run = false;

	for (guint i = 0; i < tids->len; i++)
		if (!check_thread(g_array_index(tids, pid_t, i), calls, count, pc, &needs_dry_run, error))
			return false;
	size_t worked = needs_dry_run ? seccomp_dry_run(calls, count) : count;

	return worked == count || refuse_call(error, "does not let through", &calls[worked]);
}

bool policy_allows_under_filter(pid_t tid, uint64_t address, const Syscall *calls, size_t count,
                                uint64_t pc)
{
	struct sock_fprog program;

	if (!may_read_filters() || !memory_read_all(tid, address, &program, sizeof program) ||
	    program.len == 0 || program.len > BPF_MAXINSNS)
		return false;
	g_autoptr(GArray) filter = g_array_new(FALSE, TRUE, sizeof *program.filter);
	g_autoptr(GPtrArray) filters = g_ptr_array_new();

	g_ptr_array_add(filters, g_array_set_size(filter, program.len));
	bool passes = memory_read_all(tid, (uintptr_t)program.filter, filter->data,
	                              program.len * sizeof *program.filter);
	for (size_t i = 0; passes && i < count; i++)
		passes = !seccomp_denial(filters, &calls[i], pc);
	return passes;
}
