#include "trace/calls.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/socket.h>

#include "arch/syscalls.h"
#include "module/memory.h"

enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };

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
	       (result == -EINTR || (result <= -FIRST_RESTART_CODE && result >= -LAST_RESTART_CODE));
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

static uint64_t length_asked(pid_t tid, const Syscall *call, LengthKind kind)
{
	struct msghdr message;

	if (kind == LENGTH_BYTES || kind == LENGTH_SECOND)
		return call->args[kind == LENGTH_BYTES ? 2 : 1];
	if (kind == LENGTH_VECTOR)
		return vector_length(tid, call->args[1], call->args[2]);
	if (!memory_read_all(tid, call->args[1], &message, sizeof message))
		return 0;
	return vector_length(tid, (uintptr_t)message.msg_iov, message.msg_iovlen);
}

bool call_was_cut_short(pid_t tid, const Syscall *call, int64_t result)
{
	static const char *const endless[] = { "/dev/zero", "/dev/random", "/dev/urandom", NULL };
	const SyscallFacts *facts = syscall_facts(call->number);
	uint64_t flags = facts->flags_arg ? call->args[facts->flags_arg] : 0;

	if (facts->length == LENGTH_NONE || result <= 0 || (flags & MSG_DONTWAIT) ||
	    (uint64_t)result >= length_asked(tid, call, facts->length))
		return false;
	if (facts->timeout == TIMEOUT_RECEIVE && !(flags & MSG_WAITALL)) {
		g_autofree char *name = call_object(tid, call); /* other reads are short by nature */
		return name && g_strv_contains(endless, name);
	}
	return facts->object != OBJECT_FD || procfs_fd_blocks(tid, (int)call->args[0]);
}
