/* A unit is one contiguous range of code that a probe takes over. Its instructions are copied into
 * a stub, and jumps in the original lead there.
 *
 * To count calls, it is mostly enough to divert the first call, or to move the first instructions.
 * Otherwise the whole range is moved, except its calls: those stay, so return addresses are the
 * original ones. Every entry, a place where control can come into the original, then gets a jump to
 * the copy. */
#pragma once

#include "probe/plan/code_scan.h"

enum {
	INSN_ENTRY = 1 << 0,           /* control can come here from outside the copy */
	INSN_LEADER = 1 << 1,          /* a jump in the range leads here */
	INSN_PADDING = 1 << 2,         /* no control reaches it */
	INSN_STAYS = 1 << 3,           /* it runs in place, not in the copy */
	INSN_EXITS = 1 << 4,           /* it returns, or jumps to another function */
	INSN_EXITS_TO_HOOKED = 1 << 5, /* with INSN_EXITS: to a function that has exit hooks */
	INSN_JUMPS_WITHIN = 1 << 6,    /* it is a direct jump that stays in the copy */
	/* A switch case with no room for a jump: the copied indirect jumps check for its address. */
	INSN_REDIRECTED = 1 << 7,
};

#define NO_CELL UINT32_MAX

typedef struct {
	Instruction decoded;
	uint32_t flags;
	/* For TASK_LINES, the cells that count arrivals from outside the copy, arrivals from the
	 * instruction before, and jumps taken. */
	uint32_t entry_cell, fall_cell, jump_cell;
	/* Offsets in the area, set by emit_area(): where a jump from the original lands, and where a
	 * jump within the copy lands. */
	uint32_t entry_at, label_at;
} PatchInsn;

/* Where a jump to the stub is written. With under five bytes of room, that is a short jump to an
 * island: unused bytes nearby that hold the long jump. */
typedef struct {
	uint64_t address;
	uint64_t island; /* or 0 */
	uint32_t insn;
} JumpSite;

typedef enum {
	FORM_FIRST_CALL, /* nothing moves: the call that the entry leads straight to is diverted */
	FORM_ENTRY,      /* the first instructions move */
	FORM_WHOLE,
} UnitForm;

typedef struct {
	Extent range;
	GBytes *code; /* the original bytes, as far as any is moved or may be overwritten */
	GArray *insns, *sites;
	UnitForm form;

	uint32_t entry_hook; /* the hook word, with a cell numbered within the plan; 0 for none */
	bool has_exit_hooks;
	bool publishes;       /* its exits ask for probes in newly compiled code */
	bool reads_cpu_flags; /* as its caller left them, which only hand-written code does */
	struct Probe *probe;  /* whose figures need it; may be NULL */

	/* For jump_sites.c. */
	bool has_misaligned_jump, has_unknown_jump;
	uint64_t room_end; /* the end of the range, and of any padding after it */
} PatchUnit;

#define insn_at(unit, index) (&g_array_index((unit)->insns, PatchInsn, index))

/* Decodes the range and finds its entries and exits. Returns why that failed, as a static text, or
 * NULL. Sets `made` in either case. */
const char *patch_unit_read(const CodeScan *scan, Extent range, PatchUnit **made);
void patch_unit_free(PatchUnit *unit);

/* The instruction that starts at `address`, or NULL. */
PatchInsn *patch_unit_find_insn(const PatchUnit *unit, uint64_t address);

/* Whether a thread at `address` would come to harm if the unit's jumps were written. */
bool patch_unit_is_unsafe_at(const PatchUnit *unit, uint64_t address);
