/* Room for our code in a process, without a system call: the rest of the last page of the vDSO's
 * code, or else of the dynamic loader's or the program's. It holds the finisher, and after that
 * CAVE_BYTES for an injected call. */
#pragma once

#include "ptrace/tracee.h"

enum { CAVE_BYTES = 128 };

/* The finisher's address in the process of a stopped thread. It is put there if it is not yet, and
 * stays for good, since a thread may be in it when tracing ends. 0 if there is no room for it. */
uint64_t cave_find(const Tracee *tracee);

/* Opens a process's memory so that its code can be written too. Negative on failure. */
int cave_open_memory(pid_t tid);

/* For a single write to it. */
bool cave_write_code(pid_t tid, uint64_t address, const void *bytes, size_t size);
