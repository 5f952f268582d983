#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/clock.h"

/* Fields of stat, numbered as in proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_CHILDREN_MINOR_FAULTS = 11,
	STAT_MAJOR_FAULTS = 12,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_START_TIME = 22,
	STAT_STACK_TOP = 28,
	STAT_PROCESSOR = 39,
	STAT_REAL_TIME_PRIORITY = 40,
	STAT_TICK_NS = 10000000,
	FLAG_EXITING = 0x4,
	FLAG_FORKED_WITHOUT_EXEC = 0x40,
	FLAG_KERNEL_THREAD = 0x00200000,
};

ThreadFiles thread_files_init(pid_t pid, pid_t tid, int fd_limit)
{
	return (ThreadFiles){ pid, tid, fd_limit, { -1, -1, -1, -1, -1 } };
}

void thread_files_close(ThreadFiles *files, ThreadFile first)
{
	for (size_t i = first; i < FILE_COUNT; i++) {
		if (files->fds[i] >= 0)
			close(files->fds[i]);
		files->fds[i] = -1;
	}
}

static bool read_text(ThreadFiles *files, ThreadFile which, char *text, size_t size)
{
	static const char *const names[FILE_COUNT] = { "schedstat", "syscall", "stat", "sched",
		                                           "statm" };
	int fd = files->fds[which];

	if (fd < 0) {
		char path[64];
		g_snprintf(path, sizeof path, "/proc/%d/task/%d/%s", files->pid, files->tid, names[which]);
		fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return false;
	}
	ssize_t length = pread(fd, text, size - 1, 0);
	if (fd < files->fd_limit)
		files->fds[which] = fd;
	else
		close(fd);
	text[MAX(length, 0)] = '\0';
	return length > 0;
}

/* Reads up to `most` numbers, and returns how many there were. */
static size_t parse_numbers(const char *text, int base, uint64_t *numbers, size_t most)
{
	size_t count = 0;

	for (char *end = NULL; count < most; text = end) {
		uint64_t number = strtoull(text, &end, base);
		if (end == text)
			break;
		numbers[count++] = number;
	}
	return count;
}

bool procfs_sched_stats(ThreadFiles *files, SchedStats *stats)
{
	char text[80];
	uint64_t numbers[3];

	if (!read_text(files, FILE_SCHEDSTAT, text, sizeof text) ||
	    parse_numbers(text, 10, numbers, 3) != 3)
		return false;
	*stats = (SchedStats){ (int64_t)numbers[0], (int64_t)numbers[1], (int64_t)numbers[2] };
	return true;
}

int64_t procfs_resident_bytes(ThreadFiles *files)
{
	char text[160];
	uint64_t pages[2];

	if (!read_text(files, FILE_STATM, text, sizeof text) || parse_numbers(text, 10, pages, 2) != 2)
		return 0;
	return (int64_t)pages[1] * getpagesize();
}

ThreadPoll procfs_parse_syscall(const char *text, SleepPoint *point)
{
	uint64_t numbers[SYSCALL_ARGS + 3];
	size_t count = parse_numbers(text, 0, numbers, G_N_ELEMENTS(numbers));

	if (g_str_has_prefix(text, "running"))
		return POLLED_RUNNABLE;
	if (count != 3 && count != G_N_ELEMENTS(numbers))
		return POLLED_UNREADABLE;
	*point = (SleepPoint){
		.call.number = (int64_t)numbers[0],
		.sp = numbers[count - 2],
		.pc = numbers[count - 1],
	};
	if (count > 3)
		memcpy(point->call.args, &numbers[1], sizeof point->call.args);
	/* A zombie has no registers, and the kernel's own workers (io_uring) no user ones. */
	return point->sp == 0 && point->pc == 0 ? POLLED_GONE : POLLED_ASLEEP;
}

