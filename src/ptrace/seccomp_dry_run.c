#include "ptrace/seccomp_dry_run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A filter can hand a call to a supervisor, which need never answer. */
enum { ANSWER_TIMEOUT_MS = 2000 };

static uint64_t scratch_memory(uint64_t bytes)
{
	return (uintptr_t)mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static uint64_t scratch_file(void)
{
	return (uint64_t)memfd_create("cgattach", MFD_CLOEXEC);
}

static uint64_t scratch_socket(void)
{
	int ends[2] = { -1, -1 };

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	return (uint64_t)ends[0];
}

/* The target's addresses and descriptors mean something else here, or nothing. */
static bool adapt(Syscall *call)
{
	static int result;
	static struct msghdr blank; /* also serves as any other empty argument */
	uint64_t *args = call->args;

	switch (call->number) {
	case SYS_memfd_create:
		args[0] = (uintptr_t) "cgattach";
		return true;
	case SYS_close:
		args[0] = scratch_file();
		return true;
	case SYS_mmap:
		if (!(args[3] & MAP_ANONYMOUS))
			args[4] = scratch_file();
		if (args[0] == 0)
			return true;
		args[0] = scratch_memory(args[1]);
		return munmap((void *)(uintptr_t)args[0], args[1]) == 0;
	case SYS_mremap:
		args[0] = (uintptr_t)mmap(NULL, args[2], PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		args[4] = args[4] ? scratch_memory(args[2]) : 0;
		return true;
	case SYS_prctl:
		args[1] = (uintptr_t)&result;
		return args[0] == PR_GET_TSC;
	case SYS_poll:
		args[0] = (uintptr_t)&blank;
		return true;
	case SYS_ioctl: /* a local socket may know no urgent data */
		args[0] = (uint64_t)socket(AF_INET, SOCK_STREAM, 0);
		args[2] = (uintptr_t)&result;
		return true;
	case SYS_getsockopt:
		args[0] = scratch_socket();
		args[3] = args[4] = (uintptr_t)&blank;
		return true;
	case SYS_sendto:
	case SYS_sendmsg:
		args[0] = scratch_socket();
		args[1] = (uintptr_t)&blank;
		return true;
	case SYS_munlock:
	case SYS_mprotect:
	case SYS_madvise:
	case SYS_munmap:
		args[0] = scratch_memory(args[1]);
		return true;
	default:
		return false;
	}
}

static bool works(Syscall call)
{
	const uint64_t *args = call.args;

	return adapt(&call) &&
	       syscall(call.number, args[0], args[1], args[2], args[3], args[4], args[5]) != -1;
}

/* Writes a byte for each call that works. */
static _Noreturn void try_calls(const Syscall *calls, size_t count, int progress)
{
	prctl(PR_SET_DUMPABLE, 0); /* being killed is an answer, and should leave no core */
	signal(SIGSYS, SIG_DFL);
	for (size_t i = 0; i < count; i++)
		if (!works(calls[i]) || write(progress, "", 1) != 1)
			break;
	_exit(0);
}

static size_t count_progress(int progress, size_t most)
{
	struct pollfd wanted = { .fd = progress, .events = POLLIN };
	size_t done = 0;
	char byte = 0;

	while (done < most && TEMP_FAILURE_RETRY(poll(&wanted, 1, ANSWER_TIMEOUT_MS)) > 0 &&
	       read(progress, &byte, 1) == 1)
		done++;
	return done;
}

size_t seccomp_dry_run(const Syscall *calls, size_t count)
{
	int ends[2];
	size_t done = 0;

	if (pipe2(ends, O_CLOEXEC) != 0)
		return 0;
	pid_t child = fork();
	if (child == 0)
		try_calls(calls, count, ends[1]);
	close(ends[1]);
	if (child > 0) {
		done = count_progress(ends[0], count);
		if (waitpid(child, NULL, WNOHANG) == 0) {
			kill(child, SIGKILL);
			TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		}
	}
	close(ends[0]);
	return done;
}
