#include "unwind/step.h"

#include "unwind/exits.h"
#include "unwind/generated.h"
#include "unwind/inference.h"

enum { MAX_JUMPS = 8 };

/* Whether the cursor, after a step by a table, stands where a callee can return to. */
static bool is_at_return_address(StackWalk *walk)
{
	uint64_t pc = 0;

	walk_register(walk, REGISTER_PC, &pc);
	CodeAddress caller = walk_locate(walk, pc - 1);
	if (!caller.module)
		return false;
	UnwindRule *rule = rules_find(walk->rules, caller);

	/* Go and fiber libraries begin a stack with a return address that no call has pushed. */
	return rules_is_return_site(rule) || rule->is_go ||
	       (!rule->state && exits_find(rule, caller, caller.address + 1)->kind == EXIT_NEVER);
}

/* Hand-written tables often miss a push, and so does that of C code with inline assembly. So a
 * table that leads to no return address gives way to the code. */
static StepResult step_by_table(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc)
{
	unw_cursor_t callee = walk->cursor;
	int result = unw_apply_reg_state(&walk->cursor, rule->state);

	if (result < 0 && walk->failure == CHAIN_NEEDS_REGISTER &&
	    inference_recover_fp(walk, rule, place, pc))
		result = unw_apply_reg_state(&walk->cursor, rule->state);
	if (result > 0 && (rule->signal_frame || is_at_return_address(walk)))
		return STEP_MADE;
	ChainEnd failure = walk->failure;
	const FrameExit *exit = exits_find(rule, place, pc);

	walk->cursor = callee;
	if ((result != 0 || exit->is_certain) && inference_take_exit(walk, exit) == STEP_MADE)
		return STEP_MADE;
	walk->failure = failure;
	return result == 0 ? STEP_AT_ROOT : STEP_FAILED;
}

/* Moves the cursor to the target of a jump, where the frame has the same callers. */
static UnwindRule *take_jump(StackWalk *walk, const FrameExit *exit, CodeAddress *place)
{
	Registers registers;
	if (exit->kind != EXIT_JUMPS || !exits_apply(walk, exit, &registers))
		return NULL;
	CodeAddress target = walk_locate(walk, registers.value[REGISTER_PC]);
	UnwindRule *rule = target.module && target.module->elf ? rules_find(walk->rules, target) : NULL;

	if (!rule || rule->is_go || rule->signal_frame || !walk_restart(walk, &registers))
		return NULL;
	*place = target;
	return rule;
}

/* In an epilogue the code comes first. Tables are most often wrong there, and can be so unnoticed:
 * in a function that aligns its stack, gcc's goes on saying where FP is saved once it is restored.
 */
static const FrameExit *trusted_exit(UnwindRule *rule, CodeAddress place, uint64_t pc,
                                     bool has_own_registers)
{
	if (rule->is_go || rule->signal_frame)
		return NULL;
	if (!rule->state)
		return exits_find(rule, place, pc);
	return has_own_registers ? rule->epilogue : NULL;
}

StepResult step_to_caller(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc,
                          bool has_own_registers)
{
	const FrameExit *exit = trusted_exit(rule, place, pc, has_own_registers);
	UnwindRule *target = NULL;

	for (int jumps = 0; jumps < MAX_JUMPS && exit && (target = take_jump(walk, exit, &place));
	     jumps++) {
		rule = target;
		pc = place.address;
		exit = trusted_exit(rule, place, pc, has_own_registers);
	}
	if (rule->state && exit && inference_take_exit(walk, exit) == STEP_MADE)
		return STEP_MADE;
	walk->reads_left = READS_PER_STEP;
	walk->failure = CHAIN_BROKEN;
	if (place.module->kind == MODULE_GENERATED)
		return generated_step(walk, place, pc);
	return rule->state ? step_by_table(walk, rule, place, pc)
	                   : inference_step(walk, rule, place, pc);
}
