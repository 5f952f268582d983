/* What the parts of the runtime know of a hook's call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/board.h"

#pragma GCC visibility push(hidden)

/* The stack as the runtime's entry leaves it. */
typedef struct {
	uint64_t saved[HEAP_SAVED_REGISTERS];
	uint64_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, flags, rax;
	uint64_t stub, hook;
	uint64_t red_zone[16];
	uint64_t target[]; /* at the target's own SP */
} Frame;

typedef struct {
	Board *board;
	uint64_t offset; /* of the thread's slot within a chunk */
	ThreadSlot *thread;
	uint64_t cell, sp;
} Call;

extern ThreadTable *const runtime_entry;
void runtime_hook(const Frame *frame);

/* Waits until cgattach has answered, or has stopped listening. */
void runtime_ask(Board *board, uint64_t request);

/* At the entry of a function with ROLE_REMAP. */
void heap_remap(Board *board, const Frame *frame);

/* At an allocator's entry, and at an exit with the SP of the thread's open or ousted call. */
void heap_enter(const Call *call, const Frame *frame);
void heap_leave(const Call *call, const Frame *frame);

#pragma GCC visibility pop

static inline HeapRole hook_role(uint64_t hook)
{
	return (hook & HOOK_ROLES) >> HOOK_ROLE_SHIFT;
}

static inline uint64_t thread_pointer(void)
{
	uint64_t pointer;

	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}
