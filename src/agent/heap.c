/* Counts a target's allocations, and posts a sample of them with their stacks. One allocator often
 * calls another, so only the outermost call counts, and only once it has returned a block. */
#include "agent/call.h"

enum {
	NESTED_WITHIN = 16 << 10,
	SIGNAL_FRAME_BYTES = 1024, /* the least that a signal's delivery takes of the stack */
	STRATUM_GROWTH = 512,
	THINNING_STEPS = 32, /* the ring's fill is measured in this many steps */
	THINNING_FROM = 16,  /* each step above this halves the stacks that are kept */
};

static HeapSlot *slot_of(const HookCall *call)
{
	return &call->thread->heap;
}

/* A random number from a counter, mixed by one wide multiplication. */
static uint64_t random_below(HeapSlot *slot, uint64_t bound)
{
	uint64_t state = slot->random += UINT64_C(0xa0761d6478bd642f);
	unsigned __int128 mixed = (unsigned __int128)state * (state ^ UINT64_C(0xe7037ed1a0b428db));

	return (uint64_t)((unsigned __int128)((uint64_t)(mixed >> 64) ^ (uint64_t)mixed) * bound >> 64);
}

/* Strata start small and grow, so that a short run has enough samples too. */
static uint64_t grown(const ShmHeap *heap, uint64_t stratum)
{
	stratum += stratum / STRATUM_GROWTH + 1;
	stratum = stratum > heap->least_stratum ? stratum : heap->least_stratum;
	return stratum < heap->most_stratum ? stratum : heap->most_stratum;
}

static void begin_stratum(const ShmHeap *heap, HeapSlot *slot)
{
	slot->stratum = grown(heap, slot->stratum);
	uint64_t before = random_below(slot, slot->stratum);

	slot->until_pick = slot->after_pick + before;
	slot->after_pick = slot->stratum - before - 1;
}

/* Stratified sampling of bytes. Returns the block's weight in bytes, which on average is its size;
 * 0, for most blocks, if it is not sampled. */
static uint64_t pick(const ShmHeap *heap, HeapSlot *slot, uint64_t bytes)
{
	uint64_t weight = 0;

	if (!slot->stratum) {
		slot->random = heap->seed + (uint64_t)slot;
		begin_stratum(heap, slot);
	}
	if (bytes >= slot->stratum) {
		if (slot->stratum < heap->most_stratum) {
			slot->after_pick = 0;
			begin_stratum(heap, slot);
		}
		return bytes;
	}
	for (; bytes > slot->until_pick; begin_stratum(heap, slot)) {
		bytes -= slot->until_pick + 1;
		weight += slot->stratum;
	}
	slot->until_pick -= bytes;
	return weight;
}

/* As a ring that cannot grow fills up, keeps fewer stacks and gives them more weight. Not while
 * frees are tracked: then it is their records that fill the ring. */
static uint64_t thin(const ShmHeap *heap, HeapSlot *slot, uint64_t weight)
{
	const ShmRing *ring = &heap->ring;

	if (!weight || heap->tracks_frees || ring->may_grow)
		return weight;
	uint64_t read = ring->read, written = ring->written;
	uint64_t step = ring->buffers[written >> RING_INDEX_SHIFT].size / THINNING_STEPS;
	uint64_t steps = step ? ((written & RING_POSITION_MASK) - read) / step : 0;
	if (steps <= THINNING_FROM || steps > THINNING_STEPS)
		return weight;
	uint64_t one_in = UINT64_C(1) << (steps - THINNING_FROM);

	return random_below(slot, one_in) == 0 ? weight * one_in : 0;
}

static bool is_on_own_stack(const HeapSlot *slot, uint64_t sp)
{
	return sp >= slot->stack_low && sp <= slot->stack_top;
}

