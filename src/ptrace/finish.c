#include "ptrace/finish.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/syscalls.h"
#include "os/memory.h"
#include "ptrace/code_cave.h"
#include "ptrace/seccomp.h"

enum { HEADER_BYTES = offsetof(FinisherFrame, steps) };

void finish_plan_init(FinishPlan *plan, const KernelRegisters *registers)
{
	uint64_t sp = kernel_registers_sp(registers);

	*plan = (FinishPlan){
		.frame.tallies = (uint64_t)kernel_registers_result(registers),
		.shared = kernel_registers_syscall(registers),
		.lowest = (sp - RED_ZONE_BYTES) / WORD_BYTES * WORD_BYTES,
		.guard_step = -1,
		.waiting_step = -1,
	};
}

uint64_t finish_plan_put(FinishPlan *plan, const void *bytes, size_t size)
{
	g_assert(size % WORD_BYTES == 0 && plan->data_size + size <= sizeof plan->data);
	plan->data_size += size;
	memcpy(plan->data + sizeof plan->data - plan->data_size, bytes, size);
	return plan->lowest -= size;
}

void finish_plan_add(FinishPlan *plan, const Syscall *call, int64_t least, uint64_t tally)
{
	g_assert(plan->step_count < FINISHER_STEPS_MOST);
	FinisherStep *step = &plan->frame.steps[plan->step_count++];

	*step = (FinisherStep){ .tally = tally, RESULT_RESTART, (int32_t)least, call->number };
	memcpy(step->args, call->args, sizeof step->args);
	plan->shared = *call;
}

void finish_plan_guard(FinishPlan *plan, int fd, bool receives, int timeout_ms)
{
	plan->frame.guard = (struct pollfd){ fd, receives ? POLLIN : POLLOUT, 0 };
	plan->guard_step = (int)plan->step_count;
	finish_plan_add(plan, &(Syscall){ SYS_poll, { 0, 1, (uint64_t)timeout_ms } }, timeout_ms != 0,
	                TALLY_NONE);
	if (!receives)
		return;
	plan->frame.waiting_bytes = 1; /* until the next step has asked */
	plan->waiting_step = (int)plan->step_count;
	finish_plan_add(plan, &(Syscall){ SYS_ioctl, { (uint64_t)fd, FIONREAD } }, 0, TALLY_NONE);
}

void finish_plan_set_deadline(FinishPlan *plan, int64_t deadline_ns)
{
	FinisherStep *guard = plan->guard_step < 0 ? NULL : &plan->frame.steps[plan->guard_step];
	if (!guard || guard->args[2] == 0 || deadline_ns == NEVER)
		return;

	guard->least = deadline_ns >= 0;
	guard->args[2] =
	    deadline_ns < 0
	        ? 0
	        : (uint64_t)CLAMP((deadline_ns - clock_now()) / MILLISECOND + 1, 1, INT_MAX);
}

/* Sets the pointers into the frame, now that its address is known. */
static void link_frame(FinishPlan *plan, uint64_t sp)
{
	FinisherFrame *frame = &plan->frame;

	frame->steps_end = plan->lowest;
	if (!frame->side_address)
		frame->side_address = sp + offsetof(FinisherFrame, unused_side);
	if (plan->guard_step >= 0)
		frame->steps[plan->guard_step].args[0] = sp + offsetof(FinisherFrame, guard);
	if (plan->waiting_step >= 0)
		frame->steps[plan->waiting_step].args[2] = sp + offsetof(FinisherFrame, waiting_bytes);
}

/* Fails on a guard page, as it must. The main thread's stack grows for PTRACE_PEEKDATA, but not for
 * process_vm_writev. */
static bool write_stack(pid_t tid, uint64_t sp, const struct iovec parts[2])
{
	struct iovec remote = { (void *)(uintptr_t)sp, parts[0].iov_len + parts[1].iov_len };

	if (process_vm_writev(tid, parts, 2, &remote, 1, 0) == (ssize_t)remote.iov_len)
		return true;
	ptrace(PTRACE_PEEKDATA, tid, remote.iov_base, NULL);
	return process_vm_writev(tid, parts, 2, &remote, 1, 0) == (ssize_t)remote.iov_len;
}

bool finish_begin(const Tracee *tracee, FinishPlan *plan, const KernelRegisters *registers)
{
	size_t frame_size = HEADER_BYTES + plan->step_count * sizeof(FinisherStep);
	uint64_t sp = plan->lowest - frame_size;
	uint64_t code = seccomp_has_user_dispatch(tracee->tid) ? 0 : code_cave_find(tracee);
	const struct iovec parts[] = {
		{ &plan->frame, frame_size },
		{ plan->data + sizeof plan->data - plan->data_size, plan->data_size },
	};
	KernelRegisters changed = *registers;

	link_frame(plan, sp);
	finisher_enter(&plan->frame, &changed, &plan->shared, code, sp);
	return code && write_stack(tracee->tid, sp, parts) &&
	       tracee_write_registers(tracee->tid, &changed);
}

static bool read_frame(pid_t tid, uint64_t pc, uint64_t sp, FinisherFrame *frame)
{
	*frame = (FinisherFrame){ 0 };
	return finisher_may_hold(pc) && memory_read(tid, sp, frame, sizeof *frame) >= HEADER_BYTES &&
	       finisher_has_frame(pc, frame->magic);
}

static bool has_code_at(pid_t tid, uint64_t pc)
{
	uint8_t found[FINISHER_BYTES];

	return memory_read_all(tid, pc - pc % PAGE_BYTES + FINISHER_OFFSET, found, sizeof found) &&
	       memcmp(found, finisher_code, sizeof found) == 0;
}

bool finish_view(pid_t tid, const KernelRegisters *registers, FinishView *view)
{
	uint64_t pc = kernel_registers_pc(registers), sp = kernel_registers_sp(registers);
	FinisherFrame frame;

	*view = (FinishView){ *registers, .progress = FINISHER_OVER };
	if (finisher_skip_last_jump(&view->registers))
		return has_code_at(tid, pc);
	if (!read_frame(tid, pc, sp, &frame))
		return false;
	view->progress = finisher_leave(&frame, &view->registers, &view->side);
	if (frame.side_address - sp >= HEADER_BYTES)
		view->side_address = frame.side_address;
	for (size_t i = 0;
	     sp + HEADER_BYTES + i * sizeof(FinisherStep) < frame.steps_end && i < FINISHER_STEPS_MOST;
	     i++)
		view->got_broken_pipe |= frame.steps[i].result == -EPIPE;
	return true;
}

void finish_undo(pid_t tid, const FinishView *view)
{
	if (view->side_address)
		memory_write_all(tid, view->side_address, &view->side, sizeof view->side);
	tracee_write_registers(tid, &view->registers);
}

void finish_view_sleeper(pid_t tid, SleepPoint *point)
{
	FinisherFrame frame;

	if (read_frame(tid, point->pc, point->sp, &frame))
		*point = (SleepPoint){ frame.call, frame.sp, frame.pc };
}

bool finish_set_pc(pid_t tid, const KernelRegisters *registers, uint64_t pc)
{
	uint64_t sp = kernel_registers_sp(registers);
	FinishView view;

	if (!finish_view(tid, registers, &view))
		return false;
	if (view.progress != FINISHER_OVER) /* so it has yet to read the PC */
		return memory_write_all(tid, sp + offsetof(FinisherFrame, pc), &pc, sizeof pc);
	kernel_registers_set_pc(&view.registers, pc);
	finish_undo(tid, &view);
	return true;
}
