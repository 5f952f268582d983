/* One walk up a stack: where its registers and memory come from. Private to this directory. */
#pragma once

#include "module/snapshot.h"
#include "unwind/code_sites.h"
#include "unwind/memo.h"
#include "unwind/rules.h"

enum { READS_PER_STEP = 1000 };

typedef struct {
	unw_addr_space_t space;
	UnwindRules *rules;
	CodeSites *sites;
	const MapsSpan *maps;
	Memo *memo;               /* may be NULL */
	const Snapshot *snapshot; /* or else: */
	void *ptrace_state;       /* libunwind-ptrace's */
	int64_t time_ns;          /* of the sample */

	unw_cursor_t cursor;
	Registers registers; /* those the cursor started from, unless they are a stopped thread's */
	bool registers_are_live;
	uint64_t inexact_sp;  /* the last SP that a step gave as no more than a lower bound */
	int reads_left;       /* in this step; a damaged expression can loop */
	ThreadStacks stacks;  /* as the frames so far have left them */
	bool is_in_scheduler; /* one of those frames was Go's scheduler */
	uint64_t go_callee;   /* the start of the last of them that was Go's */
	guint next_by_fp;     /* once the snapshot's `by_fp` is in use, the next address there */
	ChainEnd failure;     /* why the last step failed */
} StackWalk;

typedef enum { STEP_MADE, STEP_AT_ROOT, STEP_FAILED } StepResult;

unw_addr_space_t walk_address_space_new(void);

/* Starts the cursor afresh at a frame with these registers; NULL for the stopped thread's own. */
bool walk_restart(StackWalk *walk, const Registers *registers);

bool walk_read(StackWalk *walk, uint64_t address, uint64_t *value);

/* A register of the cursor's frame. */
bool walk_register(StackWalk *walk, int number, uint64_t *value);

/* The cursor's known registers, but for PC and SP. libunwind sets a register by writing to where it
 * is kept, so to change one, the cursor starts afresh with these. */
Registers walk_registers(StackWalk *walk);

/* The module is NULL if `address` is not in executable memory. */
CodeAddress walk_locate(const StackWalk *walk, uint64_t address);
