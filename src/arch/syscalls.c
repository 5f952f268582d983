#include "arch/syscalls.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

static const char *const names[] = {
#include "syscall_names.inc" /* the Makefile derives it from <asm/unistd_64.h> */
};

#define ENTRY_PREFIX "__x64_sys_"

#define RESUMES .on_stop = ON_STOP_RESUMES
#define ON_FD .object = OBJECT_FD
#define TIMED(kind, arg, result) .timeout = (kind), .timeout_arg = (arg), .timeout_result = (result)
#define FAILS(kind, arg, result) .on_stop = ON_STOP_FAILS, TIMED(kind, arg, result)
#define MOVES(kind, arg) .length = (kind), .length_arg = (arg)
#define COPIES(source, sink, arg)                                                                  \
	MOVES(LENGTH_COPY, arg), .source_arg = (source), .sink_arg = (sink)
#define RECEIVES ON_FD, FAILS(TIMEOUT_RECEIVE, 0, -EAGAIN)
#define SENDS ON_FD, FAILS(TIMEOUT_SEND, 0, -EAGAIN)

static const SyscallFacts facts[] = {
	[SYS_futex] = { RESUMES, .object = OBJECT_FUTEX, TIMED(TIMEOUT_FUTEX, 3, -ETIMEDOUT) },
	[SYS_nanosleep] = { RESUMES, TIMED(TIMEOUT_SLEEP, 0, 0) },
	[SYS_clock_nanosleep] = { RESUMES, TIMED(TIMEOUT_SLEEP, 2, 0) },
	[SYS_restart_syscall] = { RESUMES },
	[SYS_poll] = { RESUMES, TIMED(TIMEOUT_MILLISECONDS, 2, 0) },
	[SYS_ppoll] = { RESUMES },
	[SYS_select] = { RESUMES },
	[SYS_pselect6] = { RESUMES },
	[SYS_pause] = { RESUMES },
	[SYS_rt_sigsuspend] = { RESUMES },
	[SYS_wait4] = { RESUMES },
	[SYS_waitid] = { RESUMES },

	[SYS_epoll_wait] = { ON_FD, FAILS(TIMEOUT_MILLISECONDS, 3, 0) },
	[SYS_epoll_pwait] = { ON_FD, FAILS(TIMEOUT_MILLISECONDS, 3, 0) },
	[SYS_epoll_pwait2] = { ON_FD, FAILS(TIMEOUT_TIMESPEC, 3, 0) },
	[SYS_rt_sigtimedwait] = { FAILS(TIMEOUT_TIMESPEC, 2, -EAGAIN) },
	[SYS_semop] = { FAILS(TIMEOUT_NONE, 0, 0) },
	[SYS_semtimedop] = { FAILS(TIMEOUT_TIMESPEC, 3, -EAGAIN) },
	[SYS_io_getevents] = { FAILS(TIMEOUT_TIMESPEC, 4, 0) },
	[SYS_io_uring_enter] = { ON_FD, FAILS(TIMEOUT_IO_URING, 4, -ETIME) },

	[SYS_accept] = { RECEIVES },
	[SYS_accept4] = { RECEIVES },
	[SYS_read] = { RECEIVES, MOVES(LENGTH_COUNT, 2) },
	[SYS_readv] = { RECEIVES, MOVES(LENGTH_VECTOR, 1) },
	[SYS_recvfrom] = { RECEIVES, MOVES(LENGTH_COUNT, 2), .flags_arg = 3 },
	[SYS_recvmsg] = { RECEIVES, MOVES(LENGTH_MESSAGE, 1), .flags_arg = 2 },
	[SYS_recvmmsg] = { RECEIVES },
	[SYS_connect] = { ON_FD, FAILS(TIMEOUT_SEND, 0, -EINPROGRESS) },
	[SYS_write] = { SENDS, MOVES(LENGTH_COUNT, 2), .counted_write = true },
	[SYS_writev] = { SENDS, MOVES(LENGTH_VECTOR, 1), .counted_write = true },
	[SYS_sendto] = { SENDS, MOVES(LENGTH_COUNT, 2), .flags_arg = 3 },
	[SYS_sendmsg] = { SENDS, MOVES(LENGTH_MESSAGE, 1), .flags_arg = 2 },
	[SYS_sendmmsg] = { SENDS, MOVES(LENGTH_COUNT, 2), .flags_arg = 3 },
	[SYS_sendfile] = { SENDS, COPIES(1, 0, 3), .counted_write = true },
	[SYS_preadv2] = { RECEIVES, MOVES(LENGTH_VECTOR, 1) },
	[SYS_pwritev2] = { SENDS, MOVES(LENGTH_VECTOR, 1) },
	[SYS_splice] = { RECEIVES, COPIES(0, 2, 4) },
	[SYS_copy_file_range] = { ON_FD, COPIES(0, 2, 4), .counted_write = true },
	[SYS_getrandom] = { MOVES(LENGTH_COUNT, 1) },

	[SYS_pread64] = { ON_FD },
	[SYS_pwrite64] = { ON_FD },
	[SYS_preadv] = { ON_FD },
	[SYS_pwritev] = { ON_FD },
	[SYS_tee] = { ON_FD },
	[SYS_vmsplice] = { ON_FD },
	[SYS_fsync] = { ON_FD },
	[SYS_fdatasync] = { ON_FD },
	[SYS_sync_file_range] = { ON_FD },
	[SYS_fallocate] = { ON_FD },
	[SYS_ftruncate] = { ON_FD },
	[SYS_getdents64] = { ON_FD },
	[SYS_flock] = { ON_FD },
	[SYS_fcntl] = { ON_FD },
	[SYS_ioctl] = { ON_FD },
	[SYS_mq_timedsend] = { ON_FD },
	[SYS_mq_timedreceive] = { ON_FD },
};

