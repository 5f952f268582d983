/* Makes frames of what JIT compilers say about their code, in perf maps and jitdump files. */
#pragma once

#include "module/jitdump/jit_function.h"
#include "symbols/base/outline.h"

/* The function that an entry's name stands for; V8's also tell its script and line. The frame
 * points into `name`, which is changed. */
SymbolFrame jit_name_frame(char *name);

/* Its name for jit_name_frame, with a Java method's demangled. Free it. */
char *jit_function_name(const JitFunction *function);

/* Sets the frame's file and line to those of an address in `function`. Free the result, which the
 * frame points into. */
char *jit_function_place(const JitFunction *function, uint64_t address, SymbolFrame *frame);

/* The lines of all of the function's code. Free it. */
Outline *jit_function_outline(const JitFunction *function);
