#include "symbols/worker/folding.h"

#include "symbols/dwarf/call_sites.h"
#include "text/shorten.h"

struct Folding {
	TwinFinder finder;
	GHashTable *call_sites; /* a function's DieRef to its CallSites */
};

Folding *folding_new(Module *module, SymbolTable *table, Plt *plt, DebugInfo *dwarf,
                     SymbolNamer *name, void *context)
{
	Folding *folding = g_new(Folding, 1);

	folding->finder = twin_finder_init(module, table, plt, dwarf, name, context);
	folding->call_sites =
	    g_hash_table_new_full(die_ref_hash, die_ref_equal, g_free, (GDestroyNotify)g_array_unref);
	return folding;
}

void folding_free(Folding *folding)
{
	if (!folding)
		return;
	twin_finder_clear(&folding->finder);
	g_hash_table_unref(folding->call_sites);
	g_free(folding);
}

const char *folding_name(Folding *folding, uint64_t address)
{
	const SharedCode *code = shared_code_find(&folding->finder, address);

	return code ? code->all.name : NULL;
}

static bool is_thunk(Folding *folding, uint64_t address)
{
	const SharedCode *code =
	    folding->finder.dwarf
	        ? shared_code_find(&folding->finder,
	                           jumps_forwarded_to(&folding->finder.jumps, address))
	        : NULL;

	for (guint i = 0; code && i < code->twins->len; i++)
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

/* A compiler can redirect only the calls in the code's own unit. */
static bool may_be_redirected(const Folding *folding, const SharedCode *code, const Twin *twin,
                              uint64_t call)
{
	uint64_t start = code->function->start;

	return code->is_redirected && call && twin->symbol->start == start &&
	       debug_info_function(folding->finder.dwarf, call).unit ==
	           debug_info_function(folding->finder.dwarf, start).unit;
}

/* Of several static functions of the callee's name, the one in the call's own unit; or NULL. */
static Twin *namesake_called(Folding *folding, const SharedCode *code, FoldedCall call)
{
	if (!call.callee || !call.address || !folding->finder.dwarf ||
	    shared_code_find(&folding->finder, call.address))
		return NULL;
	const CompileUnit *unit = debug_info_function(folding->finder.dwarf, call.address).unit;
	Twin *found = NULL;

	for (guint i = 0; unit && i < code->twins->len; i++) {
		Twin *twin = twin_at(code, i);
		if (!is_named(twin, call.callee) || twin_entry(&folding->finder, code, twin).unit != unit)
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
		    jumps_may_reenter(&folding->finder.jumps, code->function) ? KNOWN_TRUE : KNOWN_FALSE;
	return code->reenters == KNOWN_TRUE ? NULL : twin;
}

/* For code that has no twins that can be seen. */
static Sharing sharing_of_single(Folding *folding, uint64_t address)
{
	const ElfSymbol *symbol =
	    symbol_table_find(folding->finder.table, address, folding->finder.module);

	if (symbol && symbol_is_rust(symbol->name))
		return SHARING_UNTRACEABLE;
	return is_thunk(folding, address) ? SHARING_THUNK : SHARING_NONE;
}

Sharing folding_revise(Folding *folding, uint64_t address, FoldedCall call, GArray *frames,
                       uint32_t *unit)
{
	SharedCode *code = shared_code_find(&folding->finder, address);
	if (!code)
		return sharing_of_single(folding, address);
	Twin *twin = choose(folding, code, call);
	DieRef entry = twin ? twin_entry(&folding->finder, code, twin) : (DieRef){ 0 };
	bool is_common = shared_code_has_one_source(&folding->finder, code);
	/* Twins with one source have the survivor's own line, but not its inlined calls. */
	DebugFrame frame = { &code->all, is_common
		                                 ? g_array_index(frames, DebugFrame, frames->len - 1).place
		                                 : (SourceLine){ NULL, 0 } };

	g_array_set_size(frames, 0);
	if (entry.unit && (!is_common || definition_fate(entry, address) == CODE_HERE)) {
		*unit = debug_info_find_twin(folding->finder.dwarf, entry, code->function->start, address,
		                             frames);
		return SHARING_CHOSEN;
	}
	if (twin)
		frame.function =
		    entry.unit ? debug_info_name(folding->finder.dwarf, entry) : &twin->function;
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
	return debug_info_name(folding->finder.dwarf, g_array_index(sites, CallSite, index).callee)
	    ->name;
}

/* The call sites of a function that the linker discarded have lost their addresses. They still
 * tell, if they name just one twin of the code that the call leads to. */
static const char *only_twin_called(Folding *folding, const GArray *sites, uint64_t address)
{
	uint64_t target = jumps_call_target(&folding->finder.jumps, address);
	const SharedCode *code = shared_code_find(&folding->finder, target);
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
	SharedCode *code = shared_code_find(&folding->finder, address);
	Twin *twin = code ? twin_named(code, caller) : NULL;
	DieRef function = twin    ? twin_entry(&folding->finder, code, twin)
	                  : !code ? debug_info_function(folding->finder.dwarf, address)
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
	const char *imported = jumps_imported_callee(&folding->finder.jumps, address);

	if (imported)
		return g_strdup(
		    folding->finder.name(folding->finder.context, &(ElfSymbol){ .name = imported }));
	return folding->finder.dwarf ? g_strdup(described_callee(folding, address, caller)) : NULL;
}
