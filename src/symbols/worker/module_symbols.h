/* Reads the names in one ELF module: from DWARF first, then from the symbol tables. */
#pragma once

#include "module/module.h"
#include "symbols/base/function_list.h"
#include "symbols/base/outline.h"
#include "symbols/base/source_facts.h"

/* Queries and answers are the same whether the worker process answers or this one does.
 * symbolizer.h says what each kind means. */
typedef enum {
	QUERY_OPEN, /* gives the worker a module; it has an empty answer */
	QUERY_RESOLVE,
	QUERY_STATUS,
	QUERY_VARIABLE,
	QUERY_OUTLINE,
	QUERY_FUNCTIONS,
	QUERY_INLINED,
	QUERY_SOURCE,
	QUERY_CALLEE,
} QueryKind;

typedef struct {
	QueryKind kind;
	uint64_t address, end; /* only an outline has an end */
	const GArray *targets; /* outline: the uint64_t addresses to label; may be NULL */
	char *const *keys;     /* functions: see symbol_may_have_key(); NULL demangles all names */
	unsigned budget_ms;    /* inlined: CPU time after which the search stops */
	const char *name; /* source: the file; resolve: the callee; callee: the caller. May be NULL */
	uint64_t call;    /* resolve: see FoldedCall */
	uint32_t unit;    /* source */
} SymbolQuery;

/* Only the field for the query's kind is set. The first three are valid until the next query; the
 * caller frees the others. */
typedef struct {
	Symbol symbol;
	SymbolStatus status;
	const char *name; /* of a variable or a callee; may be NULL */
	Outline *outline;
	FunctionList *functions;
	GPtrArray *inlined;
	SourceFacts *source;
} SymbolAnswer;

/* How much of a module is read. TRUST_SYMBOLS avoids libdwarf, and TRUST_NOTHING the demanglers
 * too: a damaged file can crash either. */
typedef enum { TRUST_ALL, TRUST_SYMBOLS, TRUST_NOTHING } Trust;

typedef struct ModuleSymbols ModuleSymbols;

/* `module` must have an ELF file. It and `directories` (see DebugSearch) must outlive the result.
 */
ModuleSymbols *module_symbols_new(Module *module, const char *const *directories, Trust trust);
void module_symbols_free(ModuleSymbols *symbols);

SymbolAnswer module_symbols_answer(ModuleSymbols *symbols, const SymbolQuery *query);

/* module+0xSTART */
char *unnamed_code_label(const Module *module, uint64_t start);
