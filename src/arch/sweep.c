#include "arch/sweep.h"

Sweep *sweep_new(void)
{
	return g_new0(Sweep, 1);
}

static bool has_target(const Instruction *instruction)
{
	return instruction_is_direct(instruction) ||
	       (instruction->takes_address && instruction->relative_at);
}

bool sweep_decode(const Code *code, size_t offset, Swept *swept)
{
	Instruction instruction;

	if (!instruction_decode(code, offset, &instruction))
		return false;
	*swept = (Swept){ has_target(&instruction) ? instruction.target : 0,
		              { instruction.constants[0], instruction.constants[1] },
		              instruction.size,
		              instruction.flow };
	return true;
}

/* The specimen has the form's bytes, and then no zeros, so the decoder shows each constant. */
Form sweep_learn(const uint8_t *opcode, bool is_wide, bool is_escaped, bool lacks_base)
{
	enum { FILLER = 0x11, SIB_WITHOUT_BASE = 0x15, CONSTANT_BYTES = 4 };
	uint8_t specimen[16], at = 0;
	Instruction instruction;

	memset(specimen, FILLER, sizeof specimen);
	specimen[at++] = is_wide ? 0x48 : 0x40;
	if (is_escaped)
		specimen[at++] = 0x0f;
	memcpy(specimen + at, opcode, 2);
	specimen[at + 2] = lacks_base ? SIB_WITHOUT_BASE : FILLER;
	if (!instruction_decode(&(Code){ specimen, sizeof specimen, 0 }, 0, &instruction) ||
	    instruction.opcode_at != at)
		return (Form){ .kind = FORM_IRREGULAR };
	uint8_t size = (uint8_t)(instruction.size - at);
	Form form = { .flow = instruction.flow & 15U, .size = size };
	bool has_sib = (opcode[1] & 7) == 4;

	if (has_target(&instruction))
		form.target_bytes = size > CONSTANT_BYTES ? CONSTANT_BYTES : 1;
	if (instruction.constants[0])
		form.displacement_at = has_sib ? 3 : 2;
	if (instruction.constants[1])
		form.immediate_at = (unsigned)(size - CONSTANT_BYTES) & 15U;
	form.kind =
	    form.target_bytes || form.displacement_at || form.immediate_at ? FORM_REFERS : FORM_PLAIN;
	return form;
}
