/* Goes through megabytes of machine code for where its instructions start and what they refer to,
 * several times as fast as instruction_decode() and with the same answers.
 *
 * Without legacy prefixes, an instruction's layout follows from REX.W, its opcode, its ModRM byte
 * and one case of SIB. The decoder is asked once for each such form, and its answer is kept. */
#pragma once

#include <string.h>

#include "arch/instruction.h"

typedef enum { FORM_UNSEEN, FORM_IRREGULAR, FORM_PLAIN, FORM_REFERS } FormKind;

/* Private. Sizes and offsets count from the opcode's last byte, and an offset of 0 means none. */
typedef struct {
	uint8_t kind : 2;
	uint8_t flow : 4;
	uint8_t size;
	uint8_t displacement_at : 4, immediate_at : 4; /* of 32-bit constants */
	uint8_t target_bytes; /* at the end: a transfer's distance, or that of a `lea` from the PC */
} Form;

typedef struct {
	Form forms[2][2][2][256][256]; /* by SIB without a base, REX.W, escape, opcode and next byte */
} Sweep;

/* The fields of an Instruction that tell how control can get to other places. */
typedef struct {
	uint64_t target; /* of a direct transfer, or of a `lea` from the PC; else 0 */
	uint32_t constants[2];
	uint8_t size;
	uint8_t flow;
} Swept;

/* Free it with g_free. */
Sweep *sweep_new(void);

/* Private: asks the decoder for a form, or for one whole instruction. */
Form sweep_learn(const uint8_t *opcode, bool is_wide, bool is_escaped, bool lacks_base);
bool sweep_decode(const Code *code, size_t offset, Swept *swept);

static inline uint32_t sweep_constant(const uint8_t *opcode, unsigned offset)
{
	uint32_t constant = 0;

	memcpy(&constant, opcode + offset, sizeof constant);
	return offset ? constant : 0;
}

/* As instruction_decode(), but all of the instruction must be before the offset `end`. It is
 * quickest where the code goes on beyond that. */
static inline bool sweep_at(Sweep *sweep, const Code *code, size_t offset, size_t end, Swept *swept)
{
	enum { READ_AHEAD_BYTES = 16 };
	if (offset + READ_AHEAD_BYTES > code->size)
		return sweep_decode(code, offset, swept) && offset + swept->size <= end;
	const uint8_t *first = code->bytes + offset;
	bool has_rex = *first >> 4 == 4, is_wide = *first >> 3 == 0x48 >> 3;
	bool is_escaped = first[has_rex] == 0x0f;
	const uint8_t *opcode = first + has_rex + is_escaped;
	bool lacks_base = ((opcode[1] & 0xc7) == 4) & ((opcode[2] & 7) == 5);
	Form *form = &sweep->forms[lacks_base][is_wide][is_escaped][opcode[0]][opcode[1]];

	if (G_UNLIKELY(form->kind == FORM_UNSEEN))
		*form = sweep_learn(opcode, is_wide, is_escaped, lacks_base);
	if (G_UNLIKELY(form->kind == FORM_IRREGULAR))
		return sweep_decode(code, offset, swept) && offset + swept->size <= end;
	*swept = (Swept){ .size = (uint8_t)(has_rex + is_escaped + form->size), .flow = form->flow };
	if (form->kind == FORM_REFERS) {
		uint32_t last = sweep_constant(opcode, (unsigned)(form->size - form->target_bytes));
		int64_t distance = form->target_bytes == 1 ? (int8_t)last : (int32_t)last;

		if (form->target_bytes)
			swept->target = code->address + offset + swept->size + (uint64_t)distance;
		swept->constants[0] = sweep_constant(opcode, form->displacement_at);
		swept->constants[1] = sweep_constant(opcode, form->immediate_at);
	}
	return offset + swept->size <= end;
}
