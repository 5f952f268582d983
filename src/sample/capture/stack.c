#include "sample/capture/stack.h"

#include "os/memory.h"
#include "sample/capture/batcher.h"
#include "sample/capture/tcb_search.h"

enum {
	STACK_MAX_BYTES = 16 << 20,
	MAIN_STACK_GAP_BYTES = 128 << 20, /* the kernel maps nothing this close below the main stack */
	WINDOW_BYTES = 32 << 10,          /* of a stack whose top is unknown */
	SLEEPER_WINDOW_BYTES = 256 << 10, /* if that is too little, as a sleeper is not unwound live */
	FOREIGN_MAX_BYTES = 256 << 10,
	TRIAL_MAX_BYTES = 256 << 10,
};

void stack_forget(SampledThread *thread)
{
	thread->stack = (StackHints){ .spare = thread->stack.spare };
	thread->shared->overruns_snapshots = false;
	thread->process->searched_bytes = 0;
}

const Tcb *stack_find_tcb(SampledThread *thread)
{
	StackHints *hints = &thread->stack;
	const Tracee *tracee = thread->tracee;
	Tcb found;

	if (hints->tcb.address ||
	    (hints->has_sought_tcb && hints->sought_pointer == tracee->thread_pointer))
		return &hints->tcb;
	hints->has_sought_tcb = true;
	hints->sought_pointer = tracee->thread_pointer;
	if (tracee->thread_pointer ? tcb_search_at(tracee->tid, tracee->thread_pointer, &found)
	                           : tcb_search_by_robust_list(tracee->tid, &found))
		hints->tcb = found;
	return &hints->tcb;
}

uint64_t stack_thread_pointer(SampledThread *thread)
{
	return thread->tracee->thread_pointer ?: stack_find_tcb(thread)->address;
}

static bool is_on_main_stack(const SampledProcess *process, uint64_t sp)
{
	return process->stack_top - sp < MAIN_STACK_GAP_BYTES;
}

/* Only a stop reveals a thread pointer, so a sleeper's stack is searched instead. Where stacks have
 * no TCBs, as in Go, the searches of a process soon end for good. */
void stack_search_sleeper(SampledThread *thread, uint64_t sp)
{
	SampledProcess *process = thread->process;
	Tracee *tracee = thread->tracee;

	if (tracee->thread_pointer || process->searched_bytes >= STACK_MAX_BYTES ||
	    (tracee->tid == process->process->pid && is_on_main_stack(process, sp)) ||
	    stack_find_tcb(thread)->address)
		return;
	const DataMapping *mapping = maps_find_data(process->maps, sp);
	uint64_t end = MIN(mapping ? mapping->end : sp, sp + STACK_MAX_BYTES);
	Tcb found;

	if (tcb_search_above(tracee->tid, tracee_own_tid(tracee), sp, &end, &found))
		thread->stack.tcb = found;
	else
		process->searched_bytes += MAX(end, sp) - sp;
}

/* Stacks can share a mapping, so that decides only for one that the C library does not know. */
uint64_t stack_find_top(SampledThread *thread, uint64_t sp)
{
	const SampledProcess *process = thread->process;
	const Tcb *tcb = stack_find_tcb(thread);

	if (tcb_stack_holds(tcb, sp))
		return tcb->stack_top;
	if (is_on_main_stack(process, sp))
		return process->stack_top + WORD_BYTES;
	const DataMapping *mapping = maps_find_data(process->maps, sp);

	return mapping && mapping->guarded ? mapping->end : 0;
}

/* The main stack may grow, unless the program has split it with a guard page. */
static uint64_t find_main_low(const SampledProcess *process, uint64_t top)
{
	const DataMapping *mapping = maps_find_data(process->maps, process->stack_top);
	bool is_split = mapping != (const void *)process->maps->data->data &&
	                top - mapping[-1].end < STACK_MAX_BYTES;

	return is_split ? mapping->start : top - STACK_MAX_BYTES;
}

void stack_find_own(const SampledThread *thread, uint64_t thread_pointer, uint64_t *low,
                    uint64_t *top)
{
	const SampledProcess *process = thread->process;
	Tcb tcb;
	bool has_tcb = tcb_search_at(thread->tracee->tid, thread_pointer, &tcb);

	if (!has_tcb) /* another C library's is taken to lie at the top of a guarded stack */
		tcb = (Tcb){ .stack_top = thread_pointer };
	const DataMapping *mapping = maps_find_data(process->maps, tcb.stack_top - 1);

	/* A forked child's only thread is on the stack of the one that forked, and has its TCB. */
	if (mapping &&
	    (has_tcb || (mapping->guarded && thread->tracee->tid != process->process->pid))) {
		*top = tcb.stack_top;
		*low = MAX(MAX(mapping->start, tcb.stack_low), *top - MIN(*top, STACK_MAX_BYTES));
	} else if (thread->tracee->tid == process->process->pid &&
	           maps_find_data(process->maps, process->stack_top)) {
		*top = process->stack_top + WORD_BYTES;
		*low = find_main_low(process, *top);
	}
}

static Snapshot *make_room(SampledThread *thread, size_t size)
{
	Snapshot *spare = g_steal_pointer(&thread->stack.spare);

	if (spare && spare->stack_size >= size)
		return spare;
	g_free(spare);
	spare = g_malloc(sizeof *spare + size);
	spare->stack_size = size;
	return spare;
}

