#include "symbols/worker/module_symbols.h"

#include <inttypes.h>

#include "arch/registers.h"
#include "module/address_search.h"
#include "module/unwind_tables.h"
#include "symbols/base/coroutine.h"
#include "symbols/base/demangle.h"
#include "symbols/base/openmp.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/plt.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/elf/unnamed.h"
#include "symbols/elf/variables.h"
#include "symbols/worker/folding.h"
#include "symbols/worker/openmp_names.h"
#include "symbols/worker/openmp_waits.h"

/* The cost of an outline grows with the square of its inlined calls, so huge ones get no lines. */
enum { BOUNDS_MAX = 100000 };

/* A linker can fold tens of thousands of functions into one. */
enum { ALIASES_COMPARED = 256 };

struct ModuleSymbols {
	Module *module;
	Trust trust;
	DebugSearch search;
	DebugFile debug_file;
	GArray *code;
	DebugInfo *dwarf; /* may be NULL; call load_dwarf first */
	SymbolTable *table;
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
};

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
	return symbol_table_add(table, elf_symbols_from_go(elf)) ? "Go function table" : NULL;
}

/* On first use, since a list of functions is wanted quickly and needs none. */
static void load_dwarf(ModuleSymbols *symbols)
{
	const DebugFile *separate = &symbols->debug_file;
	const ElfFile *file = separate->elf ? separate->elf : symbols->module->elf;
	if (symbols->dwarf_searched)
		return;

	symbols->dwarf_searched = true;
	if (symbols->trust != TRUST_ALL || !elf_file_section(file, ".debug_info"))
		return;
	symbols->dwarf = debug_info_new(&symbols->search, file,
	                                separate->elf ? separate->path : symbols->module->path,
	                                symbols->table, symbols->code);
	symbols->dwarf_unreadable = !symbols->dwarf;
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

/* Takes over `text`, which may be NULL, and keeps it until the next query or address. */
static const char *keep(ModuleSymbols *symbols, char *text)
{
	g_ptr_array_add(symbols->texts, text);
	return text;
}

static const char *readable_name(ModuleSymbols *symbols, const char *symbol)
{
	char *name = symbol_demangle(symbol);
	if (name)
		return keep(symbols, name);

	/* Go's main.cold is a function called cold. Its only suffix marks a calling convention. */
	size_t length = symbols->is_go ? strlen(symbol) : symbol_base_length(symbol);
	if (symbols->is_go && length > strlen(".abi0") && g_str_has_suffix(symbol, ".abi0"))
		length -= strlen(".abi0");
	return keep(symbols, g_strndup(symbol, length));
}

static DebugInfo *loaded_dwarf(void *symbols)
{
	load_dwarf(symbols);
	return ((ModuleSymbols *)symbols)->dwarf;
}

/* `parent` may be NULL; see openmp_names_format. */
static const char *openmp_name(ModuleSymbols *symbols, const ElfSymbol *symbol, const char *parent)
{
	if (!symbols->openmp)
		symbols->openmp = openmp_names_new(symbols->module, symbols->table, loaded_dwarf, symbols);
	return keep(symbols, openmp_names_format(symbols->openmp, symbol, parent));
}

static const char *function_name(void *symbols, const ElfSymbol *symbol)
{
	return openmp_symbol_parse(symbol->name).role ? openmp_name(symbols, symbol, NULL)
	                                              : readable_name(symbols, symbol->name);
}

static Folding *folding_of(ModuleSymbols *symbols)
{
	if (!symbols->folding)
		symbols->folding = folding_new(symbols->module, symbols->table, &symbols->plt,
		                               loaded_dwarf(symbols), function_name, symbols);
	return symbols->folding;
}

/* What readable_name leaves out, but for the version. */
static const char *clone_suffix(ModuleSymbols *symbols, const char *symbol)
{
	const char *suffix = symbols->is_go ? "" : symbol + symbol_base_length(symbol);

	return *suffix == '.' ? keep(symbols, g_strndup(suffix, strcspn(suffix, "@"))) : "";
}

/* Prefers the exported alias: DWARF says __libc_malloc, where the symbol table says malloc. */
static const char *shown_name(ModuleSymbols *symbols, const FunctionName *function)
{
	const ElfSymbol *exported = function->symbol && function->name[0] == '_'
	                                ? symbol_table_public_alias(symbols->table, function->symbol)
	                                : NULL;

	return exported && !folding_name(folding_of(symbols), exported->start)
	           ? readable_name(symbols, exported->name)
	           : function->name;
}

static SymbolFrame frame_from_dwarf(ModuleSymbols *symbols, const DebugFrame *found)
{
	SymbolFrame frame = { .file = found->place.file, .line = found->place.line };
	const FunctionName *function = found->function;
	if (!function || !function->name)
		return frame;

	frame.function = shown_name(symbols, function);
	frame.declared_file = function->declared.file;
	frame.declared_line = function->declared.line;
	return frame;
}

static void set_code(Symbol *result, uint64_t start, uint64_t end)
{
	result->code_start = start;
	result->code_end = end;
}

static bool name_from_plt(ModuleSymbols *symbols, uint64_t address, SymbolFrame *frame,
                          Symbol *result)
{
	PltStub stub;
	if (symbols->trust == TRUST_NOTHING || !plt_find(&symbols->plt, address, &stub))
		return false;

	frame->function =
	    keep(symbols, stub.symbol ? g_strconcat(readable_name(symbols, stub.symbol), "@plt", NULL)
	                              : unnamed_code_label(symbols->module, stub.start));
	set_code(result, stub.start, stub.end);
	return true;
}

static bool name_from_table(ModuleSymbols *symbols, uint64_t address, SymbolFrame *frame,
                            Symbol *result)
{
	const ElfSymbol *symbol = symbol_table_find(symbols->table, address, symbols->module);
	if (!symbol)
		return false;

	frame->function = function_name(symbols, symbol);
	frame->declared_file = symbols->is_go ? NULL : symbol_table_owner(symbols->table, symbol);
	set_code(result, symbol->start, symbol->end);
	return true;
}

/* DWARF gives a part of a coroutine the name of the whole, and an OpenMP region one that tells
 * little. `function` is what it says of the frame. */
static void rename_split_function(ModuleSymbols *symbols, uint64_t address,
                                  const FunctionName *function, SymbolFrame *frame)
{
	const ElfSymbol *symbol = symbol_table_find(symbols->table, address, symbols->module);
	const FunctionName *parent = function->openmp_parent;
	if (!symbol || symbols->is_go)
		return;

	if (openmp_symbol_parse(symbol->name).role)
		frame->function = openmp_name(symbols, symbol, parent ? parent->name : NULL);
	else if (coroutine_part_label(symbol->name, &(size_t){ 0 }))
		frame->function = readable_name(symbols, symbol->name);
	else
		return;
	if (!frame->declared_file && parent) {
		frame->declared_file = parent->declared.file;
		frame->declared_line = parent->declared.line;
	}
	if (!frame->declared_file)
		frame->declared_file = symbol_table_owner(symbols->table, symbol);
}

static void name_by_start(ModuleSymbols *symbols, uint64_t address, SymbolFrame *frame,
                          Symbol *result)
{
	Range function =
	    unnamed_code_find(symbols->unnamed, range_map_find(symbols->code, address), address);

	set_code(result, function.start, function.end);
	const char *wait = symbols->is_openmp_runtime
	                       ? openmp_wait_label(symbols->module, &symbols->plt, address)
	                       : NULL;
	*frame = (SymbolFrame){
		.function = wait ? wait : keep(symbols, unnamed_code_label(symbols->module, function.start))
	};
}

static Symbol resolve(ModuleSymbols *symbols, uint64_t address, FoldedCall call)
{
	load_dwarf(symbols);
	GArray *found = g_array_set_size(symbols->debug_frames, 0);
	GArray *frames = g_array_set_size(symbols->frames, 0);
	const Range *code = symbols->dwarf ? debug_info_find(symbols->dwarf, address, found) : NULL;

	g_ptr_array_set_size(symbols->texts, 0);
	if (found->len == 0)
		g_array_append_val(found, (DebugFrame){ 0 });
	uint32_t unit = symbols->dwarf ? debug_info_unit_number(symbols->dwarf, address) : 0;
	Sharing sharing = folding_revise(folding_of(symbols), address, call, found, &unit);

	for (guint i = 0; i < found->len; i++) {
		SymbolFrame frame = frame_from_dwarf(symbols, &g_array_index(found, DebugFrame, i));
		g_array_append_val(frames, frame);
	}
	Symbol result = { .frames = (void *)frames->data,
		              .frame_count = frames->len,
		              .code_start = code ? code->start : 0,
		              .code_end = code ? code->end : 0,
		              .unit = unit,
		              .sharing = sharing };
	SymbolFrame *real = &g_array_index(frames, SymbolFrame, frames->len - 1);

	if (sharing == SHARING_FOLDED || sharing == SHARING_CHOSEN) {
		const ElfSymbol *symbol = symbol_table_find(symbols->table, address, symbols->module);
		set_code(&result, symbol->start, symbol->end);
	} else if (real->function) {
		const FunctionName *function = g_array_index(found, DebugFrame, found->len - 1).function;
		if (function->partial)
			name_from_table(symbols, address, real, &result);
		else
			rename_split_function(symbols, address, function, real);
	} else if (!name_from_plt(symbols, address, real, &result) &&
	           !name_from_table(symbols, address, real, &result)) {
		name_by_start(symbols, address, real, &result);
	}
	return result;
}

static const char *find_variable(ModuleSymbols *symbols, uint64_t address)
{
	if (symbols->trust == TRUST_NOTHING)
		return NULL;
	if (!symbols->variables)
		symbols->variables = variables_new(symbols->module->elf, symbols->debug_file.elf);
	return keep(symbols, variables_describe(symbols->variables, address));
}

static void add_lines(ModuleSymbols *symbols, uint64_t start, uint64_t end, Outline *outline)
{
	g_autoptr(GArray) bounds = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	load_dwarf(symbols);
	if (symbols->dwarf)
		debug_info_add_bounds(symbols->dwarf, start, end, bounds);
	if (bounds->len == 0 || bounds->len > BOUNDS_MAX)
		return;
	g_array_append_val(bounds, end);
	g_array_sort(bounds, address_search_compare);
	for (guint i = 0; start < end; i++) {
		uint64_t next = g_array_index(bounds, uint64_t, i);
		if (next <= start)
			continue;
		Symbol symbol = resolve(symbols, start, (FoldedCall){ 0 });
		outline_add_span(outline, (uint32_t)(next - start), symbol.frames, symbol.frame_count);
		start = next;
	}
}

/* From the symbol tables alone, because DWARF would load the unit of every callee. */
static void add_label(ModuleSymbols *symbols, uint64_t address, Outline *outline)
{
	SymbolFrame frame = { 0 };
	Symbol stub = { 0 };
	if (symbols->trust == TRUST_NOTHING)
		return;
	const char *bound = plt_find_slot(&symbols->plt, address);
	const ElfSymbol *symbol = symbol_table_find(symbols->table, address, symbols->module);

	g_ptr_array_set_size(symbols->texts, 0);
	if (bound) {
		outline_add_label(outline, address, address + WORD_BYTES, readable_name(symbols, bound),
		                  "");
	} else if (name_from_plt(symbols, address, &frame, &stub)) {
		outline_add_label(outline, stub.code_start, stub.code_end, frame.function, "");
	} else if (symbol) {
		const char *shared = folding_name(folding_of(symbols), address);
		outline_add_label(outline, symbol->start, symbol->sized ? symbol->end : address + 1,
		                  shared ? shared : function_name(symbols, symbol),
		                  clone_suffix(symbols, symbol->name));
	}
}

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

static FunctionList *list_functions(ModuleSymbols *symbols, char *const *keys)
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
			            ? function_name(symbols, symbol)
			            : symbol->name,
			.suffix = clone_suffix(symbols, symbol->name),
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
	const char *name = shown_name(inlined->symbols, function);
	if (g_hash_table_contains(inlined->known, name))
		return;
	char *copy = g_strdup(name);

	g_ptr_array_add(inlined->names, copy);
	g_hash_table_add(inlined->known, copy);
}

