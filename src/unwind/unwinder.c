#include "unwind/unwinder.h"

#include <libunwind-ptrace.h>

#include "arch/finisher.h"
#include "os/clock.h"
#include "unwind/step.h"

/* The frame of the cursor, and how it was reached. */
typedef struct {
	uint64_t pc, sp;
	bool interrupted; /* else the PC is a return address, and the call is just before it */
} WalkPosition;

struct Unwinder {
	unw_addr_space_t space;
	UnwindRules *rules;
	CodeSites *sites;
};

Unwinder *unwinder_new(void)
{
	Unwinder *unwinder = g_new0(Unwinder, 1);

	unwinder->space = walk_address_space_new();
	unwinder->rules = rules_new();
	unwinder->sites = code_sites_new();
	return unwinder;
}

void unwinder_free(Unwinder *unwinder)
{
	if (!unwinder)
		return;
	unw_destroy_addr_space(unwinder->space);
	rules_free(unwinder->rules);
	code_sites_free(unwinder->sites);
	g_free(unwinder);
}

static ChainEnd cut_to_limit(CallChain *chain)
{
	g_array_set_size(chain->frames, UNWIND_MAX_FRAMES);
	return CHAIN_BROKEN;
}

static bool complete_from_memo(StackWalk *walk, const WalkPosition *at, CallChain *chain)
{
	Memo *memo = walk->memo;
	uint64_t fp = 0;
	if (!memo || at->interrupted || !memo_has_frame(memo, at->pc, at->sp))
		return false;

	walk->memo = NULL; /* this read belongs to no step */
	walk->reads_left = READS_PER_STEP;
	walk_register(walk, REGISTER_FP, &fp);
	walk->memo = memo;
	return memo_complete(memo, fp, chain);
}

/* A thread that finishes a call in our code is shown in the call that its program made. */
static bool leave_finisher(StackWalk *walk, WalkPosition *at)
{
	union {
		FinisherFrame frame;
		uint64_t words[offsetof(FinisherFrame, steps) / WORD_BYTES];
	} found = { 0 };

	if (!at->interrupted || !finisher_may_hold(at->pc) || !walk_read(walk, at->sp, found.words) ||
	    !finisher_has_frame(at->pc, found.frame.magic))
		return true;
	for (size_t i = 1; i < G_N_ELEMENTS(found.words); i++)
		if (!walk_read(walk, at->sp + i * WORD_BYTES, &found.words[i]))
			return false;
	Registers registers = walk_registers(walk);

	finisher_unwind(&found.frame, &registers);
	*at = (WalkPosition){ found.frame.pc, found.frame.sp, .interrupted = true };
	return walk_restart(walk, &registers);
}

static void add_probe_frame(const ProbeArea *area, CallChain *chain)
{
	GArray *frames = chain->frames;
	ChainFrame probe = { .place.module = area->probe };

	if (frames->len == 0 || call_chain_at(chain, frames->len - 1)->place.module != area->probe)
		g_array_append_val(frames, probe);
}

static bool is_in_agent(const ProbeArea *area, uint64_t address)
{
	const AreaHeader *header = &area->header;

	return area->agent && address - header->address - header->image_offset < header->image_size;
}

static bool move_to(StackWalk *walk, WalkPosition *at, uint64_t pc, uint64_t sp)
{
	Registers registers = walk_registers(walk);

	registers_set(&registers, REGISTER_PC, pc);
	registers_set(&registers, REGISTER_SP, sp);
	*at = (WalkPosition){ pc, sp, .interrupted = true };
	return walk_restart(walk, &registers);
}

static bool leave_patch(StackWalk *walk, WalkPosition *at)
{
	uint64_t pc = at->pc;

	return maps_span_undo_patch(walk->maps, &pc) && (pc == at->pc || move_to(walk, at, pc, at->sp));
}

/* If the frame is in a stub or at a probe's jump, moves it and the cursor to the original
 * instruction, and adds [probe] to `chain` if the probe's own work was going on. False if the frame
 * is in a probe and nothing says for which instruction. */
static bool leave_stub(StackWalk *walk, WalkPosition *at, CallChain *chain)
{
	uint64_t address = at->interrupted ? at->pc : at->pc - 1;
	const ProbeArea *area = maps_span_find_area(walk->maps, address);
	if (!area)
		return !at->interrupted || leave_patch(walk, at);
	if (is_in_agent(area, address))
		return true;
	const AreaMark *mark = area_find_mark(area, address);

	if (!mark || mark->kind == MARK_HOOK)
		add_probe_frame(area, chain);
	return mark && move_to(walk, at, mark->original, at->sp + mark->depth);
}

