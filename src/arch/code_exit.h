/* Finds a function's caller without an unwind table, by following its code on to where it returns.
 * Whatever the function did to SP, its own code must undo that, so its start need not be known. */
#pragma once

#include "arch/symbolic.h"

typedef enum {
	EXIT_UNKNOWN,
	EXIT_RETURNS,
	EXIT_JUMPS, /* it goes on beyond the code, or at an address that only a sample can give */
	EXIT_NEVER, /* it ends the thread, as the first frame of a thread or a fiber does */
} ExitKind;

typedef struct {
	ExitKind kind;
	bool is_certain;   /* the path to it assumes nothing of a callee or an indirect jump */
	bool guesses_jump; /* the path assumes where an indirect jump leads */
	bool after_syscall;
	bool dispatches; /* it can come to a jump by a table with SP as it is now */
	/* Once it has returned or jumped, in terms of those at `address`. */
	Expression registers[REGISTER_COUNT];
} FrameExit;

/* `is_in_call` if `address` is a return address, so that the thread may never get there. */
FrameExit code_frame_exit(const Code *code, uint64_t address, bool is_in_call);

/* The exit of code that runs straight from its first byte to a return or a jump, which may be made
 * by a retpoline; else unknown. */
FrameExit code_epilogue_exit(const Code *code);

/* Bytes from SP up to the word from which a return restores a register: for the PC, up to the
 * return address. -1 if there is no such word at a fixed distance. */
int32_t frame_exit_slot(const FrameExit *exit, int number);
