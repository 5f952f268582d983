/* Follows calls and jumps from one function to another, in a module's machine code. */
#pragma once

#include "symbols/elf/plt.h"
#include "symbols/elf/symbol_table.h"

/* Set the first three, which are not owned, and zero the rest. */
typedef struct {
	Module *module;
	const SymbolTable *table;
	Plt *plt;
	GHashTable *forwarders; /* an address to a GPtrArray of ElfSymbols; made on first use */
} Jumps;

void jumps_clear(Jumps *jumps);

/* Where the function at `address` leads, if it only jumps; else 0. */
uint64_t jumps_forwarded_to(const Jumps *jumps, uint64_t address);

/* The ElfSymbols of the functions that only jump to `address`; NULL if there are none. */
const GPtrArray *jumps_forwarders(Jumps *jumps, uint64_t address);

/* Whether tail calls can lead from a function back to its start. True if that is not known. */
bool jumps_may_reenter(Jumps *jumps, const ElfSymbol *function);

/* The target of the direct call whose last byte is at `address`, or 0. */
uint64_t jumps_call_target(const Jumps *jumps, uint64_t address);

/* The symbol that such a call asks the loader for, through a PLT stub or a slot of the global
 * offset table; or NULL. */
const char *jumps_imported_callee(const Jumps *jumps, uint64_t address);
