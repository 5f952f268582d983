/* The finisher: code in a target with which a thread finishes a system call that a stop cut short.
 *
 * It makes a short list of calls, the steps, and adds what they return to the count so far. Then it
 * restores the registers and goes on after the original call. All of its state is in a frame below
 * the red zone. So the thread needs no tracer meanwhile, and any tracer can tell its progress. */
#pragma once

#include <poll.h>

#include "arch/registers.h"

enum {
	FINISHER_BYTES = 192,
	FINISHER_OFFSET = 3760, /* within its page; this rules out most addresses at a glance */
	FINISHER_STEP_ARGS = 4, /* the last two arguments are the same for all steps */
	FINISHER_STEPS_MOST = 5,
};

/* What a step's result is multiplied by before it is added up. */
#define TALLY_NONE UINT64_C(0)
#define TALLY_RESULT UINT64_C(1)
#define TALLY_SIDE (UINT64_C(1) << 32) /* a second count, which is stored at `side_address` */

typedef struct {
	uint64_t args[FINISHER_STEP_ARGS];
	uint64_t tally;
	int32_t result; /* RESULT_RESTART until it has been made */
	int32_t least;  /* a smaller result makes this step the last */
	int64_t number;
} FinisherStep;

/* SP points here, and the steps follow. */
typedef struct {
	uint64_t magic;
	Syscall call; /* the original one */
	uint64_t pc, sp, flags;
	uint64_t cursor_register; /* the program's value of the register that points to the step */
	uint64_t tallies;         /* before the first step */
	uint64_t side_address;
	/* No further step is made once a poll has found an error and a hang-up here, unless data waits
	 * to be read. A call that had moved nothing yet would take that error from the socket. */
	struct pollfd guard;
	int32_t waiting_bytes;
	uint32_t unused_side;
	uint64_t steps_end;
	FinisherStep steps[FINISHER_STEPS_MOST];
} FinisherFrame;

typedef enum {
	FINISHER_GOES_ON,    /* its steps went well so far, and there are more */
	FINISHER_BROKEN_OFF, /* a signal or a stop may have ended its latest step early */
	FINISHER_DONE,       /* its last step has just gone well */
	FINISHER_OVER,       /* a step has failed, or it is on its way out */
} FinisherProgress;

extern const uint8_t finisher_code[FINISHER_BYTES];

static inline bool finisher_may_hold(uint64_t pc)
{
	return pc % PAGE_BYTES - FINISHER_OFFSET < FINISHER_BYTES;
}

/* Whether a thread with this PC, and this word at SP, is in the finisher and has its frame. */
bool finisher_has_frame(uint64_t pc, uint64_t first_word);

/* For a thread with `registers` that has just returned from the original call: saves them in the
 * frame, and changes them so that the thread runs the finisher at `code` with its frame at `sp`. */
void finisher_enter(FinisherFrame *frame, KernelRegisters *registers, const Syscall *shared,
                    uint64_t code, uint64_t sp);

/* Changes the registers of a thread in the finisher to what they would be if it ended now, and
 * gives the second count. */
FinisherProgress finisher_leave(FinisherFrame *frame, KernelRegisters *registers, uint32_t *side);

/* The same for the only instruction at which the frame is gone. False if it is not at that one. */
bool finisher_skip_last_jump(KernelRegisters *registers);

/* For an unwinder: sets the registers to those of the program's own call. */
void finisher_unwind(const FinisherFrame *frame, Registers *registers);
