#include "arch/instruction.h"

#include <string.h>

enum { INSTRUCTION_MAX_BYTES = 15, REX_W = 8, REX_X = 2, REX_B = 1 };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A }; /* the tables of opcodes after 0f, 0f 38 and 0f 3a */

/* What follows each opcode:
 *   .  nothing      b  8 bits    w  16 bits    d  32 bits    z  16 or 32    v  16, 32 or 64
 *   m  ModRM        B  and 8 bits              Z  and 16 or 32              g  and maybe either
 *   o  an address   e  24 bits   x  it is no instruction     p  it is a prefix */
// clang-format off
static const char first_map[] =
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"pppppppppppppppp" "................" "xxxmppppzZbB...." "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..gg......mm";
static const char second_map[] =
	"mmmmx.....x.xm.x" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.xxxxmmmm"
	"dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

typedef struct {
	uint8_t bytes[3 * INSTRUCTION_MAX_BYTES]; /* zeros after the code, so reads need no checks */
	size_t at;
	bool short_operands, short_addresses, repeats, is_vector;
	bool follows_pointer; /* it has a memory operand, at no fixed distance from the PC or SP */
	unsigned rex, map, opcode, modrm;
} Parse;

static void take_prefixes(Parse *parse)
{
	for (; parse->at < INSTRUCTION_MAX_BYTES && first_map[parse->bytes[parse->at]] == 'p';
	     parse->at++) {
		unsigned prefix = parse->bytes[parse->at];

		parse->rex = prefix >> 4 == 4 ? prefix : 0;
		parse->short_operands |= prefix == 0x66;
		parse->short_addresses |= prefix == 0x67;
		parse->repeats |= prefix == 0xf3;
	}
}

static char vector_operands(const Parse *parse)
{
	if (parse->map == MAP_0F)
		return second_map[parse->opcode] == 'B' ? 'B' : parse->opcode == 0x77 ? '.' : 'm';
	if (parse->map == MAP_0F3A)
		return 'B';
	return parse->map == MAP_0F38 || parse->map == 5 || parse->map == 6 ? 'm' : 'x';
}

static char take_opcode(Parse *parse)
{
	const uint8_t *bytes = parse->bytes + parse->at;

	parse->is_vector = bytes[0] == 0xc4 || bytes[0] == 0xc5 || bytes[0] == 0x62;
	if (parse->is_vector) {
		parse->map = bytes[0] == 0xc5 ? MAP_0F : bytes[1] & (bytes[0] == 0xc4 ? 0x1f : 0x0f);
		parse->at += bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : 4;
	} else if (bytes[0] == 0x0f) {
		parse->map = bytes[1] == 0x38 ? MAP_0F38 : bytes[1] == 0x3a ? MAP_0F3A : MAP_0F;
		parse->at += parse->map == MAP_0F ? 1 : 2;
	}
	parse->opcode = parse->bytes[parse->at++];
	if (parse->is_vector || parse->map > MAP_0F)
		return vector_operands(parse);
	return (parse->map ? second_map : first_map)[parse->opcode];
}

static int32_t take_number(Parse *parse, size_t size)
{
	int32_t number = 0;

	memcpy(&number, parse->bytes + parse->at, sizeof number);
	parse->at += size;
	return size == 1 ? (int8_t)number : size == 4 ? number : 0;
}

/* Returns the displacement. */
static int32_t take_modrm(Parse *parse, Instruction *instruction)
{
	parse->modrm = parse->bytes[parse->at++];
	unsigned mode = parse->modrm >> 6, base = parse->modrm & 7;

	if (mode == 3)
		return 0;
	if (mode == 0 && base == 5)
		instruction->relative_at = (uint8_t)parse->at;
	bool is_on_stack =
	    base == 4 && parse->bytes[parse->at] == 0x24 && !(parse->rex & (REX_X | REX_B));

	parse->follows_pointer = !instruction->relative_at && !is_on_stack;
	if (base == 4)
		base = parse->bytes[parse->at++] & 7;
	instruction->reads_sp = base == 4;
	if (mode == 2 || (mode == 0 && base == 5))
		return take_number(parse, 4);
	parse->at += mode;
	return 0;
}

