/* The code that runs inside a target. It is freestanding, keeps to the general registers, and makes
 * no system call, so no policy that the target adopts later can object to it. */
#include "runtime/call.h"

enum { PROBES_MAX = 64 };

#define PUSH(name) "push %" name "\n.cfi_adjust_cfa_offset 8\n"
#define POP(name) "pop %" name "\n.cfi_adjust_cfa_offset -8\n"

/* A RuntimeEntry, which makes a Frame. */
// clang-format off
__asm__(".text\n.balign 16\n.globl runtime_entry\nruntime_entry: .quad 0\n"
        ".cfi_startproc\n"
        PUSH("rax") "lahf\nseto %al\n" PUSH("rax") PUSH("rcx") PUSH("rdx") PUSH("rsi") PUSH("rdi")
        PUSH("r8") PUSH("r9") PUSH("r10") PUSH("r11") PUSH("rbp") ".cfi_rel_offset %rbp, 0\n"
        "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"
        "push %rbx\npush %r12\npush %r13\npush %r14\npush %r15\n"
        "mov %rsp, %rdi\nand $-16, %rsp\n"
        "call runtime_hook\n"
        "mov %rbp, %rsp\n.cfi_def_cfa_register %rsp\n"
        POP("rbp") ".cfi_restore %rbp\n" POP("r11") POP("r10") POP("r9") POP("r8")
        POP("rdi") POP("rsi") POP("rdx") POP("rcx") POP("rax") "add $127, %al\nsahf\n" POP("rax")
        "ret\n.cfi_endproc\n");
// clang-format on

/* 0 if there is no room. A thread that gets a dead one's pointer goes on with its slot. */
static uint64_t find_offset(ThreadTable *table, Board *board)
{
	uint64_t key = thread_pointer();

	for (uint64_t step = 0; key && step < PROBES_MAX; step++) {
		uint64_t index = ((key >> KEY_SHIFT) + step) % KEYS;
		uint64_t found = atomic_load_explicit(&table->keys[index], memory_order_relaxed);

		if (found == key)
			return table->offsets[index];
		if (found)
			continue;
		uint64_t slot = board->slots_taken < THREAD_SLOTS ? ++board->slots_taken : THREAD_SLOTS;
		if (slot >= THREAD_SLOTS)
			return 0;
		if (atomic_compare_exchange_strong(&table->keys[index], &found, key))
			return table->offsets[index] = slot * SLOT_BYTES;
	}
	return 0;
}

static uint64_t *cell_at(const Call *call, uint64_t cell)
{
	return (uint64_t *)(void *)(call->board->chunks + cell_offset(cell) + call->offset);
}

/* One instruction, which a signal handler cannot come between. */
static void count(const Call *call)
{
	if (call->offset)
		__asm__("incq %0" : "+m"(*cell_at(call, call->cell)));
	else
		__asm__("lock incq %0" : "+m"(*cell_at(call, call->cell)));
}

void runtime_ask(Board *board, uint64_t request)
{
	board->requests |= request;
	for (uint64_t ticket = ++board->asked; board->answered < ticket; __builtin_ia32_pause()) {
		if (ticks_now() >= board->listens_until) {
			board->gave_up = 1;
			return;
		}
	}
}

/* 0 if there is no room. */
static uint64_t find_timer(const Call *call)
{
	Board *board = call->board;
	uint64_t *number = cell_at(call, call->cell + 1);

	if (!*number && board->timers_taken < TIMERS_MAX) {
		uint64_t fresh = ++board->timers_taken;
		if (fresh < TIMERS_MAX) {
			board->timers[fresh].cell = call->cell;
			*number = fresh;
		}
	}
	return *number % TIMERS_MAX;
}

static int64_t to_ns(const Board *board, int64_t fractions)
{
	const int bits = SCALE_BITS + TICK_BITS;

	return (int64_t)(((__int128)fractions * board->scale + (INT64_C(1) << (bits - 1))) >> bits);
}

static void post(const Call *call, uint64_t hook, uint64_t began, int64_t duration_ns)
{
	Board *board = call->board;
	uint64_t position = board->events_written;

	do {
		if (position - board->events_read >= EVENTS_MAX) {
			board->events_lost++;
			return;
		}
	} while (!atomic_compare_exchange_weak(&board->events_written, &position, position + 1));
	Event *event = &board->events[position % EVENTS_MAX];

	event->began = began;
	event->key = thread_pointer();
	event->sp = call->sp;
	event->duration_ns = duration_ns;
	event->hook = (uint32_t)hook;
	event->pid = (int32_t)runtime_entry->pid;
	atomic_store_explicit(&event->serial, position + 1, memory_order_release);
}

static void begin_frame(const Call *call, Timer *timer)
{
	uint64_t now = ticks_now(), began = timer->frame_began;

	timer->frame_began = now;
	if (began)
		post(call, call->cell << HOOK_BITS | HOOK_FRAME, began,
		     to_ns(call->board, (int64_t)((now - began) << TICK_BITS)));
}

