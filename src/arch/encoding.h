/* Splits an x86-64 instruction into its fields, for the files of this directory. Every extension is
 * regular enough for that, so unlike Capstone this need not know the instruction. */
#pragma once

#include "arch/code.h"

enum { INSTRUCTION_MAX_BYTES = 15 };
enum { REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1 };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A }; /* the tables of opcodes after 0f, 0f 38 and 0f 3a */

/* Registers have the processor's numbers, or one of these. */
enum { ENCODED_SP = 4, ENCODED_PC = 16, ENCODED_NONE };

typedef struct {
	uint8_t size;
	uint8_t opcode_at;       /* offsets in it: of the last byte of the opcode, */
	uint8_t displacement_at; /* and of a 32-bit displacement, or 0 */
	uint8_t immediate_size;
	uint8_t rex; /* 0 if it has none; a vector prefix counts as one */
	uint8_t map, opcode, modrm;
	uint8_t vector_register; /* the extra operand in a vector prefix */
	bool is_vector;          /* it has a VEX or EVEX prefix */
	bool short_operands, short_addresses, has_f2, has_f3, has_segment;

	bool has_memory_operand;
	uint8_t base, index;
	int32_t displacement; /* one of 8 bits is not scaled, as EVEX would have it */
	int32_t immediate;    /* 0 unless it has 8 or 32 bits */
} Encoding;

/* False beyond the code, and for bytes that are no instruction. */
bool encoding_parse(const Code *code, size_t offset, Encoding *encoding);

/* The size of the instruction at an offset within the code, if it has a VEX, EVEX or 0f escape;
 * else 0. It also measures opcodes that encoding_parse() refuses as unassigned. */
uint32_t encoding_extension_size(const Code *code, size_t offset, bool *is_vector);

/* The middle bits of ModRM, where they choose an operation. */
static inline unsigned encoding_operation(const Encoding *encoding)
{
	return encoding->modrm >> 3 & 7U;
}
