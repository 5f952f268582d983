/* Recognises calls, PLT stubs and system calls in x86-64 machine code. */
#pragma once

#include "arch/code.h"

/* Whether `code` starts with what a signal handler returns to. */
bool code_returns_from_signal(const Code *code);

enum { CALL_MAX_BYTES = 8 };

typedef enum { CALL_NONE, CALL_DIRECT, CALL_INDIRECT } CallKind;

/* Whether `code` ends with a call instruction. Sets `target` for a direct one. */
CallKind code_ending_call(const Code *code, uint64_t *target);

/* Whether the loop that follows a retpoline's call, to which nothing returns, is at this offset. */
bool code_is_speculation_trap(const Code *code, size_t offset);

/* The target of `code` if that is nothing but a direct jump; else 0. */
uint64_t code_only_jump(const Code *code);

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
