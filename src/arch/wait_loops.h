/* Recognises code in which a thread waits, in a function that has no name. */
#pragma once

#include "arch/code.h"

typedef enum {
	WAIT_CODE_NONE,
	WAIT_CODE_SPINS,      /* its innermost loop is that of a `pause` */
	WAIT_CODE_SPIN_CALL,  /* a direct call from such a loop, which may lead to real work */
	WAIT_CODE_SLEEPS,     /* the futex wait, with no timeout, of a function that spins first */
	WAIT_CODE_READS_CLOCK /* in a function that only reads the time-stamp counter */
} WaitCode;

/* What the instruction that holds `address` does. Sets `callee` for WAIT_CODE_SPIN_CALL. */
WaitCode wait_code_at(const Code *function, uint64_t address, uint64_t *callee);

/* Whether the function has no call and no indirect jump, and leaves by at most one jump. Sets
 * `tail_callee` to that jump's target, or to 0. */
bool code_is_leaf(const Code *function, uint64_t *tail_callee);
