#include "arch/effect.h"

enum { RAX, RCX, RDX, RBX, RSI = 6, RDI, R11 = 11 }; /* as they are encoded */

/* The general registers that each opcode writes:
 *   .  none     r  ModRM's register     m  its other operand     x  both     o  the opcode's own
 *   a  rax      d  rax and rdx          c  rcx                   s  those of a string instruction
 *   ?  see irregular_writes()           A capital means that the operands are bytes. */
// clang-format off
static const char first_map[] =
	"MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa.........."
	"................" "................" "...r.....r.rssss" "................"
	"??.?..XxMmRrmr.." "??????????.....a" "aa..ssss..ssssss" "OOOOOOOOoooooooo"
	"Mm....Mm?....a.." "MmMm...a.......?" "ccc.aa......aa.." "......??......M?";
static const char second_map[] =
	"m?rr.?.........." "..............?." "............??.." ".d.d............"
	"rrrrrrrrrrrrrrrr" "r..............." "................" "........??....?."
	"................" "MMMMMMMMMMMMMMMM" "..?.mm.....mmm?r" "??rmrrrrr.?mrrrr"
	"Xx...r.?oooooooo" ".......r........" "................" "................";
// clang-format on

static uint8_t dwarf_number(unsigned encoded)
{
	static const uint8_t of_first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return encoded < 8 ? of_first_eight[encoded] : (uint8_t)encoded;
}

static unsigned bit(unsigned encoded)
{
	return encoded < ENCODED_PC ? 1U << dwarf_number(encoded) : 0;
}

static unsigned modrm_register(const Encoding *encoding)
{
	return encoding_operation(encoding) | (encoding->rex & REX_R ? 8U : 0);
}

static unsigned modrm_other(const Encoding *encoding)
{
	return encoding->has_memory_operand ? ENCODED_NONE
	                                    : (encoding->modrm & 7U) | (encoding->rex & REX_B ? 8U : 0);
}

static unsigned opcode_register(const Encoding *encoding)
{
	return (encoding->opcode & 7U) | (encoding->rex & REX_B ? 8U : 0);
}

/* Without REX, the byte registers 4 to 7 are the second bytes of registers 0 to 3. */
static unsigned byte_bit(const Encoding *encoding, unsigned encoded)
{
	return bit(!encoding->rex && encoded < 8 ? encoded & 3 : encoded);
}

static unsigned irregular_writes(const Encoding *encoding)
{
	enum { COMPARE = 7, ESCAPED = MAP_0F << 8 };
	unsigned operation = encoding_operation(encoding), other = modrm_other(encoding);
	bool is_scalar = encoding->has_f2 || encoding->has_f3;

	switch (encoding->map << 8 | encoding->opcode) {
	case 0x80:
		return operation == COMPARE ? 0 : byte_bit(encoding, other);
	case 0x81:
	case 0x83:
		return operation == COMPARE ? 0 : bit(other);
	case 0x90 ... 0x97: /* xchg, and nop */
		return opcode_register(encoding) == RAX ? 0 : bit(RAX) | bit(opcode_register(encoding));
	case 0x98:
		return bit(RAX);
	case 0x99:
		return bit(RDX);
	case 0xc8: /* enter */
		return 1U << REGISTER_SP | 1U << REGISTER_FP;
	case 0xdf: /* fnstsw */
		return encoding->modrm == 0xe0 ? bit(RAX) : 0;
	case 0xf6: /* test, test, not, neg, and then multiplications and divisions */
		return operation < 2 ? 0 : operation < 4 ? byte_bit(encoding, other) : bit(RAX);
	case 0xf7:
		return operation < 2 ? 0 : operation < 4 ? bit(other) : bit(RAX) | bit(RDX);
	case 0xff: /* inc and dec */
		return operation < 2 ? bit(other) : 0;
	case ESCAPED | 0x01: /* xgetbv, rdtscp and the like */
	case ESCAPED | 0xa2: /* cpuid */
		return bit(RAX) | bit(RCX) | bit(RDX) | (encoding->opcode == 0xa2 ? bit(RBX) : 0);
	case ESCAPED | 0x05: /* syscall */
		return bit(RAX) | bit(RCX) | bit(R11);
	case ESCAPED | 0x1e: /* rdssp */
	case ESCAPED | 0xae: /* rdfsbase and rdgsbase */
		return encoding->has_f3 && operation < 2 ? bit(other) : 0;
	case ESCAPED | 0x2c ... ESCAPED | 0x2d: /* conversions to an integer */
	case ESCAPED | 0x78 ... ESCAPED | 0x79:
		return is_scalar ? bit(modrm_register(encoding)) : 0;
	case ESCAPED | 0x7e: /* movd */
		return is_scalar ? 0 : bit(other);
	case ESCAPED | 0xb0: /* cmpxchg */
		return bit(RAX) | byte_bit(encoding, other);
	case ESCAPED | 0xb1:
		return bit(RAX) | bit(other);
	case ESCAPED | 0xba: /* bt, and then bts, btr and btc */
		return operation > 4 ? bit(other) : 0;
	case ESCAPED | 0xc7: /* cmpxchg16b; rdrand, rdseed and rdpid */
		return encoding->has_memory_operand ? bit(RAX) | bit(RDX) : bit(other);
	default:
		return 0;
	}
}

