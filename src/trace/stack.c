#include "trace/stack.h"

#include "module/memory.h"
#include "trace/outbox.h"

enum {
	STACK_MAX_BYTES = 16 << 20,
	MAIN_STACK_GAP_BYTES = 128 << 20, /* the kernel maps nothing this close below the main stack */
	UNMAPPED_STACK_BYTES = 256 << 10,
	WINDOW_BYTES = 32 << 10,          /* of a stack whose top is unknown */
	SLEEPER_WINDOW_BYTES = 256 << 10, /* if that was too little; it cannot be unwound live */
	CONTROL_BLOCK_BYTES = 16 << 10,   /* above the thread pointer, at the top of a thread's stack */
	FOREIGN_MAX_BYTES = 256 << 10,
	TRIAL_MAX_BYTES = 256 << 10,
};

/* The top of the stack that holds `sp`, or 0 for a foreign one: a coroutine's or a signal's. */
static uint64_t find_top(const Tracee *tracee, uint64_t sp)
{
	const Process *process = tracee->process;
	const DataMapping *mapping = maps_find_data(process->maps, sp);
	uint64_t pointer = tracee->thread_pointer;

	if (process->stack_top - sp < MAIN_STACK_GAP_BYTES)
		return process->stack_top + WORD_BYTES;
	if (!mapping) /* a thread younger than our reading of the mappings */
		return pointer - sp < UNMAPPED_STACK_BYTES ? pointer : 0;
	if (pointer > sp && pointer < mapping->end &&
	    (mapping->guarded ||
	     (tracee->tid != process->pid && mapping->end - pointer < CONTROL_BLOCK_BYTES)))
		return pointer;
	return mapping->guarded ? mapping->end : 0;
}

/* The main stack may grow, unless the program has split it with a guard page. */
static uint64_t find_main_low(const Process *process, uint64_t top)
{
	const DataMapping *mapping = maps_find_data(process->maps, process->stack_top);
	bool is_split = mapping != (const void *)process->maps->data->data &&
	                top - mapping[-1].end < STACK_MAX_BYTES;

	return is_split ? mapping->start : top - STACK_MAX_BYTES;
}

void stack_find_own(const Tracee *tracee, uint64_t thread_pointer, uint64_t sp, uint64_t *low,
                    uint64_t *top)
{
	const Process *process = tracee->process;
	const DataMapping *mapping = maps_find_data(process->maps, thread_pointer);
	bool is_on_it = mapping && sp >= mapping->start && sp < thread_pointer;

	/* A forked child's only thread is on the stack of the one that forked. */
	if (mapping && (tracee->tid != process->pid ? mapping->guarded || is_on_it
	                                            : mapping->guarded && is_on_it)) {
		*top = thread_pointer;
		*low = MAX(mapping->start, *top - MIN(*top, STACK_MAX_BYTES));
	} else if (tracee->tid == process->pid && maps_find_data(process->maps, process->stack_top)) {
		*top = process->stack_top + WORD_BYTES;
		*low = find_main_low(process, *top);
	}
}

static Snapshot *make_room(Tracee *tracee, size_t size)
{
	Snapshot *spare = g_steal_pointer(&tracee->spare);

	if (spare && spare->stack_size >= size)
		return spare;
	g_free(spare);
	spare = g_malloc(sizeof *spare + size);
	spare->stack_size = size;
	return spare;
}

static Snapshot *copy(Tracee *tracee, const Registers *registers, uint64_t top)
{
	uint64_t sp = registers->value[REGISTER_SP], start = sp - RED_ZONE_BYTES;
	size_t size = MIN(top - start, STACK_MAX_BYTES);
	Snapshot *snapshot = make_room(tracee, size);

	size_t copied = memory_read(tracee->tid, start, snapshot->stack, size);
	if (copied == 0 && sp % PAGE_BYTES < RED_ZONE_BYTES) { /* the red zone may not be mapped yet */
		start = sp - sp % PAGE_BYTES;
		copied = memory_read(tracee->tid, start, snapshot->stack, size);
	}
	if (copied + 2UL * PAGE_BYTES < snapshot->stack_size)
		snapshot = g_realloc(snapshot, sizeof *snapshot + copied);
	snapshot->registers = *registers;
	snapshot->maps = (MapsSpan){ maps_ref(tracee->process->maps), NULL };
	snapshot->stack_address = start;
	snapshot->stack_size = copied;
	return snapshot;
}

