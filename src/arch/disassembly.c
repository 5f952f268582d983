#include "arch/disassembly.h"

#include <string.h>

#include "arch/decoder.h"
#include "arch/instruction.h"

static void describe_bytes(Disassembled *instruction, const uint8_t *bytes, GStringChunk *strings)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (uint32_t i = 0; i < instruction->size; i++)
		g_string_append_printf(list, "%s0x%02x", i ? "," : "", bytes[i]);
	instruction->mnemonic = ".byte";
	instruction->operands = g_string_chunk_insert_const(strings, list->str);
}

static bool is_call_or_jump(const Decoder *decoder, const cs_insn *decoded)
{
	return decoded->id == X86_INS_CALL || decoded->id == X86_INS_JMP ||
	       cs_insn_group(decoder->handle, decoded, CS_GRP_JUMP) ||
	       cs_insn_group(decoder->handle, decoded, CS_GRP_BRANCH_RELATIVE);
}

static void find_target(Disassembled *instruction, const cs_x86_op *operand)
{
	if (operand->type == X86_OP_IMM) {
		instruction->target_kind = TARGET_DIRECT;
		instruction->target = (uint64_t)operand->imm;
	} else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP) {
		instruction->target_kind = TARGET_SLOT;
		instruction->target =
		    instruction->address + instruction->size + (uint64_t)operand->mem.disp;
	}
}

static Disassembled describe(const Decoder *decoder, const Code *code, size_t offset,
                             GStringChunk *strings)
{
	/* Capstone lacks much of AVX-512 and of later extensions, and one instruction of a wrong size
	 * garbles those after it. */
	const cs_insn *decoded = decoder_decode(decoder, code, offset);
	bool is_vector = false;
	uint32_t measured = encoding_extension_size(code, offset, &is_vector);
	Disassembled instruction = { .address = code->address + offset, .size = MAX(measured, 1) };

	if (!decoded || (is_vector && decoded->size != measured)) {
		describe_bytes(&instruction, code->bytes + offset, strings);
		return instruction;
	}
	instruction.size = decoded->size;
	instruction.mnemonic = g_string_chunk_insert_const(strings, decoded->mnemonic);
	instruction.operands = g_string_chunk_insert(strings, decoded->op_str);
	if (is_call_or_jump(decoder, decoded))
		find_target(&instruction, &decoded->detail->x86.operands[0]);
	return instruction;
}

GArray *code_disassemble(const Code *code, GStringChunk *strings)
{
	g_auto(Decoder) decoder = decoder_open();
	GArray *instructions = g_array_new(FALSE, FALSE, sizeof(Disassembled));

	cs_option(decoder.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	for (size_t offset = 0; offset < code->size;) {
		Disassembled instruction = describe(&decoder, code, offset, strings);
		g_array_append_val(instructions, instruction);
		offset += instruction.size;
	}
	return instructions;
}

/* The size of the distance that follows the byte at `offset`, if that ends a call's or a jump's
 * opcode; else 0. */
static size_t distance_size(const Code *code, size_t offset)
{
	uint8_t byte = code->bytes[offset], before = offset > 0 ? code->bytes[offset - 1] : 0;

	if (byte == 0xe8 || byte == 0xe9 || (before == 0x0f && (byte & 0xf0) == 0x80) ||
	    (before == 0xff && (byte == 0x15 || byte == 0x25)))
		return sizeof(int32_t);
	return byte == 0xeb || (byte & 0xf0) == 0x70 ? sizeof(int8_t) : 0;
}

GArray *code_possible_targets(const Code *code)
{
	GArray *targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	for (size_t offset = 0; offset < code->size; offset++) {
		size_t size = distance_size(code, offset), next = offset + 1 + size;
		if (size == 0 || next > code->size)
			continue;
		int32_t distance = (code->bytes[offset + 1] ^ 0x80) - 0x80;
		if (size == sizeof distance)
			memcpy(&distance, code->bytes + offset + 1, sizeof distance);
		uint64_t target = code->address + next + (uint64_t)(int64_t)distance;
		if (target - code->address >= code->size)
			g_array_append_val(targets, target);
	}
	return targets;
}
