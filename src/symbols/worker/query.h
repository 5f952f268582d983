/* The questions that are asked about an ELF module. */
#pragma once

#include "symbols/base/function_list.h"
#include "symbols/base/outline.h"
#include "symbols/base/source_facts.h"
#include "symbols/worker/module_symbols.h"

/* Queries and answers are the same whether the worker process answers or this one does.
 * symbolizer.h says what each kind means. */
typedef enum {
	QUERY_OPEN,     /* gives the worker a module; it has an empty answer */
	QUERY_DEMANGLE, /* is about no module; see worker_demangle() */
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

SymbolAnswer query_answer(ModuleSymbols *symbols, const SymbolQuery *query);
