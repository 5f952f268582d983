#include "ptrace/transfer.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/sock_diag.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "arch/code_patterns.h"
#include "arch/syscalls.h"
#include "os/memory.h"
#include "ptrace/buffers.h"
#include "ptrace/descriptor.h"
#include "ptrace/seccomp.h"
#include "ptrace/timeouts.h"

enum {
	BYTES_MOST = 0x7ffff000, /* the kernel moves no more in one call */
	/* The first call has had these effects, and a second would have them again. */
	FIRST_CALL_FLAGS = MSG_ZEROCOPY | MSG_FASTOPEN,
};

typedef struct {
	Tracee *tracee;
	const SyscallFacts *facts;
	Syscall call; /* becomes the pattern for the steps */
	uint64_t done;
	uint64_t flags; /* MSG_ */
	bool receives;
	Descriptor descriptor;
	Remainder *remainder;
	FinishPlan *plan;
} Transfer;

static bool blocks(const Transfer *transfer)
{
	const Syscall *call = &transfer->call;
	bool has_vector_flags = call->number == SYS_preadv2 || call->number == SYS_pwritev2;

	return !(transfer->flags & MSG_DONTWAIT) && !(has_vector_flags && call->args[5] & RWF_NOWAIT) &&
	       procfs_fd_blocks(transfer->tracee->tid, transfer->descriptor.fd);
}

/* Whether another write would get SIGXFSZ. */
static bool has_reached_size_limit(const Descriptor *file)
{
	struct rlimit limit;

	return file->kind == DESCRIPTOR_FILE &&
	       prlimit(file->tracee->process->pid, RLIMIT_FSIZE, NULL, &limit) == 0 &&
	       (rlim_t)file->size >= limit.rlim_cur;
}

/* Only a fatal signal ends a read or a write of a file early, unless a FUSE server hears of it. */
static bool file_heeds_signals(const Transfer *transfer)
{
	const Descriptor *file = &transfer->descriptor;
	pid_t tid = transfer->tracee->tid;
	int offset_arg = transfer->facts->offset_arg;
	int64_t offset = offset_arg ? (int64_t)transfer->call.args[offset_arg] : -1;

	if (!transfer->receives)
		return !has_reached_size_limit(file) && procfs_is_fuse(tid, file->file_system);
	return (int64_t)transfer->done < file->size &&
	       (offset < 0 ? procfs_fd_position(tid, file->fd) : offset + (int64_t)transfer->done) <
	           file->size &&
	       procfs_is_fuse(tid, file->file_system);
}

/* The count that a read waits for, where it does not wait for all. */
static uint64_t least_count(Transfer *transfer)
{
	Descriptor *descriptor = &transfer->descriptor;
	struct termios modes;

	if (!blocks(transfer))
		return 0;
	if (descriptor->kind == DESCRIPTOR_SOCKET) {
		int low_water = descriptor_socket_number(descriptor, SO_RCVLOWAT);
		return (uint64_t)MAX(low_water, 0);
	}
	return descriptor_terminal_modes(descriptor, &modes) && !(modes.c_lflag & ICANON) &&
	               modes.c_cc[VTIME] == 0
	           ? modes.c_cc[VMIN]
	           : 0;
}

/* The count before which the call does not return by itself, unless it fails or its data ends. */
static uint64_t find_goal(Transfer *transfer, uint64_t length)
{
	uint64_t goal = length;

	switch (transfer->descriptor.kind) {
	case DESCRIPTOR_ENDLESS:
		return length;
	case DESCRIPTOR_FILE:
		return file_heeds_signals(transfer) ? length : 0;
	case DESCRIPTOR_TERMINAL: /* its writes heed signals even if they may not wait */
		if (!transfer->receives)
			return length;
		goal = least_count(transfer);
		break;
	case DESCRIPTOR_SOCKET:
		if (transfer->receives && !(transfer->flags & MSG_WAITALL))
			goal = least_count(transfer);
		break;
	case DESCRIPTOR_PIPE:
		goal = transfer->receives ? 0 : length;
		break;
	case DESCRIPTOR_OTHER:
		return transfer->facts->always_fills ? length : 0;
	}
	return goal > transfer->done && blocks(transfer) ? MIN(goal, length) : 0;
}

