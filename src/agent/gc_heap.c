/* Counts the allocations of garbage collectors, with the sizes that their runtimes count. Where one
 * hooked function calls another, the inner one counts. A collection can run inside any of them, and
 * its finalizers allocate in turn, so each thread keeps a few open calls. */
#include "agent/call.h"

enum {
	DIRECT_WITHIN = 512, /* bytes of stack; what a collection calls lies deeper */
	RESULT_WITHIN = 64 << 10,
	MALLOC_ROUNDING_MAX = 40,

	JULIA_TAG_BYTES = 8,
	JULIA_BIG_HEADER_BYTES = 56, /* before the tag */
	JULIA_BIG_ALIGNMENT = 64,
	JULIA_POOLED_MAX = 2032,
	JULIA_SMALL_TAGS_END = 4096, /* the commonest types are tagged with numbers */
	JULIA_STRING_TAG = 10 << 4,

	D_APPENDABLE = 8,
	D_PAGE_BYTES = 4096,
	D_STATE_AT = 24,           /* ConservativeGC.gcx */
	D_POOL_TABLE_WITHIN = 256, /* of that; the fields before the table vary */
	D_POOLS_MOST = 1 << 20,
};

/* druntime's PoolTable, whose pools are sorted by address, and the start of its Pool. */
typedef struct {
	uint64_t pools, count, low, top;
} DPoolTable;

typedef struct {
	uint64_t low, top;
	uint64_t bitmaps[17];
	uint64_t pages, free_pages;
} DPool;

/* What lies at the tag of an array's buffer, which has no type. */
#define JULIA_BUFFER_MARK UINT64_C(0x4eadc0004eadc000)

static uint64_t round_up(uint64_t size, uint64_t unit)
{
	return (size + unit - 1) & -unit;
}

/* As malloc_usable_size(). glibc has the size before the block, with that word and three flags. Any
 * other allocator's rounding is left out. */
static uint64_t usable_size(uint64_t block, uint64_t asked)
{
	uint64_t word = block % TARGET_PAGE_BYTES ? read_word(block - sizeof word) : 0;
	uint64_t size = (word & -UINT64_C(8)) - sizeof word;

	return size - asked <= MALLOC_ROUNDING_MAX ? size : asked;
}

/* In these two, `size` includes the tag. */
static uint64_t julia_big_size(uint64_t size)
{
	return round_up(size + JULIA_BIG_HEADER_BYTES, JULIA_BIG_ALIGNMENT);
}

static uint64_t julia_object_size(uint64_t size)
{
	static const uint16_t classes[] = {
		304, 336, 368,  400,  448,  496,  544,  576,  624,  672,  736,
		816, 896, 1008, 1088, 1168, 1248, 1360, 1488, 1632, 1808, JULIA_POOLED_MAX
	};
	const uint16_t *size_class = classes;

	if (size <= classes[0])
		return size == JULIA_TAG_BYTES ? size : round_up(size, 16);
	if (size > JULIA_POOLED_MAX)
		return julia_big_size(size);
	while (*size_class < size)
		size_class++;
	return *size_class;
}

/* The low bits of a tag are the collector's. */
static uint64_t julia_tag_of(uint64_t object)
{
	return read_word(object - JULIA_TAG_BYTES) & -UINT64_C(16);
}

static uint64_t julia_type_given(uint64_t tag)
{
	return tag >= JULIA_SMALL_TAGS_END && read_word(tag) == JULIA_BUFFER_MARK ? GC_TYPE_BUFFER
	                                                                          : tag;
}

/* A string has its length before it, and a NUL after. */
static uint64_t julia_string_size(uint64_t length)
{
	return julia_big_size(JULIA_TAG_BYTES + sizeof length + length + 1);
}

/* The size is not known until the call has stored it in a variable of its caller's. dmd, and ldc
 * before 1.29, pass the arguments in reverse. */
static GcCall describe_d_call(const HookCall *call, const HookFrame *frame)
{
	bool is_reversed = frame->rdx - call->sp >= RESULT_WITHIN;
	uint64_t size_at = is_reversed ? frame->rcx : frame->rdx;
	uint64_t attributes = is_reversed ? frame->rdx : frame->rcx;
	uint64_t type = is_reversed ? frame->rsi : frame->r8;

	if (size_at - call->sp >= RESULT_WITHIN) {
		call->shm->heap.unfollowed++;
		size_at = 0;
	}
	return (GcCall){ .type = type | (type && attributes & D_APPENDABLE), .size_at = size_at };
}