const SyscallFacts *syscall_facts(int64_t number)
{
	static const SyscallFacts unlisted;

	return (uint64_t)number < G_N_ELEMENTS(facts) ? &facts[number] : &unlisted;
}

const char *syscall_name(int64_t number)
{
	char numbered[32];

	if ((uint64_t)number < G_N_ELEMENTS(names) && names[number])
		return names[number];
	g_snprintf(numbered, sizeof numbered, "syscall_%" G_GINT64_FORMAT, number);
	return g_intern_string(numbered);
}

bool syscall_is_entry_symbol(const char *symbol)
{
	return g_str_has_prefix(symbol, ENTRY_PREFIX);
}

static const char *find_by_kernel_name(const char *name)
{
	static const struct {
		const char *name;
		int number;
	} renamed[] = {
		{ "newstat", SYS_stat },   { "newfstat", SYS_fstat },      { "newlstat", SYS_lstat },
		{ "newuname", SYS_uname }, { "sendfile64", SYS_sendfile }, { "umount", SYS_umount2 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++)
		if (strcmp(renamed[i].name, name) == 0)
			return names[renamed[i].number];
	for (size_t number = 0; number < G_N_ELEMENTS(names); number++)
		if (g_strcmp0(names[number], name) == 0)
			return names[number];
	return NULL;
}

const char *syscall_of_symbol(const char *symbol)
{
	static const char *const prefixes[] = { ENTRY_PREFIX, "__se_sys_", "__do_sys_" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (!g_str_has_prefix(symbol, prefixes[i]))
			continue;
		const char *rest = symbol + strlen(prefixes[i]);
		g_autofree char *name = g_strndup(rest, strcspn(rest, "."));

		return find_by_kernel_name(name);
	}
	return NULL;
}

bool syscall_is_resumption(int64_t number)
{
	return number == SYS_restart_syscall;
}

bool syscall_needs_resumption(const Syscall *call)
{
	if (call->number == SYS_futex)
		return call->args[3] != 0;
	if (call->number == SYS_clock_nanosleep)
		return !(call->args[1] & TIMER_ABSTIME);
	return call->number == SYS_nanosleep || call->number == SYS_poll ||
	       call->number == SYS_restart_syscall;
}

bool syscall_began_program(const Syscall *call, int64_t result)
{
	return (call->number == SYS_execve || call->number == SYS_execveat) && result == 0;
}
