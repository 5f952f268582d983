/* Turns the unwound chain of a Julia process into the one that is shown. */
#pragma once

#include "lang/julia/process.h"
#include "module/snapshot.h"

/* What julia_weave needs of the moment of a sample, besides its stack. */
typedef struct JuliaCapture JuliaCapture;

/* For a thread that stands still. `chain` is NULL unless it was unwound live. */
JuliaCapture *julia_capture(const JuliaProcess *process, pid_t tid, const CallChain *chain);
void julia_capture_free(JuliaCapture *captured);

/* `captured` may be NULL. */
void julia_weave(JuliaProcess *process, const JuliaCapture *captured, CallChain *chain);
