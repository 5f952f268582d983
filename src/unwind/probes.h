/* Takes a walk out of a probe, to the program's own instruction that the probe stands for. */
#pragma once

#include "unwind/walk.h"

/* The frame of the cursor, and how it was reached. */
typedef struct {
	uint64_t pc, sp;
	bool interrupted; /* else the PC is a return address, and the call is just before it */
} WalkPosition;

/* If the frame is in a stub or at a probe's jump, moves it and the cursor to the original
 * instruction, and adds [probe] to `chain` if the probe's own work was going on. False if the frame
 * is in a probe and nothing says for which instruction. */
bool probes_leave_stub(StackWalk *walk, WalkPosition *at, CallChain *chain);

/* If `address` is in the probes' agent, adds [probe] to `chain` in place of a frame. */
bool probes_note_agent(const StackWalk *walk, uint64_t address, CallChain *chain);