/* The top of the thread's own stack or of its task's, if `sp` is on that; else 0. */
static uint64_t find_stack_top(HookCall *call, uint64_t sp)
{
	HeapSlot *slot = slot_of(call);

	if (!slot->has_bounds || (!is_on_own_stack(slot, sp) && !slot->has_asked_elsewhere)) {
		slot->pid = call->table->pid;
		slot->asking_sp = sp;
		shm_writer_request(call, SHM_REQUEST_BOUNDS);
		slot->has_asked_elsewhere = !is_on_own_stack(slot, sp);
	}
	if (!slot->has_bounds)
		return 0;
	if (is_on_own_stack(slot, sp))
		return slot->stack_top;
	uint64_t task = running_task(call);
	uint64_t low = task ? read_word(task + (uint64_t)call->table->tasks.low_at) : 0;
	uint64_t size = low ? read_word(task + (uint64_t)call->table->tasks.size_at) : 0;

	return sp - low < size ? low + size : 0;
}

/* The room in a record for a stack and its interpreter's frames. */
static uint64_t most_bytes(const ShmRing *ring)
{
	uint64_t half_ring = ring->buffers[ring->written >> RING_INDEX_SHIFT].size / 2;

	return ring->may_grow || half_ring > HEAP_STACK_MAX ? HEAP_STACK_MAX : half_ring;
}

/* How much of the stack can be copied. Outside a known stack, only the page at SP is safe. */
static uint64_t readable_bytes(HookCall *call)
{
	uint64_t sp = call->sp + sizeof(uint64_t), top = find_stack_top(call, sp);

	return top ? top - sp : (TARGET_PAGE_BYTES - sp % TARGET_PAGE_BYTES) % TARGET_PAGE_BYTES;
}

typedef struct {
	uint64_t stack, frames;
} CopySizes;

static CopySizes measure_stack(HookCall *call)
{
	uint64_t stack = readable_bytes(call), most = most_bytes(&call->shm->heap.ring);
	uint64_t frames = python_measure_frames(call, most / 2);

	return (CopySizes){ stack < most - frames ? stack : most - frames, frames };
}

static void copy_stack(HookCall *call, const HookFrame *frame, RingPlace place, CopySizes sizes)
{
	HeapStack *stack = (void *)((HeapRecord *)ring_at(place) + 1);

	stack->key = thread_pointer();
	stack->sp = (uint64_t)(frame->target + 1);
	stack->pc = frame->target[0];
	for (int i = 0; i < HEAP_SAVED_REGISTERS; i++)
		stack->saved[i] = frame->saved[i];
	place.position += HEAP_STACK_AT;
	stack->size = copy_to_ring(place, stack->sp, sizes.stack);
	if (stack->size < sizes.stack)
		slot_of(call)->has_bounds = false;
	place.position += stack->size;
	stack->frames_size = sizes.frames ? python_copy_frames(call, place, sizes.frames) : 0;
}

typedef struct {
	HeapKind kind;
	uint64_t address, size;
	uint64_t weight; /* 0 for no stack */
} RecordFields;

static bool post(HookCall *call, const HookFrame *frame, RecordFields fields)
{
	ShmHeap *heap = &call->shm->heap;
	CopySizes sizes = fields.weight ? measure_stack(call) : (CopySizes){ 0 };
	uint64_t length =
	    fields.weight ? HEAP_STACK_AT + sizes.stack + sizes.frames : sizeof(HeapRecord);

	length = (length + HEAP_GRANULE - 1) / HEAP_GRANULE * HEAP_GRANULE;
	RingPlace place =
	    shm_writer_reserve(call, &heap->ring, length, !heap->most_stratum || heap->tracks_frees);
	if (!place.buffer) {
		if (sizes.frames)
			python_drop_frames(call);
		if (heap->is_closed)
			return false;
		heap->is_stalled = heap->tracks_frees;
		heap->lost_stacks += fields.weight != 0;
		return false;
	}
	HeapRecord *record = ring_at(place);

	record->ticks = read_clock(call);
	record->address = fields.address;
	record->size = fields.size;
	record->length = (uint32_t)length;
	record->kind = (uint16_t)fields.kind;
	record->header = (uint16_t)slot_of(call)->header;
	record->slot = (uint32_t)call->thread->number;
	record->pid = (int32_t)call->table->pid;
	if (fields.weight) {
		((HeapStack *)(record + 1))->weight = fields.weight;
		copy_stack(call, frame, place, sizes);
	}
	atomic_store_explicit(&record->serial, place.position + 1, memory_order_release);
	return true;
}

