/* Has a stopped thread make a system call for us. */
#pragma once

#include "ptrace/tracee.h"

typedef enum {
	INJECT_DONE,     /* the thread is at a stop again, on its way to take signals */
	INJECT_DEFERRED, /* a signal came first */
	INJECT_FAILED,   /* the thread has ended, or its code cannot be written */
} InjectOutcome;

/* Makes the call from `cave`: CODE_CAVE_BYTES of unused code that are put back afterwards. If we
 * die meanwhile, the thread goes on by itself. `result` is the kernel's. A thread that has left its
 * stop without making the call becomes TRACEE_FREE, and its next stop is handled as any other. */
InjectOutcome inject_call(Tracee *tracee, uint64_t cave, const Syscall *call, int64_t *result);
