/* A question about one module, and its answer. Both are the same whether the worker process
 * answers or this one does. symbolizer.h says what each kind means. */
#pragma once

#include "symbols/base/function_list.h"
#include "symbols/base/outline.h"

typedef enum {
	QUERY_OPEN, /* gives the worker a module; it has an empty answer */
	QUERY_RESOLVE,
	QUERY_STATUS,
	QUERY_VARIABLE,
	QUERY_OUTLINE,
	QUERY_FUNCTIONS,
	QUERY_INLINED,
} QueryKind;

typedef struct {
	QueryKind kind;
	uint64_t address, end; /* only an outline has an end */
	const GArray *targets; /* outline: the uint64_t addresses to label */
	char *const *keys;     /* functions: see symbol_may_have_key(); NULL demangles all names */
	unsigned budget_ms;    /* inlined: CPU time after which the search stops */
} SymbolQuery;

/* Only the field for the query's kind is set. The first three are valid until the next query; the
 * caller frees the others. */
typedef struct {
	Symbol symbol;
	SymbolStatus status;
	const char *variable; /* may be NULL */
	Outline *outline;
	FunctionList *functions;
	GPtrArray *inlined;
} SymbolAnswer;
