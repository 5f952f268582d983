#include "arch/instruction.h"

#include <string.h>

static Flow flow_in_first_map(const Encoding *encoding)
{
	static const uint8_t of_ff[8] = {
		[2] = FLOW_CALL_INDIRECT, [3] = FLOW_FIXED, [4] = FLOW_JUMP_INDIRECT, [5] = FLOW_FIXED
	};
	static const uint8_t of_opcode[256] = {
		[0x70 ... 0x7f] = FLOW_BRANCH,
		[0xc2 ... 0xc3] = FLOW_RETURN,
		[0xca ... 0xcb] = FLOW_FIXED,
		[0xcd] = FLOW_SYSCALL,
		[0xcf] = FLOW_FIXED,
		[0xe0 ... 0xe3] = FLOW_BRANCH,
		[0xe8] = FLOW_CALL,
		[0xe9] = FLOW_JUMP,
		[0xeb] = FLOW_JUMP,
		[0xf4] = FLOW_HALT,
	};

	if (encoding->opcode == 0xc7 && encoding->modrm == 0xf8)
		return FLOW_FIXED;
	return encoding->opcode == 0xff ? of_ff[encoding_operation(encoding)]
	                                : of_opcode[encoding->opcode];
}

static Flow find_flow(const Encoding *encoding)
{
	if (encoding->is_vector || encoding->map > MAP_0F)
		return FLOW_PLAIN;
	if (encoding->map == 0)
		return flow_in_first_map(encoding);
	if (encoding->opcode >> 4 == 8)
		return FLOW_BRANCH;
	if (encoding->opcode == 0x0b || encoding->opcode == 0xb9 || encoding->opcode == 0xff)
		return FLOW_HALT;
	return encoding->opcode == 0x05   ? FLOW_SYSCALL
	       : encoding->opcode == 0x34 ? FLOW_FIXED
	                                  : FLOW_PLAIN;
}

static bool is_filler(const Encoding *encoding)
{
	if (encoding->map == MAP_0F)
		return encoding->opcode == 0x1f && !encoding->is_vector;
	return encoding->map == 0 &&
	       (encoding->opcode == 0xcc ||
	        (encoding->opcode == 0x90 && !encoding->has_f3 && !(encoding->rex & REX_B)));
}

static bool shrinks_stack(const Encoding *encoding)
{
	bool adds_to_sp = (encoding->opcode == 0x81 || encoding->opcode == 0x83) &&
	                  encoding->modrm == 0xc4 && !(encoding->rex & REX_B);

	return encoding->map == 0 &&
	       (encoding->opcode >> 3 == 0x58 >> 3 || encoding->opcode == 0xc9 || adds_to_sp);
}

/* Whether it has a memory operand at no fixed distance from the PC or SP. */
static bool follows_pointer(const Encoding *encoding)
{
	return encoding->has_memory_operand && encoding->base != ENCODED_PC &&
	       (encoding->base != ENCODED_SP || encoding->index != ENCODED_NONE);
}

/* Floating point can be made to trap, so beyond the first map only a few are sure not to. */
static bool may_fault(const Encoding *encoding)
{
	static const bool is_tame[][256] = {
		{ [0x00 ... 0x6b] = true,
		  [0x70 ... 0x99] = true,
		  [0xa8 ... 0xa9] = true,
		  [0xb0 ... 0xc9] = true,
		  [0xd0 ... 0xd3] = true,
		  [0xe8 ... 0xeb] = true,
		  [0xf5 ... 0xf9] = true,
		  [0xfe ... 0xff] = true },
		[MAP_0F] = { [0x1e] = true,
		             [0x40 ... 0x4f] = true,
		             [0x80 ... 0x9f] = true,
		             [0xaf] = true,
		             [0xb6 ... 0xb7] = true,
		             [0xbe ... 0xbf] = true },
	};
	bool divides =
	    encoding->map == 0 && (encoding->opcode | 1) == 0xf7 && encoding_operation(encoding) >= 6;

	if (is_filler(encoding) || (encoding->map == 0 && encoding->opcode == 0x8d))
		return false;
	return follows_pointer(encoding) || divides || encoding->is_vector || encoding->map > MAP_0F ||
	       !is_tame[encoding->map][encoding->opcode];
}

static FlagUse flag_use_in_first_map(const Encoding *encoding)
{
	enum { ADC = 2, SBB = 3 }; /* and among the shifts, rcl and rcr */
	static const uint8_t of_opcode[256] = {
		[0x70 ... 0x7f] = FLAGS_READ, [0x84 ... 0x85] = FLAGS_SET, [0x9c] = FLAGS_READ,
		[0x9f] = FLAGS_READ,          [0xa8 ... 0xa9] = FLAGS_SET, [0xe0 ... 0xe1] = FLAGS_READ,
		[0xf5] = FLAGS_READ,
	};
	unsigned opcode = encoding->opcode,
	         operation = (opcode < 0x40 ? opcode : encoding->modrm) >> 3 & 7;
	bool takes_carry = operation == ADC || operation == SBB;

	if (opcode < 0x40 || (opcode | 3) == 0x83)
		return takes_carry ? FLAGS_READ : FLAGS_SET;
	if ((opcode | 1) == 0xc1 || (opcode | 3) == 0xd3)
		return takes_carry ? FLAGS_READ : FLAGS_IGNORED;
	return (opcode | 1) == 0xf7 && operation == 0 ? FLAGS_SET : of_opcode[opcode];
}

