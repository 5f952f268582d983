#include "unwind/go_step.h"

#include "unwind/exits.h"
#include "unwind/go_fp.h"
#include "unwind/inference.h"

/* How far a function that calls C code lowers SP, to align it and to keep the old one. */
enum { ALIGNING_BYTES = 96 };

/* The kernel follows up to 127 frames, its own included. */
enum { CUT_CHAIN_LEAST = 64 };

/* For a frame whose SP is `sp`, as the table expects. */
static StepResult return_from(StackWalk *walk, const UnwindRule *rule, uint64_t sp)
{
	uint64_t slot = sp + (uint64_t)rule->go.depth;

	return inference_return_from(walk, slot, rule->go.depth > 0 ? slot - WORD_BYTES : 0);
}

/* The same, but only if the return address that this leads to follows a call of this function. */
static bool return_if_called(StackWalk *walk, const UnwindRule *rule, CodeAddress place,
                             uint64_t sp)
{
	uint64_t address = 0;
	if (!walk_read(walk, sp + (uint64_t)rule->go.depth, &address))
		return false;
	CodeAddress site = walk_locate(walk, address - 1);
	const UnwindRule *caller = site.module == place.module ? rules_find(walk->rules, site) : NULL;

	return caller && caller->call == CALL_DIRECT &&
	       site.address + 1 + (uint64_t)caller->call_distance == rule->go.start &&
	       return_from(walk, rule, sp) == STEP_MADE;
}

static bool return_by_saved_sp(StackWalk *walk, const UnwindRule *rule, CodeAddress place,
                               uint64_t sp)
{
	uint64_t saved = 0;

	for (uint64_t at = sp; at - sp < ALIGNING_BYTES && walk_read(walk, at, &saved);
	     at += WORD_BYTES)
		if (saved - at < ALIGNING_BYTES && return_if_called(walk, rule, place, saved))
			return true;
	return false;
}

/* A sample that the kernel took has one stack, and a stop must be asked for to get the other. */
static StepResult fail_between_stacks(StackWalk *walk)
{
	bool knows_stacks = walk->stacks.of[STACK_SYSTEM].top != 0;

	walk->failure = knows_stacks ? CHAIN_BROKEN : CHAIN_LEFT_SNAPSHOT;
	return STEP_FAILED;
}

/* systemstack and asmcgocall continue the system stack where it was left. Assembly that only aligns
 * SP, or calls the vDSO, keeps a frame pointer. */
static bool leave_switch(StackWalk *walk, const UnwindRule *rule, CodeAddress place, uint64_t sp)
{
	const ThreadStack *task = &walk->stacks.of[STACK_TASK];
	bool may_have_switched = walk->stacks.of[STACK_SYSTEM].left_sp - sp < ALIGNING_BYTES;

	return (may_have_switched && task->left_sp &&
	        return_if_called(walk, rule, place, task->left_sp)) ||
	       return_if_called(walk, rule, place, sp) ||
	       (rule->go.depth > 0 && inference_follow_fp(walk, place, WORD_BYTES) == STEP_MADE) ||
	       return_by_saved_sp(walk, rule, place, sp);
}

/* The frame is a copy of one on the system stack, and lies just below where the goroutine had left
 * its own. The original begins with the point at which the system stack was left before. */
static StepResult leave_callback(StackWalk *walk, const UnwindRule *rule, uint64_t sp)
{
	ThreadStack *system = &walk->stacks.of[STACK_SYSTEM];
	uint64_t original = system->left_sp;

	walk->stacks.of[STACK_TASK].left_sp = sp + (uint64_t)rule->go.depth + WORD_BYTES;
	return walk_read(walk, original, &system->left_sp) ? return_from(walk, rule, original)
	                                                   : STEP_FAILED;
}

/* Growing a stack can end in a preemption, after which the thread no longer has that goroutine. */
static StepResult leave_stack_growth(StackWalk *walk)
{
	const ThreadStacks *stacks = &walk->stacks;
	Registers caller = { 0 };

	if (walk->is_in_scheduler || (stacks->of[STACK_SYSTEM].top && !stacks->of[STACK_TASK].top))
		return STEP_AT_ROOT;
	if (!stacks->of[STACK_TASK].left_sp)
		return fail_between_stacks(walk);
	registers_set(&caller, REGISTER_PC, stacks->task_pc);
	registers_set(&caller, REGISTER_SP, stacks->of[STACK_TASK].left_sp);
	return walk_restart(walk, &caller) ? STEP_MADE : STEP_FAILED;
}

/* The table has no depth while the return address is kept in a register, as it is around vfork. */
static StepResult leave_vfork(StackWalk *walk, UnwindRule *rule, CodeAddress place)
{
	const FrameExit *exit = exits_find(rule, place, place.address);
	Registers caller;

	return exit->kind == EXIT_JUMPS && exits_apply(walk, exit, &caller) &&
	               walk_restart(walk, &caller)
	           ? STEP_MADE
	           : STEP_FAILED;
}

static StepResult step_by_role(StackWalk *walk, UnwindRule *rule, CodeAddress place)
{
	uint64_t sp = 0;

	walk_register(walk, REGISTER_SP, &sp);
	bool is_on_task = thread_stack_holds(&walk->stacks.of[STACK_TASK], sp);

	if (rule->go.depth < 0 && rule->go.role != GO_OUTERMOST)
		return walk->go_callee ? STEP_FAILED : leave_vfork(walk, rule, place);
	switch (rule->go.role) {
	case GO_PLAIN:
		break;
	case GO_SCHEDULER:
		walk->is_in_scheduler = true;
		break;
	case GO_OUTERMOST:
		return STEP_AT_ROOT;
	case GO_LEAVES_TASK:
		return return_if_called(walk, rule, place, sp) ? STEP_MADE : STEP_AT_ROOT;
	case GO_GROWS_STACK:
		return is_on_task ? return_from(walk, rule, sp) : leave_stack_growth(walk);
	case GO_CALLS_BACK:
		if (is_on_task)
			return leave_callback(walk, rule, sp);
		return return_if_called(walk, rule, place, sp) ? STEP_MADE : fail_between_stacks(walk);
	case GO_CALLS_C:
	case GO_SETS_SP:
		return leave_switch(walk, rule, place, sp) ? STEP_MADE : fail_between_stacks(walk);
	}
	return return_from(walk, rule, sp);
}

/* Frame pointers stand in for a stack that the kernel did not copy. Stops are asked for only where
 * that would fail all the time. */
static StepResult step_by_fp(StackWalk *walk, const UnwindRule *rule, CodeAddress place)
{
	GoRole role = rule->go.role;

	if (role != GO_GROWS_STACK && role != GO_CALLS_BACK && go_fp_step(walk, rule, place))
		return STEP_MADE;
	bool needs_stops = role == GO_CALLS_C || role == GO_CALLS_BACK ||
	                   walk->snapshot->by_fp->len >= CUT_CHAIN_LEAST;

	walk->failure = role == GO_GROWS_STACK ? CHAIN_NEEDS_TASK
	                : needs_stops          ? CHAIN_LEFT_SNAPSHOT
	                                       : CHAIN_BROKEN;
	return STEP_FAILED;
}

StepResult go_step(StackWalk *walk, UnwindRule *rule, CodeAddress place)
{
	StepResult result = step_by_role(walk, rule, place);

	if (result == STEP_FAILED && rule->go.depth >= 0 && walk->snapshot && walk->snapshot->by_fp)
		result = step_by_fp(walk, rule, place);
	walk->go_callee = rule->go.start;
	return result;
}