/* With a full buffer the original call would have waited, as a poll does. With some room left it
 * might have needed no more. */
static bool is_full(Descriptor *socket)
{
	uint32_t memory[SK_MEMINFO_VARS];

	return descriptor_socket_option(socket, SO_MEMINFO, memory, sizeof memory) &&
	       memory[SK_MEMINFO_WMEM_QUEUED] >= memory[SK_MEMINFO_SNDBUF];
}

/* A call that has moved some data leaves a network socket's error for the next call to report. One
 * that has moved none takes it, so the steps must not start on a connection that has failed. */
static void guard_socket(Transfer *transfer)
{
	Descriptor *socket = &transfer->descriptor;
	bool is_local = descriptor_socket_number(socket, SO_DOMAIN) == AF_UNIX;

	transfer->remainder->renews_timeout |= is_local && !transfer->receives;
	if (is_local || !seccomp_allows_socket_calls(transfer->tracee))
		return;
	/* A copy may have nothing left to wait for. */
	bool waits =
	    transfer->facts->shape != SHAPE_COPY &&
	    (transfer->receives ? descriptor_socket_number(socket, SO_RCVLOWAT) == 1 : is_full(socket));

	finish_plan_guard(transfer->plan, socket->fd, transfer->receives, waits ? -1 : 0);
}

/* Makes the call one that only moves data, and raises no SIGPIPE if seccomp allows that. */
static void adapt_to_socket(Transfer *transfer)
{
	Syscall *call = &transfer->call;
	bool is_quiet = !transfer->receives && seccomp_allows_socket_calls(transfer->tracee);

	if (is_quiet && !transfer->facts->flags_arg)
		call->number = transfer->facts->shape == SHAPE_BUFFER ? SYS_sendto : SYS_sendmsg;
	int flags_arg = syscall_facts(call->number)->flags_arg;
	if (!flags_arg)
		return;
	call->args[flags_arg] =
	    (transfer->flags & ~(uint64_t)FIRST_CALL_FLAGS) | (is_quiet ? MSG_NOSIGNAL : 0);
	call->args[4] = call->args[5] = 0; /* no address */
}

static TransferVerdict judge_receiver(Transfer *transfer, const struct msghdr *message)
{
	Descriptor *socket = &transfer->descriptor;
	int type = descriptor_socket_number(socket, SO_TYPE);

	if (type != SOCK_STREAM)
		return type < 0 ? TRANSFER_STUCK : TRANSFER_WHOLE;
	if (descriptor_is_at_urgent_mark(socket))
		return TRANSFER_WHOLE;
	if (descriptor_socket_number(socket, SO_DOMAIN) != AF_UNIX)
		return transfer->flags & MSG_PEEK ? TRANSFER_REPEATABLE : TRANSFER_PLANNED;
	/* A local socket ends a call at any descriptors that were sent. The kernel has overwritten the
	 * size of the control buffer, and without a buffer the rest of the call would lose them. */
	if (transfer->flags & MSG_PEEK || message->msg_controllen > 0)
		return TRANSFER_WHOLE;
	return message->msg_control ? TRANSFER_STUCK : TRANSFER_PLANNED;
}

static TransferVerdict plan_bytes(Transfer *transfer)
{
	Buffers buffers;
	struct msghdr message = { 0 };

	if (!buffers_read(transfer->tracee->tid, &transfer->call, &buffers, &message) ||
	    transfer->done >= MIN(buffers.length, BYTES_MOST))
		return TRANSFER_WHOLE;
	if (!transfer->facts->always_fills)
		transfer->descriptor = descriptor_of(transfer->tracee, transfer->call.args[0]);
	uint64_t goal = find_goal(transfer, MIN(buffers.length, BYTES_MOST));
	if (goal == 0)
		return TRANSFER_WHOLE;

	if (transfer->descriptor.kind == DESCRIPTOR_SOCKET) {
		TransferVerdict verdict =
		    transfer->receives ? judge_receiver(transfer, &message) : TRANSFER_PLANNED;
		if (verdict != TRANSFER_PLANNED)
			return verdict;
		guard_socket(transfer);
		adapt_to_socket(transfer);
	}
	buffers_plan_rest(transfer->plan, transfer->call, &buffers, transfer->done, goal, TALLY_RESULT);
	return TRANSFER_PLANNED;
}

