#include "sample/capture/stack.h"

#include "os/memory.h"
#include "sample/capture/batcher.h"
#include "sample/capture/tcb_search.h"

#define ASK_AGAIN (10 * MILLISECOND)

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
	*snapshot = (Snapshot){ *registers,
		                    { maps_ref(thread->process->maps), NULL },
		                    clock_now(),
		                    .stack_address = start,
		                    .stack_size = copied };
	return snapshot;
}

/* Where a signal interrupted the thread on `stack`, by the frames in a copy of its signal stack.
 * The outermost of those is never a stale one. */
static uint64_t find_interrupted_sp(const Snapshot *handlers, const ThreadStack *stack)
{
	uint64_t found = stack->left_sp;
	SignalFrame frame;

	for (size_t at = 0; registers_find_signal_frame(
	         (const void *)handlers->stack, handlers->stack_size / WORD_BYTES, &at, &frame);)
		found = thread_stack_holds(stack, frame.sp) ? frame.sp : found;
	return found;
}

static bool is_foreign(SampledThread *thread, uint64_t sp)
{
	return !tcb_stack_holds(stack_find_tcb(thread), sp) && !is_on_main_stack(thread->process, sp);
}

/* A handler on a signal stack has its callers on the stack that was interrupted, as when Julia
 * waits at a safepoint. The copy that a stale signal frame leads to does no harm. */
static Snapshot *copy_with_interrupted(SampledThread *thread, const Registers *registers,
                                       uint64_t top)
{
	Snapshot *snapshot = copy(thread, registers, top);
	size_t words = MIN(snapshot->stack_size, WINDOW_BYTES) / WORD_BYTES;
	uint64_t outer_sp = 0;
	SignalFrame frame;
	if (!is_foreign(thread, registers->value[REGISTER_SP]))
		return snapshot;

	for (size_t at = 0;
	     registers_find_signal_frame((const void *)snapshot->stack, words, &at, &frame);)
		outer_sp = frame.sp - snapshot->stack_address >= snapshot->stack_size ? frame.sp : outer_sp;
	uint64_t outer_top = outer_sp ? stack_find_top(thread, outer_sp) : 0;
	Registers outer = *registers;

	registers_set(&outer, REGISTER_SP, outer_sp);
	snapshot->next = outer_top ? copy(thread, &outer, outer_top) : NULL;
	return snapshot;
}

/* A runtime only guesses at the top of a stack that it did not make. */
static Snapshot *copy_switched(SampledThread *thread, Registers registers, uint64_t sp,
                               const ThreadStack *stack)
{
	registers_set(&registers, REGISTER_SP, sp);
	return copy(thread, &registers,
	            is_foreign(thread, sp) ? stack->top : stack_find_top(thread, sp));
}

static StillThread describe_still(SampledThread *thread, const Registers *registers,
                                  bool is_stopped)
{
	Tracee *tracee = thread->tracee;

	return (StillThread){ tracee->tid, tracee_own_tid(tracee),        stack_thread_pointer(thread),
		                  registers,   .maps = thread->process->maps, .is_stopped = is_stopped };
}

