/* The agent is the code that stubs call inside a target. This file is its entry, and counts and
 * times calls. The agent is freestanding, uses only the general registers, and makes no system
 * call, so no seccomp filter that the target installs later can kill the target for it. */
#include "agent/call.h"

enum { HASH_STEPS_MAX = 64 };

extern __attribute__((visibility("hidden"))) const AgentEntry agent_entry;
__attribute__((visibility("hidden"))) void agent_hook(HookFrame *frame);

#define PUSH(name) "push %" name "\n.cfi_adjust_cfa_offset 8\n"
#define POP(name) "pop %" name "\n.cfi_adjust_cfa_offset -8\n"

/* An AgentEntry. Its code saves the registers as a HookFrame, and calls agent_hook(). */
// clang-format off
__asm__(".text\n.balign 16\n.globl agent_entry\nagent_entry: .quad 0, 0\n"
        ".cfi_startproc\n"
        PUSH("rax") "lahf\nseto %al\n" PUSH("rax") PUSH("rcx") PUSH("rdx") PUSH("rsi") PUSH("rdi")
        PUSH("r8") PUSH("r9") PUSH("r10") PUSH("r11") PUSH("rbp") ".cfi_rel_offset %rbp, 0\n"
        "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"
        "push %rbx\npush %r12\npush %r13\npush %r14\npush %r15\n"
        "mov %rsp, %rdi\nand $-16, %rsp\n"
        "call agent_hook\n"
        "mov %rbp, %rsp\n.cfi_def_cfa_register %rsp\n"
        POP("rbp") ".cfi_restore %rbp\n" POP("r11") POP("r10") POP("r9") POP("r8")
        POP("rdi") POP("rsi") POP("rdx") POP("rcx") POP("rax") "add $127, %al\nsahf\n" POP("rax")
        "ret\n.cfi_endproc\n");
// clang-format on

static ThreadSlot *add_slot(HookCall *call, uint64_t key)
{
	ThreadSlot *slot = call->table->thread_count < THREADS_MAX
	                       ? shm_writer_add_block(call, BLOCK_THREAD, 0, sizeof *slot)
	                       : NULL;
	if (!slot)
		return NULL;

	slot->key = key;
	slot->number = call->table->thread_count++;
	slot->older = call->table->newest;
	while (!atomic_compare_exchange_weak(&call->table->newest, &slot->older, slot))
		continue;
	return slot;
}

/* NULL if there is no room. A thread that reuses a dead thread's pointer inherits its slot. */
static ThreadSlot *find_slot(HookCall *call)
{
	uint64_t key = thread_pointer();
	uint32_t home = (uint32_t)key * KEY_FACTOR >> (32 - KEY_BITS);
	ThreadSlot *added = NULL;

	for (uint32_t step = 0; key && step < HASH_STEPS_MAX; step++) {
		ThreadSlot *_Atomic *place = &call->table->slots[(home + step) % KEYS];
		ThreadSlot *found = *place;

		if (!found) {
			added = added ? added : add_slot(call, key);
			if (!added || atomic_compare_exchange_strong(place, &found, added))
				return added;
		}
		if (found->key == key)
			return found;
	}
	return NULL;
}

/* Atomic, because a signal handler on this thread may add the same block meanwhile. */
static __attribute__((noinline)) uint64_t *add_cells(HookCall *call, ThreadSlot *slot,
                                                     uint64_t number)
{
	uint64_t *added =
	    shm_writer_add_block(call, BLOCK_CELLS, number, CELLS_PER_BLOCK * sizeof *added);

	atomic_compare_exchange_strong(&slot->cells[number], &(uint64_t *){ NULL }, added);
	return slot->cells[number];
}

/* The slot's own copy of a cell, or NULL if there is no room for one. */
static inline uint64_t *find_cell(HookCall *call, ThreadSlot *slot, uint64_t cell)
{
	uint64_t number = cell % CELLS_MAX / CELLS_PER_BLOCK, *cells = slot->cells[number];

	cells = cells ? cells : add_cells(call, slot, number);
	return cells ? cells + cell % CELLS_PER_BLOCK : NULL;
}

/* cgattach grew the view over the common cells beforehand, so this is hardly ever NULL. */
static _Atomic uint64_t *find_common_cell(HookCall *call, uint64_t cell)
{
	uint64_t offset = call->shm->common_cells[cell % CELLS_MAX / CELLS_PER_BLOCK] +
	                  cell % CELLS_PER_BLOCK * sizeof(uint64_t);
	char *view = shm_writer_view(call, offset + sizeof(uint64_t));

	return view ? (void *)(view + offset) : NULL;
}

