#include "symbols/worker/module_lists.h"

#include "symbols/base/demangle.h"

/* A linker can fold tens of thousands of functions into one. */
enum { ALIASES_COMPARED = 256 };

static ListedKind listed_kind(const ElfSymbol *symbol, const char *suffix)
{
	if (symbol->indirect)
		return LISTED_INDIRECT;
	/* .__part is clang's name for a block that has a section of its own. */
	if (strstr(suffix, ".cold") || strstr(suffix, ".__part"))
		return LISTED_COLD;
	if (!symbol->typed)
		return LISTED_LABEL;
	return strstr(suffix, ".part") ? LISTED_PIECE : LISTED_WHOLE;
}

/* A name can be in two tables, in several versions, or mangled in several ways. */
static bool is_listed(const FunctionList *list, const ListedFunction *function)
{
	guint count = list->functions->len;

	for (guint back = 1; back <= MIN(count, ALIASES_COMPARED); back++) {
		const ListedFunction *other = &g_array_index(list->functions, ListedFunction, count - back);
		if (other->start != function->start)
			break;
		if (strcmp(other->name, function->name) == 0)
			return true;
	}
	return false;
}

FunctionList *module_list_functions(ModuleSymbols *symbols, char *const *keys)
{
	const GArray *all = symbols->table->symbols;
	FunctionList *list = function_list_new();

	for (guint i = 0; i < all->len; i++) {
		const ElfSymbol *symbol = &g_array_index(all, ElfSymbol, i);
		g_ptr_array_set_size(symbols->texts, 0);
		ListedFunction function = {
			.start = symbol->start,
			.end = symbol_table_end(symbols->table, symbol, symbols->module),
			.name = !keys || symbol_may_have_key(symbol->name, keys)
			            ? module_symbols_name(symbols, symbol)
			            : symbol->name,
			.suffix = module_symbols_suffix(symbols, symbol->name),
		};
		function.kind = listed_kind(symbol, function.suffix);
		if (!is_listed(list, &function))
			function_list_add(list, function);
	}
	return list;
}

typedef struct {
	ModuleSymbols *symbols;
	GPtrArray *names;
	GHashTable *known; /* the same strings */
} InlinedNames;

static void note_inlined(const FunctionName *function, void *context)
{
	InlinedNames *inlined = context;
	const char *name = module_symbols_dwarf_name(inlined->symbols, function);
	if (g_hash_table_contains(inlined->known, name))
		return;
	char *copy = g_strdup(name);

	g_ptr_array_add(inlined->names, copy);
	g_hash_table_add(inlined->known, copy);
}

GPtrArray *module_list_inlined(ModuleSymbols *symbols, unsigned budget_ms)
{
	g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
	InlinedNames inlined = { symbols, g_ptr_array_new_with_free_func(g_free), known };

	if (module_symbols_dwarf(symbols))
		debug_info_visit_inlined(symbols->dwarf, budget_ms, note_inlined, &inlined);
	return inlined.names;
}
