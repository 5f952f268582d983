#include "symbols/worker/module_status.h"

static char *format_advice(const ModuleSymbols *symbols, DebugInfoGaps gaps)
{
	const Module *module = symbols->module;

	if (gaps.missing_dwo)
		return g_strdup_printf("no matching %s: name its directory with --debug-dir",
		                       gaps.missing_dwo);
	if (gaps.lacks_supplement)
		return g_strdup("its dwz file is missing: name that file's directory with --debug-dir");
	if (symbols->dwarf || symbols->dwarf_unreadable || symbols->trust != TRUST_ALL ||
	    module->path[0] == '[' || symbols->go_lines.table)
		return g_strdup("");
	if (module->kind == MODULE_MEMORY)
		return g_strdup("the file was deleted or replaced: restart the program, or give its "
		                "debug file with --debug-dir");
	const char *missing = symbols->full_table ? "lines" : "names and lines";
	bool packaged = g_str_has_prefix(module->path, "/usr/") ||
	                g_str_has_prefix(module->path, "/lib") ||
	                g_str_has_prefix(module->path, "/bin/");
	if (packaged && module->elf->build_id && !g_str_has_prefix(module->path, "/usr/local/"))
		return g_strdup_printf("for %s, install its debug package or set DEBUGINFOD_URLS", missing);
	return g_strdup_printf("for %s, build with -g and do not strip, or use --debug-dir", missing);
}

static char *format_warning(const ModuleSymbols *symbols, DebugInfoGaps gaps)
{
	if (elf_file_changed(symbols->module->elf) && !symbols->dwarf &&
	    (!symbols->full_table || symbols->dwarf_unreadable))
		return g_strdup("the file was overwritten before its names were read");
	if (symbols->trust == TRUST_NOTHING)
		return g_strdup("the file is damaged, and its names were not used");
	if (symbols->dwarf_unreadable || symbols->trust == TRUST_SYMBOLS)
		return g_strdup("its DWARF is damaged and was not used");
	if (gaps.damaged)
		return g_strdup("its DWARF is damaged; some names and lines are missing");
	if (symbols->table->damaged)
		return g_strdup("its symbol table is damaged; some names are missing");
	if (symbols->debug_file.rejected && !symbols->debug_file.elf)
		return g_strdup_printf("%s is damaged or from another build, and was not used",
		                       symbols->debug_file.rejected);
	return NULL;
}

SymbolStatus module_status(ModuleSymbols *symbols)
{
	module_symbols_dwarf(symbols);
	DebugInfoGaps gaps = symbols->dwarf ? debug_info_gaps(symbols->dwarf) : (DebugInfoGaps){ 0 };
	const char *last_resort = symbols->has_dynamic ? "dynamic symbols" : "none";
	const char *tables = symbols->full_table ? symbols->full_table : last_resort;

	return (SymbolStatus){ symbols->dwarf ? "DWARF" : tables,
		                   module_symbols_keep(symbols, format_advice(symbols, gaps)),
		                   module_symbols_keep(symbols, format_warning(symbols, gaps)) };
}