/* For a thread without its own cell. */
static __attribute__((noinline)) void count_in_common(HookCall *call)
{
	_Atomic uint64_t *cell = find_common_cell(call, call->cell);

	if (cell)
		++*cell;
}

/* The increment is one instruction, so a signal handler cannot lose a count. */
static void count(HookCall *call)
{
	uint64_t *cell = call->thread ? find_cell(call, call->thread, call->cell) : NULL;

	if (cell)
		__asm__("incq %0" : "+m"(*cell));
	else
		count_in_common(call);
}

static void note_untimed(const HookCall *call, uint32_t reason)
{
	if (!(call->shm->untimed & reason))
		call->shm->untimed |= reason;
}

/* The slot's timer of a cell, which is added if need be. Without `first`, it is its own. */
static Timer *get_timer(HookCall *call, ThreadSlot *slot, uint64_t cell, Timer *first)
{
	uint64_t *address = find_cell(call, slot, cell + 1);
	if (address && *address)
		return (Timer *)*address;
	Timer *timer = address ? shm_writer_add_block(call, BLOCK_TIMER, 0, sizeof *timer) : NULL;

	if (timer) {
		timer->cell = cell;
		timer->first = first ? first : timer;
		*address = (uint64_t)timer;
	}
	return timer;
}

static __attribute__((noinline)) Timer *add_timer(HookCall *call, ThreadSlot *slot)
{
	const _Atomic uint64_t *link = find_common_cell(call, call->cell + 1);
	uint64_t after_first = link ? *link : 0;
	Timer *first = after_first ? get_timer(call, slot, after_first - 1, NULL) : NULL;
	Timer *timer = first || !after_first ? get_timer(call, slot, call->cell, first) : NULL;

	if (!timer)
		note_untimed(call, UNTIMED_NO_ROOM);
	return timer;
}

/* NULL if there is no room. */
static inline Timer *find_timer(HookCall *call, ThreadSlot *slot)
{
	const uint64_t *address = find_cell(call, slot, call->cell + 1);

	return address && *address ? (Timer *)*address : add_timer(call, slot);
}

/* The thread must have been at `depth` before, so that the block exists. */
static OpenCall *open_call_at(const ThreadSlot *thread, uint64_t depth)
{
	depth %= OPEN_CALLS_MAX;
	return &thread->calls[depth / OPEN_CALLS_PER_BLOCK][depth % OPEN_CALLS_PER_BLOCK];
}

static bool make_room_for_call(HookCall *call, ThreadSlot *slot, uint64_t depth)
{
	OpenCall **block = &slot->calls[depth / OPEN_CALLS_PER_BLOCK];

	if (!*block && !(*block = shm_writer_add_block(call, BLOCK_OTHER, 0,
	                                               OPEN_CALLS_PER_BLOCK * sizeof **block)))
		note_untimed(call, UNTIMED_NO_ROOM);
	return *block;
}

/* The slot that has the open calls: the task's, if it has any, or else the thread's. */
static ThreadSlot *find_open_calls(const HookCall *call, uint64_t task)
{
	ThreadSlot *slot = task ? task_find_slot(call, task) : NULL;

	return slot ? slot : call->thread;
}

/* Keeps the time spent waiting for cgattach out of the open calls and frames. */
static void discount_wait(HookCall *call)
{
	if (call->waited && call->thread) {
		find_open_calls(call, task_key(call))->overhead += call->waited << TICK_BITS;
		call->thread->waited += call->waited;
	}
	call->waited = 0;
}

static int64_t to_ns(const Shm *shm, int64_t fractions)
{
	const int bits = SCALE_BITS + TICK_BITS;

	return (int64_t)(((__int128)fractions * shm->scale + (INT64_C(1) << (bits - 1))) >> bits);
}

static void post(HookCall *call, uint64_t hook, uint64_t began, int64_t duration_ns)
{
	RingPlace place = shm_writer_reserve(call, &call->shm->events, EVENT_BYTES, false);
	if (!place.buffer) {
		call->shm->events_lost++;
		return;
	}
	SpanEvent *event = ring_at(place);

	event->began = began;
	event->key = thread_pointer();
	event->sp = call->sp;
	event->duration_ns = duration_ns;
	event->hook = (uint32_t)hook;
	event->pid = (int32_t)call->table->pid;
	atomic_store_explicit(&event->serial, place.position + 1, memory_order_release);
}

