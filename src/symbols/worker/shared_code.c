#include "symbols/worker/shared_code.h"

#include "symbols/base/coroutine.h"
#include "symbols/base/demangle.h"
#include "symbols/base/openmp.h"
#include "text/shared_name.h"
#include "text/text.h"

/* Each twin whose source is compared, and each of one name, can cost the reading of a unit. */
enum { SOURCES_COMPARED_MAX = 256, NAMESAKES_MAX = 8 };

static void twin_clear(void *twin)
{
	g_free(((Twin *)twin)->function.name);
}

static void shared_code_free(SharedCode *code)
{
	if (!code)
		return;
	g_array_unref(code->twins);
	g_free(code->all.name);
	g_free(code);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedCode, shared_code_free)

TwinFinder twin_finder_init(Module *module, SymbolTable *table, Plt *plt, DebugInfo *dwarf,
                            SymbolNamer *name, void *context)
{
	return (TwinFinder){
		.module = module,
		.table = table,
		.dwarf = dwarf,
		.name = name,
		.context = context,
		.jumps = { module, table, plt, NULL },
		.linker = aliases_find_linker(module->elf),
		.found = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)shared_code_free),
	};
}

void twin_finder_clear(TwinFinder *finder)
{
	jumps_clear(&finder->jumps);
	g_hash_table_unref(finder->found);
}

static char *name_of(const TwinFinder *finder, const ElfSymbol *symbol)
{
	return g_strdup(finder->name(finder->context, symbol));
}

/* clang's OpenMP symbols may not tell their function; the name then has all that start the code. */
static bool is_named_by_callers(const ElfSymbol *symbol)
{
	OpenMpSymbol parsed = openmp_symbol_parse(symbol->name);

	return parsed.role && parsed.parent_length == 0;
}

/* A name recurs in both symbol tables, in several versions, and for each kind of a C++ constructor.
 * But static functions of different files have one name too, as do the closures of a Rust function
 * and OpenMP regions that are named after the functions that start their code. */
static bool is_same_function(const Twin *twin, const ElfSymbol *symbol)
{
	const ElfSymbol *first = twin->symbol;

	if ((g_str_has_suffix(twin->function.name, "{{closure}}") || is_named_by_callers(first)) &&
	    strcmp(first->name, symbol->name) != 0)
		return false;
	return !first->file || !symbol->file || first->file_number == symbol->file_number;
}

/* Lists each function that has a symbol for exactly this code. */
static void add_symbols(const TwinFinder *finder, SharedCode *code)
{
	const ElfSymbol *function = code->function, *symbol = function;
	const ElfSymbol *first = (const void *)finder->table->symbols->data;
	const ElfSymbol *end = first + finder->table->symbols->len;
	g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal); /* 1 + a twin */

	while (symbol > first && symbol[-1].start == function->start)
		symbol--;
	for (; symbol < end && symbol->start == function->start; symbol++) {
		if (symbol->end != function->end || !symbol->sized || !symbol->typed || symbol->indirect)
			continue;
		g_autofree char *name = name_of(finder, symbol);
		guint number = GPOINTER_TO_UINT(g_hash_table_lookup(latest, name));
		if (number && is_same_function(twin_at(code, number - 1), symbol))
			continue;
		Twin twin = { .symbol = symbol,
			          .namesakes = number ? twin_at(code, number - 1)->namesakes + 1 : 0 };
		if (twin.namesakes >= NAMESAKES_MAX)
			continue;

		twin.function.name = g_steal_pointer(&name);
		g_array_append_val(code->twins, twin);
		g_hash_table_insert(latest, twin.function.name, GUINT_TO_POINTER(code->twins->len));
	}
}

/* DWARF knows an OpenMP region by its symbol, and clang's a part of a coroutine by the name of the
 * whole. NULL for the symbol of any other function. */
static char *dwarf_name_of_part(const char *symbol)
{
	size_t length = symbol_base_length(symbol);
	if (!openmp_symbol_parse(symbol).role && !coroutine_part_label(symbol, &length))
		return NULL;
	g_autofree char *own = g_strndup(symbol, length);
	char *name = symbol_demangle(own);

	return name ? name : g_steal_pointer(&own);
}

DieRef twin_entry(TwinFinder *finder, const SharedCode *code, Twin *twin)
{
	uint64_t start = code->function->start;
	if (twin->entry_searched || !finder->dwarf)
		return twin->entry;

	twin->entry_searched = true;
	twin->entry = debug_info_definition(finder->dwarf, twin->function.name, start, twin->namesakes);
	g_autofree char *other = twin->entry.unit ? NULL : dwarf_name_of_part(twin->symbol->name);
	if (other)
		twin->entry = debug_info_definition(finder->dwarf, other, start, twin->namesakes);
	return twin->entry;
}

/* Whether two entries are of one function, which several units may have compiled. Each of those can
 * reach a header by another path. */