static bool find_d_pool_table(uint64_t collector, DPoolTable *table)
{
	uint64_t state = read_word(collector + D_STATE_AT);

	for (uint64_t at = state; at - state < D_POOL_TABLE_WITHIN; at += sizeof at)
		if (copy_bytes(table, at, sizeof *table) == sizeof *table && table->pools &&
		    table->count - 1 < D_POOLS_MOST && table->low && table->low < table->top &&
		    (table->low | table->top) % D_PAGE_BYTES == 0)
			return read_word(read_word(table->pools)) == table->low;
	return false;
}

/* The address of the pool that holds `block`, or 0. */
static uint64_t find_d_pool(const DPoolTable *table, uint64_t block)
{
	for (uint64_t first = 0, end = table->count; first < end;) {
		uint64_t middle = (first + end) / 2;
		uint64_t pool = read_word(table->pools + middle * sizeof pool);
		uint64_t low = read_word(pool), top = read_word(pool + offsetof(DPool, top));

		if (block < low)
			end = middle;
		else if (block >= top)
			first = middle + 1;
		else
			return read_word(pool + offsetof(DPool, pages)) * D_PAGE_BYTES == top - low ? pool : 0;
	}
	return 0;
}

/* Neither the arguments nor the result tell what a block gains in place, but its pool loses as many
 * free pages. The collector's lock is held. The block is the first argument, or if they are
 * reversed the last. */
static GcCall describe_d_resize(const HookFrame *frame, bool is_realloc)
{
	GcCall resize = { .resized = frame->rsi, .may_move = is_realloc };
	DPoolTable table = { 0 };
	if (!find_d_pool_table(frame->rdi, &table)) /* so even the block is not known */
		return (GcCall){ .resized = UINT64_MAX };

	if (resize.resized < table.low || resize.resized >= table.top)
		resize.resized = is_realloc ? frame->r9 : frame->r8;
	uint64_t pool = find_d_pool(&table, resize.resized);

	if (pool) {
		resize.size_at = pool + offsetof(DPool, free_pages);
		resize.old_size = read_word(resize.size_at);
	}
	return resize;
}

static GcCall block(uint64_t size, uint64_t type)
{
	return (GcCall){ .size = size, .type = type };
}

/* The size and the type, from the arguments that the Role lists. */
static GcCall describe_call(const HookCall *call, const HookFrame *frame, Role role)
{
	uint64_t first = frame->rdi, second = frame->rsi, third = frame->rdx;

	if (role == ROLE_D_BLOCK)
		return describe_d_call(call, frame);
	switch (role) {
	case ROLE_D_EXTEND:
	case ROLE_D_REALLOC:
		return describe_d_resize(frame, role == ROLE_D_REALLOC);
	case ROLE_JULIA_POOL:
		return block((uint32_t)third, GC_TYPE_PENDING);
	case ROLE_JULIA_BIG:
		return block(julia_big_size(second), GC_TYPE_PENDING);
	case ROLE_JULIA_OBJECT:
		return block(julia_object_size(second + JULIA_TAG_BYTES), julia_type_given(third));
	case ROLE_JULIA_WEAK_REFERENCE:
		return block(julia_object_size(sizeof(void *) + JULIA_TAG_BYTES), GC_TYPE_PENDING);
	case ROLE_JULIA_BUFFER:
		return block(round_up(first, JULIA_BIG_ALIGNMENT), GC_TYPE_BUFFER);
	case ROLE_JULIA_GROW_BUFFER:
		return (GcCall){ round_up(second, JULIA_BIG_ALIGNMENT), julia_tag_of(frame->r8),
			             .old_size = third };
	case ROLE_JULIA_GROW_STRING:
		return (GcCall){ julia_string_size(second), JULIA_STRING_TAG,
			             .old_size = julia_string_size(read_word(first)) };
	case ROLE_JULIA_NEW_ARRAY:
		return block(0, first);
	case ROLE_JULIA_NEW_MEMORY:
		return block(0, third);
	case ROLE_JULIA_GROW_ARRAY:
		return block(0, julia_tag_of(first));
	case ROLE_JULIA_MALLOC:
		return block(first, GC_TYPE_BUFFER);
	case ROLE_JULIA_MALLOC_USABLE:
		return (GcCall){ first, GC_TYPE_BUFFER, .adds_rounding = true };
	case ROLE_JULIA_REALLOC:
		return (GcCall){ third, GC_TYPE_BUFFER, .old_size = second };
	default: /* ROLE_JULIA_REALLOC_USABLE */
		return (GcCall){ third, GC_TYPE_BUFFER, .old_size = second, .adds_rounding = true };
	}
}