/* Calls at or below a new one were left by an exception, a longjmp or a change of stack. */
static void drop_abandoned(ThreadSlot *thread, uint64_t sp)
{
	uint64_t least = thread->handed_sp == sp ? sp : sp + 1, depth = thread->depth;

	while (depth > 0 && thread->calls[(depth - 1) % OPEN_CALLS_MAX].sp < least)
		depth--;
	thread->depth = depth;
	thread->handed_sp = 0;
}

static void enter(const Call *call, uint64_t hook)
{
	ThreadSlot *thread = call->thread;
	bool measures = hook & (HOOK_TIME | HOOK_FRAME) && call->board->gate == GATE_OPEN;
	uint64_t timer = measures ? find_timer(call) : 0;

	if (timer && hook & HOOK_FRAME)
		begin_frame(call, &call->board->timers[timer]);
	if (hook & HOOK_ENTER)
		drop_abandoned(thread, call->sp);
	uint64_t depth = thread->depth;
	if (!timer || !(hook & HOOK_TIME) || depth >= OPEN_CALLS_MAX)
		return;
	OpenCall *open = &thread->calls[depth];

	open->sp = call->sp;
	open->overhead = thread->overhead;
	open->accounted = thread->accounted;
	open->inclusive = call->board->timers[timer].inclusive;
	open->timer = timer;
	thread->depth = depth + 1;
	open->began = ticks_now();
}

/* Each sum is set from what it was when the call began, so the calls inside it count once, and one
 * of them that never ended does no harm. */
static void finish(const Call *call, const OpenCall *open, uint64_t now, bool is_tail)
{
	Board *board = call->board;
	ThreadSlot *thread = call->thread;
	Timer *timer = &board->timers[open->timer % TIMERS_MAX];
	int64_t ns = to_ns(board, (int64_t)((now - open->began) << TICK_BITS) - board->inner_cost -
	                              (thread->overhead - open->overhead));
	int64_t least = ns > 0 ? ns : 0;
	uint64_t calls = atomic_load_explicit(&timer->calls, memory_order_relaxed);

	timer->tail_calls += is_tail;
	timer->sum += ns;
	timer->inclusive = open->inclusive + ns;
	timer->exclusive += ns - (thread->accounted - open->accounted);
	timer->min = calls && timer->min < least ? timer->min : least;
	timer->max = timer->max > least ? timer->max : least;
	timer->bins[bin_of((uint64_t)least)]++;
	atomic_store_explicit(&timer->calls, calls + 1, memory_order_release);
	thread->accounted = open->accounted + ns;
	thread->overhead += board->outer_cost;
	if (ns >= board->slow_ns)
		post(call, timer->cell << HOOK_BITS | HOOK_TIME, open->began, ns);
}

static void leave(const Call *call, bool is_tail)
{
	ThreadSlot *thread = call->thread;
	uint64_t now = thread->depth ? ticks_now() : 0;

	for (uint64_t depth = thread->depth; depth > 0; thread->depth = --depth) {
		const OpenCall *open = &thread->calls[(depth - 1) % OPEN_CALLS_MAX];
		if (open->sp > call->sp)
			break;
		if (open->sp == call->sp)
			finish(call, open, now, is_tail);
	}
}

/* A signal handler that interrupts this lies deeper in the stack, and its calls go untimed. */
static void keep_time(const Call *call, uint64_t hook)
{
	ThreadSlot *thread = call->thread;

	if (call->sp < thread->busy_sp)
		return;
	thread->busy_sp = call->sp;
	atomic_signal_fence(memory_order_seq_cst);
	if (hook & HOOK_LEAVE)
		leave(call, hook & HOOK_TAIL);
	else if (hook & HOOK_HAND_OVER)
		thread->handed_sp = call->sp;
	else
		enter(call, hook);
	atomic_signal_fence(memory_order_seq_cst);
	thread->busy_sp = 0;
}

void runtime_hook(const Frame *frame)
{
	uint64_t hook = frame->hook, sp = (uint64_t)frame->target;
	Board *board = runtime_entry->board;
	if (!board)
		return;

	if (hook_role(hook) == ROLE_REMAP) {
		heap_remap(board, frame);
		hook &= ~(uint64_t)HOOK_ROLES;
		if (hook % (1 << HOOK_BITS) == 0) /* the thread needs no slot, and may have no pointer */
			return;
	}
	if (hook & HOOK_LOAD)
		runtime_ask(board, HOOK_LOAD);
	if (hook & HOOK_START && board->gate == GATE_SHUT)
		runtime_ask(board, HOOK_START);
	else if (hook & HOOK_STOP && board->gate == GATE_OPEN)
		runtime_ask(board, HOOK_STOP);
	uint64_t offset = find_offset(runtime_entry, board);
	Call call = { board, offset, &board->threads[offset / SLOT_BYTES], hook >> HOOK_BITS, sp };
	const HeapSlot *heap = &board->heap_slots[offset / SLOT_BYTES];

	if (hook & HOOK_COUNT)
		count(&call);
	if (offset && hook & (HOOK_ENTER | HOOK_FRAME | HOOK_LEAVE | HOOK_HAND_OVER))
		keep_time(&call, hook);
	if (hook & HOOK_ROLES)
		heap_enter(&call, frame);
	else if (hook & (HOOK_LEAVE | HOOK_HAND_OVER) && (heap->sp == sp || heap->ousted_sp == sp))
		heap_leave(&call, frame);
}
