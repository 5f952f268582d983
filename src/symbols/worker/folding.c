#include "symbols/worker/folding.h"

#include "symbols/dwarf/call_sites.h"
#include "symbols/elf/aliases.h"
#include "symbols/elf/jumps.h"
#include "text/shared_name.h"
#include "text/shorten.h"
#include "text/text.h"

/* Each twin that is compared can cost the reading of a unit. */
enum { SOURCES_COMPARED_MAX = 256, NAMESAKES_MAX = 8 };

typedef struct {
	FunctionName function; /* only its name, from the symbol */
	const ElfSymbol *symbol;
	guint namesakes; /* how many twins before it have its name */
	DieRef entry;    /* use entry_of() */
	bool entry_searched;
} Twin;

typedef enum { NOT_YET_KNOWN, KNOWN_FALSE, KNOWN_TRUE } LazyFlag;

typedef struct {
	const ElfSymbol *function; /* the best known symbol of the code */
	GArray *twins;             /* at least two */
	FunctionName all;          /* the shared name; see has_one_source() for its declaration */
	bool has_thunks;           /* some twin has become a jump to this code */
	LazyFlag one_source, reenters;
} SharedCode;

struct Folding {
	SymbolNamer *name;
	void *context;
	Module *module;
	SymbolTable *table;
	DebugInfo *dwarf;
	Jumps jumps;
	Linker linker;
	GHashTable *found;      /* an ElfSymbol to its SharedCode, or to NULL */
	GHashTable *call_sites; /* a function's DieRef to its CallSites */
};

#define twin_at(code, index) (&g_array_index((code)->twins, Twin, index))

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

Folding *folding_new(Module *module, SymbolTable *table, Plt *plt, DebugInfo *dwarf,
                     SymbolNamer *name, void *context)
{
	Folding *folding = g_new(Folding, 1);

	*folding = (Folding){
		.name = name,
		.context = context,
		.module = module,
		.table = table,
		.dwarf = dwarf,
		.jumps = { module, table, plt, NULL },
		.linker = aliases_find_linker(module->elf),
		.found = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)shared_code_free),
		.call_sites = g_hash_table_new_full(die_ref_hash, die_ref_equal, g_free,
		                                    (GDestroyNotify)g_array_unref),
	};
	return folding;
}

void folding_free(Folding *folding)
{
	if (!folding)
		return;
	jumps_clear(&folding->jumps);
	g_hash_table_unref(folding->found);
	g_hash_table_unref(folding->call_sites);
	g_free(folding);
}

static char *name_of(const Folding *folding, const ElfSymbol *symbol)
{
	return g_strdup(folding->name(folding->context, symbol));
}

/* A name recurs in both symbol tables, in several versions, and for each kind of a C++ constructor.
 * But static functions of different files have one name too, as do the closures of a Rust function.
 */
static bool is_same_function(const Twin *twin, const ElfSymbol *symbol)
{
	const ElfSymbol *first = twin->symbol;

	if (g_str_has_suffix(twin->function.name, "{{closure}}") &&
	    strcmp(first->name, symbol->name) != 0)
		return false;
	return !first->file || !symbol->file || first->file_number == symbol->file_number;
}

