/* The thread control block (TCB): the C library's record of a thread, at its thread pointer. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "arch/registers.h"

enum { TCB_BYTES = 0x700 }; /* all that is read of one; glibc's is longer, and musl's shorter */

typedef struct {
	uint64_t address; /* 0 for none */
	pid_t own_tid;    /* in the thread's pid namespace */
	bool is_musl;
	uint64_t stack_low, stack_top; /* 0 for a main thread, whose stack the kernel made */
} Tcb;

/* `words` are the `count` that could be read at `address`. False unless they are the TCB of a
 * living thread of glibc or musl. */
bool tcb_parse(const uint64_t *words, size_t count, uint64_t address, Tcb *tcb);

/* In a whole TCB of glibc, the index of the word in which pthread_setspecific has stored `value`,
 * or 0. It is the same in every thread, and the word before it changes when the key is reused. */
size_t tcb_find_specific(const uint64_t *words, uint64_t address, uint64_t value);

/* Whether pthread_join would wait for this thread at that futex. */
bool tcb_is_joined_at(const Tcb *tcb, uint64_t futex);

static inline bool tcb_stack_holds(const Tcb *tcb, uint64_t sp)
{
	return sp >= tcb->stack_low && sp < tcb->stack_top;
}
