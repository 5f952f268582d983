#include "unwind/inference.h"

#include "arch/code_frame.h"
#include "module/unwind_tables.h"
#include "unwind/exits.h"

enum {
	ENTRY_STUB_MAX_BYTES = 128,
	ROOT_FRAME_WORDS = 16,
	FUNCTION_MAX_BYTES = 1 << 18,
};

bool inference_recover_fp(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc)
{
	uint64_t sp = 0;

	if (!rule->fp_searched) {
		const CfiRange *range = cfi_index_find(module_cfi(place.module), place.address);
		/* After a call that never returns, `pc` can be the first byte past the function. */
		uint64_t size = MIN(MAX(range->end, pc + 1) - range->start, FUNCTION_MAX_BYTES);
		g_autoptr(GBytes) bytes = elf_file_image(place.module->elf, range->start, size);
		Code code = code_over(bytes, range->start);
		FrameShape shape;
		bool fixed = code_frame_shape(&code, pc, &shape) && shape.fp_depth >= 0 &&
		             shape.depth >= shape.fp_depth;
		rule->fp_offset = fixed ? shape.depth - shape.fp_depth : -1;
		rule->fp_searched = true;
	}
	if (rule->fp_offset < 0 || registers_has(&walk->registers, REGISTER_FP) ||
	    !walk_register(walk, REGISTER_SP, &sp))
		return false;
	/* No inner frame saved FP, or the cursor would not have asked for the register itself. */
	registers_set(&walk->registers, REGISTER_FP, sp + (uint64_t)rule->fp_offset);
	return true;
}

/* Only for code that does not return: older linkers give a library's first function as its entry.
 */
static bool is_entry_stub(CodeAddress place)
{
	const ElfFile *file = place.module ? place.module->elf : NULL;

	return file && file->entry != 0 && place.address - file->entry < ENTRY_STUB_MAX_BYTES &&
	       cfi_index_gap_start(module_cfi(place.module), place.address) <= file->entry;
}

/* The rule of the frame that `address` would return to, if anything can return there. */
static UnwindRule *caller_rule(StackWalk *walk, uint64_t address)
{
	CodeAddress caller = walk_locate(walk, address - 1);
	UnwindRule *rule = caller.module ? rules_find(walk->rules, caller) : NULL;

	return rule && rules_is_return_site(rule) ? rule : NULL;
}

static StepResult return_to(StackWalk *walk, uint64_t address, uint64_t sp, const uint64_t *fp)
{
	Registers caller = { 0 };

	registers_set(&caller, REGISTER_PC, address);
	registers_set(&caller, REGISTER_SP, sp);
	if (fp)
		registers_set(&caller, REGISTER_FP, *fp);
	return walk_restart(walk, &caller) ? STEP_MADE : STEP_FAILED;
}

StepResult inference_take_exit(StackWalk *walk, const FrameExit *exit)
{
	Registers caller;

	if (exit->kind != EXIT_RETURNS || !exits_apply(walk, exit, &caller) ||
	    !caller_rule(walk, caller.value[REGISTER_PC]))
		return STEP_FAILED;
	return walk_restart(walk, &caller) ? STEP_MADE : STEP_FAILED;
}

StepResult inference_return_from(StackWalk *walk, uint64_t slot, uint64_t fp_slot)
{
	uint64_t address = 0, fp = 0;

	if (!walk_read(walk, slot, &address))
		return STEP_FAILED;
	bool has_fp = fp_slot ? walk_read(walk, fp_slot, &fp) : walk_register(walk, REGISTER_FP, &fp);
	return return_to(walk, address, slot + WORD_BYTES, has_fp ? &fp : NULL);
}

/* In code that keeps no frame pointer, FP may still mark some ancestor's frame, and following it
 * would skip callers. A direct call must therefore enter code that has no table either. */
static bool may_have_called(StackWalk *walk, uint64_t address, CodeAddress place)
{
	const UnwindRule *caller = caller_rule(walk, address);
	if (!caller || caller->call != CALL_DIRECT)
		return caller != NULL;
	CodeAddress entry = walk_locate(walk, address + (uint64_t)caller->call_distance);
	if (!entry.module)
		return false;
	const UnwindRule *callee = rules_find(walk->rules, entry);

	return callee->is_stub ||
	       (!callee->state && (entry.module == place.module || !place.module->elf));
}

