#include "ptrace/buffers.h"

#include "arch/syscalls.h"
#include "os/memory.h"

bool buffers_read_vector(pid_t tid, uint64_t address, uint64_t count, Buffers *buffers)
{
	buffers->address = address;
	buffers->count = count;
	buffers->length = 0;
	if (count > IOV_MAX ||
	    !memory_read_all(tid, address, buffers->parts, count * sizeof(struct iovec)))
		return false;
	for (size_t i = 0; i < count; i++)
		buffers->length += buffers->parts[i].iov_len;
	return true;
}

bool buffers_read(pid_t tid, const Syscall *call, Buffers *buffers, struct msghdr *message)
{
	const SyscallFacts *facts = syscall_facts(call->number);
	const uint64_t *arguments = &call->args[facts->data_arg];

	if (facts->shape == SHAPE_VECTOR)
		return buffers_read_vector(tid, arguments[0], arguments[1], buffers);
	if (facts->shape == SHAPE_MESSAGE)
		return memory_read_all(tid, arguments[0], message, sizeof *message) &&
		       buffers_read_vector(tid, (uintptr_t)message->msg_iov, message->msg_iovlen, buffers);
	buffers->address = 0;
	buffers->count = 1;
	buffers->parts[0] = (struct iovec){ (void *)(uintptr_t)arguments[0], arguments[1] };
	buffers->length = arguments[1];
	return true;
}

/* Adds a step like `call` for `count` buffers, or for a single buffer at `address`. */
static void add_step(FinishPlan *plan, Syscall call, uint64_t address, uint64_t count,
                     uint64_t length, uint64_t tally)
{
	const SyscallFacts *facts = syscall_facts(call.number);
	uint64_t *arguments = &call.args[facts->data_arg];
	struct msghdr message = { .msg_iov = (void *)(uintptr_t)address, .msg_iovlen = count };

	if (facts->shape == SHAPE_MESSAGE) {
		arguments[0] = finish_plan_put(plan, &message, sizeof message);
	} else {
		arguments[0] = address;
		arguments[1] = facts->shape == SHAPE_VECTOR ? count : length;
	}
	finish_plan_add(plan, &call, (int64_t)length, tally);
}

static void advance_offset(Syscall *call, uint64_t bytes)
{
	int offset_arg = syscall_facts(call->number)->offset_arg;

	if (offset_arg && (int64_t)call->args[offset_arg] >= 0)
		call->args[offset_arg] += bytes;
}

/* The program's vector is not ours to change. So one step takes the rest of the buffer that was
 * begun, and another the whole ones that follow, as far as they lie before `goal`. */
void buffers_plan_rest(FinishPlan *plan, Syscall call, const Buffers *buffers, uint64_t done,
                       uint64_t goal, uint64_t tally)
{
	size_t next = 0;
	uint64_t start = 0;

	for (; start + buffers->parts[next].iov_len <= done; next++)
		start += buffers->parts[next].iov_len;
	advance_offset(&call, done);
	if (start < done || start + buffers->parts[next].iov_len > goal) {
		uint64_t address = (uintptr_t)buffers->parts[next].iov_base + (done - start);
		struct iovec rest = { (void *)(uintptr_t)address,
			                  MIN(start + buffers->parts[next].iov_len, goal) - done };

		add_step(plan, call, buffers->address ? finish_plan_put(plan, &rest, sizeof rest) : address,
		         1, rest.iov_len, tally);
		advance_offset(&call, rest.iov_len);
		start += buffers->parts[next++].iov_len;
	}
	size_t end = next;
	uint64_t length = 0;

	for (; end < buffers->count && start + length + buffers->parts[end].iov_len <= goal; end++)
		length += buffers->parts[end].iov_len;
	if (length > 0)
		add_step(plan, call, buffers->address + next * sizeof(struct iovec), end - next, length,
		         tally);
}