static bool are_copies(const TwinFinder *finder, DieRef left, DieRef right)
{
	const FunctionName *a = left.unit ? debug_info_name(finder->dwarf, left) : NULL;
	const FunctionName *b = right.unit ? debug_info_name(finder->dwarf, right) : NULL;

	return a && b && g_strcmp0(a->name, b->name) == 0 && a->declared.line == b->declared.line &&
	       (!a->declared.line ||
	        strcmp(text_base_name(a->declared.file), text_base_name(b->declared.file)) == 0);
}

/* Whether any of the first `count` twins is a copy of the function of `entry`. */
static bool has_copy(TwinFinder *finder, const SharedCode *code, guint count, DieRef entry)
{
	const FunctionName *function = entry.unit ? debug_info_name(finder->dwarf, entry) : NULL;

	for (guint i = 0; function && function->name && i < count; i++)
		if ((function->is_openmp || strstr(twin_at(code, i)->function.name, function->name)) &&
		    are_copies(finder, twin_entry(finder, code, twin_at(code, i)), entry))
			return true;
	return false;
}

/* The copies of a header's static function are one function. */
static void drop_copies(TwinFinder *finder, SharedCode *code)
{
	for (guint i = code->twins->len; i-- > 0;)
		if (twin_at(code, i)->namesakes > 0 &&
		    has_copy(finder, code, i, twin_entry(finder, code, twin_at(code, i))))
			g_array_remove_index(code->twins, i);
}

/* An OpenMP region that has lost its symbol has no number. */
static char *name_of_entry(const FunctionName *function)
{
	const char *role = function->is_openmp ? openmp_symbol_parse(function->name).role : NULL;
	const char *parent = function->openmp_parent ? function->openmp_parent->name : NULL;

	return role ? g_strdup_printf("%s%s[OpenMP %s]", parent ? parent : "", parent ? " " : "", role)
	            : g_strdup(function->name);
}

/* Adds a twin that is known only from DWARF, unless it is there already. */
static void add_entry(TwinFinder *finder, SharedCode *code, DieRef entry)
{
	const FunctionName *function = debug_info_name(finder->dwarf, entry);
	Twin twin = { .symbol = code->function, .entry = entry, .entry_searched = true };
	if (!function->name || has_copy(finder, code, code->twins->len, entry))
		return;

	twin.function.name = name_of_entry(function);
	g_array_append_val(code->twins, twin);
}

/* gold drops the symbols of the static functions that it folds, but their entries keep their
 * addresses. So do those of every copy of an inline function, whose units are too many to read. */
static void add_entries(TwinFinder *finder, SharedCode *code)
{
	const ElfSymbol *function = code->function;
	g_autoptr(GArray) entries = debug_info_functions_at(
	    finder->dwarf, function->start, function->file || function->binding == STB_GLOBAL);
	const DieRef *all = (const void *)entries->data;
	bool differ = false;

	for (guint i = 1; i < entries->len; i++)
		differ |= !are_copies(finder, all[0], all[i]);
	for (guint i = 0; differ && i < entries->len; i++)
		add_entry(finder, code, all[i]);
}

static bool has_several_entries(TwinFinder *finder, const SharedCode *code)
{
	guint count = 0;

	for (guint i = 0; i < code->twins->len && count < 2; i++)
		count += twin_entry(finder, code, twin_at(code, i)).unit != NULL;
	return count >= 2;
}

/* Whether the code's several symbols are different functions, rather than aliases. */
static bool are_twins(TwinFinder *finder, const SharedCode *code)
{
	g_autoptr(GPtrArray) symbols = g_ptr_array_new();
	uint64_t start = code->function->start;

	for (guint i = 0; i < code->twins->len; i++)
		g_ptr_array_add(symbols, (void *)(uintptr_t)twin_at(code, i)->symbol);
	AliasVerdict verdict = aliases_judge(finder->table, symbols);
	if (verdict == ALIASES_NONE)
		return true;
	/* A linker leaves the line sequence of each function that it folds. */
	guint sequences = finder->dwarf ? debug_info_sequences_at(finder->dwarf, start) : 0;
	if (sequences >= 2 || verdict == ALIASES_LIKELY)
		return sequences >= 2;
	/* A compiler leaves the entry of each, and an alias has none. */
	DieRef owner = finder->dwarf ? debug_info_function(finder->dwarf, start) : (DieRef){ 0 };
	if (owner.unit && !compile_unit_is_link_time(owner.unit))
		return has_several_entries(finder, code);
	/* At link time gcc makes a program's functions local, and folds those. */
	if (owner.unit)
		return verdict == ALIASES_STATIC || code->function->binding == STB_LOCAL;
	/* What has lines but no entry is assembly, or from a compiler that makes no aliases. */
	if (finder->dwarf && debug_info_unit_number(finder->dwarf, start))
		return false;
	return verdict == ALIASES_STATIC || finder->linker != LINKER_OTHER;
}

static bool has_twin(const SharedCode *code, const char *name)
{
	for (guint i = 0; i < code->twins->len; i++)
		if (strcmp(twin_at(code, i)->function.name, name) == 0)
			return true;
	return false;
}

