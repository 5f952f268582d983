#include "unwind/cfi_validation.h"

#include "arch/registers.h"

/* Operands: r a register, n a number in LEB form, e an expression, a digit that many bytes. */
static const char *frame_operands(uint64_t opcode)
{
	static const char *const plain[] = {
		[0x00] = "",                                /* nop */
		[0x02] = "1",  [0x03] = "2",  [0x04] = "4", /* advance_loc */
		[0x05] = "rn", [0x11] = "rn",               /* offset_extended */
		[0x06] = "r",  [0x07] = "r",  [0x08] = "r", /* restore, undefined, same_value */
		[0x09] = "rr",                              /* register */
		[0x0a] = "",   [0x0b] = "",                 /* remember_state, restore_state */
		[0x0c] = "rn", [0x12] = "rn", [0x0d] = "r", /* def_cfa, def_cfa_register */
		[0x0e] = "n",  [0x13] = "n",  [0x0f] = "e", /* def_cfa_offset, def_cfa_expression */
		[0x10] = "re", [0x16] = "re",               /* expression, val_expression */
		[0x2e] = "n",                               /* GNU_args_size */
	};
	enum { ADVANCE = 1, OFFSET = 2 };

	if (opcode >> 6 == 0)
		return opcode < G_N_ELEMENTS(plain) ? plain[opcode] : NULL;
	if (opcode >> 6 != ADVANCE && (opcode & 0x3f) >= REGISTER_COUNT)
		return NULL;
	return opcode >> 6 == OFFSET ? "n" : "";
}

static const char *expression_operands(uint64_t opcode)
{
	static const char *const plain[] = {
		[0x06] = "",                                            /* deref */
		[0x08] = "1", [0x09] = "1", [0x0a] = "2", [0x0b] = "2", /* constants */
		[0x0c] = "4", [0x0d] = "4", [0x10] = "n", [0x11] = "n", /* constants */
		[0x12] = "",  [0x13] = "",  [0x16] = "",                /* dup, drop, swap */
		[0x1a] = "",  [0x1c] = "",  [0x1e] = "",  [0x21] = "",  /* and, minus, mul, or */
		[0x22] = "",  [0x23] = "n", [0x24] = "",  [0x25] = "",  /* plus, plus_uconst, shifts */
		[0x2a] = "",                                            /* ge */
	};
	enum { LITERAL = 0x30, LITERALS = 32, FROM_REGISTER = 0x70 };

	if (opcode - LITERAL < LITERALS)
		return "";
	if (opcode - FROM_REGISTER < REGISTER_COUNT)
		return "n";
	return opcode < G_N_ELEMENTS(plain) ? plain[opcode] : NULL;
}

static bool accepts(ByteReader code, const char *(*operands_of)(uint64_t opcode))
{
	while (byte_reader_left(&code) > 0) {
		const char *operand = operands_of(byte_reader_fixed(&code, 1));
		if (!operand)
			return false;
		for (; *operand; operand++) {
			if (g_ascii_isdigit(*operand)) {
				byte_reader_take(&code, (uint64_t)g_ascii_digit_value(*operand));
				continue;
			}
			uint64_t number = byte_reader_leb(&code, false);
			if ((*operand == 'r' && number >= REGISTER_COUNT) ||
			    (*operand == 'e' && !accepts(byte_reader_take(&code, number), expression_operands)))
				return false;
		}
	}
	return !code.overrun;
}

bool cfi_is_valid(ByteReader instructions)
{
	return accepts(instructions, frame_operands);
}