static bool is_recording(const Shm *shm)
{
	return shm->trigger == TRIGGER_STARTED && !shm->heap.is_stalled && !shm->heap.is_closed;
}

static void post_free(HookCall *call, const HookFrame *frame, HeapKind kind, uint64_t address)
{
	if (address && call->shm->heap.tracks_frees && is_recording(call->shm))
		post(call, frame, (RecordFields){ kind, address, 0, 0 });
}

static void add_to_total(HeapTotal *total, uint64_t size)
{
	total->bytes += size;
	total->blocks++;
}

static void count_block(HookCall *call, const HookFrame *frame, uint64_t address)
{
	ShmHeap *heap = &call->shm->heap;
	HeapSlot *slot = slot_of(call);
	uint64_t size = slot->size, weight = size ? size : 1;

	if (heap->most_stratum && (heap->unsampled <= 0 || heap->unsampled-- <= 0))
		weight = thin(heap, slot, pick(heap, slot, weight));
	if ((weight || heap->tracks_frees) &&
	    !post(call, frame, (RecordFields){ HEAP_ALLOCATED, address, size, weight }) &&
	    (heap->tracks_frees || heap->is_closed))
		return;
	add_to_total(&slot->totals[heap_class(size)], size);
}

/* No free of the block will be seen, so it needs no record unless it is sampled. */
bool heap_count_gc_block(HookCall *call, const HookFrame *frame, uint64_t size, uint64_t type)
{
	const ShmHeap *heap = &call->shm->heap;
	HeapSlot *slot = slot_of(call);
	if (!is_recording(call->shm))
		return false;
	uint64_t weight = heap->most_stratum ? thin(heap, slot, pick(heap, slot, size)) : size;
	bool is_posted =
	    weight && post(call, frame, (RecordFields){ HEAP_GC_ALLOCATED, type, size, weight });

	if (is_posted || !heap->is_closed) {
		add_to_total(&slot->totals[heap_class(size)], size);
		add_to_total(&slot->gc_total, size);
	}
	return is_posted;
}

void heap_post_type(HookCall *call, const HookFrame *frame, uint64_t type)
{
	post(call, frame, (RecordFields){ HEAP_GC_TYPE, type, 0, 0 });
}

/* Whether a call at `sp` is inside the open allocator call. If an exception ended that call, no
 * exit hook ran, but its return address will have been overwritten. */
static bool is_nested(const HeapSlot *slot, uint64_t sp)
{
	return slot->sp > sp && slot->sp - sp < NESTED_WITHIN &&
	       read_word(slot->sp) == slot->returns_to;
}

static uint64_t requested_size(Role role, const HookFrame *frame)
{
	return role == ROLE_MALLOC           ? frame->rdi
	       : role == ROLE_CALLOC         ? frame->rdi * frame->rsi
	       : role == ROLE_POSIX_MEMALIGN ? frame->rdx
	                                     : frame->rsi;
}

/* An inner call that asks for another size, from far down the stack, comes from a signal handler or
 * a new_handler, and is lost. A slightly larger malloc shows that a wrapper adds a header. */
static void enter_inner(const HookCall *call, Role role, uint64_t size)
{
	HeapSlot *slot = slot_of(call);
	uint64_t added = size - slot->size;

	if (slot->sp == call->sp)
		slot->jump = 0;
	if (added && slot->sp - call->sp >= SIGNAL_FRAME_BYTES)
		call->shm->heap.reentered++;
	else if (role == ROLE_MALLOC && added <= HEAP_HEADER_MAX && added % sizeof(uint64_t) == 0)
		slot->header = added;
}

