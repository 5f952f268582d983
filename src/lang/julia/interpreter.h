/* The frames of Julia's interpreter, which runs top-level statements that have no loop, and methods
 * under --compile=min. */
#pragma once

#include "lang/julia/code.h"

/* The interpreter's state lies within this many words of the low end of its frame. */
enum { JULIA_STATE_WORDS = 24 };

typedef struct {
	uint64_t sp;
	uint64_t words[JULIA_STATE_WORDS];
} JuliaStackPiece;

/* Names the frame of a function with JULIA_ROLE_INTERPRET. False if its state is not there, or its
 * code has been freed since. `statement` is as for julia_correct_top_level. */
bool julia_interpreter_frame(JuliaHeap *heap, JuliaCatalog *catalog, const JuliaStackPiece *piece,
                             JuliaPlace statement, NamedFrame *frame);
