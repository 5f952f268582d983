/* The layout of the memory that the agent shares with cgattach, which trusts nothing in it.
 *
 * It is a memory file: a Shm, and then blocks, which are added on demand and never freed. A target
 * maps only a prefix of the file, called a view. When that is too small, cgattach maps a larger
 * view elsewhere. The old one stays, so addresses in it stay valid.
 *
 * A cell is a 64-bit counter. Each thread has its own copy, so counting needs no lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/shm_heap.h"
#include "module/runtime/copy_guide.h"
#include "module/runtime/task_layout.h"

enum {
	SHM_BYTES_MAX = 256 << 20,
	THREADS_MAX = 1023, /* in one process */
	TASK_BUCKETS = 64,
	TASKS_PER_BUCKET = 64,
	OPEN_CALLS_MAX = 2048,
	OPEN_CALLS_PER_BLOCK = 32,
	CELLS_MAX = 1 << 17,
	CELLS_PER_BLOCK = 512,
	EVENT_RING_BYTES = 8 << 20, /* once it has grown */
	AREAS_MAX = 511,
	SHM_TRACER_MASK = (1 << 30) - 1, /* the bits of a robust futex that name its owner */

	/* The hash of a thread pointer is the top KEY_BITS of its product with this factor, which
	 * spreads the usual distances between stacks evenly. */
	KEY_FACTOR = 0x1d0c4863,
	KEY_BITS = 12,
	KEYS = 1 << KEY_BITS,

	BIN_BITS = 4, /* the histogram of times has 2^BIN_BITS bins for each doubling */
	BINS = 40 << BIN_BITS,
	TICK_BITS = 8,   /* fractional bits of the probes' costs, which are in TSC ticks */
	SCALE_BITS = 32, /* fractional bits of `scale` */
};

/* A stub passes the agent a hook word: these bits, and above them the number of a cell. */
enum {
	HOOK_COUNT = 1 << 0,
	HOOK_ENTER = 1 << 1, /* a function with hooks at its exits is entered */
	HOOK_TIME = 1 << 2,  /* this and HOOK_FRAME keep their Timer's address in the next cell */
	HOOK_FRAME = 1 << 3,
	HOOK_START = 1 << 4,
	HOOK_STOP = 1 << 5,
	HOOK_LOAD =
	    1 << 6, /* the loader has changed the libraries; with HOOK_LEAVE, code is compiled */
	HOOK_LEAVE = 1 << 7,
	HOOK_TAIL_UNHOOKED = 1 << 8, /* with HOOK_LEAVE: a tail call of a function without hooks */
	HOOK_TAIL_HOOKED = 1 << 9,   /* a tail call of one with hooks, which ends both calls */
	HOOK_ROLE_SHIFT = 10,        /* at an entry, the function's Role */
	HOOK_BITS = HOOK_ROLE_SHIFT + 5,
	HOOK_ROLES = (1 << HOOK_BITS) - (1 << HOOK_ROLE_SHIFT),
};

