/* The part of the board that tells of allocations. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "agent/ring.h"

enum {
	HEAP_CLASSES = 64,
	HEAP_RING_BYTES = 8 << 20, /* once it has grown */
	HEAP_STACK_MAX = 512 << 10,
	HEAP_GRANULE = 16,
	HEAP_HEADER_MAX = 256,
	HEAP_SAVED_REGISTERS = 6,
};

typedef enum {
	HEAP_ALLOCATED,
	HEAP_FREED, /* is about to be */
	HEAP_KEPT,  /* by a realloc that failed, after HEAP_FREED */
	HEAP_TAKEN, /* cgattach has read it out of turn */
	/* Never in the ring: */
	HEAP_ENDED,    /* the process, or its program */
	HEAP_UNWATCHED /* some frees were not seen */
} HeapKind;

typedef struct {
	_Atomic uint64_t serial; /* 1 more than its position, once the rest is written */
	uint64_t ticks;          /* 0 if the thread has no clock */
	uint64_t address, size;
	uint32_t length;       /* with the HeapStack that may follow */
	uint16_t kind, header; /* as in HeapSlot */
	uint32_t slot;
	int32_t pid;
} HeapRecord;

/* As the allocator's caller has it after the return. Its `size` bytes follow. */
typedef struct {
	uint64_t key;
	uint64_t weight; /* bytes, with a block of none taken to have one */
	uint64_t sp, pc;
	uint64_t saved[HEAP_SAVED_REGISTERS]; /* R15 down to R12, RBX and RBP */
	uint64_t size;
} HeapStack;

typedef struct {
	uint64_t bytes, blocks;
} HeapTotal;

typedef struct {
	/* The outermost call of an allocator that is under way, unless `sp` is 0. */
	uint64_t sp, returns_to, stub;
	uint64_t role, argument, size;
	uint64_t jump;   /* HOOK_TAIL or HOOK_HAND_OVER, if another function is to return for it */
	uint64_t header; /* what it added to the size when it called malloc, as a wrapper may */

	/* A call that gave way to another. If it returns all the same, a signal interrupted it. */
	uint64_t displaced_sp, displaced_returns_to;

	/* Its bytes are cut into strata, and one in each is picked at random. */
	uint64_t random, stratum, until_pick, after_pick;

	/* Between these its stack can be read. cgattach sets them when `asking_sp` is set. */
	uint64_t stack_low, stack_top;
	_Atomic uint64_t asking_sp, has_bounds;
	int64_t pid;

	HeapTotal totals[HEAP_CLASSES];
} HeapSlot;

typedef struct {
	/* Set by cgattach. Strata grow from the least to the most; 0 for that records every stack. */
	uint64_t least_stratum, most_stratum;
	uint64_t tracks_frees, seed;
	_Atomic int64_t unsampled;   /* so many more blocks get their stacks before sampling begins */
	_Atomic uint64_t is_stalled; /* a record was lost with frees tracked, so no more are made */
	_Atomic uint64_t is_closed;  /* the recording is over, so a record without room is no loss */

	ShmRing ring;
	_Alignas(64) _Atomic uint64_t lost_stacks;
	_Atomic uint64_t unfollowed; /* calls whose return was never seen */
	_Atomic uint64_t reentered; /* calls that overlapped another of their thread's, and were lost */
	_Atomic uint64_t slotless;  /* calls by threads without a slot */
} ShmHeap;

enum { HEAP_STACK_AT = sizeof(HeapRecord) + sizeof(HeapStack) }; /* in a record */
_Static_assert((int)HEAP_STACK_AT <= RING_SPARE_BYTES, "a record's header does not wrap round");

static inline uint32_t heap_class(uint64_t size)
{
	return size ? (uint32_t)(64 - __builtin_clzll(size)) % HEAP_CLASSES : 0;
}
