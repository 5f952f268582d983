#include "unwind/step.h"

#include "module/unwind_tables.h"
#include "unwind/exits.h"
#include "unwind/generated.h"
#include "unwind/go_step.h"
#include "unwind/inference.h"

enum { MAX_JUMPS = 8 };

/* The rule for the byte before the cursor's PC, which is put in `caller`; NULL outside code. */
static UnwindRule *find_caller(StackWalk *walk, CodeAddress *caller)
{
	uint64_t pc = 0;

	walk_register(walk, REGISTER_PC, &pc);
	*caller = walk_locate(walk, pc - 1);
	return caller->module ? rules_find(walk->rules, *caller) : NULL;
}

/* Whether the cursor, after a step by a table, stands where a callee can return to. */
static bool is_at_return_address(StackWalk *walk)
{
	CodeAddress caller;
	UnwindRule *rule = find_caller(walk, &caller);

	/* Go and fiber libraries begin a stack with a return address that no call has pushed. */
	return rule &&
	       (rules_is_return_site(rule) || rule->is_go ||
	        (!rule->state && exits_find(rule, caller, caller.address + 1)->kind == EXIT_NEVER));
}

/* Whether the cursor's frame, by this rule's table, is the outermost or has a call as its caller.
 * The cursor stays where it is. */
static bool is_borne_out(StackWalk *walk, const UnwindRule *rule)
{
	if (!rule || !rule->state)
		return false;
	unw_cursor_t frame = walk->cursor;
	CodeAddress place;

	walk->reads_left = READS_PER_STEP;
	int result = unw_apply_reg_state(&walk->cursor, rule->state);
	const UnwindRule *caller = result > 0 ? find_caller(walk, &place) : NULL;

	walk->cursor = frame;
	return result == 0 || (caller && caller->call != CALL_NONE);
}

/* Hand-written tables often miss a push, and so does that of C code with inline assembly. So a
 * table that leads to no return address gives way to the code. Where that knows no better, the
 * address may still be right: a tracer can have patched a call in, or a push and a jump made one.
 */
static StepResult step_by_table(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc)
{
	unw_cursor_t callee = walk->cursor;
	int result = unw_apply_reg_state(&walk->cursor, rule->state);

	if (result < 0 && walk->failure == CHAIN_NEEDS_REGISTER &&
	    inference_recover_fp(walk, rule, place, pc))
		result = unw_apply_reg_state(&walk->cursor, rule->state);
	if (result > 0 && (rule->signal_frame || is_at_return_address(walk)))
		return STEP_MADE;
	unw_cursor_t by_table = walk->cursor;
	ChainEnd failure = walk->failure;
	const FrameExit *exit = exits_find(rule, place, pc);

	walk->cursor = callee;
	if ((result != 0 || exit->is_certain) && inference_take_exit(walk, exit) == STEP_MADE)
		return STEP_MADE;
	walk->cursor = by_table;
	if (result > 0 && is_borne_out(walk, find_caller(walk, &place)))
		return STEP_MADE;
	walk->failure = failure;
	return result == 0 ? STEP_AT_ROOT : STEP_FAILED;
}

/* Whether a jump by a register comes back from a call in another function, as those of longjmp and
 * of fiber switches do. */
static bool jumps_to_caller(StackWalk *walk, const FrameExit *exit, CodeAddress from,
                            CodeAddress to)
{
	const CfiRange *range = cfi_index_find(module_cfi(to.module), to.address);

	return exit->registers[REGISTER_PC].base != REGISTER_PC && range && range->start < to.address &&
	       range != cfi_index_find(module_cfi(from.module), from.address) &&
	       rules_find(walk->rules, (CodeAddress){ to.module, to.address - 1 })->call != CALL_NONE;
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

/* The word at `slot` if a call can have left it there; else 0. */
static uint64_t read_return_address(StackWalk *walk, uint64_t slot)
{
	uint64_t word = 0;
	CodeAddress caller =
	    walk_read(walk, slot, &word) ? walk_locate(walk, word - 1) : (CodeAddress){ 0 };

	return caller.module && rules_find(walk->rules, caller)->call != CALL_NONE ? word : 0;
}

/* Whether a return enters a function and leaves it a return address, as a retpoline's does. The
 * function that makecontext has a fiber return to finds none. */
static bool returns_to_callee(StackWalk *walk, CodeAddress target, uint64_t sp)
{
	target.address--;
	return rules_find(walk->rules, target)->is_fake_return && read_return_address(walk, sp);
}

/* Moves the cursor to the caller of a function that is being entered with these registers. */
static bool leave_tail_call(StackWalk *walk, Registers *registers)
{
	uint64_t sp = registers->value[REGISTER_SP], address = read_return_address(walk, sp);

	registers_set(registers, REGISTER_PC, address);
	registers_set(registers, REGISTER_SP, sp + WORD_BYTES);
	return address && sp % CALL_ALIGNMENT == WORD_BYTES && walk_restart(walk, registers);
}

/* Whether the exit is a jump to code in a file. Then sets where that is, and the registers there.
 */
static bool find_jump(StackWalk *walk, const FrameExit *exit, bool has_own_registers,
                      CodeAddress *target, Registers *registers)
{
	bool may_jump = exit && (exit->kind == EXIT_JUMPS || (exit->is_certain && has_own_registers));
	if (!may_jump || !exits_apply(walk, exit, registers))
		return false;

	*target = walk_locate(walk, registers->value[REGISTER_PC]);
	return target->module && target->module->elf &&
	       (exit->kind == EXIT_JUMPS ||
	        returns_to_callee(walk, *target, registers->value[REGISTER_SP]));
}

StepResult step_to_caller(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc,
                          bool has_own_registers)
{
	const FrameExit *exit = trusted_exit(rule, place, pc, has_own_registers);
	CodeAddress target;
	Registers registers;

	/* At the target of a jump, the frame has the same callers. */
	for (int jumps = 0;
	     jumps < MAX_JUMPS && find_jump(walk, exit, has_own_registers, &target, &registers);
	     jumps++) {
		if (jumps_to_caller(walk, exit, place, target))
			return walk_restart(walk, &registers) ? STEP_MADE : STEP_FAILED;
		UnwindRule *next = rules_find(walk->rules, target);
		/* Code without a table may be hard to follow, and need not be from its first byte. */
		bool loses_table = rule->state && !next->state;

		if (loses_table && leave_tail_call(walk, &registers))
			return STEP_MADE;
		if (loses_table || next->is_go || next->signal_frame || !walk_restart(walk, &registers))
			break;
		rule = next;
		place = target;
		pc = place.address;
		exit = trusted_exit(rule, place, pc, has_own_registers);
	}
	if (rule->state && exit && inference_take_exit(walk, exit) == STEP_MADE)
		return STEP_MADE;
	walk->reads_left = READS_PER_STEP;
	walk->failure = CHAIN_BROKEN;
	if (place.module->kind == MODULE_GENERATED)
		return generated_step(walk, place, pc);
	if (rule->is_go)
		return go_step(walk, rule, place);
	return rule->state ? step_by_table(walk, rule, place, pc)
	                   : inference_step(walk, rule, place, pc);
}
