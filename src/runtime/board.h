/* The memory that the runtime inside a target shares with cgattach. All zero, it is valid and
 * harmless. To cgattach, everything in it is untrusted. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "runtime/heap_board.h"

enum {
	THREAD_SLOTS = 1024, /* slot 0 is for all threads that find no other, and cannot time calls */
	OPEN_CALLS_MAX = 2048,
	TIMERS_MAX = 16384,
	EVENTS_MAX = 1 << 17,
	CELLS_MAX = 1 << 17,
	KEYS = 1 << 16,
	KEY_SHIFT = 8, /* a thread pointer's bits from here on pick its place among the keys */

	/* Each thread has its own copy of every cell, so that counting needs no lock. The odd page of
	 * a chunk keeps one thread's pages in different sets of the TLB. */
	CELLS_PER_PAGE = 512,
	SLOT_BYTES = CELLS_PER_PAGE * 8,
	CHUNK_BYTES = (THREAD_SLOTS + 1) * SLOT_BYTES,

	BIN_BITS = 4, /* a doubling of the time is this many bits of bins */
	BINS = 40 << BIN_BITS,
	TICK_BITS = 8,   /* of a fraction, in the probes' costs */
	SCALE_BITS = 32, /* likewise, in nanoseconds a tick */
};

/* What a stub asks of the runtime: these bits, below the number of a cell. */
enum {
	HOOK_COUNT = 1 << 0,
	HOOK_ENTER = 1 << 1, /* a function with hooks at its exits is entered */
	HOOK_TIME = 1 << 2,  /* these two keep a timer's number in the next cell */
	HOOK_FRAME = 1 << 3,
	HOOK_START = 1 << 4,
	HOOK_STOP = 1 << 5,
	HOOK_LOAD = 1 << 6, /* the dynamic loader has changed the list of libraries */
	HOOK_LEAVE = 1 << 7,
	HOOK_TAIL = 1 << 8,      /* it leaves for a function that has no hooks */
	HOOK_HAND_OVER = 1 << 9, /* it jumps to one that has, and its call ends when that one's does */
	HOOK_ROLE_SHIFT = 10,    /* at an entry, its HeapRole */
	HOOK_BITS = HOOK_ROLE_SHIFT + ROLE_BITS,
	HOOK_ROLES = (1 << HOOK_BITS) - (1 << HOOK_ROLE_SHIFT),
	REQUEST_BOUNDS = 1 << HOOK_BITS, /* not a hook: see HeapSlot */
};

typedef enum { GATE_SHUT, GATE_OPEN, GATE_PASSED } Gate;

/* One thread's calls of one function. Times are nanoseconds. */
typedef struct {
	_Atomic uint64_t calls; /* written last */
	uint64_t cell;
	uint64_t tail_calls;
	int64_t sum, inclusive, exclusive, min, max;
	uint64_t frame_began;
	uint32_t bins[BINS]; /* they wrap round */
} Timer;

typedef struct {
	uint64_t sp; /* at the return address */
	uint64_t began;
	int64_t overhead, accounted, inclusive; /* the thread's and the timer's, as they were then */
	uint64_t timer;
} OpenCall;

typedef struct {
	uint64_t busy_sp; /* unless 0, a hook that was called from here is at work */
	uint64_t handed_sp;
	uint64_t depth;
	int64_t overhead;  /* of all its timed calls so far */
	int64_t accounted; /* the sum of their exclusive times */
	OpenCall calls[OPEN_CALLS_MAX];
} ThreadSlot;

/* A slow call, or a frame. */
typedef struct {
	_Atomic uint64_t serial; /* 1 more than its position, once the rest is written */
	uint64_t began, key, sp;
	int64_t duration_ns;
	uint32_t hook; /* its cell, and HOOK_TIME or HOOK_FRAME */
	int32_t pid;
} Event;

typedef struct {
	/* Set by cgattach. Times without a unit are ticks of the processor's counter. */
	int64_t scale;                  /* nanoseconds a tick */
	int64_t inner_cost, outer_cost; /* what timing adds to a call's own time, and to its caller's */
	int64_t slow_ns;
	_Atomic uint64_t gate;

	/* A thread with a request waits until it is answered, but only while `listens_until` is kept
	 * ahead of the clock. */
	_Alignas(64) _Atomic uint64_t listens_until;
	_Atomic uint64_t requests; /* HOOK_ and REQUEST_ bits */
	_Atomic uint64_t asked, answered;
	_Atomic uint64_t gave_up;

	_Alignas(64) _Atomic uint64_t slots_taken, timers_taken;
	_Atomic uint64_t events_written, events_read, events_lost;

	Event events[EVENTS_MAX];
	Timer timers[TIMERS_MAX];
	ThreadSlot threads[THREAD_SLOTS];
	HeapSlot heap_slots[THREAD_SLOTS];
	HeapBoard heap;
	/* For a process with one thread, whose stubs need not find out which it is. */
	_Alignas(SLOT_BYTES) uint64_t solo_cells[CELLS_MAX];
	char chunks[];
} Board;

/* Private to a process, and all zero again in a child that it forks. */
typedef struct {
	_Atomic uint64_t keys[KEYS]; /* thread pointers */
	uint64_t offsets[KEYS];      /* of their slots within a chunk */
	Board *board;                /* NULL turns the runtime off */
	int64_t pid;                 /* as cgattach knows the process */
	uint64_t stand_in;           /* the thread pointer of a thread that has none yet */
} ThreadTable;

/* The runtime's ELF entry point is at these. */
typedef struct {
	uint64_t table;
	char hook[]; /* code: it takes its argument on the stack, and changes no register or flag */
} RuntimeEntry;

/* From the start of the chunks, in slot 0. */
static inline uint64_t cell_offset(uint64_t cell)
{
	return cell / CELLS_PER_PAGE * CHUNK_BYTES + cell % CELLS_PER_PAGE * 8;
}

static inline uint32_t bin_of(uint64_t ns)
{
	if (ns < 1 << BIN_BITS)
		return (uint32_t)ns;
	int shift = 63 - __builtin_clzll(ns) - BIN_BITS;
	uint64_t bin = ((uint64_t)shift << BIN_BITS) + (ns >> shift);

	return bin < BINS ? (uint32_t)bin : BINS - 1;
}

/* The least time in a bin, which may be BINS. */
static inline int64_t bin_start(uint32_t bin)
{
	uint32_t shift = bin >> BIN_BITS ? (bin >> BIN_BITS) - 1 : 0;

	return (int64_t)(bin - (shift << BIN_BITS)) << shift;
}

static inline uint64_t ticks_now(void)
{
	return __builtin_ia32_rdtsc();
}