/* The kernel has moved the offsets on. A copy into a pipe is one piece, and short by nature. */
static TransferVerdict plan_copy(Transfer *transfer)
{
	Syscall *call = &transfer->call;
	uint64_t *length = &call->args[transfer->facts->data_arg];
	if (transfer->done >= MIN(*length, BYTES_MOST))
		return TRANSFER_WHOLE;
	Descriptor *sink = &transfer->descriptor;

	*sink = descriptor_of(transfer->tracee, call->args[transfer->facts->sink_arg]);
	if (sink->kind == DESCRIPTOR_PIPE || has_reached_size_limit(sink))
		return TRANSFER_WHOLE;
	transfer->remainder->renews_timeout = true;
	if (sink->kind == DESCRIPTOR_SOCKET)
		guard_socket(transfer);
	*length = MIN(*length, BYTES_MOST) - transfer->done;
	if (call->number == SYS_splice) /* it had ended when its pipe ran dry */
		call->args[5] |= SPLICE_F_NONBLOCK;
	finish_plan_add(transfer->plan, call, (int64_t)*length, TALLY_RESULT);
	return TRANSFER_PLANNED;
}

/* On a stream, the last message that sendmmsg counts may have been sent in part. */
static bool add_last_message(Transfer *transfer, uint64_t address)
{
	struct mmsghdr last;
	Buffers buffers;
	pid_t tid = transfer->tracee->tid;

	if (!memory_read_all(tid, address, &last, sizeof last) ||
	    !buffers_read_vector(tid, (uintptr_t)last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen,
	                         &buffers) ||
	    buffers.length > BYTES_MOST)
		return false;
	if (last.msg_len >= buffers.length)
		return true;
	if (!seccomp_allows_socket_calls(transfer->tracee))
		return false;
	Syscall send = { SYS_sendmsg, { transfer->call.args[0], 0, transfer->call.args[3] } };

	guard_socket(transfer);
	transfer->plan->frame.side_address = address + offsetof(struct mmsghdr, msg_len);
	transfer->plan->frame.tallies += last.msg_len * TALLY_SIDE;
	buffers_plan_rest(transfer->plan, send, &buffers, last.msg_len, buffers.length, TALLY_SIDE);
	return true;
}

/* recvmmsg writes back what is left of its timeout. */
static bool has_used_up_timeout(const Transfer *transfer)
{
	struct timespec left = { 0 };

	return transfer->call.args[4] != 0 &&
	       (!memory_read_all(transfer->tracee->tid, transfer->call.args[4], &left, sizeof left) ||
	        (left.tv_sec == 0 && left.tv_nsec == 0));
}

static TransferVerdict plan_messages(Transfer *transfer)
{
	Syscall *call = &transfer->call;
	uint64_t count =
	    transfer->receives ? (uint32_t)call->args[2] : MIN((uint32_t)call->args[2], IOV_MAX);

	transfer->descriptor = descriptor_of(transfer->tracee, call->args[0]);
	if ((transfer->receives && (transfer->done >= count || transfer->flags & MSG_WAITFORONE ||
	                            has_used_up_timeout(transfer))) ||
	    !blocks(transfer))
		return TRANSFER_WHOLE;
	transfer->remainder->renews_timeout = true;
	call->args[1] += transfer->done * sizeof(struct mmsghdr);
	call->args[2] = 0;
	if (transfer->receives) { /* it has stored its interruption as the socket's error */
		finish_plan_add(transfer->plan, call, INT32_MIN, TALLY_NONE);
	} else {
		call->args[3] |= seccomp_allows_socket_calls(transfer->tracee) ? MSG_NOSIGNAL : 0;
		if (!add_last_message(transfer, call->args[1] - sizeof(struct mmsghdr)))
			return TRANSFER_STUCK;
	}
	call->args[2] = count - transfer->done;
	if (call->args[2] > 0)
		finish_plan_add(transfer->plan, call, (int64_t)call->args[2], TALLY_RESULT);
	return transfer->plan->step_count > 0 ? TRANSFER_PLANNED : TRANSFER_WHOLE;
}