ThreadPoll procfs_poll_thread(ThreadFiles *files, SleepPoint *point)
{
	char text[256];

	if (read_text(files, FILE_SYSCALL, text, sizeof text))
		return procfs_parse_syscall(text, point);
	return errno == ESRCH || errno == ENOENT ? POLLED_GONE : POLLED_UNREADABLE;
}

bool procfs_parse_stat(const char *text, ThreadStat *stat)
{
	/* The name may hold spaces and parentheses of its own. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	uint64_t field[STAT_REAL_TIME_PRIORITY + 1];
	size_t wanted = STAT_REAL_TIME_PRIORITY + 1 - STAT_PARENT;

	if (!open || !close || close < open || strnlen(close, 3) < 3 ||
	    parse_numbers(close + 3, 10, &field[STAT_PARENT], wanted) != wanted)
		return false;
	*stat = (ThreadStat){
		.state = close[2],
		.parent = (pid_t)field[STAT_PARENT],
		.kernel_thread = field[STAT_FLAGS] & FLAG_KERNEL_THREAD,
		.is_exiting = field[STAT_FLAGS] & FLAG_EXITING,
		.is_fork = field[STAT_FLAGS] & FLAG_FORKED_WITHOUT_EXEC,
		.is_real_time = field[STAT_REAL_TIME_PRIORITY] > 0,
		.faults = (int64_t)(field[STAT_MINOR_FAULTS] + field[STAT_MAJOR_FAULTS]),
		.children_faults = (int64_t)field[STAT_CHILDREN_MINOR_FAULTS],
		.times = { (int64_t)(field[STAT_USER_TIME] * STAT_TICK_NS),
		           (int64_t)(field[STAT_SYSTEM_TIME] * STAT_TICK_NS) },
		.start_ticks = field[STAT_START_TIME],
		.stack_top = field[STAT_STACK_TOP],
		.cpu = (int)field[STAT_PROCESSOR],
	};
	memcpy(stat->name, open + 1, MIN((size_t)(close - open - 1), sizeof stat->name - 1));
	return true;
}

bool procfs_stat(ThreadFiles *files, ThreadStat *stat)
{
	char text[1024];

	return read_text(files, FILE_STAT, text, sizeof text) && procfs_parse_stat(text, stat);
}

bool procfs_stat_of(pid_t pid, pid_t tid, ThreadStat *stat)
{
	ThreadFiles files = thread_files_init(pid, tid, 0);

	return procfs_stat(&files, stat);
}

bool procfs_process_times(pid_t pid, CpuTimes *times)
{
	/* The id of a process's CPU clock has the kind of time in its lowest bits. */
	enum { USER_AND_SYSTEM = 0, USER_ONLY = 1, KIND_BITS = 3 };
	clockid_t clock = (clockid_t)(~(unsigned)pid << KIND_BITS);
	struct timespec user, both;

	if (clock_gettime(clock | USER_ONLY, &user) != 0 ||
	    clock_gettime(clock | USER_AND_SYSTEM, &both) != 0)
		return false;
	*times = (CpuTimes){ clock_ns(user), clock_ns(both) - clock_ns(user) };
	return true;
}

/* The number after "FIELD:" at the start of any line but the first. */
static int64_t field_number(const char *text, const char *field, int base)
{
	g_autofree char *label = g_strdup_printf("\n%s:", field);
	const char *found = text ? strstr(text, label) : NULL;

	return found ? (int64_t)strtoull(found + strlen(label), NULL, base) : -1;
}

/* The value, in milliseconds with six decimals, on the line that begins with `label`; or -1. */
static int64_t sched_field(const char *text, const char *label)
{
	const char *line = text ? strstr(text, label) : NULL;
	const char *colon = line ? strchr(line, ':') : NULL;
	char *point = NULL;
	uint64_t milliseconds = colon ? strtoull(colon + 1, &point, 10) : 0;

	return point && *point == '.'
	           ? (int64_t)(milliseconds * 1000000 + strtoull(point + 1, NULL, 10))
	           : -1;
}