/* The maps after 0f 38 and 0f 3a, and that of half precision, are nearly all for vectors. */
static unsigned late_map_writes(const Encoding *encoding)
{
	enum { IN_38 = MAP_0F38 << 8, IN_3A = MAP_0F3A << 8, IN_HALF = 5 << 8 };
	unsigned named = bit(modrm_register(encoding)), extra = bit(encoding->vector_register);

	switch (encoding->map << 8 | encoding->opcode) {
	case IN_38 | 0xf0: /* movbe, crc32, and the bit manipulation sets */
	case IN_38 | 0xf2:
	case IN_38 | 0xf5:
	case IN_38 | 0xf7:
	case IN_3A | 0xf0:
		return named;
	case IN_38 | 0xf1:
		return encoding->has_f2 ? named : 0;
	case IN_38 | 0xf3:
		return extra;
	case IN_38 | 0xf6: /* mulx; adcx and adox */
		return encoding->is_vector ? named | extra : named;
	case IN_3A | 0x14 ... IN_3A | 0x17: /* extractions */
	case IN_HALF | 0x7e:
		return bit(modrm_other(encoding));
	case IN_3A | 0x61: /* string comparisons */
	case IN_3A | 0x63:
		return bit(RCX);
	case IN_HALF | 0x2c ... IN_HALF | 0x2d:
	case IN_HALF | 0x78 ... IN_HALF | 0x79:
		return encoding->has_f3 ? named : 0;
	default:
		return 0;
	}
}

static unsigned find_writes(const Encoding *encoding)
{
	enum { KMOV_OUT = 0x93 };
	unsigned named = modrm_register(encoding), other = modrm_other(encoding);
	unsigned row = encoding->opcode >> 4;
	if (encoding->map > MAP_0F)
		return late_map_writes(encoding);
	if (encoding->is_vector && (row == 4 || row == 9)) /* operations on mask registers */
		return encoding->opcode == KMOV_OUT ? bit(named) : 0;

	switch ((encoding->map ? second_map : first_map)[encoding->opcode]) {
	case 'r':
		return bit(named);
	case 'R':
		return byte_bit(encoding, named);
	case 'm':
		return bit(other);
	case 'M':
		return byte_bit(encoding, other);
	case 'x':
		return bit(named) | bit(other);
	case 'X':
		return byte_bit(encoding, named) | byte_bit(encoding, other);
	case 'o':
		return bit(opcode_register(encoding));
	case 'O':
		return byte_bit(encoding, opcode_register(encoding));
	case 'a':
		return bit(RAX);
	case 'c':
		return bit(RCX);
	case 'd':
		return bit(RAX) | bit(RDX);
	case 's':
		return bit(RAX) | bit(RCX) | bit(RSI) | bit(RDI);
	case '?':
		return irregular_writes(encoding);
	default:
		return 0;
	}
}

static Effect described(EffectKind kind, unsigned data, unsigned base, int32_t offset)
{
	return (Effect){ offset, .kind = (uint8_t)kind, dwarf_number(data), dwarf_number(base) };
}

/* No effect, unless the memory operand is a register and a constant. */
static Effect at_address(const Encoding *encoding, EffectKind kind, unsigned data)
{
	bool is_simple = encoding->base != ENCODED_NONE && encoding->index == ENCODED_NONE &&
	                 !encoding->short_addresses && !encoding->has_segment;

	return described(is_simple ? kind : EFFECT_NONE, data, encoding->base, encoding->displacement);
}