static size_t immediate_size(const Parse *parse, char operands)
{
	size_t word = parse->short_operands && !(parse->rex & REX_W) ? 2 : 4;

	switch (operands) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return word;
	case 'v':
		return parse->rex & REX_W ? 8 : word;
	case 'o':
		return parse->short_addresses ? 4 : 8;
	case 'g':
		return (parse->modrm >> 3 & 7) > 1 ? 0 : parse->opcode & 1 ? word : 1;
	default:
		return 0;
	}
}

static Flow flow_in_first_map(const Parse *parse)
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

	if (parse->opcode == 0xc7 && parse->modrm == 0xf8)
		return FLOW_FIXED;
	return parse->opcode == 0xff ? of_ff[parse->modrm >> 3 & 7] : of_opcode[parse->opcode];
}

static Flow find_flow(const Parse *parse)
{
	if (parse->is_vector || parse->map > MAP_0F)
		return FLOW_PLAIN;
	if (parse->map == 0)
		return flow_in_first_map(parse);
	if (parse->opcode >> 4 == 8)
		return FLOW_BRANCH;
	if (parse->opcode == 0x0b || parse->opcode == 0xb9 || parse->opcode == 0xff)
		return FLOW_HALT;
	return parse->opcode == 0x05 ? FLOW_SYSCALL : parse->opcode == 0x34 ? FLOW_FIXED : FLOW_PLAIN;
}

static bool is_filler(const Parse *parse)
{
	if (parse->map == MAP_0F)
		return parse->opcode == 0x1f && !parse->is_vector;
	return parse->map == 0 && (parse->opcode == 0xcc ||
	                           (parse->opcode == 0x90 && !parse->repeats && !(parse->rex & REX_B)));
}

static bool shrinks_stack(const Parse *parse)
{
	bool adds_to_sp = (parse->opcode == 0x81 || parse->opcode == 0x83) && parse->modrm == 0xc4 &&
	                  !(parse->rex & REX_B);

	return parse->map == 0 &&
	       (parse->opcode >> 3 == 0x58 >> 3 || parse->opcode == 0xc9 || adds_to_sp);
}

/* Floating point can be made to trap, so beyond the first map only a few are sure not to. */
static bool may_fault(const Parse *parse)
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
	bool divides = parse->map == 0 && (parse->opcode | 1) == 0xf7 && (parse->modrm >> 3 & 7) >= 6;

	if (is_filler(parse) || (parse->map == 0 && parse->opcode == 0x8d))
		return false;
	return parse->follows_pointer || divides || parse->is_vector || parse->map > MAP_0F ||
	       !is_tame[parse->map][parse->opcode];
}

static FlagUse flag_use_in_first_map(const Parse *parse)
{
	enum { ADC = 2, SBB = 3 }; /* and among the shifts, rcl and rcr */
	static const uint8_t of_opcode[256] = {
		[0x70 ... 0x7f] = FLAGS_READ, [0x84 ... 0x85] = FLAGS_SET, [0x9c] = FLAGS_READ,
		[0x9f] = FLAGS_READ,          [0xa8 ... 0xa9] = FLAGS_SET, [0xe0 ... 0xe1] = FLAGS_READ,
		[0xf5] = FLAGS_READ,
	};
	unsigned opcode = parse->opcode, operation = (opcode < 0x40 ? opcode : parse->modrm) >> 3 & 7;
	bool takes_carry = operation == ADC || operation == SBB;

	if (opcode < 0x40 || (opcode | 3) == 0x83)
		return takes_carry ? FLAGS_READ : FLAGS_SET;
	if ((opcode | 1) == 0xc1 || (opcode | 3) == 0xd3)
		return takes_carry ? FLAGS_READ : FLAGS_IGNORED;
	return (opcode | 1) == 0xf7 && operation == 0 ? FLAGS_SET : of_opcode[opcode];
}