bool procfs_parse_switch_time(const char *text, SwitchTime *time)
{
	const char *fields = strstr(text, "-\nse.exec_start  "); /* past the name, which is shorter */

	*time = (SwitchTime){ sched_field(fields, "\nse.exec_start"),
		                  sched_field(fields, "\nse.sum_exec_runtime") };
	return time->time_ns >= 0 && time->cpu_ns >= 0;
}

bool procfs_switch_time(ThreadFiles *files, SwitchTime *time)
{
	char text[512];

	return read_text(files, FILE_SCHED, text, sizeof text) && procfs_parse_switch_time(text, time);
}

char *procfs_read(gsize *length, const char *path_format, ...)
{
	va_list arguments;
	char *text = NULL;

	va_start(arguments, path_format);
	g_autofree char *path = g_strdup_vprintf(path_format, arguments);
	va_end(arguments);
	g_file_get_contents(path, &text, length, NULL);
	return g_steal_pointer(&text);
}

int64_t procfs_process_faults(pid_t pid)
{
	g_autofree char *text = procfs_read(NULL, "/proc/%d/stat", pid);
	ThreadStat stat;

	return text && procfs_parse_stat(text, &stat) ? stat.faults : -1;
}

char *procfs_wait_function(pid_t tid)
{
	return procfs_read(NULL, "/proc/%d/wchan", tid);
}

uint64_t procfs_auxiliary_value(pid_t tid, uint64_t type)
{
	gsize length = 0;
	g_autofree uint64_t *words = (void *)procfs_read(&length, "/proc/%d/auxv", tid);

	for (size_t i = 0; words && i + 1 < length / sizeof *words; i += 2)
		if (words[i] == type)
			return words[i + 1];
	return 0;
}

/* Version 1 of cgroups freezes a thread in a function of its own; version 2, on the thread's way to
 * take signals. */
bool procfs_is_frozen(pid_t tid)
{
	g_autofree char *function = procfs_wait_function(tid);

	return function && (strstr(function, "refrigerator") || strstr(function, "freezer_trap") ||
	                    g_str_has_prefix(function, "get_signal"));
}

static char *status_of(pid_t tid)
{
	return procfs_read(NULL, "/proc/%d/status", tid);
}

int64_t procfs_status_number(pid_t tid, const char *field)
{
	g_autofree char *text = status_of(tid);

	return field_number(text, field, 10);
}

SignalActions procfs_signal_actions(pid_t tid)
{
	g_autofree char *text = status_of(tid);
	uint64_t caught = (uint64_t)field_number(text, "SigCgt", 16);
	uint64_t by_default =
	    signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
	uint64_t ignored = ((uint64_t)field_number(text, "SigIgn", 16) | by_default) & ~caught;
	uint64_t pending = (uint64_t)field_number(text, "SigPnd", 16);

	return (SignalActions){ caught, ignored,
		                    pending & ~(uint64_t)field_number(text, "SigBlk", 16) };
}

bool procfs_signal_is_caught(pid_t tid, int number)
{
	return procfs_signal_actions(tid).caught & signal_bit(number);
}

bool procfs_may_have_seccomp(pid_t tid)
{
	g_autofree char *text = status_of(tid);

	return !text || field_number(text, "Seccomp", 10) > 0;
}

int64_t procfs_status_last_number(pid_t tid, const char *field)
{
	enum { NAMESPACES_MOST = 33 };
	g_autofree char *text = status_of(tid);
	g_autofree char *label = g_strdup_printf("\n%s:", field);
	const char *found = text ? strstr(text, label) : NULL;
	uint64_t numbers[NAMESPACES_MOST];
	size_t count = found ? parse_numbers(found + strlen(label), 10, numbers, NAMESPACES_MOST) : 0;

	return count > 0 ? (int64_t)numbers[count - 1] : text ? 0 : -1;
}

