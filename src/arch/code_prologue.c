#include "arch/code_prologue.h"

#include <string.h>

#include "arch/code_frame.h"
#include "arch/registers.h"

enum { SMALL_FUNCTION_BYTES = 512, STARTS_MOST = 24, DEPTH_BITS = 64, OFFSET_MOST = 1 << 28 };

/* The bytes with which an instruction starts. */
typedef struct {
	uint8_t size, bytes[5];
} Opcode;

static bool starts_with(const Code *code, const Opcode *opcode)
{
	return code->size >= opcode->size && memcmp(code->bytes, opcode->bytes, opcode->size) == 0;
}

static Code code_from(const Code *code, size_t offset)
{
	return (Code){ code->bytes + offset, code->size - offset, code->address + offset };
}

static bool may_grow_stack(const Code *code)
{
	enum { PUSH = 0x50, REGISTER_BITS = 7 }; /* after a prefix, it pushes another register */
	static const Opcode sub_8 = { 3, { 0x48, 0x83, 0xec } }, sub_32 = { 3, { 0x48, 0x81, 0xec } };

	return (code->bytes[0] & ~REGISTER_BITS) == PUSH || starts_with(code, &sub_8) ||
	       starts_with(code, &sub_32);
}

uint64_t code_possible_depths(const Code *code, uint64_t address)
{
	uint64_t depths = 1, end = address - code->address;
	if (end >= code->size)
		return depths;
	Code near = { code->bytes, MIN(code->size, end + SMALL_FUNCTION_BYTES), code->address };
	int starts = 0;

	for (size_t at = end; at-- > end - MIN(end, SMALL_FUNCTION_BYTES) && starts < STARTS_MOST;) {
		Code function = code_from(&near, at);
		FrameShape shape;
		if (!may_grow_stack(&function))
			continue;
		starts++;
		if (code_frame_shape(&function, address, &shape) && shape.fp_depth < 0 &&
		    shape.depth % WORD_BYTES == 0 && shape.depth / WORD_BYTES < DEPTH_BITS)
			depths |= UINT64_C(1) << shape.depth / WORD_BYTES;
	}
	return depths;
}

/* The rest of `code` from the last of these instructions up to `address`, if control gets from
 * there to `address`; else it is empty. Sets `shape` as if a function began there. The
 * opcodes share their first byte. */
static Code find_leading(const Code *code, uint64_t address, const Opcode *opcodes, size_t count,
                         FrameShape *shape)
{
	const uint8_t *at = code->bytes + MIN(address - code->address + 1, code->size);

	while ((at = memrchr(code->bytes, opcodes->bytes[0], (size_t)(at - code->bytes)))) {
		Code rest = code_from(code, (size_t)(at - code->bytes));
		for (size_t i = 0; i < count; i++)
			if (starts_with(&rest, &opcodes[i]))
				return code_frame_shape(&rest, address, shape) ? rest : (Code){ 0 };
	}
	return (Code){ 0 };
}

int32_t code_prologue_fp_offset(const Code *code, uint64_t address)
{
	enum { MOVE_TO, MOVE_FROM, LEA_8, LEA_32, FORMS };
	static const Opcode forms[FORMS] = {
		[MOVE_TO] = { 3, { 0x48, 0x89, 0xe5 } },      /* mov %rsp,%rbp */
		[MOVE_FROM] = { 3, { 0x48, 0x8b, 0xec } },    /* its other encoding */
		[LEA_8] = { 4, { 0x48, 0x8d, 0x6c, 0x24 } },  /* lea OFFSET(%rsp),%rbp */
		[LEA_32] = { 4, { 0x48, 0x8d, 0xac, 0x24 } }, /* the same, with a wider offset */
	};
	FrameShape shape = { 0, -1 };
	Code body = find_leading(code, address, forms, FORMS, &shape);
	int32_t offset = 0;

	if (body.size == 0 && shape.fp_depth >= 0)
		return FP_OFFSET_VARIES;
	if (body.address == address || body.size < forms[LEA_32].size + sizeof offset)
		return FP_NOT_SET;
	if (starts_with(&body, &forms[LEA_8]))
		offset = body.bytes[forms[LEA_8].size] <= INT8_MAX ? body.bytes[forms[LEA_8].size] : -1;
	else if (starts_with(&body, &forms[LEA_32]))
		memcpy(&offset, body.bytes + forms[LEA_32].size, sizeof offset);
	return offset < 0 || offset > OFFSET_MOST ? FP_NOT_SET : offset + shape.depth;
}

bool code_is_replacement(const Code *code, uint64_t address)
{
	/* mov (%rbp),%rax; push %rax */
	static const Opcode entry = { 5, { 0x48, 0x8b, 0x45, 0x00, 0x50 } };

	return find_leading(code, address, &entry, 1, &(FrameShape){ 0 }).size > 0;
}