static FlagUse find_flag_use(const Encoding *encoding)
{
	static const uint8_t of_second_map[256] = {
		[0x2e ... 0x2f] = FLAGS_SET,
		[0x40 ... 0x4f] = FLAGS_READ,
		[0x80 ... 0x9f] = FLAGS_READ,
	};

	if (encoding->is_vector)
		return FLAGS_IGNORED;
	if (encoding->map > MAP_0F) /* adcx and adox */
		return encoding->opcode == 0xf6 ? FLAGS_READ : FLAGS_IGNORED;
	return encoding->map ? of_second_map[encoding->opcode] : flag_use_in_first_map(encoding);
}

Flow instruction_flow(const Encoding *encoding)
{
	Flow flow = find_flow(encoding);

	/* Processors differ on a 16-bit transfer, and a 32-bit address wraps round. */
	if ((flow != FLOW_PLAIN && encoding->short_operands && !(encoding->rex & REX_W)) ||
	    (encoding->base == ENCODED_PC && encoding->short_addresses))
		return FLOW_FIXED;
	return flow;
}

bool instruction_decode(const Code *code, size_t offset, Instruction *instruction)
{
	Encoding encoding;
	if (!encoding_parse(code, offset, &encoding))
		return false;
	bool is_relative = encoding.base == ENCODED_PC;

	*instruction = (Instruction){
		.address = code->address + offset,
		.size = encoding.size,
		.flow = find_flow(&encoding),
		.opcode_at = encoding.opcode_at,
		.relative_at = is_relative ? encoding.displacement_at : 0,
		.flag_use = find_flag_use(&encoding),
		.is_filler = is_filler(&encoding),
		.takes_address = encoding.map == 0 && encoding.opcode == 0x8d,
		.shrinks_stack = shrinks_stack(&encoding),
		.reads_sp = encoding.base < ENCODED_PC && (encoding.base & 7) == ENCODED_SP,
		.may_fault = may_fault(&encoding),
	};
	bool is_direct = instruction_is_direct(instruction);
	int64_t distance = is_direct ? encoding.immediate : encoding.displacement;

	if (is_direct || is_relative)
		instruction->target = instruction->address + instruction->size + (uint64_t)distance;
	if (encoding.displacement_at && !is_relative)
		instruction->constants[0] = (uint32_t)encoding.displacement;
	if (encoding.immediate_size == 4 && !is_direct)
		instruction->constants[1] = (uint32_t)encoding.immediate;
	instruction->flow = instruction_flow(&encoding);
	return true;
}

/* `known` has the address that each register was last given, or 0. Returns 0 for no address. */
static uint64_t follow_address(const Encoding *encoding, const uint8_t *bytes, uint64_t next,
                               uint64_t known[ENCODED_NONE + 1])
{
	unsigned extension = encoding->rex & REX_B ? 8 : 0;
	bool is_wide = encoding->map == 0 && encoding->rex & REX_W;
	uint64_t address = 0;

	known[ENCODED_PC] = next;
	if (is_wide && encoding->opcode >> 3 == 0xb8 >> 3) { /* movabs */
		memcpy(&address, bytes + encoding->opcode_at + 1, sizeof address);
		return known[(encoding->opcode & 7U) + extension] = address;
	}
	if (is_wide && encoding->opcode == 0x81 && encoding->modrm >> 3 == 0xc0 >> 3) /* add */
		return known[(encoding->modrm & 7U) + extension] + (uint64_t)(int64_t)encoding->immediate;
	if (instruction_flow(encoding) == FLOW_CALL)
		return next + (uint64_t)(int64_t)encoding->immediate;
	if (encoding->has_memory_operand && known[encoding->base])
		address = known[encoding->base] + known[encoding->index] +
		          (uint64_t)(int64_t)encoding->displacement;
	if (is_wide && (encoding->opcode == 0x8d || encoding->opcode == 0x8b)) /* lea, mov */
		known[encoding_operation(encoding) + (encoding->rex & REX_R ? 8 : 0)] =
		    encoding->opcode == 0x8d ? address : 0;
	return address;
}

void instructions_list_addresses(const Code *code, GArray *addresses)
{
	uint64_t known[ENCODED_NONE + 1] = { 0 };
	Encoding encoding;

	for (size_t at = 0; encoding_parse(code, at, &encoding); at += encoding.size) {
		uint64_t address =
		    follow_address(&encoding, code->bytes + at, code->address + at + encoding.size, known);
		if (address)
			g_array_append_val(addresses, address);
	}
}

bool instruction_is_switch(const Code *code, const Instruction *jump, const Instruction *before)
{
	const uint8_t *bytes = code->bytes + (jump->address - code->address);
	const uint8_t *modrm = bytes + jump->opcode_at + 1;

	if (bytes[0] == 0x3e) /* notrack */
		return true;
	if (*modrm >> 6 != 3 || !before)
		return false;
	/* The address is the sum of a table's and an entry's. */
	const uint8_t *sum = code->bytes + (before->address - code->address) + before->opcode_at;
	return before->size == 3 && (sum[0] == 0x01 || sum[0] == 0x03) && sum[1] >> 6 == 3;
}
