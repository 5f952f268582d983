/* Writes the machine code of probes: hooks, and instructions that have been moved. The size of the
 * code does not depend on any address. */
#pragma once

#include "arch/instruction.h"
#include "arch/registers.h"

enum { NEAR_JUMP_BYTES = 5, SHORT_JUMP_BYTES = 2, SHORT_JUMP_REACH = 127 };
enum { BREAKPOINT = 0xcc };

typedef struct {
	GByteArray *bytes;
	uint64_t address;  /* of bytes[0] */
	bool out_of_reach; /* something was too far for a 32-bit displacement */

	/* Told from where on SP is how much lower than at the start of a stub. May be NULL. */
	void (*on_depth)(void *data, uint16_t depth);
	void *data;
} Assembler;

/* Where the agent's parts are. A thread's key is the pointer at FS:0. */
typedef struct {
	uint64_t hook_slot;  /* holds the address of the agent's hook, within reach of the stubs */
	uint64_t slots;      /* pointers to threads' slots, or NULL; a slot starts with its key */
	uint32_t key_factor; /* a key times this has its index among those in its top `key_bits` */
	uint8_t key_bits;
} AgentPlaces;

/* A thread's own copy of a cell. */
typedef struct {
	uint32_t in_slot; /* the offset of the pointer to its block, which may be NULL */
	uint32_t in_block;
} CellPlace;

static inline uint64_t assembler_here(const Assembler *assembler)
{
	return assembler->address + assembler->bytes->len;
}

/* Calls the agent, leaving registers, flags and the red zone as they were. */
void stub_hook(Assembler *assembler, const AgentPlaces *places, uint32_t hook);

/* Adds 1 to the thread's copy of a cell, or calls the agent if there is none yet. At a function's
 * entry, the flags and the red zone hold nothing, and are not kept. */
void stub_count(Assembler *assembler, const AgentPlaces *places, CellPlace cell, uint32_t hook,
                bool at_entry);

/* Adds 1 to a cell within reach, at a function's entry. A jump fits in its place. */
void stub_count_alone(Assembler *assembler, uint64_t cell);

void stub_jump(Assembler *assembler, uint64_t target);

/* The next four move an instruction, given its own bytes. `bias` is added to its target. */

/* For any instruction that is no direct transfer and no call. */
void stub_copy(Assembler *assembler, const Instruction *instruction, const uint8_t *bytes,
               uint64_t bias);
void stub_branch(Assembler *assembler, const Instruction *instruction, const uint8_t *bytes,
                 uint64_t target);

/* A call that returns to the end of the original, as exceptions and backtraces need. A shadow stack
 * forbids that, so with one it returns by way of the stub. */
void stub_call(Assembler *assembler, const Instruction *instruction, const uint8_t *bytes,
               uint64_t bias);

/* Goes to `instead` if an indirect jump, which does not read SP, would go to `sought`. */
void stub_redirect_jump(Assembler *assembler, const Instruction *jump, const uint8_t *bytes,
                        uint64_t bias, uint64_t sought, uint64_t instead);

void stub_return(Assembler *assembler);

/* At a function's entry: returns if the hook has left a result other than 0. */
void stub_return_result(Assembler *assembler);

/* The size of the instruction, if it is one of those that the agent expects to be skipped when they
 * fault; else 0. */
enum { SKIPPABLE_BYTES = 2 };
size_t stub_skippable_size(const uint8_t bytes[SKIPPABLE_BYTES]);

/* The jump to be written at `address`, of either size. False if it does not reach. */
bool jump_encode(uint8_t *bytes, size_t size, uint64_t address, uint64_t target);

/* Code that makes the system call in the registers, and then carries on as a stopped thread with
 * `saved` would have. So the thread needs nobody to put it back. */
void stub_system_call(Assembler *assembler, const KernelRegisters *saved);
