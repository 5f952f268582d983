/* The generated functions that a process's jitdump files tell of. Any thread may ask for them. */
#pragma once

#include "module/jitdump/jit_function.h"
#include "module/jitdump_files.h"

/* The function that was at `address` at a time of CLOCK_MONOTONIC, or NULL. Unref it. This first
 * reads what the files have gained, unless they were read after that time. */
JitFunction *jitdump_find(Jitdump *dump, uint64_t address, int64_t time_ns);

/* The function there as of the last reading; NULL rather than wait for another thread. */
JitFunction *jitdump_peek(Jitdump *dump, uint64_t address);

void jitdump_refresh(Jitdump *dump);

/* Whether the files have ever had a function. Sets `warning` to what is wrong with them, or to
 * NULL. Free that. */
bool jitdump_status(Jitdump *dump, char **warning);