/* Lists each function that has a symbol for exactly this code. */
static void add_symbols(const Folding *folding, SharedCode *code)
{
	const ElfSymbol *function = code->function, *symbol = function;
	const ElfSymbol *first = (const void *)folding->table->symbols->data;
	const ElfSymbol *end = first + folding->table->symbols->len;
	g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal); /* 1 + a twin */

	while (symbol > first && symbol[-1].start == function->start)
		symbol--;
	for (; symbol < end && symbol->start == function->start; symbol++) {
		if (symbol->end != function->end || !symbol->sized || !symbol->typed || symbol->indirect)
			continue;
		g_autofree char *name = name_of(folding, symbol);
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

static DieRef entry_of(Folding *folding, const SharedCode *code, Twin *twin)
{
	if (!twin->entry_searched && folding->dwarf)
		twin->entry = debug_info_definition(folding->dwarf, twin->function.name,
		                                    code->function->start, twin->namesakes);
	twin->entry_searched = true;
	return twin->entry;
}

/* Whether two entries are of one function, which several units may have compiled. Each of those can
 * reach a header by another path. */
static bool are_copies(const Folding *folding, DieRef left, DieRef right)
{
	const FunctionName *a = left.unit ? debug_info_name(folding->dwarf, left) : NULL;
	const FunctionName *b = right.unit ? debug_info_name(folding->dwarf, right) : NULL;

	return a && b && g_strcmp0(a->name, b->name) == 0 && a->declared.line == b->declared.line &&
	       (!a->declared.line ||
	        strcmp(text_base_name(a->declared.file), text_base_name(b->declared.file)) == 0);
}

/* Whether any of the first `count` twins is a copy of the function of `entry`. */
static bool has_copy(Folding *folding, const SharedCode *code, guint count, DieRef entry)
{
	const char *name = entry.unit ? debug_info_name(folding->dwarf, entry)->name : NULL;

	for (guint i = 0; name && i < count; i++)
		if (strstr(twin_at(code, i)->function.name, name) &&
		    are_copies(folding, entry_of(folding, code, twin_at(code, i)), entry))
			return true;
	return false;
}

/* The copies of a header's static function are one function. */
static void drop_copies(Folding *folding, SharedCode *code)
{
	for (guint i = code->twins->len; i-- > 0;)
		if (twin_at(code, i)->namesakes > 0 &&
		    has_copy(folding, code, i, entry_of(folding, code, twin_at(code, i))))
			g_array_remove_index(code->twins, i);
}

/* gold drops the symbols of the static functions that it folds, but their entries keep their
 * addresses. So do those of every copy of an inline function, whose units are too many to read. */
static void add_entries(Folding *folding, SharedCode *code)
{
	const ElfSymbol *function = code->function;
	g_autoptr(GArray) entries = debug_info_functions_at(
	    folding->dwarf, function->start, function->file || function->binding == STB_GLOBAL);
	const DieRef *all = (const void *)entries->data;
	bool differ = false;

	for (guint i = 1; i < entries->len; i++)
		differ |= !are_copies(folding, all[0], all[i]);
	for (guint i = 0; differ && i < entries->len; i++) {
		const char *name = debug_info_name(folding->dwarf, all[i])->name;
		if (name && !has_copy(folding, code, code->twins->len, all[i]))
			g_array_append_vals(
			    code->twins, &(Twin){ { .name = g_strdup(name) }, function, 0, all[i], true }, 1);
	}
}

static bool has_several_entries(Folding *folding, const SharedCode *code)
{
	guint count = 0;

	for (guint i = 0; i < code->twins->len && count < 2; i++)
		count += entry_of(folding, code, twin_at(code, i)).unit != NULL;
	return count >= 2;
}

/* Whether the code's several symbols are different functions, rather than aliases. */
static bool are_twins(Folding *folding, const SharedCode *code)
{
	g_autoptr(GPtrArray) symbols = g_ptr_array_new();
	uint64_t start = code->function->start;

	for (guint i = 0; i < code->twins->len; i++)
		g_ptr_array_add(symbols, (void *)(uintptr_t)twin_at(code, i)->symbol);
	AliasVerdict verdict = aliases_judge(symbols);
	if (verdict == ALIASES_NONE)
		return true;
	/* A linker leaves the line sequence of each function that it folds. */
	guint sequences = folding->dwarf ? debug_info_sequences_at(folding->dwarf, start) : 0;
	if (sequences >= 2 || verdict == ALIASES_LIKELY)
		return sequences >= 2;
	/* A compiler leaves the entry of each, and an alias has none. */
	DieRef owner = folding->dwarf ? debug_info_function(folding->dwarf, start) : (DieRef){ 0 };
	if (owner.unit && !compile_unit_is_link_time(owner.unit))
		return has_several_entries(folding, code);
	return verdict == ALIASES_STATIC ||
	       (folding->linker != LINKER_OTHER && !owner.unit && sequences == 0);
}

static bool has_twin(const SharedCode *code, const char *name)
{
	for (guint i = 0; i < code->twins->len; i++)
		if (strcmp(twin_at(code, i)->function.name, name) == 0)
			return true;
	return false;
}

/* A twin that needs an address of its own becomes a thunk, a jump to the survivor. Unlike a
 * function that was written as one call, it is left with an entry that has no code. But if the unit
 * has such a function too, the thunks may be that one's twins. */
static void add_thunks(Folding *folding, SharedCode *code)
{
	uint64_t start = code->function->start;
	const GPtrArray *forwarders = jumps_forwarders(&folding->jumps, start);
	DieRef owner = forwarders ? debug_info_function(folding->dwarf, start) : (DieRef){ 0 };
	guint had = code->twins->len;

	for (guint i = 0; owner.unit && i < forwarders->len; i++) {
		const ElfSymbol *symbol = forwarders->pdata[i];
		g_autofree char *name = name_of(folding, symbol);
		DieRef written = debug_info_function(folding->dwarf, symbol->start);

		if (has_twin(code, name))
			continue;
		if (written.unit == owner.unit) {
			g_array_set_size(code->twins, had);
			break;
		}
		DieRef entry =
		    written.unit ? (DieRef){ 0 } : debug_info_definition(folding->dwarf, name, start, 0);
		if (entry.unit && definition_fate(entry, start) == CODE_NEVER_EMITTED)
			g_array_append_vals(
			    code->twins, &(Twin){ { .name = g_steal_pointer(&name) }, symbol, 0, entry, true },
			    1);
	}
	code->has_thunks = code->twins->len > had;
}

/* Where all the twins are declared, or nowhere if they differ in that. */
static SourceLine common_declaration(Folding *folding, const SharedCode *code)
{
	SourceLine first = { 0 };

	for (guint i = 0; i < code->twins->len; i++) {
		DieRef entry = entry_of(folding, code, twin_at(code, i));
		SourceLine declared =
		    entry.unit ? debug_info_name(folding->dwarf, entry)->declared : (SourceLine){ NULL, 0 };

		first = i == 0 ? declared : first;
		if (!declared.file || !source_line_equal(declared, first))
			return (SourceLine){ NULL, 0 };
	}
	return first;
}

/* Whether all the twins come from the same lines of source, as a template's instances do. */
static bool has_one_source(Folding *folding, SharedCode *code)
{
	if (code->one_source == NOT_YET_KNOWN && code->twins->len <= SOURCES_COMPARED_MAX)
		code->all.declared = common_declaration(folding, code);
	code->one_source = code->all.declared.file ? KNOWN_TRUE : KNOWN_FALSE;
	return code->one_source == KNOWN_TRUE;
}

static SharedCode *examine(Folding *folding, const ElfSymbol *function)
{
	g_autoptr(SharedCode) code = g_new(SharedCode, 1);
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	*code = (SharedCode){ function, .twins = g_array_new(FALSE, FALSE, sizeof(Twin)) };
	g_array_set_clear_func(code->twins, twin_clear);
	add_symbols(folding, code);
	drop_copies(folding, code);
	if (code->twins->len >= 2 && !are_twins(folding, code))
		g_array_set_size(code->twins, 1);
	if (code->twins->len >= 1 && folding->dwarf && folding->linker == LINKER_GOLD)
		add_entries(folding, code);
	if (code->twins->len >= 1 && folding->dwarf)
		add_thunks(folding, code);
	if (code->twins->len < 2)
		return NULL;
	for (guint i = 0; i < code->twins->len; i++)
		g_ptr_array_add(names, twin_at(code, i)->function.name);
	code->all.name = shared_name_join(names);
	return g_steal_pointer(&code);
}

static SharedCode *shared_code_of(Folding *folding, const ElfSymbol *function)
{
	void *code = NULL;

	if (function && !g_hash_table_lookup_extended(folding->found, function, NULL, &code))
		g_hash_table_insert(folding->found, (void *)(uintptr_t)function,
		                    code = examine(folding, function));
	return code;
}

/* NULL if the code at `address` is one function's. */
static SharedCode *find_shared(Folding *folding, uint64_t address)
{
	const ElfSymbol *symbol = symbol_table_find(folding->table, address, folding->module);
	const ElfSymbol *hot = symbol ? symbol_table_hot_part(folding->table, symbol) : NULL;
	SharedCode *code = shared_code_of(folding, hot);

	/* A cold part is shared with its function, and a linker can also fold it alone. */
	return code ? code : shared_code_of(folding, symbol);
}

const char *folding_name(Folding *folding, uint64_t address)
{
	const SharedCode *code = find_shared(folding, address);

	return code ? code->all.name : NULL;
}

static bool is_thunk(Folding *folding, uint64_t address)
{
	const SharedCode *code =
	    folding->dwarf ? find_shared(folding, jumps_forwarded_to(&folding->jumps, address)) : NULL;

	for (guint i = 0; code && code->has_thunks && i < code->twins->len; i++)
		if (twin_at(code, i)->symbol->start == address)
			return true;
	return false;
}

/* `name` may lack its signature. */
static bool is_named(const Twin *twin, const char *name)
{
	const char *own = twin->function.name;
	g_autofree char *bare = strstr(own, name) ? name_without_signature(own) : NULL;

	return bare && (strcmp(own, name) == 0 || strcmp(bare, name) == 0);
}

/* NULL unless exactly one twin has this name. */
static Twin *twin_named(const SharedCode *code, const char *name)
{
	Twin *found = NULL;

	for (guint i = 0; name && i < code->twins->len; i++) {
		Twin *twin = twin_at(code, i);
		if (!is_named(twin, name))
			continue;
		if (found)
			return NULL;
		found = twin;
	}
	return found;
}

/* A compiler that makes thunks also points the calls in their unit at the survivor. */
static bool may_be_redirected(const Folding *folding, const SharedCode *code, const Twin *twin,
                              uint64_t call)
{
	uint64_t start = code->function->start;

	return code->has_thunks && call && twin->symbol->start == start &&
	       debug_info_function(folding->dwarf, call).unit ==
	           debug_info_function(folding->dwarf, start).unit;
}

/* Of several static functions of the callee's name, the one in the call's own unit; or NULL. */
static Twin *namesake_called(Folding *folding, const SharedCode *code, FoldedCall call)
{
	if (!call.callee || !call.address || !folding->dwarf || find_shared(folding, call.address))
		return NULL;
	const CompileUnit *unit = debug_info_function(folding->dwarf, call.address).unit;
	Twin *found = NULL;

	for (guint i = 0; unit && i < code->twins->len; i++) {
		Twin *twin = twin_at(code, i);
		if (!is_named(twin, call.callee) || entry_of(folding, code, twin).unit != unit)
			continue;
		if (found)
			return NULL;
		found = twin;
	}
	return found;
}

/* The twin that ran for a call; NULL if the call does not tell. */
static Twin *choose(Folding *folding, SharedCode *code, FoldedCall call)
{
	Twin *twin = twin_named(code, call.callee);

	twin = twin ? twin : namesake_called(folding, code, call);
	if (!twin || may_be_redirected(folding, code, twin, call.address))
		return NULL;

	/* After a tail call the caller is the same, but the code may run for another twin. */
	if (code->reenters == NOT_YET_KNOWN)
		code->reenters =
		    jumps_may_reenter(&folding->jumps, code->function) ? KNOWN_TRUE : KNOWN_FALSE;
	return code->reenters == KNOWN_TRUE ? NULL : twin;
}

/* For code that has no twins that can be seen. */
static Sharing sharing_of_single(Folding *folding, uint64_t address)
{
	const ElfSymbol *symbol = symbol_table_find(folding->table, address, folding->module);

	if (symbol && symbol_is_rust(symbol->name))
		return SHARING_UNTRACEABLE;
	return is_thunk(folding, address) ? SHARING_THUNK : SHARING_NONE;
}

Sharing folding_revise(Folding *folding, uint64_t address, FoldedCall call, GArray *frames,
                       uint32_t *unit)
{
	SharedCode *code = find_shared(folding, address);
	if (!code)
		return sharing_of_single(folding, address);
	Twin *twin = choose(folding, code, call);
	DieRef entry = twin ? entry_of(folding, code, twin) : (DieRef){ 0 };
	bool is_common = has_one_source(folding, code);
	/* The survivor's own line is every twin's if they have one source. Its inlined calls are not.
	 */
	DebugFrame frame = { &code->all, is_common
		                                 ? g_array_index(frames, DebugFrame, frames->len - 1).place
		                                 : (SourceLine){ NULL, 0 } };

	g_array_set_size(frames, 0);
	if (entry.unit && (!is_common || definition_fate(entry, address) == CODE_HERE)) {
		*unit = debug_info_find_twin(folding->dwarf, entry, code->function->start, address, frames);
		return SHARING_CHOSEN;
	}
	if (twin)
		frame.function = entry.unit ? debug_info_name(folding->dwarf, entry) : &twin->function;
	g_array_append_val(frames, frame);
	return twin ? SHARING_CHOSEN : SHARING_FOLDED;
}

static const GArray *call_sites_of(Folding *folding, DieRef function)
{
	GArray *sites = g_hash_table_lookup(folding->call_sites, &function);

	if (!sites)
		g_hash_table_insert(folding->call_sites, g_memdup2(&function, sizeof function),
		                    sites = call_sites_read(function));
	return sites;
}

static const char *callee_of(const Folding *folding, const GArray *sites, guint index)
{
	return debug_info_name(folding->dwarf, g_array_index(sites, CallSite, index).callee)->name;
}

/* The call sites of a function that the linker discarded have lost their addresses. They still
 * tell, if they name just one twin of the code that the call leads to. */
static const char *only_twin_called(Folding *folding, const GArray *sites, uint64_t address)
{
	uint64_t target = jumps_call_target(&folding->jumps, address);
	const SharedCode *code = find_shared(folding, target);
	const Twin *only = NULL;

	for (guint i = 0; code && code->function->start == target && i < sites->len; i++) {
		const Twin *twin = twin_named(code, callee_of(folding, sites, i));
		if (twin && only && twin != only)
			return NULL;
		only = twin ? twin : only;
	}
	return only ? only->function.name : NULL;
}

static const char *described_callee(Folding *folding, uint64_t address, const char *caller)
{
	SharedCode *code = find_shared(folding, address);
	Twin *twin = code ? twin_named(code, caller) : NULL;
	DieRef function = twin    ? entry_of(folding, code, twin)
	                  : !code ? debug_info_function(folding->dwarf, address)
	                          : (DieRef){ 0 };
	if (!function.unit)
		return NULL;
	const GArray *sites = call_sites_of(folding, function);

	if (twin && definition_fate(function, address) == CODE_DISCARDED)
		return only_twin_called(folding, sites, address);
	for (guint i = 0; i < sites->len; i++)
		if (g_array_index(sites, CallSite, i).return_address == address + 1)
			return callee_of(folding, sites, i);
	return NULL;
}

char *folding_callee(Folding *folding, uint64_t address, const char *caller)
{
	const char *imported = jumps_imported_callee(&folding->jumps, address);

	if (imported)
		return name_of(folding, &(ElfSymbol){ .name = imported });
	return folding->dwarf ? g_strdup(described_callee(folding, address, caller)) : NULL;
}
