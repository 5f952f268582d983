/* One pass over a whole module, for the places at which control can enter a function. */
#pragma once

#include "arch/instruction.h"
#include "module/image.h"
#include "module/module.h"
#include "symbols/base/function_list.h"

/* What is known of a byte of code. */
enum {
	BYTE_COVERED = 1, /* by a symbol or an unwind range */
	BYTE_STARTS = 2,  /* an instruction */
	BYTE_FOREIGN = 4, /* code outside its function leads here, or an exception does */
	BYTE_CALLED = 8,
	BYTE_IN_TABLE = 16,     /* of a switch */
	BYTE_TAKEN = 32,        /* its address is in an operand or in data, or seems to be */
	BYTE_CALLS = 64,        /* a call or system call starts here */
	BYTE_RESTARTABLE = 128, /* a restartable sequence (rseq), or its abort handler */
};

typedef struct {
	uint64_t start, end;
} Extent;

static inline bool extent_has(Extent extent, uint64_t address)
{
	return address >= extent.start && address < extent.end;
}

enum {
	SCAN_TEXT_MAX_BYTES = 1 << 30,
	SCAN_SLACK_BYTES = 4096, /* beyond a function: all that is ever looked at, for its padding */
};

typedef struct {
	Module *module;
	FunctionList *functions; /* not owned */
	/* Whether it was compiled for signal handlers that throw, as Ada is. The unwinder would not get
	 * past a fault in a copy. */
	bool throws_on_faults;
	Image *image; /* private, as are the next two */
	Extent text;
	uint8_t *bytes;
} BranchTargets;

BranchTargets *branch_targets_new(Module *module, FunctionList *functions);
void branch_targets_free(BranchTargets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BranchTargets, branch_targets_free)

/* Private: adds BYTE_ bits. */
static inline void branch_targets_mark(const BranchTargets *targets, uint64_t address, uint8_t bits)
{
	if (extent_has(targets->text, address))
		targets->bytes[address - targets->text.start] |= bits;
}

/* BYTE_ bits; 0 outside the code. */
unsigned branch_targets_at(const BranchTargets *targets, uint64_t address);

/* The file's bytes from `address` to beyond the end of any function there, or to the end of their
 * segment; empty if it is in none. */
Code branch_targets_code(const BranchTargets *targets, uint64_t address);

/* The best known symbol that covers `address`, or NULL. */
const ListedFunction *branch_targets_symbol(const BranchTargets *targets, uint64_t address);

/* Whether a jump to `address` leads to a part that was split off a function, rather than to
 * another function. Then sets `part`. */
bool branch_targets_find_part(const BranchTargets *targets, uint64_t address, Extent *part);

/* Whether a function without a symbol starts at `address`. Then sets `range`. */
bool branch_targets_find_unnamed(const BranchTargets *targets, uint64_t address, Extent *range);

/* Whether the code at `address` is seen to read the flags before it sets them. */
bool branch_targets_takes_flags(const BranchTargets *targets, uint64_t address);

/* Marks the landing pads that a range's exception tables name. False if they cannot be read. */
bool branch_targets_add_pads(BranchTargets *targets, Extent range);

/* Whether the loader writes to the module's code. */
bool branch_targets_has_text_relocations(const BranchTargets *targets);
