#include "symbols/worker/query.h"

#include "symbols/worker/address_names.h"
#include "symbols/worker/module_lists.h"
#include "symbols/worker/module_status.h"

static const char *find_variable(ModuleSymbols *symbols, uint64_t address)
{
	if (symbols->trust == TRUST_NOTHING)
		return NULL;
	if (!symbols->variables)
		symbols->variables = variables_new(symbols->module->elf, symbols->debug_file.elf);
	return module_symbols_keep(symbols, variables_describe(symbols->variables, address));
}

static SourceFacts *describe_source(ModuleSymbols *symbols, uint32_t unit, const char *path)
{
	SourceFacts *facts = source_facts_new();

	if (module_symbols_dwarf(symbols))
		debug_info_describe_source(symbols->dwarf, unit, path, facts);
	return facts;
}

SymbolAnswer query_answer(ModuleSymbols *symbols, const SymbolQuery *query)
{
	SymbolAnswer answer = { 0 };

	g_ptr_array_set_size(symbols->texts, 0);
	if (query->kind == QUERY_RESOLVE) {
		answer.symbol =
		    address_resolve(symbols, query->address, (FoldedCall){ query->name, query->call });
	} else if (query->kind == QUERY_STATUS) {
		answer.status = module_status(symbols);
	} else if (query->kind == QUERY_VARIABLE) {
		answer.name = find_variable(symbols, query->address);
	} else if (query->kind == QUERY_CALLEE && symbols->trust != TRUST_NOTHING) {
		answer.name = module_symbols_keep(
		    symbols, folding_callee(module_symbols_folding(symbols), query->address, query->name));
	} else if (query->kind == QUERY_OUTLINE) {
		address_add_lines(symbols, query->address, query->end, answer.outline = outline_new());
		for (guint i = 0; query->targets && i < query->targets->len; i++)
			address_add_label(symbols, g_array_index(query->targets, uint64_t, i), answer.outline);
	} else if (query->kind == QUERY_FUNCTIONS) {
		answer.functions = module_list_functions(symbols, query->keys);
	} else if (query->kind == QUERY_SOURCE) {
		answer.source = describe_source(symbols, query->unit, query->name);
	} else if (query->kind == QUERY_INLINED) {
		answer.inlined = module_list_inlined(symbols, query->budget_ms);
	}
	return answer;
}
