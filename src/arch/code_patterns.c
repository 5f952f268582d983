#include "arch/code_patterns.h"

#include <string.h>

#include "arch/decoder.h"
#include "arch/instruction.h"

enum { DIRECT_CALL_BYTES = 5 };

uint64_t code_find_third_argument(const Code *code, uint64_t after, uint32_t value)
{
	enum { CALL_WITHIN_BYTES = 48 };
	uint8_t load[1 + sizeof value] = { 0xba }; /* mov $value, %edx */
	const uint8_t *end = code->bytes + code->size;
	const uint8_t *at = code->bytes + MIN(after - code->address, code->size);

	memcpy(load + 1, &value, sizeof value);
	for (; (at = memmem(at, (size_t)(end - at), load, sizeof load)); at++)
		if (memchr(at, 0xe8, (size_t)MIN(end - at, CALL_WITHIN_BYTES)))
			return code->address + (uint64_t)(at + 1 - code->bytes);
	return 0;
}

bool code_is_syscall(const uint8_t *bytes)
{
	return bytes[0] == 0x0f && bytes[1] == 0x05;
}

bool code_is_speculation_trap(const Code *code, size_t offset)
{
	static const uint8_t trap[] = { 0xf3, 0x90, 0x0f, 0xae, 0xe8, 0xeb }; /* pause; lfence; jmp */

	return offset + sizeof trap <= code->size &&
	       memcmp(code->bytes + offset, trap, sizeof trap) == 0;
}

bool code_returns_from_signal(const Code *code)
{
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	static const uint8_t restorer[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

	return code->size >= sizeof restorer && memcmp(code->bytes, restorer, sizeof restorer) == 0;
}

int64_t code_ending_syscall(const Code *code)
{
	/* mov $NUMBER, %eax; syscall */
	const uint8_t *end = code->bytes + code->size;

	if (code->size < NUMBERED_SYSCALL_BYTES || end[-7] != 0xb8 || end[-5] > 1 ||
	    memcmp(end - 4, "\0\0\x0f\x05", 4) != 0)
		return -1;
	return end[-6] | end[-5] << 8;
}

uint64_t code_only_jump(const Code *code)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	bool is_marked = code->size > sizeof endbr64 && !memcmp(code->bytes, endbr64, sizeof endbr64);
	size_t offset = is_marked ? sizeof endbr64 : 0;
	Instruction jump;

	return instruction_decode(code, offset, &jump) && jump.flow == FLOW_JUMP &&
	               offset + jump.size == code->size
	           ? jump.target
	           : 0;
}

/* Indirect calls and jumps share an opcode, and differ in the middle bits of the next byte. */
typedef enum { INDIRECT_CALL = 2, INDIRECT_JUMP = 4 } Indirect;

/* Whether those two bytes occur at all. Decoding is slow, and this rules out most code. */
static bool has_indirect(const Code *code, Indirect kind)
{
	for (size_t i = 0; i + 1 < code->size; i++)
		if (code->bytes[i] == 0xff && (code->bytes[i + 1] >> 3 & 7) == kind)
			return true;
	return false;
}

CallKind code_ending_call(const Code *code, uint64_t *target)
{
	if (code->size >= DIRECT_CALL_BYTES && code->bytes[code->size - DIRECT_CALL_BYTES] == 0xe8) {
		int32_t distance = 0;
		memcpy(&distance, code->bytes + code->size - sizeof distance, sizeof distance);
		*target = code->address + code->size + (uint64_t)(int64_t)distance;
		return CALL_DIRECT;
	}
	if (!has_indirect(code, INDIRECT_CALL))
		return CALL_NONE;
	g_auto(Decoder) decoder = decoder_open();

	for (size_t offset = 0; offset < code->size; offset++) {
		const cs_insn *instruction = decoder_decode(&decoder, code, offset);
		if (instruction && instruction->id == X86_INS_CALL &&
		    offset + instruction->size == code->size)
			return CALL_INDIRECT;
	}
	return CALL_NONE;
}

uint64_t code_stub_slot(const Code *code)
{
	if (!has_indirect(code, INDIRECT_JUMP))
		return 0;
	g_auto(Decoder) decoder = decoder_open();
	const cs_insn *instruction = decoder_decode(&decoder, code, 0);

	if (instruction && instruction->id == X86_INS_ENDBR64)
		instruction = decoder_decode(&decoder, code, instruction->size);
	if (!instruction || instruction->id != X86_INS_JMP)
		return 0;
	const cs_x86_op *target = &instruction->detail->x86.operands[0];
	if (target->type != X86_OP_MEM || target->mem.base != X86_REG_RIP)
		return 0;
	return instruction->address + instruction->size + (uint64_t)target->mem.disp;
}
