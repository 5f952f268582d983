/* Sends a stopped thread into the finisher (arch/finisher.h), and takes it out again. Each change
 * takes effect with one write of the registers, so the count is true whenever we may die. */
#pragma once

#include "arch/finisher.h"
#include "ptrace/tracee.h"

enum { FINISH_DATA_BYTES = 128 };

/* The calls that make up the rest of a call, and the data that they point to. */
typedef struct {
	FinisherFrame frame;
	size_t step_count;
	Syscall shared; /* has the arguments that all steps share */
	/* The last bytes of `data` will lie at `lowest`, below the thread's red zone. */
	uint8_t data[FINISH_DATA_BYTES];
	size_t data_size;
	uint64_t lowest;
	int guard_step, waiting_step; /* the steps that point into the frame; or -1 */
} FinishPlan;

/* Starts a plan with no steps, for a thread that has just returned from a call. */
void finish_plan_init(FinishPlan *plan, const KernelRegisters *registers);

/* Adds data for a step to point to. Returns the address that the bytes will have in the target. */
uint64_t finish_plan_put(FinishPlan *plan, const void *bytes, size_t size);

/* Adds a step. If it returns less than `least`, the later steps are skipped. */
void finish_plan_add(FinishPlan *plan, const Syscall *call, int64_t least, uint64_t tally);

/* Adds steps that wait until a socket is ready, for at most `timeout_ms` as poll takes it, and end
 * the list if the connection has failed. With a timeout of 0, the next step need not be ready. */
void finish_plan_guard(FinishPlan *plan, int fd, bool receives, int timeout_ms);

/* Has the guard give up waiting at this time, which is negative if it is not known. */
void finish_plan_set_deadline(FinishPlan *plan, int64_t deadline_ns);

/* Sends the thread into the finisher. False if there is no room for the code or its frame, or the
 * thread has syscall user dispatch on. */
bool finish_begin(const Tracee *tracee, FinishPlan *plan, const KernelRegisters *registers);

/* A thread in the finisher, as its program would see it if the finisher ended now. */
typedef struct {
	KernelRegisters registers;
	FinisherProgress progress;
	bool got_broken_pipe;
	uint64_t side_address;
	uint32_t side;
} FinishView;

/* False if a thread with these registers is not in the finisher. */
bool finish_view(pid_t tid, const KernelRegisters *registers, FinishView *view);

/* Takes the thread out of the finisher, leaving it as the view shows it. */
void finish_undo(pid_t tid, const FinishView *view);

/* Turns the point of a thread that sleeps in the finisher into that of the original call. */
void finish_view_sleeper(pid_t tid, SleepPoint *point);

/* Changes where a stopped thread goes on after the finisher. False if it is not in there. */
bool finish_set_pc(pid_t tid, const KernelRegisters *registers, uint64_t pc);
