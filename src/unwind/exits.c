#include "unwind/exits.h"

enum { NEARBY_BYTES = 64 << 10 };

const FrameExit *exits_find(UnwindRule *rule, CodeAddress place, uint64_t pc)
{
	static const FrameExit unknown = { EXIT_UNKNOWN };
	const ElfFile *file = place.module->elf;
	const Elf64_Phdr *segment = file ? elf_file_segment(file, pc) : NULL;
	if (!segment)
		return &unknown;
	if (rule->exit && rule->exit_pc == pc)
		return rule->exit;
	uint64_t start = pc - MIN(pc - segment->p_vaddr, NEARBY_BYTES);
	g_autoptr(GBytes) bytes = elf_file_image(file, start, pc - start + NEARBY_BYTES);
	Code code = code_over(bytes, start);

	rule->exit = rule->exit ? rule->exit : g_new(FrameExit, 1);
	*rule->exit = code_frame_exit(&code, pc, pc != place.address);
	rule->exit_pc = pc;
	return rule->exit;
}

static bool evaluate(StackWalk *walk, const Registers *registers, Expression expression,
                     uint64_t *value)
{
	if (!registers_has(registers, expression.base)) {
		if (expression_is_known(expression))
			walk->failure = CHAIN_NEEDS_REGISTER;
		return false;
	}
	*value = registers->value[expression.base] + (uint64_t)expression.offsets[0];
	for (unsigned i = 1; i <= expression.loads; i++) {
		if (!walk_read(walk, *value, value))
			return false;
		*value += (uint64_t)expression.offsets[i];
	}
	return true;
}

/* For the memo, only the registers that the exit's SP and PC depend on count as used. */
static Registers current_registers(StackWalk *walk, const FrameExit *exit)
{
	Memo *memo = g_steal_pointer(&walk->memo);
	Registers registers = walk_registers(walk);
	uint64_t value = 0;

	walk->memo = memo;
	walk->reads_left = READS_PER_STEP;
	for (int number = 0; number < REGISTER_COUNT; number++)
		if ((number == REGISTER_SP || number == REGISTER_PC ||
		     number == exit->registers[REGISTER_SP].base ||
		     number == exit->registers[REGISTER_PC].base) &&
		    walk_register(walk, number, &value))
			registers_set(&registers, number, value);
	return registers;
}

bool exits_apply(StackWalk *walk, const FrameExit *exit, Registers *after)
{
	Registers before = current_registers(walk, exit);
	uint64_t value = 0;

	*after = (Registers){ 0 };
	for (int number = 0; number < REGISTER_COUNT; number++) {
		walk->failure = CHAIN_BROKEN;
		if (evaluate(walk, &before, exit->registers[number], &value))
			registers_set(after, number, value);
		else if (number == REGISTER_SP || number == REGISTER_PC)
			return false;
	}
	return true;
}
