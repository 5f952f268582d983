/* Finds and loads the sources of one ELF module's names, and makes its symbols readable. */
#pragma once

#include "symbols/elf/go_lines.h"
#include "symbols/elf/unnamed.h"
#include "symbols/elf/variables.h"
#include "symbols/worker/folding.h"
#include "symbols/worker/openmp_names.h"

/* How much of a module is read. TRUST_SYMBOLS avoids libdwarf, and TRUST_NOTHING the demanglers
 * too: a damaged file can crash either. */
typedef enum { TRUST_ALL, TRUST_SYMBOLS, TRUST_NOTHING } Trust;

typedef struct {
	Module *module;
	Trust trust;
	DebugSearch search;
	DebugFile debug_file;
	GArray *code;
	DebugInfo *dwarf; /* see module_symbols_dwarf */
	SymbolTable *table;
	GoLines go_lines;
	Plt plt;
	UnnamedCode *unnamed;
	Variables *variables;   /* NULL until one is asked for */
	OpenMpNames *openmp;    /* likewise */
	Folding *folding;       /* likewise */
	const char *full_table; /* the name of the table that has local functions too, or NULL */
	bool has_dynamic;
	bool dwarf_searched;
	bool dwarf_unreadable;
	bool is_go;
	bool is_openmp_runtime;

	GArray *debug_frames; /* this and the fields below hold the latest results */
	GArray *frames;
	GPtrArray *texts;
} ModuleSymbols;

/* `module` must have an ELF file. It and `directories` (see DebugSearch) must outlive the result.
 */
ModuleSymbols *module_symbols_new(Module *module, const char *const *directories, Trust trust);
void module_symbols_free(ModuleSymbols *symbols);

/* NULL if there is none. It is loaded on first use, since a list of functions is wanted quickly and
 * seldom needs it. */
DebugInfo *module_symbols_dwarf(ModuleSymbols *symbols);

Folding *module_symbols_folding(ModuleSymbols *symbols);

/* Takes over `text`, which may be NULL. It lasts until the next query or address, as do the names
 * that the functions below give. */
const char *module_symbols_keep(ModuleSymbols *symbols, char *text);

/* The name by which a function of the symbol table is shown. */
const char *module_symbols_name(ModuleSymbols *symbols, const ElfSymbol *symbol);

/* The same for one that OpenMP outlined. `parent` may be NULL; see openmp_names_format. */
const char *module_symbols_openmp_name(ModuleSymbols *symbols, const ElfSymbol *symbol,
                                       const char *parent);

/* The same for one of DWARF. Prefers the exported alias: malloc, where DWARF says __libc_malloc. */
const char *module_symbols_dwarf_name(ModuleSymbols *symbols, const FunctionName *function);

/* A symbol's readable name, and the suffix of a clone or part that this leaves out, or "". */
const char *module_symbols_demangle(ModuleSymbols *symbols, const char *symbol);
const char *module_symbols_suffix(ModuleSymbols *symbols, const char *symbol);

/* module+0xSTART */
char *unnamed_code_label(const Module *module, uint64_t start);