static GPtrArray *list_inlined(ModuleSymbols *symbols, unsigned budget_ms)
{
	g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
	InlinedNames inlined = { symbols, g_ptr_array_new_with_free_func(g_free), known };

	load_dwarf(symbols);
	if (symbols->dwarf)
		debug_info_visit_inlined(symbols->dwarf, budget_ms, note_inlined, &inlined);
	return inlined.names;
}

static SourceFacts *describe_source(ModuleSymbols *symbols, uint32_t unit, const char *path)
{
	SourceFacts *facts = source_facts_new();

	load_dwarf(symbols);
	if (symbols->dwarf)
		debug_info_describe_source(symbols->dwarf, unit, path, facts);
	return facts;
}

static char *format_advice(const ModuleSymbols *symbols, DebugInfoGaps gaps)
{
	const Module *module = symbols->module;

	if (gaps.missing_dwo)
		return g_strdup_printf("no matching %s: name its directory with --debug-dir",
		                       gaps.missing_dwo);
	if (gaps.lacks_supplement)
		return g_strdup("its dwz file is missing: name that file's directory with --debug-dir");
	if (symbols->dwarf || symbols->dwarf_unreadable || symbols->trust != TRUST_ALL ||
	    module->path[0] == '[')
		return g_strdup("");
	if (module->kind == MODULE_MEMORY)
		return g_strdup("the file was deleted or replaced: restart the program, or give its "
		                "debug file with --debug-dir");
	if (symbols->is_go)
		return g_strdup("for lines, build without -ldflags=-s or -w, and do not strip");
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

static SymbolStatus find_status(ModuleSymbols *symbols)
{
	load_dwarf(symbols);
	DebugInfoGaps gaps = symbols->dwarf ? debug_info_gaps(symbols->dwarf) : (DebugInfoGaps){ 0 };
	const char *last_resort = symbols->has_dynamic ? "dynamic symbols" : "none";
	const char *tables = symbols->full_table ? symbols->full_table : last_resort;

	return (SymbolStatus){ symbols->dwarf ? "DWARF" : tables,
		                   keep(symbols, format_advice(symbols, gaps)),
		                   keep(symbols, format_warning(symbols, gaps)) };
}

SymbolAnswer module_symbols_answer(ModuleSymbols *symbols, const SymbolQuery *query)
{
	SymbolAnswer answer = { 0 };

	g_ptr_array_set_size(symbols->texts, 0);
	if (query->kind == QUERY_RESOLVE) {
		answer.symbol = resolve(symbols, query->address, (FoldedCall){ query->name, query->call });
	} else if (query->kind == QUERY_STATUS) {
		answer.status = find_status(symbols);
	} else if (query->kind == QUERY_VARIABLE) {
		answer.name = find_variable(symbols, query->address);
	} else if (query->kind == QUERY_CALLEE && symbols->trust != TRUST_NOTHING) {
		answer.name =
		    keep(symbols, folding_callee(folding_of(symbols), query->address, query->name));
	} else if (query->kind == QUERY_OUTLINE) {
		add_lines(symbols, query->address, query->end, answer.outline = outline_new());
		for (guint i = 0; query->targets && i < query->targets->len; i++)
			add_label(symbols, g_array_index(query->targets, uint64_t, i), answer.outline);
	} else if (query->kind == QUERY_FUNCTIONS) {
		answer.functions = list_functions(symbols, query->keys);
	} else if (query->kind == QUERY_SOURCE) {
		answer.source = describe_source(symbols, query->unit, query->name);
	} else if (query->kind == QUERY_INLINED) {
		answer.inlined = list_inlined(symbols, query->budget_ms);
	}
	return answer;
}