static Snapshot *copy(SampledThread *thread, const Registers *registers, uint64_t top)
{
	uint64_t sp = registers->value[REGISTER_SP], start = sp - RED_ZONE_BYTES;
	size_t size = MIN(top - start, STACK_MAX_BYTES);
	Snapshot *snapshot = make_room(thread, size);

	size_t copied = memory_read(thread->tracee->tid, start, snapshot->stack, size);
	if (copied == 0 && sp % PAGE_BYTES < RED_ZONE_BYTES) { /* the red zone may not be mapped yet */
		start = sp - sp % PAGE_BYTES;
		copied = memory_read(thread->tracee->tid, start, snapshot->stack, size);
	}
	if (copied + 2UL * PAGE_BYTES < snapshot->stack_size)
		snapshot = g_realloc(snapshot, sizeof *snapshot + copied);
	snapshot->registers = *registers;
	snapshot->maps = (MapsSpan){ maps_ref(thread->process->maps), NULL };
	snapshot->time_ns = clock_now();
	snapshot->stack_address = start;
	snapshot->stack_size = copied;
	return snapshot;
}

static void unwind_live(SampledThread *thread, Capture *sample)
{
	const SampleOptions *options = thread->sampler->options;
	const SampledProcess *process = thread->process;
	CallChain *chain = sample->chain = call_chain_new();

	options->unwind(options->context, thread->tracee->tid, &(MapsSpan){ process->maps, NULL },
	                chain);
	/* The walk may have broken off in a library that was loaded a moment ago. */
	if (chain->end != CHAIN_WHOLE && batcher_code_changed(thread->sampler, SECOND) &&
	    batcher_refresh_maps(thread))
		options->unwind(options->context, thread->tracee->tid, &(MapsSpan){ process->maps, NULL },
		                chain);
	chain->time_ns = clock_now();
	sample->chain_maps.before = maps_ref(process->maps);
}

void stack_prepare(SampledThread *thread)
{
	if (thread->stack.bytes == 0 || thread->stack.bytes > TRIAL_MAX_BYTES)
		return;
	thread->stack.spare = make_room(thread, thread->stack.bytes + PAGE_BYTES);
	memory_read(thread->tracee->tid, thread->stack.last_sp - RED_ZONE_BYTES,
	            thread->stack.spare->stack, thread->stack.bytes);
}

static void capture_runtimes(SampledThread *thread, const Registers *registers, bool is_stopped,
                             bool is_in_call, Capture *sample)
{
	const SampledProcess *process = thread->process;
	Tracee *tracee = thread->tracee;
	if (!process->runtimes)
		return;
	StillThread still = { tracee->tid,
		                  tracee_own_tid(tracee),
		                  stack_thread_pointer(thread),
		                  registers,
		                  sample->snapshot,
		                  process->maps,
		                  is_stopped,
		                  is_in_call };

	sample->runtimes = runtimes_capture(process->runtimes, &still);
}

static void take_native(SampledThread *thread, const Registers *registers, Capture *sample)
{
	const SampledProcess *process = thread->process;
	uint64_t sp = registers->value[REGISTER_SP];

	if (!process->maps || batcher_maps_are_overdue(thread->sampler))
		batcher_refresh_maps(thread);
	uint64_t top = stack_find_top(thread, sp);

	thread->stack.last_sp = sp;
	thread->stack.was_unwound_live = false;
	/* A foreign stack may lead anywhere, so it is unwound live until its size is known. */
	if (!thread->sampler->options->unwind_live && !thread->shared->overruns_snapshots &&
	    (top || thread->stack.foreign_window)) {
		sample->snapshot = copy(thread, registers, top ? top : sp + thread->stack.foreign_window);
		thread->stack.bytes = sample->snapshot->stack_size;
		return;
	}
	thread->stack.bytes = 0; /* no trial copy would serve it */
	thread->stack.was_unwound_live = true;
	if (!maps_find_code(process->maps, registers->value[REGISTER_PC]))
		batcher_refresh_maps(thread);
	unwind_live(thread, sample);
	uint64_t extent = sample->chain->stack_extent;
	if (!top && extent >= FOREIGN_MAX_BYTES) { /* it leads to another stack */
		thread->stack.foreign_window = 0;
	} else if (!top && 2 * extent >= thread->stack.foreign_window) {
		thread->stack.foreign_window = MAX(2 * extent + PAGE_BYTES, WINDOW_BYTES);
		thread->shared->overruns_snapshots = false;
	}
}

void stack_take_stopped(SampledThread *thread, const Registers *registers, bool is_in_call,
                        Capture *sample)
{
	take_native(thread, registers, sample);
	capture_runtimes(thread, registers, true, is_in_call, sample);
}

Capture stack_take_asleep(SampledThread *thread, const SleepPoint *point)
{
	Registers registers = registers_from_sleeper(&point->call, point->sp, point->pc);

	thread->stack.last_sp = point->sp;
	stack_check_maps(thread, &registers);
	stack_search_sleeper(thread, point->sp);
	uint64_t top = stack_find_top(thread, point->sp);
	uint64_t window = thread->shared->overruns_snapshots ? SLEEPER_WINDOW_BYTES : WINDOW_BYTES;
	Capture sample = { .snapshot = copy(thread, &registers, top ? top : point->sp + window) };

	if (sample.snapshot->stack_size > 0)
		capture_runtimes(thread, &registers, false, point->call.number >= 0, &sample);
	return sample;
}

void stack_check_maps(SampledThread *thread, const Registers *registers)
{
	const Maps *maps = thread->process->maps;
	uint64_t sp = registers->value[REGISTER_SP];

	if (!maps_find_code(maps, registers->value[REGISTER_PC]) ||
	    (!maps_find_data(maps, sp) && !stack_find_top(thread, sp)))
		batcher_refresh_maps(thread);
}