pid_t procfs_own_tid(pid_t tid)
{
	pid_t innermost = (pid_t)procfs_status_last_number(tid, "NSpid");

	return innermost ? innermost : tid; /* a kernel without namespaces has no such field */
}

char *procfs_program_link(pid_t tid)
{
	return g_strdup_printf("/proc/%d/exe", tid);
}

GArray *procfs_threads(pid_t pid)
{
	GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

	for (const char *name = NULL; directory && (name = g_dir_read_name(directory));) {
		pid_t tid = (pid_t)strtol(name, NULL, 10);
		g_array_append_val(tids, tid);
	}
	return tids;
}

GArray *procfs_children(pid_t pid)
{
	GArray *children = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GArray) tids = procfs_threads(pid);

	for (guint i = 0; i < tids->len; i++) {
		g_autofree char *text =
		    procfs_read(NULL, "/proc/%d/task/%d/children", pid, g_array_index(tids, pid_t, i));
		pid_t child = 0;
		for (char *rest = text; rest && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
			g_array_append_val(children, child);
	}
	return children;
}

char *procfs_command_line(pid_t tid)
{
	gsize length = 0;
	char *text = procfs_read(&length, "/proc/%d/cmdline", tid);

	for (gsize i = 0; text && i < length; i++)
		if (text[i] == '\0')
			text[i] = ' ';
	return text ? g_strchomp(text) : NULL;
}

char *procfs_environment_value(pid_t tid, const char *name)
{
	gsize length = 0;
	g_autofree char *text = procfs_read(&length, "/proc/%d/environ", tid);

	for (gsize at = 0; text && at < length; at += strlen(text + at) + 1)
		if (g_str_has_prefix(text + at, name) && text[at + strlen(name)] == '=')
			return g_strdup(text + at + strlen(name) + 1);
	return NULL;
}

char *procfs_fd_name(pid_t tid, int fd)
{
	char path[64];

	g_snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
	return g_file_read_link(path, NULL);
}

static int64_t fd_field(pid_t tid, int fd, const char *field, int base)
{
	g_autofree char *text = procfs_read(NULL, "/proc/%d/fdinfo/%d", tid, fd);
	g_autofree char *lines = g_strconcat("\n", text, NULL);

	return field_number(lines, field, base);
}

bool procfs_fd_blocks(pid_t tid, int fd)
{
	return !(fd_field(tid, fd, "flags", 8) & O_NONBLOCK);
}

int64_t procfs_fd_position(pid_t tid, int fd)
{
	return fd_field(tid, fd, "pos", 10);
}

bool procfs_fd_stat(pid_t tid, int fd, struct statx *file)
{
	char path[64];

	g_snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
	return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, file) == 0;
}

/* "ID PARENT MAJOR:MINOR ... - TYPE SOURCE OPTIONS" */
bool procfs_is_fuse(pid_t tid, dev_t file_system)
{
	g_autofree char *mounts = procfs_read(NULL, "/proc/%d/mountinfo", tid);
	g_autofree char *device = g_strdup_printf(" %u:%u /", major(file_system), minor(file_system));
	const char *line = mounts ? strstr(mounts, device) : NULL;
	const char *type = line ? strstr(line, " - ") : NULL;

	return type && g_str_has_prefix(type, " - fuse");
}

bool procfs_ring_may_have_timed_out(pid_t tid, int fd)
{
	g_autofree char *text = procfs_read(NULL, "/proc/%d/fdinfo/%d", tid, fd);

	return !text || !strstr(text, "\nCQEs:") || strstr(text, "res:-" G_STRINGIFY(ETIME) ",");
}

int procfs_duplicate_fd(pid_t pid, int fd)
{
	int process = (int)syscall(SYS_pidfd_open, pid, 0);
	if (process < 0)
		return -1;
	int duplicate = (int)syscall(SYS_pidfd_getfd, process, fd, 0);

	close(process);
	return duplicate;
}