static ChainEnd walk_frames(StackWalk *walk, CallChain *chain)
{
	WalkPosition at = { .interrupted = true };
	uint64_t last_sp = 0, first_sp = 0;

	/* Steps in the probes' agent add no frames, and one out of a stub can add two. */
	for (guint steps = 0; MAX(steps, chain->frames->len) < UNWIND_MAX_FRAMES; steps++) {
		at.pc = at.sp = 0;
		walk_register(walk, REGISTER_PC, &at.pc);
		walk_register(walk, REGISTER_SP, &at.sp);
		uint64_t found_pc = at.pc;
		if (!leave_finisher(walk, &at) || !leave_stub(walk, &at, chain) ||
		    chain->frames->len == UNWIND_MAX_FRAMES)
			return CHAIN_BROKEN;
		uint64_t pc = at.pc, sp = at.sp, back = at.interrupted ? 0 : 1;
		CodeAddress place = walk_locate(walk, pc - back);
		if (!place.module || sp < last_sp)
			return CHAIN_BROKEN;
		if (complete_from_memo(walk, &at, chain))
			return chain->frames->len <= UNWIND_MAX_FRAMES ? CHAIN_WHOLE : cut_to_limit(chain);
		first_sp = first_sp ? first_sp : sp;
		chain->stack_extent = MAX(chain->stack_extent, sp - first_sp);

		UnwindRule *rule = rules_find(walk->rules, place);
		CodeAddress next = { place.module, place.address + back };
		bool is_fake_return = !at.interrupted && rule->is_fake_return;
		CodeAddress shown = is_fake_return || rule->signal_frame ? next : place;
		const ProbeArea *agent_area = maps_span_find_area(walk->maps, pc - back);
		if (agent_area)
			add_probe_frame(agent_area, chain);
		else
			g_array_append_vals(chain->frames, &(ChainFrame){ shown, .sp = sp }, 1);
		if (walk->memo) /* a step between stacks depends on more than the words that it reads */
			memo_note_frame(walk->memo, pc, sp, !at.interrupted && !rules_may_switch_stacks(rule),
			                shown);
		StepResult made = is_fake_return ? STEP_AT_ROOT
		                                 : step_to_caller(walk, rule, place, next.address,
		                                                  at.interrupted && pc == found_pc);
		if (made != STEP_MADE)
			return made == STEP_AT_ROOT ? CHAIN_WHOLE : walk->failure;
		at.interrupted = rule->signal_frame;
		chain->has_handler |= at.interrupted;
		if (rule->go.role == GO_GROWS_STACK)
			chain->task_depth = chain->frames->len;
		last_sp =
		    at.interrupted || rules_may_switch_stacks(rule) ? 0 : sp; /* else a caller lies above */
	}
	return CHAIN_BROKEN;
}

static void walk_from(StackWalk *walk, const Registers *registers, CallChain *chain)
{
	code_sites_trim(walk->sites);
	g_array_set_size(chain->frames, 0);
	chain->stack_extent = chain->task_depth = 0;
	chain->has_handler = false;
	chain->end = walk_restart(walk, registers) ? walk_frames(walk, chain) : CHAIN_BROKEN;
}

void unwinder_walk_snapshot(Unwinder *unwinder, const Snapshot *snapshot, Memo *memo,
                            CallChain *chain)
{
	StackWalk walk = { unwinder->space,
		               unwinder->rules,
		               unwinder->sites,
		               &snapshot->maps,
		               memo,
		               .snapshot = snapshot,
		               .stacks = snapshot->stacks,
		               .time_ns = snapshot->time_ns };

	if (memo)
		memo_begin(memo, snapshot);
	walk_from(&walk, &snapshot->registers, chain);
	if (memo)
		memo_end(memo, chain);
}

void unwinder_walk_live(Unwinder *unwinder, pid_t tid, const MapsSpan *maps, CallChain *chain)
{
	StackWalk walk = { unwinder->space,
		               unwinder->rules,
		               unwinder->sites,
		               maps,
		               .ptrace_state = _UPT_create(tid),
		               .time_ns = clock_now() };

	walk_from(&walk, NULL, chain);
	_UPT_destroy(walk.ptrace_state);
}
