/* Questions about x86-64 machine code that unwind tables leave open. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
	const uint8_t *bytes;
	size_t size;
	uint64_t address; /* of bytes[0] */
} Code;

/* Empty for NULL. */
static inline Code code_over(GBytes *bytes, uint64_t address)
{
	return bytes ? (Code){ g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), address }
	             : (Code){ NULL, 0, address };
}

/* The frame of a function just before one of its instructions runs. */
typedef struct {
	int32_t depth;    /* bytes from SP up to the return address */
	int32_t fp_depth; /* bytes from FP up to the return address; -1 unless FP marks this frame */
} FrameShape;

/* Follows every path from the function's entry at the start of `code` to `address`. False if none
 * gets there, or if SP moves by an amount known only at run time (alloca, over-alignment). */
bool code_frame_shape(const Code *code, uint64_t address, FrameShape *shape);

typedef enum {
	EXIT_UNKNOWN, /* also when the function leaves through its frame pointer */
	EXIT_RETURNS,
	EXIT_NEVER, /* it goes straight to a system call that ends the thread */
} ExitKind;

/* How a function gets from one of its instructions back to its caller. */
typedef struct {
	ExitKind kind;
	int32_t depth;   /* bytes from SP up to the return address */
	int32_t fp_slot; /* bytes from SP up to the caller's FP; -1 if that is in the register */
	bool after_syscall;
} FrameExit;

/* Follows every path on from `address`, so the function's start need not be known. */
FrameExit code_frame_exit(const Code *code, uint64_t address);

/* Whether `code` starts with what a signal handler returns to. */
bool code_returns_from_signal(const Code *code);

enum { CALL_MAX_BYTES = 8 };

typedef enum { CALL_NONE, CALL_DIRECT, CALL_INDIRECT } CallKind;

/* Whether `code` ends with a call instruction. Sets `target` for a direct one. */
CallKind code_ending_call(const Code *code, uint64_t *target);

/* For a PLT stub at the start of `code`, the address of the slot that it jumps through, or 0. */
uint64_t code_stub_slot(const Code *code);

/* Looks past the address `after` for code that calls a function with this constant as its third
 * argument. Returns the address of the constant's four bytes, or 0. */
uint64_t code_find_third_argument(const Code *code, uint64_t after, uint32_t value);

/* Whether these two bytes are the instruction that makes a system call. */
bool code_is_syscall(const uint8_t *bytes);

/* The number of the system call that `code` ends in, if that is loaded just before; else -1. */
int64_t code_ending_syscall(const Code *code);
enum { NUMBERED_SYSCALL_BYTES = 7 };
