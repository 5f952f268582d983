/* One walk up a stack: where its registers and memory come from. Private to this directory. */
#pragma once

#include "module/snapshot.h"
#include "unwind/memo.h"
#include "unwind/rules.h"

typedef struct {
	unw_addr_space_t space;
	Rules *rules;
	const MapsSpan *maps;
	Memo *memo;               /* may be NULL */
	const Snapshot *snapshot; /* or else: */
	void *ptrace_state;       /* libunwind-ptrace's */

	unw_cursor_t cursor;
	Registers registers; /* those the cursor started from, unless they are the held thread's */
	bool registers_are_live;
	int reads_left;   /* in this step; a damaged expression can loop */
	ChainEnd failure; /* why the last step failed */
} Walk;

typedef enum { STEP_MADE, STEP_AT_ROOT, STEP_FAILED } Step;

unw_addr_space_t walk_address_space_new(void);

/* Starts the cursor afresh at a frame with these registers; NULL for the held thread's own. */
bool walk_restart(Walk *walk, const Registers *registers);

bool walk_read(Walk *walk, uint64_t address, uint64_t *value);

/* A register of the cursor's frame. */
bool walk_register(Walk *walk, int number, uint64_t *value);

/* All that are known, but for PC and SP. libunwind sets a register by writing to where it is kept,
 * so to change one, the cursor starts afresh with these. */
Registers walk_registers(Walk *walk);

/* The module is NULL if `address` is not in executable memory. */
CodeAddress walk_locate(const Walk *walk, uint64_t address);
