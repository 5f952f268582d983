#include "ptrace/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/syscalls.h"
#include "module/memory.h"

enum { TRANSFER_MOST_BYTES = 0x7ffff000 }; /* the kernel moves no more in one call */

char *call_object(pid_t tid, const Syscall *call)
{
	WaitObject object = syscall_facts(call->number)->object;

	if (object == OBJECT_FUTEX)
		return g_strdup_printf("0x%" PRIx64, call->args[0]);
	return object == OBJECT_FD ? procfs_fd_name(tid, (int)call->args[0]) : NULL;
}

bool call_survives_stop(const Syscall *call, const char *object)
{
	const SyscallFacts *facts = syscall_facts(call->number);

	/* A reader of a pipe or an eventfd has no timeout, and sleeps only while it has nothing. */
	if (facts->timeout == TIMEOUT_RECEIVE && object)
		return g_str_has_prefix(object, "pipe:") || g_str_has_prefix(object, "anon_inode:[");
	return facts->on_stop == ON_STOP_RESUMES;
}

bool call_was_waiting(const Syscall *call, int64_t result)
{
	return call->number >= 0 &&
	       (result == -EINTR || (result <= RESULT_RESTART && result >= RESULT_RESUME));
}

static uint64_t vector_length(pid_t tid, uint64_t address, uint64_t count)
{
	struct iovec vector[IOV_MAX];
	uint64_t length = 0;

	if (count > IOV_MAX || !memory_read_all(tid, address, vector, count * sizeof *vector))
		return 0;
	for (size_t i = 0; i < count; i++)
		length += vector[i].iov_len;
	return length;
}

static uint64_t length_asked(pid_t tid, const Syscall *call, const SyscallFacts *facts)
{
	const uint64_t *argument = &call->args[facts->length_arg];
	struct msghdr message;

	if (facts->length == LENGTH_COUNT || facts->length == LENGTH_COPY)
		return *argument;
	if (facts->length == LENGTH_VECTOR)
		return vector_length(tid, argument[0], argument[1]);
	if (!memory_read_all(tid, *argument, &message, sizeof message))
		return 0;
	return vector_length(tid, (uintptr_t)message.msg_iov, message.msg_iovlen);
}

static bool pipe_has_data(pid_t pid, int target_fd)
{
	int fd = procfs_borrow_fd(pid, target_fd), waiting = 0;

	if (fd >= 0) {
		ioctl(fd, FIONREAD, &waiting);
		close(fd);
	}
	return waiting > 0;
}

/* A copy is short by nature when its source runs dry, or a pipe is full. */
static bool copy_could_go_on(const Tracee *tracee, const Syscall *call, const SyscallFacts *facts)
{
	pid_t tid = tracee->tid;
	int source_fd = (int)call->args[facts->source_arg], sink_fd = (int)call->args[facts->sink_arg];
	uint64_t offset_address = call->args[facts->source_arg + 1];
	struct stat source, sink;
	int64_t offset = 0;

	if (!procfs_fd_stat(tid, source_fd, &source) || !procfs_fd_stat(tid, sink_fd, &sink) ||
	    S_ISFIFO(sink.st_mode) || (!S_ISREG(sink.st_mode) && !procfs_fd_blocks(tid, sink_fd)))
		return false;
	if (S_ISFIFO(source.st_mode))
		return pipe_has_data(tracee->process->pid, source_fd);
	if (!offset_address || !memory_read_all(tid, offset_address, &offset, sizeof offset))
		offset = procfs_fd_position(tid, source_fd);
	return !S_ISREG(source.st_mode) || offset < source.st_size;
}

bool call_may_be_cut_short(const Syscall *call)
{
	const SyscallFacts *facts = syscall_facts(call->number);
	bool waits_for_all = facts->flags_arg && call->args[facts->flags_arg] & MSG_WAITALL;

	return facts->length != LENGTH_NONE &&
	       (facts->timeout != TIMEOUT_RECEIVE || facts->length == LENGTH_COPY || waits_for_all);
}

bool call_is_copy(const Syscall *call)
{
	return syscall_facts(call->number)->length == LENGTH_COPY;
}

bool call_was_cut_short(const Tracee *tracee, const Syscall *call, int64_t result)
{
	pid_t tid = tracee->tid;
	static const char *const endless[] = { "/dev/zero", "/dev/random", "/dev/urandom", NULL };
	const SyscallFacts *facts = syscall_facts(call->number);
	uint64_t flags = facts->flags_arg ? call->args[facts->flags_arg] : 0;

	if (facts->length == LENGTH_NONE || result <= 0 || (flags & MSG_DONTWAIT) ||
	    (uint64_t)result >= MIN(length_asked(tid, call, facts), TRANSFER_MOST_BYTES))
		return false;
	if (facts->length == LENGTH_COPY)
		return copy_could_go_on(tracee, call, facts);
	if (facts->timeout == TIMEOUT_RECEIVE && !(flags & MSG_WAITALL)) {
		g_autofree char *name = call_object(tid, call); /* other reads are short by nature */
		return name && g_strv_contains(endless, name);
	}
	return facts->object != OBJECT_FD || procfs_fd_blocks(tid, (int)call->args[0]);
}

bool call_was_lingering(const Tracee *tracee, const Syscall *call)
{
	const Syscall *waited = &tracee->sleep.point.call;

	return call->number == SYS_close && tracee->sleep.known && waited->number == SYS_close &&
	       waited->args[0] == call->args[0];
}
