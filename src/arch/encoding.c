#include "arch/encoding.h"

#include <string.h>

enum { REX = 0x40 };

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

/* The bytes of one instruction. Zeros follow the code, so reads need no checks. */
typedef struct {
	uint8_t bytes[3 * INSTRUCTION_MAX_BYTES];
	size_t size, at;
} Input;

static Input input_at(const Code *code, size_t offset)
{
	Input input = { .size = MIN(code->size - offset, INSTRUCTION_MAX_BYTES) };

	memcpy(input.bytes, code->bytes + offset, input.size);
	return input;
}

static void take_prefixes(Input *input, Encoding *encoding)
{
	for (; input->at < INSTRUCTION_MAX_BYTES && first_map[input->bytes[input->at]] == 'p';
	     input->at++) {
		uint8_t prefix = input->bytes[input->at];

		encoding->rex = prefix >> 4 == REX >> 4 ? prefix : 0;
		encoding->short_operands |= prefix == 0x66;
		encoding->short_addresses |= prefix == 0x67;
		encoding->has_f2 |= prefix == 0xf2;
		encoding->has_f3 |= prefix == 0xf3;
		encoding->has_segment |= (prefix | 1) == 0x65;
	}
}

/* VEX and EVEX pack the escape, REX and one other prefix. Register numbers are inverted. */
static void take_vector_prefix(Input *input, Encoding *encoding)
{
	const uint8_t *bytes = input->bytes + input->at;
	bool is_short = bytes[0] == 0xc5;
	unsigned first = bytes[1], last = bytes[is_short ? 1 : 2];

	encoding->map = (uint8_t)(is_short ? MAP_0F : first & (bytes[0] == 0xc4 ? 0x1f : 0x0f));
	encoding->rex = (uint8_t)(REX | (~first >> 5 & (is_short ? REX_R : REX_R | REX_X | REX_B)));
	if (!is_short && last >> 7)
		encoding->rex |= REX_W;
	encoding->vector_register = ~last >> 3 & 15;
	encoding->has_f3 = (last & 3) == 2;
	encoding->has_f2 = (last & 3) == 3;
	input->at += is_short ? 2 : bytes[0] == 0xc4 ? 3 : 4;
}

static char vector_operands(const Encoding *encoding)
{
	if (encoding->map == MAP_0F)
		return second_map[encoding->opcode] == 'B' ? 'B' : encoding->opcode == 0x77 ? '.' : 'm';
	if (encoding->map == MAP_0F3A)
		return 'B';
	return encoding->map == MAP_0F38 || encoding->map == 5 || encoding->map == 6 ? 'm' : 'x';
}

/* Returns what follows the opcode, as in the maps above. */
static char take_opcode(Input *input, Encoding *encoding)
{
	*encoding = (Encoding){ .base = ENCODED_NONE, .index = ENCODED_NONE };
	take_prefixes(input, encoding);
	const uint8_t *bytes = input->bytes + input->at;

	encoding->is_vector = bytes[0] == 0xc4 || bytes[0] == 0xc5 || bytes[0] == 0x62;
	if (encoding->is_vector) {
		take_vector_prefix(input, encoding);
	} else if (bytes[0] == 0x0f) {
		encoding->map = bytes[1] == 0x38 ? MAP_0F38 : bytes[1] == 0x3a ? MAP_0F3A : MAP_0F;
		input->at += encoding->map == MAP_0F ? 1 : 2;
	}
	encoding->opcode_at = (uint8_t)input->at;
	encoding->opcode = input->bytes[input->at++];
	if (encoding->is_vector || encoding->map > MAP_0F)
		return vector_operands(encoding);
	return (encoding->map ? second_map : first_map)[encoding->opcode];
}

static int32_t take_number(Input *input, size_t size)
{
	int32_t number = 0;

	memcpy(&number, input->bytes + input->at, sizeof number);
	input->at += size;
	return size == 1 ? (int8_t)number : size == 4 ? number : 0;
}

static void take_modrm(Input *input, Encoding *encoding)
{
	enum { HAS_SIB = 4, NO_BASE = 5 };
	encoding->modrm = input->bytes[input->at++];
	unsigned mode = encoding->modrm >> 6, base = encoding->modrm & 7U;
	bool has_sib = base == HAS_SIB;
	if (mode == 3)
		return;

	if (has_sib) {
		unsigned sib = input->bytes[input->at++];
		unsigned index = (sib >> 3 & 7) | (encoding->rex & REX_X ? 8 : 0);

		encoding->index = index == ENCODED_SP ? ENCODED_NONE : (uint8_t)index;
		base = sib & 7;
	}
	bool lacks_base = mode == 0 && base == NO_BASE;

	encoding->has_memory_operand = true;
	if (!lacks_base)
		encoding->base = (uint8_t)(base | (encoding->rex & REX_B ? 8 : 0));
	else if (!has_sib)
		encoding->base = ENCODED_PC;
	if (mode == 2 || lacks_base)
		encoding->displacement_at = (uint8_t)input->at;
	encoding->displacement = take_number(input, encoding->displacement_at ? 4 : mode);
}

static size_t immediate_size(const Encoding *encoding, char operands)
{
	size_t word = encoding->short_operands && !(encoding->rex & REX_W) ? 2 : 4;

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
		return encoding->rex & REX_W ? 8 : word;
	case 'o':
		return encoding->short_addresses ? 4 : 8;
	case 'g':
		return encoding_operation(encoding) > 1 ? 0 : encoding->opcode & 1 ? word : 1;
	default:
		return 0;
	}
}

bool encoding_parse(const Code *code, size_t offset, Encoding *encoding)
{
	if (offset >= code->size)
		return false;
	Input input = input_at(code, offset);
	char operands = take_opcode(&input, encoding);

	if (operands == 'm' || operands == 'B' || operands == 'Z' || operands == 'g')
		take_modrm(&input, encoding);
	encoding->immediate_size = (uint8_t)immediate_size(encoding, operands);
	encoding->immediate = take_number(&input, encoding->immediate_size);
	encoding->size = (uint8_t)input.at;
	bool is_xop = encoding->map == 0 && encoding->opcode == 0x8f && encoding_operation(encoding);

	return operands != 'x' && operands != 'p' && !is_xop && input.at <= input.size;
}

uint32_t encoding_extension_size(const Code *code, size_t offset, bool *is_vector)
{
	enum { VZEROUPPER = 0x77 };
	Input input = input_at(code, offset);
	Encoding encoding;

	take_opcode(&input, &encoding);
	*is_vector = encoding.is_vector;
	unsigned map = encoding.map & 7U, opcode = encoding.opcode;
	bool has_immediate = map == MAP_0F3A || (map == MAP_0F && second_map[opcode] == 'B' &&
	                                         (opcode <= 0x73 || opcode >= 0xc2));

	if (map != MAP_0F || opcode != VZEROUPPER)
		take_modrm(&input, &encoding);
	input.at += has_immediate;
	return (encoding.is_vector || map != 0) && input.at <= input.size ? (uint32_t)input.at : 0;
}
