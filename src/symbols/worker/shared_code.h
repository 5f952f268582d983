/* Finds the functions that were folded into one piece of code: its twins. docs/architecture.md
 * lists the evidence that this goes by. */
#pragma once

#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/aliases.h"
#include "symbols/elf/jumps.h"

typedef struct {
	FunctionName function; /* only its name, from the symbol */
	const ElfSymbol *symbol;
	guint namesakes; /* how many twins before it have its name */
	DieRef entry;    /* use twin_entry() */
	bool entry_searched;
} Twin;

typedef enum { NOT_YET_KNOWN, KNOWN_FALSE, KNOWN_TRUE } LazyFlag;

typedef struct {
	const ElfSymbol *function; /* the best known symbol of the code */
	GArray *twins;             /* at least two */
	FunctionName all;   /* the shared name; see shared_code_has_one_source() for its declaration */
	bool is_redirected; /* the compiler has pointed some twin's calls at the survivor */
	LazyFlag one_source, reenters;
} SharedCode;

#define twin_at(code, index) (&g_array_index((code)->twins, Twin, index))

/* Gives the name by which a symbol is shown. It is copied at once. */
typedef const char *SymbolNamer(void *context, const ElfSymbol *symbol);

typedef struct {
	Module *module;
	SymbolTable *table;
	DebugInfo *dwarf; /* may be NULL */
	SymbolNamer *name;
	void *context;
	Jumps jumps;
	Linker linker;
	GHashTable *found; /* an ElfSymbol to its SharedCode, or to NULL */
} TwinFinder;

/* The arguments must outlive the result. */
TwinFinder twin_finder_init(Module *module, SymbolTable *table, Plt *plt, DebugInfo *dwarf,
                            SymbolNamer *name, void *context);
void twin_finder_clear(TwinFinder *finder);

/* NULL if the code at `address` is one function's. It lives as long as the finder. */
SharedCode *shared_code_find(TwinFinder *finder, uint64_t address);

/* Whether all the twins come from the same lines of source, as a template's instances do. */
bool shared_code_has_one_source(TwinFinder *finder, SharedCode *code);

/* A twin's DWARF entry. Its unit is NULL if there is none. */
DieRef twin_entry(TwinFinder *finder, const SharedCode *code, Twin *twin);
