/* x86-64 machine code as text, in AT&T syntax. */
#pragma once

#include "arch/code.h"

typedef enum {
	TARGET_UNKNOWN,
	TARGET_DIRECT, /* the operand is the target, and nothing else */
	TARGET_SLOT,   /* the target is read from this fixed address */
} TargetKind;

typedef struct {
	uint64_t address;
	uint32_t size;
	TargetKind target_kind; /* of a call or jump */
	uint64_t target;
	const char *mnemonic; /* with its prefixes; ".byte" for what Capstone does not know */
	const char *operands;
} Disassembled;

/* A Disassembled for each instruction, covering every byte once, in order. Their text is kept in
 * `strings`. */
GArray *code_disassemble(const Code *code, GStringChunk *strings);

/* As uint64_t, the targets and slots outside `code` of all its calls and jumps. The search is quick
 * because it does not decode, so it also gives addresses that no instruction has. */
GArray *code_possible_targets(const Code *code);