/* The open call that has made the one at `sp` itself, or NULL. One that an exception has ended had
 * no exit hook, but its return address will have been overwritten. */
static GcCall *direct_caller(GcSlot *slot, uint64_t sp)
{
	GcCall *open = &slot->calls[(slot->depth - 1) % GC_CALLS_MAX];

	return slot->depth > 0 && open->sp > sp && open->sp - sp < DIRECT_WITHIN &&
	               read_word(open->sp) == open->returns_to
	           ? open
	           : NULL;
}

bool gc_heap_is_calling(const HookCall *call)
{
	return direct_caller(&call->thread->gc, call->sp);
}

/* Julia tags an object before its thread next allocates. After a collection, though, the place may
 * be another object's. None can run during this hook, since the thread is not at a safepoint. */
static void post_pending_type(HookCall *call, const HookFrame *frame, GcSlot *slot)
{
	uint64_t object = slot->untagged;
	bool is_there = slot->collections == call->table->collections;

	slot->untagged = 0;
	heap_post_type(call, frame, is_there ? julia_tag_of(object) : GC_TYPE_UNKNOWN);
}

void gc_heap_enter(HookCall *call, const HookFrame *frame)
{
	Role role = hook_role(frame->hook);

	if (role == ROLE_JULIA_COLLECTED) {
		call->table->collections++;
		return;
	}
	if (!call->thread) {
		call->shm->heap.slotless++;
		return;
	}
	GcSlot *slot = &call->thread->gc;

	if (slot->untagged && role < ROLE_JULIA_MALLOC)
		post_pending_type(call, frame, slot);
	/* The commonest call needs no second hook: its arguments tell all, and it calls no other. */
	if (role == ROLE_JULIA_TYPED_POOL) {
		heap_count_gc_block(call, frame, (uint32_t)frame->rdx, frame->rcx);
		return;
	}
	GcCall entered = describe_call(call, frame, role);

	while (slot->depth > 0 && slot->calls[(slot->depth - 1) % GC_CALLS_MAX].sp <= call->sp)
		slot->depth--;
	if (slot->depth >= GC_CALLS_MAX) /* they were abandoned, on the stacks of other tasks */
		slot->depth = 0;
	entered.sp = call->sp;
	entered.returns_to = frame->target[0];
	slot->calls[slot->depth++] = entered;
}

/* A block that has grown counts with what it has gained. */
static uint64_t size_of(const GcCall *ended, uint64_t address)
{
	uint64_t size = ended->size_at         ? read_word(ended->size_at)
	                : ended->adds_rounding ? usable_size(address, ended->size)
	                                       : ended->size;

	return size > ended->old_size ? size - ended->old_size : 0;
}

/* A buffer gets the type of the array that its caller is making or growing. */
static void count(HookCall *call, const HookFrame *frame, const GcCall *ended)
{
	GcSlot *slot = &call->thread->gc;
	GcCall *caller = direct_caller(slot, call->sp);
	uint64_t size = size_of(ended, frame->rax);

	if (!size)
		return;
	uint64_t type = caller && ended->type == GC_TYPE_BUFFER ? caller->type : ended->type;

	if (caller)
		caller->size = 0;
	if (heap_count_gc_block(call, frame, size, type) && type == GC_TYPE_PENDING) {
		slot->untagged = frame->rax;
		slot->collections = call->table->collections;
	}
}

/* D's own count of allocated bytes leaves this out, so it has a total of its own. A block that has
 * moved was counted as a new one. */
static void count_growth(HookCall *call, const HookFrame *frame, const GcCall *ended)
{
	ShmHeap *heap = &call->shm->heap;
	bool has_moved = ended->may_move && frame->rax != ended->resized;
	if (has_moved || call->shm->trigger != TRIGGER_STARTED)
		return;
	uint64_t free_pages = ended->size_at ? read_word(ended->size_at) : 0;

	heap->unfollowed += !ended->size_at;
	if (free_pages < ended->old_size)
		heap->gc_grown += (ended->old_size - free_pages) * D_PAGE_BYTES;
}

void gc_heap_leave(HookCall *call, const HookFrame *frame)
{
	GcSlot *slot = &call->thread->gc;

	for (uint64_t depth = slot->depth; depth-- > 0;) {
		const GcCall *open = &slot->calls[depth % GC_CALLS_MAX];
		if (open->sp != call->sp)
			continue;
		slot->depth = depth;
		/* A tail call of malloc is counted there. */
		if (open->returns_to == frame->target[0] && frame->rax &&
		    !(frame->hook & HOOK_TAIL_UNHOOKED))
			(open->resized ? count_growth : count)(call, frame, open);
		return;
	}
}
