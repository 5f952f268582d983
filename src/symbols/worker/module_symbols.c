#include "symbols/worker/module_symbols.h"

#include <inttypes.h>

#include "module/unwind_tables.h"
#include "symbols/base/demangle.h"
#include "symbols/base/openmp.h"
#include "symbols/worker/openmp_waits.h"

/* Loads the first table that names local functions too. Returns its name for users, or NULL. */
static const char *load_full_table(ModuleSymbols *symbols)
{
	const ElfFile *elf = symbols->module->elf, *separate = symbols->debug_file.elf;
	SymbolTable *table = symbols->table;

	if ((separate && symbol_table_add(table, elf_symbols_static(separate))) ||
	    symbol_table_add(table, elf_symbols_static(elf)))
		return "symbol table";
	g_autoptr(ElfFile) mini = debug_file_unpack_mini(elf);
	if (mini && symbol_table_add(table, elf_symbols_static(mini)))
		return "MiniDebugInfo";
	return symbol_table_add(table, elf_symbols_from_go(symbols->go_lines.table))
	           ? "Go function table"
	           : NULL;
}

DebugInfo *module_symbols_dwarf(ModuleSymbols *symbols)
{
	const DebugFile *separate = &symbols->debug_file;
	const ElfFile *file = separate->elf ? separate->elf : symbols->module->elf;
	if (symbols->dwarf_searched)
		return symbols->dwarf;

	symbols->dwarf_searched = true;
	if (symbols->trust != TRUST_ALL || !elf_file_section(file, ".debug_info"))
		return NULL;
	symbols->dwarf = debug_info_new(&symbols->search, file,
	                                separate->elf ? separate->path : symbols->module->path,
	                                symbols->table, symbols->code);
	symbols->dwarf_unreadable = !symbols->dwarf;
	return symbols->dwarf;
}

ModuleSymbols *module_symbols_new(Module *module, const char *const *directories, Trust trust)
{
	ModuleSymbols *symbols = g_new0(ModuleSymbols, 1);
	const ElfFile *elf = module->elf;

	symbols->module = module;
	symbols->trust = trust;
	symbols->search = (DebugSearch){ module, directories, trust == TRUST_ALL };
	if (trust != TRUST_NOTHING && !elf_file_section(elf, ".debug_info"))
		symbols->debug_file = debug_file_find(&symbols->search);
	const ElfFile *fullest = symbols->debug_file.elf ? symbols->debug_file.elf : elf;
	symbols->code = elf_code_ranges(elf->section_count > 0 ? elf : fullest);
	symbols->table = symbol_table_new(symbols->code);
	symbols->unnamed = unnamed_code_new(module);
	symbols->plt = (Plt){ elf, .symbol_file = fullest };
	symbols->is_go = elf_file_section(elf, ".go.buildinfo") != NULL;
	symbols->debug_frames = g_array_new(FALSE, FALSE, sizeof(DebugFrame));
	symbols->frames = g_array_new(FALSE, FALSE, sizeof(SymbolFrame));
	symbols->texts = g_ptr_array_new_with_free_func(g_free);
	if (trust != TRUST_NOTHING) {
		symbols->go_lines = go_lines_init(module_go_table(module), elf);
		symbols->has_dynamic = symbol_table_add(symbols->table, elf_symbols_dynamic(elf));
		symbols->full_table = load_full_table(symbols);
		symbol_table_seal(symbols->table);
		symbols->is_openmp_runtime = openmp_is_runtime(symbols->table);
	}
	return symbols;
}

void module_symbols_free(ModuleSymbols *symbols)
{
	if (!symbols)
		return;
	g_ptr_array_unref(symbols->texts);
	g_array_unref(symbols->frames);
	g_array_unref(symbols->debug_frames);
	openmp_names_free(symbols->openmp);
	folding_free(symbols->folding);
	unnamed_code_free(symbols->unnamed);
	variables_free(symbols->variables);
	plt_clear(&symbols->plt);
	symbol_table_free(symbols->table);
	debug_info_free(symbols->dwarf);
	g_array_unref(symbols->code);
	debug_file_clear(&symbols->debug_file);
	g_free(symbols);
}

char *unnamed_code_label(const Module *module, uint64_t start)
{
	g_autofree char *name = g_path_get_basename(module->path);

	return g_strdup_printf("%s+0x%" PRIx64, name, start);
}

const char *module_symbols_keep(ModuleSymbols *symbols, char *text)
{
	g_ptr_array_add(symbols->texts, text);
	return text;
}

const char *module_symbols_demangle(ModuleSymbols *symbols, const char *symbol)
{
	char *name = symbol_demangle(symbol);
	if (name)
		return module_symbols_keep(symbols, name);

	/* Go's main.cold is a function called cold. Its only suffix marks a calling convention. */
	size_t length = symbols->is_go ? strlen(symbol) : symbol_base_length(symbol);
	if (symbols->is_go && length > strlen(".abi0") && g_str_has_suffix(symbol, ".abi0"))
		length -= strlen(".abi0");
	return module_symbols_keep(symbols, g_strndup(symbol, length));
}

static DebugInfo *loaded_dwarf(void *symbols)
{
	return module_symbols_dwarf(symbols);
}

const char *module_symbols_openmp_name(ModuleSymbols *symbols, const ElfSymbol *symbol,
                                       const char *parent)
{
	if (!symbols->openmp)
		symbols->openmp = openmp_names_new(symbols->module, symbols->table, loaded_dwarf, symbols);
	return module_symbols_keep(symbols, openmp_names_format(symbols->openmp, symbol, parent));
}

const char *module_symbols_name(ModuleSymbols *symbols, const ElfSymbol *symbol)
{
	return openmp_symbol_parse(symbol->name).role
	           ? module_symbols_openmp_name(symbols, symbol, NULL)
	           : module_symbols_demangle(symbols, symbol->name);
}

static const char *name_for_folding(void *symbols, const ElfSymbol *symbol)
{
	return module_symbols_name(symbols, symbol);
}

Folding *module_symbols_folding(ModuleSymbols *symbols)
{
	if (!symbols->folding)
		symbols->folding = folding_new(symbols->module, symbols->table, &symbols->plt,
		                               module_symbols_dwarf(symbols), name_for_folding, symbols);
	return symbols->folding;
}

const char *module_symbols_suffix(ModuleSymbols *symbols, const char *symbol)
{
	const char *suffix = symbols->is_go ? "" : symbol + symbol_base_length(symbol);

	return *suffix == '.' ? module_symbols_keep(symbols, g_strndup(suffix, strcspn(suffix, "@")))
	                      : "";
}

const char *module_symbols_dwarf_name(ModuleSymbols *symbols, const FunctionName *function)
{
	const ElfSymbol *exported = function->symbol && function->name[0] == '_'
	                                ? symbol_table_public_alias(symbols->table, function->symbol)
	                                : NULL;

	return exported && !folding_name(module_symbols_folding(symbols), exported->start)
	           ? module_symbols_demangle(symbols, exported->name)
	           : function->name;
}
