/* Infers a function's stack frame from its machine code, where unwind tables leave that open. */
#pragma once

#include "arch/code.h"

/* The frame of a function just before one of its instructions runs. */
typedef struct {
	int32_t depth;    /* bytes from SP up to the return address */
	int32_t fp_depth; /* bytes from FP up to the return address; -1 unless FP marks this frame */
} FrameShape;

/* Follows every path from the function's entry at the start of `code` to `address`. False if none
 * gets there, or if SP moves by an amount known only at run time (alloca, over-alignment). */
bool code_frame_shape(const Code *code, uint64_t address, FrameShape *shape);

typedef enum {
	EXIT_UNKNOWN, /* also when the function leaves through its frame pointer */
	EXIT_RETURNS,
	EXIT_NEVER, /* it goes straight to a system call that ends the thread */
} ExitKind;

/* How a function gets from one of its instructions back to its caller. */
typedef struct {
	ExitKind kind;
	int32_t depth;   /* bytes from SP up to the return address */
	int32_t fp_slot; /* bytes from SP up to the caller's FP; -1 if that is in the register */
	bool after_syscall;
} FrameExit;

/* Follows every path on from `address`, so the function's start need not be known. */
FrameExit code_frame_exit(const Code *code, uint64_t address);