static void enter_outermost(HookCall *call, const HookFrame *frame, Role role)
{
	HeapSlot *slot = slot_of(call);

	if (slot->sp && slot->jump & HOOK_TAIL_UNHOOKED)
		call->shm->heap.unfollowed++;
	if (slot->sp) {
		slot->displaced_sp = slot->sp;
		slot->displaced_returns_to = slot->returns_to;
	}
	if (slot->displaced_sp == call->sp)
		slot->displaced_sp = 0;
	slot->returns_to = frame->target[0];
	slot->sp = call->sp;
	atomic_signal_fence(memory_order_seq_cst);
	slot->stub = frame->stub;
	slot->jump = 0;
	slot->header = 0;
	slot->is_for_gc = call->thread->gc.depth && gc_heap_is_calling(call);
	slot->role = role;
	slot->argument = frame->rdi;
	slot->size = requested_size(role, frame);
	/* Post the free now: another thread may get the address before realloc returns. */
	if (role == ROLE_REALLOC)
		post_free(call, frame, HEAP_FREED, frame->rdi);
}

void heap_enter(HookCall *call, const HookFrame *frame)
{
	Role role = hook_role(frame->hook);

	if (!call->thread) {
		call->shm->heap.slotless += role != ROLE_FREE;
		return;
	}
	HeapSlot *slot = slot_of(call);
	bool continues = slot->jump && slot->sp == call->sp && slot->returns_to == frame->target[0] &&
	                 slot->stub != frame->stub;
	bool is_inner = continues || is_nested(slot, call->sp);

	if (role == ROLE_FREE) {
		if (!is_inner || slot->role != ROLE_REALLOC || slot->argument != frame->rdi)
			post_free(call, frame, HEAP_FREED, frame->rdi);
		slot->sp = continues ? 0 : slot->sp;
	} else if (is_inner) {
		enter_inner(call, role, requested_size(role, frame));
	} else {
		enter_outermost(call, frame, role);
	}
}

/* calloc often ends with a tail call of memset(block, 0, ...), which returns the block. memset is
 * an ifunc behind the PLT, where no hook can follow, so the block is taken from its argument. */
static bool jumps_to_clear(const HeapSlot *slot, const HookFrame *frame)
{
	return slot->role == ROLE_CALLOC && frame->hook & HOOK_TAIL_UNHOOKED &&
	       frame->rdi != slot->argument && (uint32_t)frame->rsi == 0 &&
	       frame->rdi >= TARGET_PAGE_BYTES;
}

void heap_leave(HookCall *call, const HookFrame *frame)
{
	HeapSlot *slot = slot_of(call);
	uint64_t address = frame->rax;

	if (slot->sp != call->sp) {
		call->shm->heap.reentered += slot->displaced_returns_to == frame->target[0];
		slot->displaced_sp = 0;
		return;
	}
	if (slot->returns_to != frame->target[0])
		return;
	if (jumps_to_clear(slot, frame)) {
		address = frame->rdi;
	} else if (frame->hook & (HOOK_TAIL_UNHOOKED | HOOK_TAIL_HOOKED)) {
		slot->jump = frame->hook & (HOOK_TAIL_UNHOOKED | HOOK_TAIL_HOOKED);
		return;
	}
	if (slot->role == ROLE_POSIX_MEMALIGN)
		address = (uint32_t)frame->rax == 0 ? *(const uint64_t *)slot->argument : 0;
	if (address && is_recording(call->shm) && !slot->is_for_gc)
		count_block(call, frame, address);
	else if (!address && slot->role == ROLE_REALLOC && slot->size > 0)
		post_free(call, frame, HEAP_KEPT, slot->argument);
	/* Last, so that a signal handler's call cannot change the slot under the lines above. */
	atomic_signal_fence(memory_order_seq_cst);
	slot->sp = 0;
}