static void begin_frame(HookCall *call)
{
	Timer *timer = find_timer(call, call->thread);
	if (!timer)
		return;

	timer = timer->first;
	discount_wait(call);
	uint64_t now = read_clock(call), began = timer->frame_began;
	int64_t ticks = (int64_t)(now - began) - (call->thread->waited - timer->frame_waited);

	timer->frame_began = now;
	timer->frame_waited = call->thread->waited;
	if (!now)
		note_untimed(call, UNTIMED_NO_CLOCK);
	else if (began)
		post(call, call->cell << HOOK_BITS | HOOK_FRAME, began,
		     to_ns(call->shm, ticks * (1 << TICK_BITS)));
}

/* Open calls at or below a new call's SP were left by an exception, longjmp or stack switch. After
 * a tail call, though, the caller at the same SP is still open. */
static void drop_abandoned(ThreadSlot *thread, uint64_t sp)
{
	uint64_t least = thread->tail_call_sp == sp ? sp : sp + 1, depth = thread->depth;

	while (depth > 0 && open_call_at(thread, depth - 1)->sp < least)
		depth--;
	thread->depth = depth;
	thread->tail_call_sp = 0;
}

static void begin_call(HookCall *call, ThreadSlot *thread)
{
	Timer *timer = find_timer(call, thread);
	uint64_t depth = thread->depth;
	if (!timer || depth >= OPEN_CALLS_MAX || !make_room_for_call(call, thread, depth))
		return;
	OpenCall *open = open_call_at(thread, depth);

	discount_wait(call);
	open->sp = call->sp;
	open->overhead = thread->overhead;
	open->accounted = thread->accounted;
	open->inclusive = timer->first->function_inclusive;
	open->timer = timer;
	open->began = 0;
	atomic_signal_fence(memory_order_seq_cst);
	thread->depth = depth + 1;
	if (!(open->began = read_clock(call))) {
		thread->depth = depth;
		note_untimed(call, UNTIMED_NO_CLOCK);
	}
}

/* Returns the slot that has the open calls now, which is `slot` unless the task had none. */
static ThreadSlot *enter(HookCall *call, ThreadSlot *slot, uint64_t task, uint64_t hook)
{
	bool measures = hook & (HOOK_TIME | HOOK_FRAME) && call->shm->trigger == TRIGGER_STARTED;

	if (measures && hook & HOOK_FRAME)
		begin_frame(call);
	if (hook & HOOK_ENTER)
		drop_abandoned(slot, call->sp);
	if (!measures || !(hook & HOOK_TIME))
		return slot;
	ThreadSlot *own = task && slot == call->thread ? task_borrow_slot(call, task) : slot;

	if (own)
		begin_call(call, own);
	else
		note_untimed(call, UNTIMED_NO_ROOM);
	return own ? own : slot;
}

/* Inclusive time is set from its value when the call began. So recursive calls count once, and an
 * inner call that never returned does no harm. */
static void finish(HookCall *call, ThreadSlot *thread, const OpenCall *open, uint64_t now,
                   bool is_tail)
{
	Shm *shm = call->shm;
	Timer *timer = open->timer;
	int64_t ns = to_ns(shm, (int64_t)((now - open->began) << TICK_BITS) - shm->inner_cost -
	                            (thread->overhead - open->overhead));
	int64_t least = ns > 0 ? ns : 0;
	uint64_t calls = atomic_load_explicit(&timer->calls, memory_order_relaxed);

	timer->tail_calls += is_tail;
	timer->sum += ns;
	timer->inclusive += open->inclusive + ns - timer->first->function_inclusive;
	timer->first->function_inclusive = open->inclusive + ns;
	timer->exclusive += ns - (thread->accounted - open->accounted);
	timer->min = calls && timer->min < least ? timer->min : least;
	timer->max = timer->max > least ? timer->max : least;
	timer->bins[time_bin_of((uint64_t)least)]++;
	atomic_store_explicit(&timer->calls, calls + 1, memory_order_release);
	thread->accounted = open->accounted + ns;
	thread->overhead += shm->outer_cost;
	if (ns >= shm->slow_ns)
		post(call, timer->cell << HOOK_BITS | HOOK_TIME, open->began, ns);
}