static FlagUse find_flag_use(const Parse *parse)
{
	static const uint8_t of_second_map[256] = {
		[0x2e ... 0x2f] = FLAGS_SET,
		[0x40 ... 0x4f] = FLAGS_READ,
		[0x80 ... 0x9f] = FLAGS_READ,
	};

	if (parse->is_vector)
		return FLAGS_IGNORED;
	if (parse->map > MAP_0F) /* adcx and adox */
		return parse->opcode == 0xf6 ? FLAGS_READ : FLAGS_IGNORED;
	return parse->map ? of_second_map[parse->opcode] : flag_use_in_first_map(parse);
}

bool instruction_decode(const Code *code, size_t offset, Instruction *instruction)
{
	Parse parse = { 0 };
	size_t left = offset < code->size ? MIN(code->size - offset, INSTRUCTION_MAX_BYTES) : 0;
	if (left == 0)
		return false;

	memcpy(parse.bytes, code->bytes + offset, left);
	take_prefixes(&parse);
	char operands = take_opcode(&parse);
	*instruction =
	    (Instruction){ .address = code->address + offset, .opcode_at = (uint8_t)(parse.at - 1) };
	bool has_modrm = operands == 'm' || operands == 'B' || operands == 'Z' || operands == 'g';
	int32_t displacement = has_modrm ? take_modrm(&parse, instruction) : 0;
	size_t size = immediate_size(&parse, operands);
	int32_t immediate = take_number(&parse, size);
	bool is_xop = parse.map == 0 && parse.opcode == 0x8f && (parse.modrm >> 3 & 7);
	if (operands == 'x' || operands == 'p' || is_xop || parse.at > left)
		return false;

	instruction->size = (uint8_t)parse.at;
	instruction->flow = find_flow(&parse);
	instruction->is_filler = is_filler(&parse);
	instruction->shrinks_stack = shrinks_stack(&parse);
	instruction->may_fault = may_fault(&parse);
	instruction->flag_use = find_flag_use(&parse);
	instruction->takes_address = parse.map == 0 && parse.opcode == 0x8d;
	uint64_t end = instruction->address + instruction->size;
	if (instruction_is_direct(instruction) || instruction->relative_at)
		instruction->target = end + (uint64_t)(int64_t)(has_modrm ? displacement : immediate);
	instruction->constants[0] = instruction->relative_at ? 0 : (uint32_t)displacement;
	instruction->constants[1] =
	    size == 4 && !instruction_is_direct(instruction) ? (uint32_t)immediate : 0;
	/* Processors differ on a 16-bit transfer, and a 32-bit address wraps round. */
	if ((instruction->flow != FLOW_PLAIN && parse.short_operands && !(parse.rex & REX_W)) ||
	    (instruction->relative_at && parse.short_addresses))
		instruction->flow = FLOW_FIXED;
	return true;
}

uint32_t instruction_extension_size(const Code *code, size_t offset, bool *is_vector)
{
	enum { VZEROUPPER = 0x77 };
	Parse parse = { 0 };
	size_t left = MIN(code->size - offset, INSTRUCTION_MAX_BYTES);

	memcpy(parse.bytes, code->bytes + offset, left);
	take_prefixes(&parse);
	take_opcode(&parse);
	*is_vector = parse.is_vector;
	unsigned map = parse.map & 7, opcode = parse.opcode;
	bool has_immediate = map == MAP_0F3A || (map == MAP_0F && second_map[opcode] == 'B' &&
	                                         (opcode <= 0x73 || opcode >= 0xc2));

	if (map != MAP_0F || opcode != VZEROUPPER)
		take_modrm(&parse, &(Instruction){ 0 });
	parse.at += has_immediate;
	return (parse.is_vector || map != 0) && parse.at <= left ? (uint32_t)parse.at : 0;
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