/* What a hooked function does, and so where the agent finds its arguments. */
typedef enum {
	ROLE_NONE,

	/* Allocators. */
	ROLE_MALLOC,         /* (size, ...) */
	ROLE_CALLOC,         /* (count, size) */
	ROLE_MEMALIGN,       /* (alignment, size) */
	ROLE_POSIX_MEMALIGN, /* (&block, alignment, size), and returns 0 on success */
	ROLE_REALLOC,        /* (block, size, ...) */
	ROLE_FREE,           /* (block, ...) */

	/* The allocators of garbage collectors. */
	ROLE_JULIA_POOL,           /* (thread, pool, size); its caller tags the object */
	ROLE_JULIA_TYPED_POOL,     /* (thread, pool, size, type); it has no hooks at its exits */
	ROLE_JULIA_BIG,            /* (thread, size); its caller tags the object */
	ROLE_JULIA_OBJECT,         /* (thread, size without the tag, type) */
	ROLE_JULIA_WEAK_REFERENCE, /* (thread, value) */
	ROLE_JULIA_BUFFER,         /* (size) */
	ROLE_JULIA_GROW_BUFFER,    /* (buffer, size, old size, is aligned, array) */
	ROLE_JULIA_GROW_STRING,    /* (string, length) */
	ROLE_JULIA_NEW_ARRAY,      /* (type, ...); this and the next two only give buffers a type */
	ROLE_JULIA_NEW_MEMORY,     /* (thread, size, type) */
	ROLE_JULIA_GROW_ARRAY,     /* (array, length) */
	ROLE_JULIA_MALLOC,         /* (size); this and those below may run during a collection */
	ROLE_JULIA_MALLOC_USABLE,  /* the same, but it counts malloc's rounding too */
	ROLE_JULIA_REALLOC,        /* (block, old size, size) */
	ROLE_JULIA_REALLOC_USABLE,
	ROLE_JULIA_COLLECTED, /* a collection has ended, and the other threads are still stopped */
	ROLE_D_BLOCK,         /* (this, size, &size given, attributes, type) */
	ROLE_D_EXTEND,  /* (this, block, least, most, type); it can only grow the block in place */
	ROLE_D_REALLOC, /* (this, block, size, &attributes, &size given, type) */

	/* The safety hooks, which only keep the probes from doing harm. */
	ROLE_FIND_FDE, /* the unwinder's _Unwind_Find_FDE */
	ROLE_REMAP,    /* (address, length, ...) of memory that may become unreadable */
	ROLE_MADVISE, /* also brk, whose lack of an advice at worst makes threads ask for bounds anew */
	ROLE_PROCESS_MADVISE,
	ROLE_PRCTL,
	ROLE_SYSCALL, /* (number, ...) */
} Role;
_Static_assert(ROLE_SYSCALL <= HOOK_ROLES >> HOOK_ROLE_SHIFT, "a role fits its bits");

/* What a thread asks of cgattach, besides HOOK_START, HOOK_STOP and HOOK_LOAD. */
enum {
	SHM_REQUEST_BOUNDS = 1 << HOOK_BITS,        /* for its stack's bounds; see HeapSlot */
	SHM_REQUEST_VIEW = SHM_REQUEST_BOUNDS << 1, /* for a larger view; see ThreadTable */
	SHM_REQUEST_RING = SHM_REQUEST_BOUNDS << 2, /* for a ring's next buffer */
	SHM_REQUEST_CODE = SHM_REQUEST_BOUNDS << 3, /* for probes in code that a runtime has compiled */
};

/* Why some calls were counted and not timed. */
enum { UNTIMED_NO_CLOCK = 1, UNTIMED_NO_ROOM = 2 };

/* Before the call of --start-at's function, while recording, and after that of --stop-at's. */
typedef enum { TRIGGER_WAITING, TRIGGER_STARTED, TRIGGER_STOPPED } TriggerState;

/* One thread's calls of one probe. Times are nanoseconds.
 *
 * A function may have several probes, as for Julia's specialisations. The common copy of the cell
 * that holds a Timer's address then names the cell of the function's first probe, plus 1. */
typedef struct Timer {
	_Atomic uint64_t calls; /* written last */
	uint64_t cell;          /* identifies the probe */
	uint64_t tail_calls;
	int64_t sum, inclusive, exclusive, min, max;

	struct Timer *first; /* of the function's first probe; only that uses the next three */
	int64_t function_inclusive;
	uint64_t frame_began;
	int64_t frame_waited; /* the thread's `waited` when the frame began */
	uint32_t bins[BINS];  /* they wrap round */
} Timer;

typedef struct {
	uint64_t sp; /* at the entry, where it points to the return address */
	uint64_t began;
	int64_t overhead, accounted, inclusive; /* the thread's and the function's, when it began */
	Timer *timer;
} OpenCall;

/* The agent's state for one thread, or the timed calls of one task (see tasks.c). Its pointers are
 * addresses in the thread's process. */