/* gcc points the calls of a function's twins at its clones, and then drops their symbols. */
static void add_orphans(TwinFinder *finder, SharedCode *code)
{
	const ElfSymbol *function = code->function;
	bool is_clone = function->name[symbol_base_length(function->name)] == '.';
	DieRef owner = is_clone ? debug_info_function(finder->dwarf, function->start) : (DieRef){ 0 };
	const GArray *orphans = owner.unit ? debug_info_orphans(finder->dwarf, owner) : NULL;

	for (guint i = 0; orphans && i < orphans->len; i++) {
		add_entry(finder, code, g_array_index(orphans, DieRef, i));
		code->is_redirected = true;
	}
}

/* A twin that needs an address of its own becomes a thunk, a jump to the survivor. Unlike a
 * function that was written as one call, it is left with an entry that has no code. But if the unit
 * has such a function too, the thunks may be that one's twins. */
static void add_thunks(TwinFinder *finder, SharedCode *code)
{
	uint64_t start = code->function->start;
	const GPtrArray *forwarders = jumps_forwarders(&finder->jumps, start);
	DieRef owner = forwarders ? debug_info_function(finder->dwarf, start) : (DieRef){ 0 };
	guint had = code->twins->len;

	for (guint i = 0; owner.unit && i < forwarders->len; i++) {
		const ElfSymbol *symbol = forwarders->pdata[i];
		g_autofree char *name = name_of(finder, symbol);
		DieRef written = debug_info_function(finder->dwarf, symbol->start);

		if (has_twin(code, name))
			continue;
		if (written.unit == owner.unit) {
			g_array_set_size(code->twins, had);
			break;
		}
		DieRef entry =
		    written.unit ? (DieRef){ 0 } : debug_info_definition(finder->dwarf, name, start, 0);
		if (entry.unit && definition_fate(entry, start) == CODE_NEVER_EMITTED)
			g_array_append_vals(
			    code->twins, &(Twin){ { .name = g_steal_pointer(&name) }, symbol, 0, entry, true },
			    1);
	}
	code->is_redirected |= code->twins->len > had;
}

/* Where all the twins are declared, or nowhere if they differ in that. */
static SourceLine common_declaration(TwinFinder *finder, const SharedCode *code)
{
	SourceLine first = { 0 };

	for (guint i = 0; i < code->twins->len; i++) {
		DieRef entry = twin_entry(finder, code, twin_at(code, i));
		SourceLine declared =
		    entry.unit ? debug_info_name(finder->dwarf, entry)->declared : (SourceLine){ NULL, 0 };

		first = i == 0 ? declared : first;
		if (!declared.file || !source_line_equal(declared, first))
			return (SourceLine){ NULL, 0 };
	}
	return first;
}

bool shared_code_has_one_source(TwinFinder *finder, SharedCode *code)
{
	if (code->one_source == NOT_YET_KNOWN && code->twins->len <= SOURCES_COMPARED_MAX)
		code->all.declared = common_declaration(finder, code);
	code->one_source = code->all.declared.file ? KNOWN_TRUE : KNOWN_FALSE;
	return code->one_source == KNOWN_TRUE;
}

static SharedCode *examine(TwinFinder *finder, const ElfSymbol *function)
{
	g_autoptr(SharedCode) code = g_new(SharedCode, 1);
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	*code = (SharedCode){ function, .twins = g_array_new(FALSE, FALSE, sizeof(Twin)) };
	g_array_set_clear_func(code->twins, twin_clear);
	add_symbols(finder, code);
	drop_copies(finder, code);
	if (code->twins->len >= 2 && !are_twins(finder, code))
		g_array_set_size(code->twins, 1);
	if (code->twins->len >= 1 && finder->dwarf) {
		if (finder->linker == LINKER_GOLD)
			add_entries(finder, code);
		add_orphans(finder, code);
		add_thunks(finder, code);
	}
	if (code->twins->len < 2)
		return NULL;
	for (guint i = 0; i < code->twins->len; i++)
		if (i == 0 || !is_named_by_callers(function) ||
		    !is_named_by_callers(twin_at(code, i)->symbol))
			g_ptr_array_add(names, twin_at(code, i)->function.name);
	code->all.name = shared_name_join(names);
	return g_steal_pointer(&code);
}

static SharedCode *shared_code_of(TwinFinder *finder, const ElfSymbol *function)
{
	void *code = NULL;

	if (!function || (!finder->dwarf && !symbol_table_has_alias(finder->table, function)))
		return NULL;
	if (!g_hash_table_lookup_extended(finder->found, function, NULL, &code))
		g_hash_table_insert(finder->found, (void *)(uintptr_t)function,
		                    code = examine(finder, function));
	return code;
}

SharedCode *shared_code_find(TwinFinder *finder, uint64_t address)
{
	const ElfSymbol *symbol = symbol_table_find(finder->table, address, finder->module);
	const ElfSymbol *hot = symbol ? symbol_table_hot_part(finder->table, symbol) : NULL;
	SharedCode *code = shared_code_of(finder, hot);

	/* A cold part is shared with its function, and a linker can also fold it alone. */
	return code ? code : shared_code_of(finder, symbol);
}
