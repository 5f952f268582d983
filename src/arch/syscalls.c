#include "arch/syscalls.h"

#include <errno.h>
#include <glib.h>
#include <linux/bpf.h>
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
#define MOVES(kind, arg) .shape = (kind), .data_arg = (arg)
#define COPIES(sink, arg) MOVES(SHAPE_COPY, arg), .sink_arg = (sink)
#define HIDES_EXPIRY .hides_expiry = true
/* Whether a socket looks first for a signal or at its timeout is up to each protocol. */
#define ON_SOCKET(kind, result) ON_FD, FAILS(kind, 0, result), HIDES_EXPIRY
#define RECEIVES ON_SOCKET(TIMEOUT_RECEIVE, -EAGAIN)
#define SENDS ON_SOCKET(TIMEOUT_SEND, -EAGAIN), .sends = true

static const SyscallFacts facts[] = {
	[SYS_futex] = { RESUMES, .object = OBJECT_FUTEX, TIMED(TIMEOUT_FUTEX, 3, -ETIMEDOUT) },
	[SYS_nanosleep] = { RESUMES, TIMED(TIMEOUT_SLEEP, 0, 0) },
	[SYS_clock_nanosleep] = { RESUMES, TIMED(TIMEOUT_SLEEP, 2, 0) },
	[SYS_restart_syscall] = { RESUMES },
	[SYS_poll] = { RESUMES, TIMED(TIMEOUT_MILLISECONDS, 2, 0), HIDES_EXPIRY },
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
	[SYS_rt_sigtimedwait] = { FAILS(TIMEOUT_TIMESPEC, 2, -EAGAIN), .takes_signals = true },
	[SYS_semop] = { FAILS(TIMEOUT_NONE, 0, 0) },
	[SYS_semtimedop] = { FAILS(TIMEOUT_TIMESPEC, 3, -EAGAIN) },
	[SYS_io_getevents] = { FAILS(TIMEOUT_TIMESPEC, 4, 0), HIDES_EXPIRY, MOVES(SHAPE_EVENTS, 1) },
	[SYS_io_pgetevents] = { FAILS(TIMEOUT_TIMESPEC, 4, 0), HIDES_EXPIRY, MOVES(SHAPE_EVENTS, 1) },
	[SYS_io_uring_enter] = { ON_FD, FAILS(TIMEOUT_IO_URING, 4, -ETIME),
	                         MOVES(SHAPE_COMPLETIONS, 1) },

	[SYS_accept] = { RECEIVES },
	[SYS_accept4] = { RECEIVES },
	[SYS_connect] = { ON_SOCKET(TIMEOUT_SEND, -EINPROGRESS) },
	[SYS_read] = { RECEIVES, MOVES(SHAPE_BUFFER, 1) },
	[SYS_pread64] = { RECEIVES, MOVES(SHAPE_BUFFER, 1), .offset_arg = 3 },
	[SYS_readv] = { RECEIVES, MOVES(SHAPE_VECTOR, 1) },
	[SYS_preadv] = { RECEIVES, MOVES(SHAPE_VECTOR, 1), .offset_arg = 3 },
	[SYS_preadv2] = { RECEIVES, MOVES(SHAPE_VECTOR, 1), .offset_arg = 3 },
	[SYS_recvfrom] = { RECEIVES, MOVES(SHAPE_BUFFER, 1), .flags_arg = 3 },
	[SYS_recvmsg] = { RECEIVES, MOVES(SHAPE_MESSAGE, 1), .flags_arg = 2 },
	[SYS_recvmmsg] = { RECEIVES, MOVES(SHAPE_MESSAGES, 1), .flags_arg = 3 },
	[SYS_write] = { SENDS, MOVES(SHAPE_BUFFER, 1) },
	[SYS_pwrite64] = { SENDS, MOVES(SHAPE_BUFFER, 1), .offset_arg = 3 },
	[SYS_writev] = { SENDS, MOVES(SHAPE_VECTOR, 1) },
	[SYS_pwritev] = { SENDS, MOVES(SHAPE_VECTOR, 1), .offset_arg = 3 },
	[SYS_pwritev2] = { SENDS, MOVES(SHAPE_VECTOR, 1), .offset_arg = 3 },
	[SYS_sendto] = { SENDS, MOVES(SHAPE_BUFFER, 1), .flags_arg = 3 },
	[SYS_sendmsg] = { SENDS, MOVES(SHAPE_MESSAGE, 1), .flags_arg = 2 },
	[SYS_sendmmsg] = { SENDS, MOVES(SHAPE_MESSAGES, 1), .flags_arg = 3 },
	[SYS_sendfile] = { SENDS, COPIES(0, 3) },
	[SYS_splice] = { ON_SOCKET(TIMEOUT_SPLICE, -EAGAIN), COPIES(2, 4), .sends = true },
	[SYS_copy_file_range] = { ON_FD, COPIES(2, 4), .sends = true },
	[SYS_getrandom] = { MOVES(SHAPE_BUFFER, 0), .always_fills = true },
	[SYS_getdents64] = { ON_FD, MOVES(SHAPE_BUFFER, 1), .always_fills = true },

	[SYS_close] = { .is_final = true },
	[SYS_clone] = { .passes_mask_on = true },
	[SYS_clone3] = { .passes_mask_on = true },
	[SYS_fork] = { .passes_mask_on = true },
	[SYS_vfork] = { .passes_mask_on = true },
	[SYS_execve] = { .passes_mask_on = true },
	[SYS_execveat] = { .passes_mask_on = true },

	[SYS_tee] = { ON_FD },
	[SYS_vmsplice] = { ON_FD },
	[SYS_fsync] = { ON_FD },
	[SYS_fdatasync] = { ON_FD },
	[SYS_sync_file_range] = { ON_FD },
	[SYS_fallocate] = { ON_FD },
	[SYS_ftruncate] = { ON_FD },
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

bool syscall_depends_on_descriptor(int64_t number)
{
	TimeoutKind timeout = syscall_facts(number)->timeout;

	return timeout == TIMEOUT_RECEIVE || timeout == TIMEOUT_SEND || timeout == TIMEOUT_SPLICE;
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

int64_t syscall_resumed_in(const char *function, const Syscall *call)
{
	enum { CLOCKS_MOST = 16 }; /* a clock's number, where nanosleep has an address */

	if (strstr(function, "futex"))
		return SYS_futex;
	if (strstr(function, "poll"))
		return SYS_poll;
	if (strcmp(function, "0") == 0)
		return -1;
	/* Only the sleeps are left. Their functions count as the scheduler's, and go unnamed. */
	return (int64_t)call->args[0] < CLOCKS_MOST ? SYS_clock_nanosleep : SYS_nanosleep;
}

bool syscall_was_broken_off(int64_t result)
{
	return result == -EINTR || (result <= RESULT_RESTART && result >= RESULT_RESUME);
}

/* The BPF verifier gives up with EAGAIN, in all but recent kernels. */
bool syscall_gave_up(const Syscall *call, int64_t result)
{
	return call->number == SYS_bpf && (int)call->args[0] == BPF_PROG_LOAD && result == -EAGAIN;
}

bool syscall_began_program(const Syscall *call, int64_t result)
{
	return (call->number == SYS_execve || call->number == SYS_execveat) && result == 0;
}

bool syscall_may_await_vfork(const Syscall *call)
{
	return call->number == SYS_vfork || call->number == SYS_clone || call->number == SYS_clone3;
}
