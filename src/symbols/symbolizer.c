#include "symbols/symbolizer.h"

#include "symbols/module_symbols.h"

struct Symbolizer {
	const SymbolOptions *options;
	GHashTable *modules; /* Module to ModuleSymbols */
	SymbolFrame frame;
	char *label;
};

Symbolizer *symbolizer_new(const SymbolOptions *options)
{
	Symbolizer *symbolizer = g_new0(Symbolizer, 1);

	symbolizer->options = options;
	symbolizer->modules =
	    g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_symbols_free);
	return symbolizer;
}

void symbolizer_free(Symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	g_hash_table_unref(symbolizer->modules);
	g_free(symbolizer->label);
	g_free(symbolizer);
}

static ModuleSymbols *symbols_of(Symbolizer *symbolizer, Module *module)
{
	ModuleSymbols *symbols = g_hash_table_lookup(symbolizer->modules, module);

	if (!symbols) {
		symbols = module_symbols_new(module, symbolizer->options, TRUST_ALL);
		g_hash_table_insert(symbolizer->modules, module, symbols);
	}
	return symbols;
}

Symbol symbolizer_resolve(Symbolizer *symbolizer, CodeAddress place)
{
	Module *module = place.module;
	if (module && module->elf)
		return module_symbols_resolve(symbols_of(symbolizer, module), place.address);

	g_free(symbolizer->label);
	symbolizer->label = module && module->kind == MODULE_UNREADABLE
	                        ? unnamed_code_label(module, 0)
	                        : g_strdup(module ? module->path : "[unknown]");
	symbolizer->frame = (SymbolFrame){ .function = symbolizer->label };
	return (Symbol){ .frames = &symbolizer->frame, .frame_count = 1 };
}

SymbolStatus symbolizer_status(Symbolizer *symbolizer, Module *module)
{
	if (module->elf)
		return module_symbols_status(symbols_of(symbolizer, module));
	return (SymbolStatus){ "none", "", NULL };
}
