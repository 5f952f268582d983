/* The functions in a module's ELF symbol tables. */
#pragma once

#include "module/module.h"
#include "symbols/elf/elf_tables.h"

typedef struct {
	uint64_t start;
	uint64_t end;
	const char *name;     /* as in the file: mangled, perhaps with suffixes */
	const char *file;     /* the source file of a static function, without directory; or NULL */
	uint32_t file_number; /* tells apart source files of the same name */
	uint8_t binding;
	bool sized;
	bool typed;    /* declared as a function, rather than a mere label */
	bool indirect; /* an ifunc: its address is its resolver's, so lookups skip it */
	bool exported; /* in the dynamic table, and not as a hidden old version */
} ElfSymbol;

typedef struct {
	GArray *symbols; /* ElfSymbol; by address once sealed, the best known alias first */
	bool damaged;    /* some table, or a name in one, could not be read */

	/* Private. */
	GArray *code;
	GArray *by_address;  /* a range map to the numbers of symbols */
	GHashTable *by_name; /* a name without suffixes to a GSList of symbols; made on first use */
	GPtrArray *storage;  /* the GBytes that names point into */
	GStringChunk *labels;
	uint32_t file_count;
} SymbolTable;

/* `code` is a range map of the module's code. It must outlive the table. */
SymbolTable *symbol_table_new(GArray *code);
void symbol_table_free(SymbolTable *table);

/* Add tables, then seal, then search. Takes over `source`, and returns whether it had a
 * function. */
bool symbol_table_add(SymbolTable *table, ElfSymbols source);
void symbol_table_seal(SymbolTable *table);

/* The best known of the symbols that cover `address`, or NULL. The module's unwind table bounds
 * a symbol that has no size. */
const ElfSymbol *symbol_table_find(const SymbolTable *table, uint64_t address, Module *module);

/* Where a symbol ends. Without a size, that is at the next symbol or bound of an unwind range. */
uint64_t symbol_table_end(const SymbolTable *table, const ElfSymbol *symbol, Module *module);

/* The exported symbol of the one function called `name`, or NULL. */
const ElfSymbol *symbol_table_public_alias(SymbolTable *table, const char *name);

/* Whether a symbol is local to its object file, rather than hidden by the linker. */
bool symbol_table_is_static(const SymbolTable *table, const ElfSymbol *symbol);

/* Whether another of the table's symbols starts where `symbol` does. */
bool symbol_table_has_alias(const SymbolTable *table, const ElfSymbol *symbol);

/* Whether a function, or a part or clone of one, has this mangled name. */
bool symbol_table_has_name(SymbolTable *table, const char *name);

/* For the cold part of a function, f.cold, the symbol of the rest; else NULL. */
const ElfSymbol *symbol_table_hot_part(SymbolTable *table, const ElfSymbol *symbol);

/* The source file that tells a static function from others of its name, or NULL. The same for a
 * function and its clones. Lives as long as the table. */
const char *symbol_table_owner(SymbolTable *table, const ElfSymbol *symbol);