typedef struct ThreadSlot {
	uint64_t key; /* the thread pointer */
	uint64_t *_Atomic cells[CELLS_MAX / CELLS_PER_BLOCK];
	struct ThreadSlot *older; /* the process's slots are a list */
	uint64_t number;

	_Atomic uint64_t task; /* that has borrowed the slot, or 0 */
	struct ThreadSlot *last_task_slot;

	uint64_t busy_sp;      /* the SP of the timing hook that is running, or 0 */
	uint64_t busy_task;    /* the task on whose stack that is */
	uint64_t tail_call_sp; /* the SP of a HOOK_TAIL_HOOKED whose callee has not yet been entered */
	uint64_t depth;        /* how many of `calls` are open */
	int64_t overhead;  /* the probes' cost in its timed calls so far, and its waits for cgattach */
	int64_t waited;    /* TSC ticks, in those waits alone */
	int64_t accounted; /* the sum of the exclusive times of its timed calls */
	OpenCall *calls[OPEN_CALLS_MAX / OPEN_CALLS_PER_BLOCK];

	HeapSlot heap;
	GcSlot gc;
} ThreadSlot;

/* A slow call, or a frame. */
typedef struct {
	_Atomic uint64_t serial; /* 1 more than its position, once the rest is written */
	uint64_t began, key, sp;
	int64_t duration_ns;
	uint32_t hook; /* its cell, and HOOK_TIME or HOOK_FRAME */
	int32_t pid;
} SpanEvent;

enum { EVENT_BYTES = 64 }; /* in the ring, whose size it divides */
_Static_assert(sizeof(SpanEvent) <= EVENT_BYTES, "an event fits its place");

typedef struct {
	/* Set by cgattach. Times without a unit are TSC ticks. */
	int64_t scale;                  /* nanoseconds a tick */
	int64_t inner_cost, outer_cost; /* what timing adds to a call's own time, and to its caller's */
	int64_t slow_ns;
	_Atomic uint64_t trigger;

	/* The id of cgattach's tracer thread, as a robust futex: the kernel clears it when that thread
	 * ends, even by SIGKILL, and the agent then does nothing more. */
	_Atomic uint32_t tracer;
	_Atomic uint32_t untimed;    /* UNTIMED_ bits */
	_Atomic uint64_t lost_clock; /* some thread may have turned off the TSC */

	/* A thread with a request spins until it is answered, for at most `wait_budget` calls of
	 * spin_round(). cgattach keeps renewing the budget unless it is stuck. */
	_Alignas(64) _Atomic uint64_t wait_budget;
	_Atomic uint64_t requests;        /* HOOK_ and SHM_REQUEST_ bits */
	_Atomic uint64_t asked, answered; /* the last ticket taken, and the last one served */
	_Atomic uint64_t timed_out;       /* the requests that a thread stopped waiting for */

	_Alignas(64) _Atomic uint64_t used; /* the offset at which the blocks end */
	_Atomic uint64_t events_lost;
	/* The offsets of the cells for threads that have no copy of their own. */
	uint32_t common_cells[CELLS_MAX / CELLS_PER_BLOCK];

	ShmRing events;
	ShmHeap heap;
} Shm;

typedef enum {
	BLOCK_OTHER,
	BLOCK_THREAD, /* a ThreadSlot */
	BLOCK_CELLS,  /* the cells from `number` * CELLS_PER_BLOCK on */
	BLOCK_TIMER,
} BlockKind;

enum { BLOCK_ALIGNMENT = 64, BLOCK_HEADER_BYTES = 16 };

/* The first word of a block. Writing it claims the block, so a reader can always step from one
 * block to the next. */
typedef union {
	struct {
		uint32_t size; /* with the header */
		uint16_t kind, number;
	};
	uint64_t word;
} BlockTag;

/* For a ThreadTable's `filter`: strict mode, or several filters at once. */
enum { FILTER_UNKNOWN = 1, READER_COUNTS = 13 };