static void leave(HookCall *call, ThreadSlot *thread, bool is_tail)
{
	uint64_t now = thread->depth ? read_clock(call) : 0;

	for (uint64_t depth = thread->depth; depth > 0; thread->depth = --depth) {
		const OpenCall *open = open_call_at(thread, depth - 1);
		if (open->sp > call->sp)
			break;
		if (!now)
			note_untimed(call, UNTIMED_NO_CLOCK);
		else if (open->sp == call->sp && open->began)
			finish(call, thread, open, now, is_tail);
	}
}

/* Not reentrant: a signal handler that interrupts it has a lower SP, and its calls go untimed. */
static void keep_time(HookCall *call, uint64_t hook)
{
	ThreadSlot *thread = call->thread;

	/* As in an allocator, while nothing is timed. */
	if (!(hook & (HOOK_TIME | HOOK_FRAME)) && thread->depth == 0 && !call->table->has_task_slots)
		return;
	uint64_t task = task_key(call);

	if (call->sp < thread->busy_sp && task == thread->busy_task)
		return;
	thread->busy_task = task;
	thread->busy_sp = call->sp;
	atomic_signal_fence(memory_order_seq_cst);
	ThreadSlot *slot = find_open_calls(call, task);

	if (hook & HOOK_LEAVE)
		leave(call, slot, hook & HOOK_TAIL_UNHOOKED);
	else if (hook & HOOK_TAIL_HOOKED)
		slot->tail_call_sp = call->sp;
	else
		slot = enter(call, slot, task, hook);
	if (slot != thread && slot->depth == 0)
		atomic_store_explicit(&slot->task, 0, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
	thread->busy_sp = 0;
}

static void request_at_entry(HookCall *call, uint64_t hook)
{
	if (hook & HOOK_LOAD)
		shm_writer_request(call, hook & HOOK_LEAVE ? SHM_REQUEST_CODE : HOOK_LOAD);
	if (hook & HOOK_START && call->shm->trigger == TRIGGER_WAITING)
		shm_writer_request(call, HOOK_START);
	else if (hook & HOOK_STOP && call->shm->trigger == TRIGGER_STARTED)
		shm_writer_request(call, HOOK_STOP);
}

void agent_hook(HookFrame *frame)
{
	uint64_t hook = (uint32_t)frame->hook, sp = (uint64_t)frame->target;
	Role role = hook_role(hook);

	/* Unless it is 0, the stub returns RAX to the unwinder as _Unwind_Find_FDE's result. */
	if (role == ROLE_FIND_FDE && (frame->rax = (uint64_t)unwind_find(agent_entry.areas, frame->rdi,
	                                                                 (UnwindBases *)frame->rsi)))
		return;
	HookCall call = { agent_entry.table, agent_entry.table->view, NULL, hook >> HOOK_BITS, sp, 0 };
	bool has_frames = call.table->copy_guide.instance;

	if (has_frames && hook & (HOOK_ROLES | HOOK_LOAD))
		frame_guard_await_readers(&call);
	if (!call.shm || !(call.shm->tracer & SHM_TRACER_MASK))
		return;

	if (role >= ROLE_FIND_FDE) {
		watch_system_call(&call, frame);
		hook &= ~(uint64_t)HOOK_ROLES;
		if (hook % (1 << HOOK_BITS) == 0) /* only a safety hook; the thread may have no TLS yet */
			return;
	}
	request_at_entry(&call, hook);
	if (has_frames && hook & HOOK_LOAD) /* cgattach has turned copying off, if this is dlclose */
		frame_guard_await_readers(&call);
	const ThreadSlot *thread = call.thread = find_slot(&call);

	if (hook & HOOK_COUNT)
		count(&call);
	if (thread && hook & (HOOK_ENTER | HOOK_FRAME | HOOK_LEAVE | HOOK_TAIL_HOOKED))
		keep_time(&call, hook);
	else if (hook & (HOOK_TIME | HOOK_FRAME))
		note_untimed(&call, UNTIMED_NO_ROOM);
	if (thread && hook & HOOK_LEAVE && thread->gc.depth)
		gc_heap_leave(&call, frame);
	if (role_is_of_gc(role))
		gc_heap_enter(&call, frame);
	else if (hook & HOOK_ROLES)
		heap_enter(&call, frame);
	else if (thread && hook & (HOOK_LEAVE | HOOK_TAIL_HOOKED) &&
	         (thread->heap.sp == sp || thread->heap.displaced_sp == sp))
		heap_leave(&call, frame);
	discount_wait(&call);
}