static Effect from_other_operand(const Encoding *encoding, unsigned data)
{
	return encoding->has_memory_operand ? at_address(encoding, EFFECT_LOAD, data)
	                                    : described(EFFECT_COPY, data, modrm_other(encoding), 0);
}

/* The instructions that have a 64-bit form. */
static Effect describe_word(const Encoding *encoding)
{
	enum { ADD = 0, SUBTRACT = 5 };
	unsigned named = modrm_register(encoding), other = modrm_other(encoding);
	unsigned operation = encoding_operation(encoding);
	int32_t immediate = encoding->immediate;

	switch (encoding->opcode) {
	case 0x05:
		return described(EFFECT_COPY, RAX, RAX, immediate);
	case 0x81:
	case 0x83:
		if (other == ENCODED_NONE || (operation != ADD && operation != SUBTRACT) ||
		    immediate == INT32_MIN)
			break;
		return described(EFFECT_COPY, other, other, operation == ADD ? immediate : -immediate);
	case 0x87:
		return described(other == ENCODED_NONE ? EFFECT_NONE : EFFECT_SWAP, named, other, 0);
	case 0x89:
		return other == ENCODED_NONE ? at_address(encoding, EFFECT_STORE, named)
		                             : described(EFFECT_COPY, other, named, 0);
	case 0x8b:
		return from_other_operand(encoding, named);
	case 0x8d:
		return at_address(encoding, EFFECT_COPY, named);
	case 0x90 ... 0x97:
		return described(EFFECT_SWAP, RAX, opcode_register(encoding), 0);
	default:
		break;
	}
	return (Effect){ 0 };
}

static Effect describe(const Encoding *encoding, Flow flow)
{
	enum { PUSH_OPERAND = 6 };

	if (flow == FLOW_JUMP_INDIRECT || flow == FLOW_CALL_INDIRECT)
		return from_other_operand(encoding, ENCODED_NONE);
	if (flow != FLOW_PLAIN || encoding->map != 0 || encoding->is_vector)
		return (Effect){ .offset = encoding->immediate };
	switch (encoding->opcode) {
	case 0x50 ... 0x57:
		return described(EFFECT_PUSH, opcode_register(encoding), ENCODED_NONE, 0);
	case 0x58 ... 0x5f:
		return described(EFFECT_POP, opcode_register(encoding), ENCODED_NONE, 0);
	case 0xff:
		if (encoding_operation(encoding) != PUSH_OPERAND)
			return (Effect){ 0 };
		if (at_address(encoding, EFFECT_PUSH, ENCODED_NONE).kind == EFFECT_PUSH)
			return at_address(encoding, EFFECT_PUSH, ENCODED_NONE);
		return described(EFFECT_PUSH, modrm_other(encoding), ENCODED_NONE, 0);
	case 0x8f:
		return described(EFFECT_POP, modrm_other(encoding), ENCODED_NONE, 0);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return described(EFFECT_PUSH, ENCODED_NONE, ENCODED_NONE, 0);
	case 0x9d:
		return described(EFFECT_POP, ENCODED_NONE, ENCODED_NONE, 0);
	case 0xc9:
		return (Effect){ .kind = EFFECT_LEAVE };
	default:
		return encoding->rex & REX_W ? describe_word(encoding) : (Effect){ 0 };
	}
}

bool effect_decode(const Code *code, size_t offset, Effect *effect)
{
	enum { INT3 = 0xcc };
	Encoding encoding;
	if (!encoding_parse(code, offset, &encoding))
		return false;
	Flow flow = instruction_flow(&encoding);

	*effect = describe(&encoding, flow);
	effect->size = encoding.size;
	effect->flow = (uint8_t)(encoding.map == 0 && encoding.opcode == INT3 ? FLOW_HALT : flow);
	if (effect->kind == EFFECT_NONE)
		effect->changed = (uint16_t)find_writes(&encoding);
	return true;
}

bool effect_writes(const Effect *effect, unsigned number)
{
	switch (effect->kind) {
	case EFFECT_COPY:
	case EFFECT_LOAD:
	case EFFECT_POP:
		return effect->data == number;
	case EFFECT_SWAP:
		return effect->data == number || effect->base == number;
	case EFFECT_LEAVE:
		return number == REGISTER_SP || number == REGISTER_FP;
	default:
		return effect->changed >> number & 1;
	}
}
