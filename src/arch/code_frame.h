/* Infers a function's stack frame from its machine code, where unwind tables leave that open. */
#pragma once

#include "arch/code.h"

/* The frame of a function just before one of its instructions runs. */
typedef struct {
	int32_t depth;    /* bytes from SP up to the return address */
	int32_t fp_depth; /* bytes from FP up to the return address; -1 unless FP marks this frame */
} FrameShape;

/* Follows every path from the function's entry at the start of `code` to `address`. False if none
 * gets there, or if SP moves by an amount known only at run time (alloca, over-alignment). In the
 * second case it still sets `fp_depth`. */
bool code_frame_shape(const Code *code, uint64_t address, FrameShape *shape);
