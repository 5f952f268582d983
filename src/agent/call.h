/* The agent's private header: the state of one call from a stub, and what its files share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/shm.h"

#pragma GCC visibility push(hidden)

enum { TARGET_PAGE_BYTES = 4096 };

/* The stack as agent_entry leaves it. */
typedef struct {
	uint64_t saved[HEAP_SAVED_REGISTERS];
	uint64_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, flags, rax;
	uint64_t stub, hook; /* the return address in the stub, and the hook word that it pushed */
	uint64_t red_zone[16];
	uint64_t target[]; /* at the target's own SP */
} HookFrame;

typedef struct {
	ThreadTable *table;
	Shm *shm;           /* a view, which may be too small for the newest blocks */
	ThreadSlot *thread; /* NULL if there was no room for one */
	uint64_t cell, sp;
	int64_t waited; /* ticks spent waiting for cgattach, and not yet in the thread's overhead */
} HookCall;

/* In shm_writer.c. */

/* Sends SHM_REQUEST_ or HOOK_ bits, and waits for cgattach's answer. False if none comes. */
bool shm_writer_request(HookCall *call, uint64_t request);

/* A view that covers the offsets below `end`, requested if need be. NULL if there can be none. */
char *shm_writer_view(HookCall *call, uint64_t end);

/* The zeroed contents of a new block, or NULL. */
void *shm_writer_add_block(HookCall *call, BlockKind kind, uint64_t number, uint64_t bytes);

/* Claims room for a record; the result has no buffer if there is none. If the ring is full, waits
 * for cgattach to enlarge it, and with `waits` also to read it. */
RingPlace shm_writer_reserve(HookCall *call, ShmRing *ring, uint64_t length, bool waits);

/* In heap.c: at an allocator's entry, and at an exit whose SP is the HeapSlot's `sp` or
 * `displaced_sp`. */
void heap_enter(HookCall *call, const HookFrame *frame);
void heap_leave(HookCall *call, const HookFrame *frame);

/* In tasks.c. The first identifies the running task to the others, and is 0 if there is none. They
 * need the call's thread. The second is NULL if the task has no open timed call, and the third if
 * there is no room. */
uint64_t task_key(const HookCall *call);
ThreadSlot *task_find_slot(const HookCall *call, uint64_t task);
ThreadSlot *task_borrow_slot(HookCall *call, uint64_t task);

/* Counts a garbage collector's block. True if it was sampled. */
bool heap_count_gc_block(HookCall *call, const HookFrame *frame, uint64_t size, uint64_t type);
void heap_post_type(HookCall *call, const HookFrame *frame, uint64_t type);

/* In gc_heap.c: at the entry of a garbage collector's allocator, and at any function's exit. */
void gc_heap_enter(HookCall *call, const HookFrame *frame);
void gc_heap_leave(HookCall *call, const HookFrame *frame);

/* Whether such an allocator has made the hooked call itself. */
bool gc_heap_is_calling(const HookCall *call);

/* In frame_guard.c. A thread reads a runtime's frames between the first two. The first gives the
 * address of the shutdown flag, or 0 if the thread may not read and has not entered. The third
 * comes before any call that may unmap memory, or start the runtime again. */
uint64_t frame_guard_enter(const HookCall *call);
void frame_guard_leave(const HookCall *call);
void frame_guard_await_readers(const HookCall *call);

/* In python.c. The first gives the size of a copy of the thread's Python frames, or 0 if it has
 * none or they need more than `room`. Unless that is 0, one of the others must follow: the second
 * makes the copy, and gives its size or 0; the third is for a record that was lost. */
uint64_t python_measure_frames(HookCall *call, uint64_t room);
uint64_t python_copy_frames(HookCall *call, RingPlace place, uint64_t room);
void python_drop_frames(HookCall *call);

/* In watch.c: at the entry of a function that wraps a system call. */
void watch_system_call(HookCall *call, const HookFrame *frame);

/* In unwind.c: _Unwind_Find_FDE for stubs and the agent. NULL for any other code. */
typedef struct UnwindBases UnwindBases;
const void *unwind_find(const KnownArea *areas, uint64_t pc, UnwindBases *bases);

#pragma GCC visibility pop

static inline uint64_t thread_pointer(void)
{
	uint64_t pointer;

	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

/* 0 if the thread runs none. */
static inline uint64_t running_task(const HookCall *call)
{
	uint64_t offset = (uint64_t)call->table->tasks.task_at;

	return offset ? *(const uint64_t *)(thread_pointer() + offset) : 0;
}

/* A target can make only the instructions below fault, by turning off the TSC or unmapping a part
 * of a stack. watch.c foresees most such cases. In the others, cgattach drops the signal and skips
 * the instruction: see stub_skippable_size(). */

static inline void lose_clock(const HookCall *call)
{
	call->table->has_clock = false;
	call->shm->lost_clock = true;
}

/* The time-stamp counter (TSC), or 0 if it cannot be read. */
static inline uint64_t read_clock(const HookCall *call)
{
	uint64_t low = 0, high = 0;

	if (!atomic_load_explicit(&call->table->has_clock, memory_order_relaxed))
		return 0;
	__asm__ volatile("rdtsc" : "+a"(low), "+d"(high));
	if (!(low | high))
		lose_clock(call);
	return high << 32 | low;
}

/* 0 if it cannot be read. */
static inline uint64_t read_word(uint64_t address)
{
	uint64_t word = 0;

	__asm__ volatile("lodsq" : "+a"(word), "+S"(address) : : "memory");
	return word;
}

/* Returns how many bytes could be copied. */
static inline uint64_t copy_bytes(void *to, uint64_t from, uint64_t size)
{
	uint64_t left = size;

	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(left) : : "memory");
	return size - left;
}

/* The same, into a ring, round whose end it may wrap. */
static inline uint64_t copy_to_ring(RingPlace place, uint64_t from, uint64_t size)
{
	uint64_t first = ring_room_before_wrap(place) < size ? ring_room_before_wrap(place) : size;
	uint64_t copied = copy_bytes(ring_at(place), from, first);

	return copied == first && first < size
	           ? first + copy_bytes(place.buffer, from + first, size - first)
	           : copied;
}