/* Copies what is in use of each stack that a runtime has for the thread. NULL if it has none. */
static Snapshot *copy_runtime_stacks(SampledThread *thread, const Registers *registers,
                                     bool is_stopped)
{
	if (!thread->process->runtimes)
		return NULL;
	StillThread still = describe_still(thread, registers, is_stopped);
	uint64_t sp = registers->value[REGISTER_SP];
	ThreadStacks stacks;
	StackKind current = 0;
	if (!runtimes_find_stacks(thread->process->runtimes, &still, &stacks))
		return NULL;

	while (current < STACK_SIGNAL && !thread_stack_holds(&stacks.of[current], sp))
		current++;
	Snapshot *first = copy_switched(thread, *registers, sp, &stacks.of[current]), *last = first;

	first->stacks = stacks;
	for (StackKind kind = 0; kind < STACK_SIGNAL; kind++) {
		const ThreadStack *stack = &stacks.of[kind];
		uint64_t left_sp =
		    current == STACK_SIGNAL ? find_interrupted_sp(first, stack) : stack->left_sp;

		if (kind != current && left_sp)
			last = last->next = copy_switched(thread, *registers, left_sp, stack);
	}
	return first;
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

bool stack_has_runtime_frames(SampledThread *thread, int64_t now_ns)
{
	StackHints *hints = &thread->stack;
	const Runtimes *runtimes = thread->process->runtimes;

	if (runtimes && !hints->has_runtime_frames && now_ns - hints->frames_asked_ns >= ASK_AGAIN) {
		hints->frames_asked_ns = now_ns;
		hints->has_runtime_frames =
		    runtimes_need_stops(runtimes, thread->tracee->tid, stack_thread_pointer(thread));
	}
	return hints->has_runtime_frames;
}

void stack_prepare(SampledThread *thread)
{
	if (thread->stack.bytes == 0 || thread->stack.bytes > TRIAL_MAX_BYTES)
		return;
	thread->stack.spare = make_room(thread, thread->stack.bytes + PAGE_BYTES);
	memory_read(thread->tracee->tid, thread->stack.last_sp - RED_ZONE_BYTES,
	            thread->stack.spare->stack, thread->stack.bytes);
	runtimes_prepare(thread->process->runtimes, thread->tracee->tid,
	                 thread->tracee->thread_pointer);
}

static void capture_runtimes(SampledThread *thread, const Registers *registers, bool is_stopped,
                             bool is_in_call, Capture *sample)
{
	const SampledProcess *process = thread->process;
	if (!process->runtimes)
		return;
	StillThread still = describe_still(thread, registers, is_stopped);

	still.is_in_call = is_in_call;
	still.snapshot = sample->snapshot;
	still.chain = sample->chain;
	sample->runtimes = runtimes_capture(process->runtimes, &still);
}

static void take_native(SampledThread *thread, const Registers *registers, Capture *sample)
{
	const SampledProcess *process = thread->process;
	uint64_t sp = registers->value[REGISTER_SP];

	if (!process->maps || batcher_maps_are_overdue(thread->sampler))
		batcher_refresh_maps(thread);
	thread->stack.last_sp = sp;
	sample->snapshot = copy_runtime_stacks(thread, registers, true);
	thread->stack.needs_stop = sample->snapshot;
	if (sample->snapshot) {
		thread->stack.bytes = 0; /* its next sample will be on another stack */
		return;
	}
	uint64_t top = stack_find_top(thread, sp);

	/* A foreign stack may lead anywhere, so it is unwound live until its size is known. */
	if (!thread->sampler->options->unwind_live && !thread->shared->overruns_snapshots &&
	    (top || thread->stack.foreign_window)) {
		sample->snapshot =
		    copy_with_interrupted(thread, registers, top ? top : sp + thread->stack.foreign_window);
		thread->stack.bytes = sample->snapshot->stack_size;
		return;
	}
	thread->stack.bytes = 0; /* no trial copy would serve it */
	thread->stack.needs_stop = true;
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

static Snapshot *copy_sleeper(SampledThread *thread, const Registers *registers)
{
	uint64_t sp = registers->value[REGISTER_SP];

	stack_search_sleeper(thread, sp);
	uint64_t top = stack_find_top(thread, sp);
	uint64_t window = thread->shared->overruns_snapshots ? SLEEPER_WINDOW_BYTES : WINDOW_BYTES;

	return copy_with_interrupted(thread, registers, top ? top : sp + window);
}

Capture stack_take_asleep(SampledThread *thread, const SleepPoint *point)
{
	Registers registers = registers_from_sleeper(&point->call, point->sp, point->pc);

	thread->stack.last_sp = point->sp;
	stack_check_maps(thread, &registers);
	Capture sample = { .snapshot = copy_runtime_stacks(thread, &registers, false)
		                               ?: copy_sleeper(thread, &registers) };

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
