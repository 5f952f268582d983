/* What an instruction does to the general registers, as far as a stack frame can depend on it.
 * Registers are numbered as in registers.h. */
#pragma once

#include "arch/instruction.h"
#include "arch/registers.h"

enum { REGISTER_NONE = REGISTER_COUNT };

/* Only whole words count. In each, `data` is REGISTER_NONE if it is not a general register. */
typedef enum {
	EFFECT_NONE,
	EFFECT_COPY,  /* data = base + offset */
	EFFECT_LOAD,  /* data = the word at base + offset */
	EFFECT_STORE, /* the word at base + offset = data */
	EFFECT_SWAP,  /* data and base change places */
	EFFECT_PUSH,  /* data, or else the word at base + offset */
	EFFECT_POP,
	EFFECT_LEAVE,
} EffectKind;

/* The target of a direct transfer is `offset` from the instruction's end. That of an indirect one
 * is what a copy or a load would give, or else depends on an index. REGISTER_PC as a base stands
 * for the instruction's end. */
typedef struct {
	int32_t offset;
	uint16_t changed; /* bit n is set if register n gets a value that is not described here */
	uint8_t kind, data, base;
	uint8_t size, flow; /* of the instruction; int3 counts as FLOW_HALT */
} Effect;

/* False beyond the code, and for bytes that are no instruction. */
bool effect_decode(const Code *code, size_t offset, Effect *effect);

/* Whether a register gets a new value, other than SP by a push or a pop. */
bool effect_writes(const Effect *effect, unsigned number);