/* io_getevents(context, least, most, events, ...) */
static TransferVerdict plan_events(Transfer *transfer)
{
	Syscall *call = &transfer->call;
	if (transfer->done >= call->args[1])
		return TRANSFER_WHOLE;

	call->args[1] -= transfer->done;
	call->args[2] -= transfer->done;
	call->args[3] += transfer->done * sizeof(struct io_event);
	finish_plan_add(transfer->plan, call, (int64_t)call->args[1], TALLY_RESULT);
	return TRANSFER_PLANNED;
}

/* io_uring_enter(ring, submissions, least, flags, ...) hides a broken wait behind its count. A wait
 * for completions that are there returns at once. But a timeout, be it the call's or a request's,
 * ends a wait for good, and its caller is ready for that. */
static TransferVerdict plan_completions(Transfer *transfer)
{
	Syscall *call = &transfer->call;

	if (!(call->args[3] & IORING_ENTER_GETEVENTS) || (uint32_t)call->args[2] == 0 ||
	    transfer->done != (uint32_t)call->args[1] || timeout_of(transfer->tracee, call) != NEVER)
		return TRANSFER_WHOLE;
	if ((uint32_t)call->args[2] > 1 &&
	    procfs_ring_may_have_timed_out(transfer->tracee->tid, (int)call->args[0]))
		return TRANSFER_WHOLE;
	call->args[1] = 0;
	finish_plan_add(transfer->plan, call, 0, TALLY_NONE);
	return TRANSFER_PLANNED;
}

/* The kernel may have set the thread up to start its call again, or to run a handler, and stopped
 * it once more before it ran. The registers then only look like a result. */
static bool has_returned(pid_t tid, const KernelRegisters *registers)
{
	uint64_t pc = kernel_registers_pc(registers);
	uint8_t around[2 * SYSCALL_BYTES];

	return memory_read_all(tid, pc - SYSCALL_BYTES, around, sizeof around) &&
	       code_is_syscall(around) && !code_is_syscall(around + SYSCALL_BYTES);
}

TransferVerdict transfer_plan(Tracee *tracee, const KernelRegisters *registers,
                              Remainder *remainder)
{
	static TransferVerdict (*const planners[])(Transfer *) = {
		[SHAPE_BUFFER] = plan_bytes,
		[SHAPE_VECTOR] = plan_bytes,
		[SHAPE_MESSAGE] = plan_bytes,
		[SHAPE_MESSAGES] = plan_messages,
		[SHAPE_COPY] = plan_copy,
		[SHAPE_EVENTS] = plan_events,
		[SHAPE_COMPLETIONS] = plan_completions,
	};
	Syscall call = kernel_registers_syscall(registers);
	const SyscallFacts *facts = syscall_facts(call.number);
	int64_t result = kernel_registers_result(registers);
	if (facts->shape == SHAPE_NONE || result < (facts->shape == SHAPE_COMPLETIONS ? 0 : 1))
		return TRANSFER_WHOLE;
	Transfer transfer = {
		tracee,
		facts,
		call,
		(uint64_t)result,
		.flags = facts->flags_arg ? (uint32_t)call.args[facts->flags_arg] : 0,
		.receives = !facts->sends,
		.descriptor.duplicate_fd = -1,
		.remainder = remainder,
		.plan = &remainder->plan,
	};

	remainder->renews_timeout = false;
	finish_plan_init(&remainder->plan, registers);
	TransferVerdict verdict = planners[facts->shape](&transfer);

	descriptor_clear(&transfer.descriptor);
	return verdict == TRANSFER_WHOLE || has_returned(tracee->tid, registers) ? verdict
	                                                                         : TRANSFER_WHOLE;
}

bool transfer_may_be_partial(const Syscall *call)
{
	const SyscallFacts *facts = syscall_facts(call->number);

	switch (facts->shape) {
	case SHAPE_NONE:
		return false;
	case SHAPE_BUFFER:
	case SHAPE_VECTOR:
	case SHAPE_MESSAGE:
		return facts->timeout != TIMEOUT_RECEIVE ||
		       (facts->flags_arg && call->args[facts->flags_arg] & MSG_WAITALL);
	case SHAPE_EVENTS:
		return call->args[1] > 1;
	case SHAPE_COMPLETIONS:
		return (uint32_t)call->args[1] > 0 || (uint32_t)call->args[2] > 1;
	default:
		return true;
	}
}
