#include "arch/code_entries.h"

#include "arch/code_exit.h"

/* What is known of each byte of the code. */
enum { FOLLOWS_END = 1, IS_CALLED = 2, IS_BRANCHED_TO = 4, STARTS_INSTRUCTION = 8 };

static void mark_target(uint8_t *marks, const Code *code, const Instruction *instruction)
{
	/* A jump that goes further is more likely a tail call. */
	enum { LOCAL_JUMP_BYTES = 2 };
	uint64_t target = instruction->target - code->address;
	if (!instruction_is_direct(instruction) || target >= code->size)
		return;

	if (instruction->flow == FLOW_CALL)
		marks[target] |= IS_CALLED;
	else if (instruction->flow == FLOW_BRANCH || instruction->size == LOCAL_JUMP_BYTES)
		marks[target] |= IS_BRANCHED_TO;
}

GArray *code_possible_entries(const Code *code)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autofree uint8_t *marks = g_malloc0(code->size);
	bool has_ended = false;

	for (size_t at = 0; at < code->size;) {
		Instruction instruction;
		if (!instruction_decode(code, at, &instruction)) {
			at++;
			continue;
		}
		if (!instruction.is_filler) {
			marks[at] |= has_ended ? STARTS_INSTRUCTION | FOLLOWS_END : STARTS_INSTRUCTION;
			has_ended = !instruction_goes_on(&instruction);
			mark_target(marks, code, &instruction);
		}
		at += instruction.size;
	}
	g_array_append_val(entries, code->address);
	for (size_t at = 1; at < code->size; at++)
		if ((marks[at] & STARTS_INSTRUCTION && marks[at] & IS_CALLED) ||
		    (marks[at] & (FOLLOWS_END | IS_BRANCHED_TO)) == FOLLOWS_END)
			g_array_append_vals(entries, &(uint64_t){ code->address + at }, 1);
	return entries;
}

bool code_may_be_entry(const Code *code, uint64_t address)
{
	FrameExit exit = code_frame_exit(code, address, false);

	return exit.kind != EXIT_RETURNS || frame_exit_slot(&exit, REGISTER_PC) == 0;
}
