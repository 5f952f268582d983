/* Tells apart the functions in a stretch of code that no symbol or unwind table describes. */
#pragma once

#include "arch/code.h"

/* The uint64_t addresses, rising, at which a function may start: those that the code calls, and
 * those that control neither falls nor branches into. The first is that of the code. */
GArray *code_possible_entries(const Code *code);

/* False if the code at `address` takes down a frame that it did not set up, as a case of a switch
 * does. */
bool code_may_be_entry(const Code *code, uint64_t address);
