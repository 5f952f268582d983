/* What it takes to move an instruction: its length, where it leads, and what it refers to. Unlike
 * Capstone, this decoder is quick enough for whole modules, and knows every extension. */
#pragma once

#include "arch/encoding.h"

typedef enum {
	FLOW_PLAIN,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_JUMP_INDIRECT,
	FLOW_CALL,
	FLOW_CALL_INDIRECT,
	FLOW_SYSCALL,
	FLOW_RETURN,
	FLOW_HALT,  /* ud2 and hlt */
	FLOW_FIXED, /* it may go on or not, and cannot be moved: a far transfer, a transaction */
} Flow;

/* An instruction's use of the arithmetic flags. Not every one that sets them is known. */
typedef enum { FLAGS_IGNORED, FLAGS_READ, FLAGS_SET } FlagUse;

typedef struct {
	uint64_t address;
	uint64_t target; /* of a direct transfer, or of an operand that is relative to the PC; or 0 */
	uint32_t constants[2]; /* its other 32-bit displacement and immediate, or 0 */
	uint8_t size;
	uint8_t flow;
	uint8_t opcode_at;   /* offsets in it: of the last byte of the opcode, */
	uint8_t relative_at; /* and of an operand's displacement from the PC, or 0 */
	uint8_t flag_use;
	bool is_filler : 1;     /* as between functions: a nop or int3 */
	bool takes_address : 1; /* lea */
	bool shrinks_stack : 1; /* as in an epilogue */
	bool reads_sp : 1;      /* its memory operand may be relative to SP */
	bool may_fault : 1;     /* other than by a stack overflow */
} Instruction;

/* False beyond the code, and for bytes that are no instruction. */
bool instruction_decode(const Code *code, size_t offset, Instruction *instruction);

Flow instruction_flow(const Encoding *encoding);

/* Whether the next instruction can run straight after this one, as it does after a call returns. */
static inline bool flow_goes_on(Flow flow)
{
	return flow != FLOW_JUMP && flow != FLOW_JUMP_INDIRECT && flow != FLOW_RETURN &&
	       flow != FLOW_HALT;
}

static inline bool instruction_goes_on(const Instruction *instruction)
{
	return flow_goes_on(instruction->flow);
}

/* Whether a thread comes back to the instruction's end later, from a callee or the kernel. */
static inline bool instruction_comes_back(const Instruction *instruction)
{
	return instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT ||
	       instruction->flow == FLOW_SYSCALL;
}

static inline bool instruction_is_direct(const Instruction *instruction)
{
	return instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP ||
	       instruction->flow == FLOW_CALL;
}

/* Appends the addresses that the code calls, loads, or adds up from constants. Jumps are not
 * followed, so some sums may be of values that never meet. */
void instructions_list_addresses(const Code *code, GArray *addresses);

/* Whether an indirect jump has the form that compilers give a switch. `before` is the instruction
 * ahead of it, or NULL. */
bool instruction_is_switch(const Code *code, const Instruction *jump, const Instruction *before);
