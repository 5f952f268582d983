/* One range of code that a probe takes over, and the jumps that lead from it to its copy.
 *
 * To count calls, it is mostly enough to divert a first call, or to move the first instructions.
 * Else the whole range is moved, but for its calls: those stay, so return addresses are the
 * original ones. Every place at which control can come into the original then gets a jump to the
 * copy. */
#pragma once

#include "probe/plan/code_scan.h"

enum {
	INSN_ENTRY = 1 << 0,           /* control can come here from outside the copy */
	INSN_LEADER = 1 << 1,          /* a jump in the range leads here */
	INSN_PADDING = 1 << 2,         /* padding */
	INSN_STAYS = 1 << 3,           /* it is run where it is */
	INSN_EXITS = 1 << 4,           /* it returns, or jumps to another function */
	INSN_EXITS_TO_HOOKED = 1 << 5, /* and that one has hooks */
	INSN_JUMPS_WITHIN = 1 << 6,    /* it is a direct jump that stays in the copy */
	INSN_REDIRECTED =
	    1 << 7, /* a case with no room for a jump, so indirect jumps look out for it */
};

#define NO_CELL UINT32_MAX

typedef struct {
	Instruction decoded;
	uint32_t flags;
	/* The cells that count how often it is reached from outside the copy and from the instruction
	 * before it, and how often it jumps. */
	uint32_t entry_cell, fall_cell, jump_cell;
	/* Offsets in the area, set as it is written: where a jump from the original lands, where one
	 * from the copy does, and the instruction's own copy. */
	uint32_t entry_at, label_at, copy_at;
} PatchInsn;

/* Where there are under five bytes, a short jump leads to an island that has the long one. */
typedef struct {
	uint64_t address;
	uint64_t island; /* or 0 */
	uint32_t insn;
} JumpSite;

typedef enum {
	FORM_FIRST_CALL, /* nothing moves: the call that the entry leads straight to goes by the hook */
	FORM_ENTRY,      /* the first instructions move */
	FORM_WHOLE,
} UnitForm;

typedef struct {
	Extent range;
	GBytes *code; /* from its start: all that is moved or may be overwritten */
	GArray *insns, *sites;
	UnitForm form;

	uint32_t entry_hook; /* for its first instruction, with a cell of the plan; 0 for none */
	bool has_exit_hooks;
	bool reads_cpu_flags; /* from its caller, as only hand-written code does */
	struct Probe *probe;  /* whose figures need it; may be NULL */

	/* Private. */
	bool has_misaligned_jump, has_unknown_jump;
	uint64_t room_end;
} PatchUnit;

#define insn_at(unit, index) (&g_array_index((unit)->insns, PatchInsn, index))

/* Decodes the range and finds the ways into it. Sets `made` also on failure. */
const char *patch_unit_read(const CodeScan *scan, Extent range, PatchUnit **made);
void patch_unit_free(PatchUnit *unit);

/* The instruction that starts at `address`, or NULL. */
PatchInsn *patch_unit_find_insn(const PatchUnit *unit, uint64_t address);

/* Whether a thread at `address` would come to harm if the unit's jumps were written. */
bool patch_unit_is_unsafe_at(const PatchUnit *unit, uint64_t address);
