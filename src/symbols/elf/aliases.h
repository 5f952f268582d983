/* Several symbols for the same code are either aliases of one function, or different functions that
 * were folded. This judges which, as far as a symbol table can tell. */
#pragma once

#include "symbols/elf/symbol_table.h"

typedef enum {
	ALIASES_LIKELY, /* one function, unless the line tables show several */
	ALIASES_UNSURE, /* unrelated C names, which a programmer or a linker has put together */
	ALIASES_STATIC, /* the same, and one is a static function, as when gcc folds */
	ALIASES_NONE,   /* different functions: their mangled names say so */
} AliasVerdict;

/* `symbols` are at least two ElfSymbols for the same code, which differ in their readable names or
 * in their source files. */
AliasVerdict aliases_judge(const SymbolTable *table, const GPtrArray *symbols);

/* Whether rustc mangled this symbol. */
bool symbol_is_rust(const char *symbol);

/* The linkers that can fold. None records whether it did. */
typedef enum { LINKER_OTHER, LINKER_GOLD, LINKER_LLD_OR_MOLD } Linker;

Linker aliases_find_linker(const ElfFile *file);