static void unwind_live(Session *session, Tracee *tracee, Capture *sample)
{
	const TracerOptions *options = session->options;
	const Process *process = tracee->process;
	CallChain *chain = sample->chain = call_chain_new();

	options->unwind(options->context, tracee->tid, &(MapsSpan){ process->maps, NULL }, chain);
	/* It may have broken off in a library that was loaded a moment ago. */
	if (chain->end != CHAIN_WHOLE && clock_now() - session->code_changed_ns < SECOND &&
	    outbox_refresh_maps(session, tracee))
		options->unwind(options->context, tracee->tid, &(MapsSpan){ process->maps, NULL }, chain);
	sample->chain_maps.before = maps_ref(process->maps);
}

void stack_prepare(Tracee *tracee)
{
	if (tracee->stack_bytes == 0 || tracee->stack_bytes > TRIAL_MAX_BYTES)
		return;
	tracee->spare = make_room(tracee, tracee->stack_bytes + PAGE_BYTES);
	memory_read(tracee->tid, tracee->last_sp - RED_ZONE_BYTES, tracee->spare->stack,
	            tracee->stack_bytes);
}

void stack_take_held(Session *session, Tracee *tracee, const Registers *registers, Capture *sample)
{
	const Process *process = tracee->process;
	uint64_t sp = registers->value[REGISTER_SP];

	if (!process->maps || outbox_maps_are_overdue(session))
		outbox_refresh_maps(session, tracee);
	uint64_t top = find_top(tracee, sp);
	/* A foreign stack may lead anywhere, so it is unwound live until its size is known. */
	if (!session->options->unwind_live && !tracee->thread->leaves_snapshots &&
	    (top || tracee->foreign_window)) {
		sample->snapshot = copy(tracee, registers, top ? top : sp + tracee->foreign_window);
		tracee->stack_bytes = sample->snapshot->stack_size;
		return;
	}
	tracee->stack_bytes = 0; /* no trial copy would serve it */
	if (!maps_find_code(process->maps, registers->value[REGISTER_PC]))
		outbox_refresh_maps(session, tracee);
	unwind_live(session, tracee, sample);
	uint64_t extent = sample->chain->stack_extent;
	if (!top && extent >= FOREIGN_MAX_BYTES) { /* it leads to another stack */
		tracee->foreign_window = 0;
	} else if (!top && 2 * extent >= tracee->foreign_window) {
		tracee->foreign_window = MAX(2 * extent + PAGE_BYTES, WINDOW_BYTES);
		tracee->thread->leaves_snapshots = false;
	}
}

Snapshot *stack_take_asleep(Session *session, Tracee *tracee, const SleepPoint *point)
{
	Registers registers = registers_from_sleeper(&point->call, point->sp, point->pc);

	stack_check_maps(session, tracee, &registers);
	uint64_t top = find_top(tracee, point->sp);
	uint64_t window = tracee->thread->leaves_snapshots ? SLEEPER_WINDOW_BYTES : WINDOW_BYTES;

	return copy(tracee, &registers, top ? top : point->sp + window);
}

void stack_check_maps(Session *session, const Tracee *tracee, const Registers *registers)
{
	const Maps *maps = tracee->process->maps;
	uint64_t sp = registers->value[REGISTER_SP];

	if (!maps_find_code(maps, registers->value[REGISTER_PC]) ||
	    (!maps_find_data(maps, sp) && !find_top(tracee, sp)))
		outbox_refresh_maps(session, tracee);
}
