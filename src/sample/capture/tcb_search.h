/* Finds threads' control blocks in a target's memory, without stopping them. `tid` is a living
 * thread of the target. Each function is false if it finds none, and `tcb` is then undefined. */
#pragma once

#include "arch/tcb.h"

/* The TCB at a thread pointer, which may be 0. */
bool tcb_search_at(pid_t tid, uint64_t address, Tcb *tcb);

/* The TCB of `tid` itself, if the thread has told the kernel of the list of robust mutexes in it.
 * Every thread of glibc does so as it starts. */
bool tcb_search_by_robust_list(pid_t tid, Tcb *tcb);

/* The TCB of the thread that knows itself by `own_tid`, at the top of the stack that holds `sp`.
 * Reads no further than `*end`, or the first page that cannot be read, and sets `*end` to how far
 * it came. */
bool tcb_search_above(pid_t tid, pid_t own_tid, uint64_t sp, uint64_t *end, Tcb *tcb);

/* The TCB of the thread that the call waits for, if it is the wait of a pthread_join. */
bool tcb_search_joined(pid_t tid, const Syscall *call, Tcb *tcb);