/* The agent's variables. They are private to a process, and zero again in a forked child. */
typedef struct {
	ThreadSlot *_Atomic slots[KEYS]; /* a hash table, by thread pointer */
	ThreadSlot *_Atomic newest;
	_Atomic uint64_t thread_count;
	Shm *_Atomic view;          /* NULL turns the agent off */
	_Atomic uint64_t view_size; /* written after `view` */
	_Atomic uint64_t size_wanted;
	_Atomic uint64_t size_refused;       /* the least size that cgattach could not map, or 0 */
	_Atomic uint64_t is_growth_deferred; /* the view cannot grow just now, so do not ask */
	_Atomic uint64_t filter; /* the address of a seccomp filter that a thread is about to install */
	_Atomic uint64_t has_clock; /* times are wanted, and all threads can read the TSC */
	int64_t pid;                /* as cgattach knows the process */
	uint64_t dummy_tls;         /* FS points here in a thread that has no TLS yet */
	uint64_t scratch;           /* for the results of calls that cgattach injects */
	volatile TaskLayout tasks;  /* `task_at` is written last */
	_Atomic uint64_t has_task_slots;
	ThreadSlot *_Atomic task_slots[TASK_BUCKETS][TASKS_PER_BUCKET];
	_Atomic uint64_t collections; /* the calls of ROLE_JULIA_COLLECTED */
	CopyGuide copy_guide;
	/* These are frame_guard.c's. Threads that read frames are counted in several cache lines. */
	_Atomic uint64_t ended_instance, reader_wait_rounds;
	struct {
		_Atomic uint64_t count;
		uint64_t padding[7];
	} readers[READER_COUNTS];
} ThreadTable;

/* An area of stubs and the module that jumps to it, for unwind.c. */
typedef struct {
	uint64_t start, size; /* the size is 0 once the module is unloaded */
	uint64_t module_start, module_size;
} KnownArea;

/* What lies at the agent's ELF entry point. cgattach fills in the two pointers. */
typedef struct {
	ThreadTable *table;
	const KnownArea *areas; /* ends with one that starts at 0; a forked child keeps them */
	char hook[]; /* code: it takes the hook word on the stack, and changes no register or flag */
} AgentEntry;

static inline Role hook_role(uint64_t hook)
{
	return (hook & HOOK_ROLES) >> HOOK_ROLE_SHIFT;
}

static inline bool role_is_of_gc(Role role)
{
	return role > ROLE_FREE && role < ROLE_FIND_FDE;
}

static inline BlockTag block_tag(BlockKind kind, uint64_t number, uint64_t bytes)
{
	uint64_t size = (BLOCK_HEADER_BYTES + bytes + BLOCK_ALIGNMENT - 1) & -(uint64_t)BLOCK_ALIGNMENT;

	return (BlockTag){ { (uint32_t)size, (uint16_t)kind, (uint16_t)number } };
}

/* Returns the offset of the new block's contents, which are zero; 0 if the view has no room. It
 * takes no lock, so a thread may be stopped or killed anywhere in it. */
static inline uint64_t shm_add_block(Shm *view, uint64_t view_size, BlockTag tag)
{
	for (;;) {
		uint64_t at = view->used;
		BlockTag found = { .word = 0 };

		if (at > view_size || tag.size > view_size - at || at % BLOCK_ALIGNMENT)
			return 0;
		_Atomic uint64_t *first = (void *)((char *)view + at);
		bool is_ours = atomic_compare_exchange_strong(first, &found.word, tag.word);
		uint64_t contents = at + BLOCK_HEADER_BYTES, size = is_ours ? tag.size : found.size;

		atomic_compare_exchange_strong(&view->used, &at, at + size);
		if (is_ours || size == 0)
			return is_ours ? contents : 0;
	}
}

/* The unit of `wait_budget`. Waits are counted, since the thread may have no clock. */
static inline void spin_round(void)
{
	for (int i = 0; i < 32; i++)
		__builtin_ia32_pause();
}

static inline uint32_t time_bin_of(uint64_t ns)
{
	if (ns < 1 << BIN_BITS)
		return (uint32_t)ns;
	int shift = 63 - __builtin_clzll(ns) - BIN_BITS;
	uint64_t bin = ((uint64_t)shift << BIN_BITS) + (ns >> shift);

	return bin < BINS ? (uint32_t)bin : BINS - 1;
}

/* The least time in a bin of the histogram. `bin` may be BINS. */
static inline int64_t time_bin_start(uint32_t bin)
{
	uint32_t shift = bin >> BIN_BITS ? (bin >> BIN_BITS) - 1 : 0;

	return (int64_t)(bin - (shift << BIN_BITS)) << shift;
}