StepResult inference_follow_fp(StackWalk *walk, CodeAddress place, uint64_t lowest)
{
	uint64_t fp = 0, saved_fp = 0, address = 0;

	if (!walk_register(walk, REGISTER_FP, &fp) || fp < lowest || fp % WORD_BYTES != 0 ||
	    !walk_read(walk, fp, &saved_fp) || !walk_read(walk, fp + WORD_BYTES, &address) ||
	    !may_have_called(walk, address, place))
		return STEP_FAILED;
	return return_to(walk, address, fp + WORD_BYTES + WORD_BYTES, &saved_fp);
}

/* The function that calls main or a thread's function never returns, so its code does not show its
 * frame. But the nearest return address above it, if that is into a root, cannot be a stale one. */
static StepResult step_to_root(StackWalk *walk, uint64_t sp)
{
	uint64_t address = 0;

	for (int i = 0; i < ROOT_FRAME_WORDS && walk_read(walk, sp, &address); i++) {
		UnwindRule *rule = caller_rule(walk, address);
		sp += WORD_BYTES;
		if (!rule)
			continue;
		CodeAddress caller = walk_locate(walk, address - 1);
		bool is_root = is_entry_stub(caller) ||
		               (!rule->state && !rule->is_go &&
		                exits_find(rule, caller, caller.address + 1)->kind == EXIT_NEVER);
		return is_root ? return_to(walk, address, sp, NULL) : STEP_FAILED;
	}
	return STEP_FAILED;
}

static StepResult step_through_signal(StackWalk *walk, uint64_t sp)
{
	Registers interrupted = { 0 };

	for (int number = 0; number < REGISTER_COUNT; number++) {
		uint64_t value = 0;
		if (!walk_read(walk, sp + registers_signal_offset(number), &value))
			return STEP_FAILED;
		registers_set(&interrupted, number, value);
	}
	return walk_restart(walk, &interrupted) ? STEP_MADE : STEP_FAILED;
}

/* Thread libraries leave the clone call without a table, since parent and child differ there. */
static bool is_new_thread(StackWalk *walk, const FrameExit *exit)
{
	uint64_t result = 0;

	return exit->after_syscall && walk_register(walk, REGISTER_RESULT, &result) && result == 0;
}

/* An interpreter such as V8's has code with neither a frame nor a return: each bytecode handler
 * jumps to the next, and a call's dispatcher to the callee. FP then marks the caller's frame, and
 * following it would skip that. */
static bool leave_dispatcher(StackWalk *walk, const FrameExit *exit, uint64_t sp)
{
	uint64_t address = 0;
	UnwindRule *rule =
	    exit->dispatches && walk_read(walk, sp, &address) ? caller_rule(walk, address) : NULL;
	if (!rule || rule->state)
		return false;
	CodeAddress caller = walk_locate(walk, address - 1);
	bool may_use_fp =
	    frame_exit_slot(exits_find(rule, caller, caller.address + 1), REGISTER_PC) < 0;

	return may_use_fp && inference_return_from(walk, sp, 0) == STEP_MADE;
}

StepResult inference_step(StackWalk *walk, UnwindRule *rule, CodeAddress place, uint64_t pc)
{
	uint64_t sp = 0;

	walk_register(walk, REGISTER_SP, &sp);
	if (rule->signal_frame)
		return step_through_signal(walk, sp);
	const FrameExit *exit = exits_find(rule, place, pc);

	if (exit->kind == EXIT_NEVER)
		return STEP_AT_ROOT;
	if (inference_take_exit(walk, exit) == STEP_MADE || leave_dispatcher(walk, exit, sp))
		return STEP_MADE;
	if (is_entry_stub(place) || (exit->kind == EXIT_RETURNS && is_new_thread(walk, exit)))
		return STEP_AT_ROOT;
	/* Where the code is certain of its way out, FP could only mark some other frame. */
	if (exit->kind == EXIT_RETURNS && exit->is_certain)
		return STEP_FAILED;

	walk->failure = CHAIN_BROKEN;
	if (inference_follow_fp(walk, place, sp) == STEP_MADE)
		return STEP_MADE;
	ChainEnd failure = walk->failure;
	StepResult made = place.module->elf ? step_to_root(walk, sp) : STEP_FAILED;
	walk->failure = failure;
	return made;
}
