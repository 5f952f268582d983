/* The part of the shared memory that records allocations. */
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
	GC_CALLS_MAX = 8,
};

/* The type of a garbage collector's block is one of these, or else a word of its runtime's: a tag
 * in Julia; in D the address of a TypeInfo, plus 1 for an array. */
enum {
	GC_TYPE_UNKNOWN,
	GC_TYPE_BUFFER,  /* plain memory that belongs to some object */
	GC_TYPE_PENDING, /* it comes in the thread's next HEAP_GC_TYPE */
};

typedef enum {
	HEAP_ALLOCATED,
	HEAP_FREED,        /* posted just before the free */
	HEAP_KEPT,         /* takes back the HEAP_FREED of a realloc that failed */
	HEAP_GC_ALLOCATED, /* this and the next have a type in place of the address */
	HEAP_GC_TYPE,
	HEAP_TAKEN, /* cgattach has read the record out of order */
	/* Never in the ring: */
	HEAP_EXITED,   /* the process has exited */
	HEAP_REPLACED, /* the process has exec'd */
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

/* The caller's registers as they will be after the allocator returns. Its stack follows, and
 * then any copy of its interpreter's frames. */
typedef struct {
	uint64_t key;
	uint64_t weight; /* the bytes that it stands for; an empty block counts as one */
	uint64_t sp, pc;
	uint64_t saved[HEAP_SAVED_REGISTERS]; /* R15 down to R12, RBX and RBP */
	uint64_t size, frames_size;
} HeapStack;

typedef struct {
	uint64_t bytes, blocks;
} HeapTotal;

typedef struct {
	/* The outermost call of an allocator that is under way, unless `sp` is 0. */
	uint64_t sp, returns_to, stub;
	uint64_t role, argument, size;
	uint64_t jump;      /* the HOOK_TAIL_ bit, if it has made a tail call */
	uint64_t header;    /* the bytes that a wrapper added to the size when it called malloc */
	uint64_t is_for_gc; /* a collector's allocator has made the call, and counts the block */

	/* The call that was open when the one above began. If it still returns, it was not abandoned
	 * but interrupted by a signal. */
	uint64_t displaced_sp, displaced_returns_to;

	/* The thread's allocated bytes are cut into strata, and one byte of each is sampled. */
	uint64_t random, stratum, until_pick, after_pick;

	/* The readable part of the thread's stack. The thread sets `asking_sp` to ask for it. */
	uint64_t stack_low, stack_top;
	_Atomic uint64_t asking_sp, has_bounds;
	int64_t pid;
	uint64_t has_asked_elsewhere; /* it last asked from another stack, so its runtime was running */

	struct SentCodes *sent_codes; /* python.c's; NULL until the thread has Python frames */

	HeapTotal totals[HEAP_CLASSES];
	HeapTotal gc_total; /* the part of those that a garbage collector allocated */
} HeapSlot;

/* A call of a garbage collector's allocator that is under way. */
typedef struct {
	uint64_t size, type;
	uint64_t old_size;
	uint64_t adds_rounding; /* the runtime counts what malloc gives, not what it asked for */
	uint64_t size_at;       /* unless 0, where the call will store the size */
	/* Unless 0, a block of D's that it may grow in place. Then `size_at` is where its pool counts
	 * free pages, and `old_size` is that count. */
	uint64_t resized, may_move;
	uint64_t sp, returns_to;
} GcCall;

typedef struct {
	uint64_t depth;
	uint64_t untagged;    /* the object whose type is pending, or 0 */
	uint64_t collections; /* the process's, when that was allocated */
	GcCall calls[GC_CALLS_MAX];
} GcSlot;

typedef struct {
	/* Set by cgattach. Strata grow from the least to the most; a most of 0 records all stacks. */
	uint64_t least_stratum, most_stratum;
	uint64_t tracks_frees, seed;
	_Atomic int64_t unsampled;   /* how many more blocks get stacks before sampling begins */
	_Atomic uint64_t is_stalled; /* a record was lost while tracking frees; post no more */
	_Atomic uint64_t is_closed;  /* the recording is over, so a record without room is no loss */

	ShmRing ring;
	_Alignas(64) _Atomic uint64_t lost_stacks;
	_Atomic uint64_t unfollowed; /* calls whose return was never seen */
	_Atomic uint64_t reentered; /* calls that overlapped another of their thread's, and were lost */
	_Atomic uint64_t slotless;  /* calls by threads without a slot */
	_Atomic uint64_t gc_grown;  /* bytes that D's blocks gained in place */
} ShmHeap;

enum { HEAP_STACK_AT = sizeof(HeapRecord) + sizeof(HeapStack) }; /* in a record */
_Static_assert((int)HEAP_STACK_AT <= RING_SPARE_BYTES, "a record's header does not wrap round");

static inline uint32_t heap_class(uint64_t size)
{
	return size ? (uint32_t)(64 - __builtin_clzll(size)) % HEAP_CLASSES : 0;
}
