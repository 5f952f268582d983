/* Room for our code in a process, without a system call: the rest of the last page of the vDSO's
 * code, or else of the dynamic loader's or the program's. The cave holds the finisher, then
 * CODE_CAVE_BYTES for an injected call. */
#pragma once

#include "ptrace/tracee.h"

enum { CODE_CAVE_BYTES = 128 };

/* The finisher's address in the process of a stopped thread. The code is written on first use, and
 * stays for good, since a thread may be in it when tracing ends. 0 if there is no room. */
uint64_t code_cave_find(const Tracee *tracee);

/* Opens a process's memory so that its code can be written too. Negative on failure. */
int code_cave_open_memory(pid_t tid);

/* Opens that memory for a single write. */
bool code_cave_write(pid_t tid, uint64_t address, const void *bytes, size_t size);
