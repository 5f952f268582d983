/* Looks back from an instruction for a prologue that leads to it. This serves generated code that
 * cannot be followed to a return, and whose functions' starts are unknown. */
#pragma once

#include "arch/code.h"

/* Bit n is set if the code may have pushed n words on its way to `address`. Any instruction that
 * grows the stack is tried as the first, so at most one of the bits is the truth. */
uint64_t code_possible_depths(const Code *code, uint64_t address);

enum { FP_NOT_SET = -1, FP_OFFSET_VARIES = -2 };

/* FP less SP at `address`, if an instruction that sets FP from SP leads there. */
int32_t code_prologue_fp_offset(const Code *code, uint64_t address);

/* Whether `address` is in code that .NET has entered by on-stack replacement. Its frame lies below
 * that of the replaced code, which stays. FP marks a frame record with a copy of the true saved FP,
 * but with a stale return address, into the replaced code. */
bool code_is_replacement(const Code *code, uint64_t address);
