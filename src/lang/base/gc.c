#include "lang/base/gc.h"

enum { FUNCTIONS_MOST = 64 }; /* each frame of each sample is compared with all of them */

static void gc_clear(void *gc)
{
	g_array_unref(((Gc *)gc)->functions);
}

Gc *gc_new(const GcOperations *operations, const CodeMapping *code, Module *marker)
{
	Gc gc = { operations, *code, g_array_new(FALSE, FALSE, sizeof(GcFunction)), .marker = marker };

	return g_atomic_rc_box_dup(sizeof gc, &gc);
}

Gc *gc_ref(Gc *gc)
{
	return g_atomic_rc_box_acquire(gc);
}

void gc_unref(Gc *gc)
{
	if (gc)
		g_atomic_rc_box_release_full(gc, gc_clear);
}

static bool matches(const GcSymbol *symbol, const char *name)
{
	if (*name != *symbol->prefix || !g_str_has_prefix(name, symbol->prefix))
		return false;
	const char *rest = name + strlen(symbol->prefix);

	return symbol->part ? strstr(rest, symbol->part) != NULL : !*rest || *rest == '.';
}

void gc_offer(Gc *gc, const GcSymbol *wanted, const char *name, uint64_t address, uint64_t size)
{
	while (wanted->prefix && !matches(wanted, name))
		wanted++;
	if (!wanted->prefix)
		return;
	if (wanted->role >= GC_VARIABLE)
		gc->variables[wanted->role - GC_VARIABLE] = address + gc->code.bias;
	else if (gc->functions->len < FUNCTIONS_MOST)
		g_array_append_vals(gc->functions, &(GcFunction){ address, address + size, wanted->role },
		                    1);
}

typedef struct {
	Gc *gc;
	const GcSymbol *wanted;
} Search;

static bool offer_symbol(void *context, const char *name, const Elf64_Sym *symbol)
{
	const Search *search = context;

	if (symbol->st_shndx != SHN_UNDEF)
		gc_offer(search->gc, search->wanted, name, symbol->st_value, symbol->st_size);
	return false;
}

bool gc_search(Gc *gc, const GcSymbol *wanted, size_t variable_count)
{
	const ElfFile *file = gc->code.module->elf;

	elf_file_search_symbols(file, elf_file_section(file, ".symtab") ? ".symtab" : ".dynsym",
	                        offer_symbol, &(Search){ gc, wanted });
	for (size_t i = 0; i < variable_count; i++)
		if (!gc->variables[i])
			return false;
	return gc->functions->len > 0;
}

static const GcFunction *find_function(const Gc *gc, CodeAddress place)
{
	for (guint i = 0; place.module == gc->code.module && i < gc->functions->len; i++) {
		const GcFunction *function = &g_array_index(gc->functions, GcFunction, i);
		if (place.address >= function->start && place.address < function->end)
			return function;
	}
	return NULL;
}

void gc_mark_chain(const Gc *gc, CallChain *chain, bool is_asleep)
{
	guint inside = 0; /* frames, up to the collector's outermost one */

	for (guint depth = 0; depth < chain->frames->len; depth++) {
		const GcFunction *function = find_function(gc, call_chain_at(chain, depth)->place);

		if (function && function->role == GC_LEAVES)
			break;
		if (function && (function->role == GC_COLLECTS || !is_asleep))
			inside = depth + 1;
	}
	for (guint depth = 0; gc->operations->hides_callees && depth + 1 < inside; depth++)
		if (call_chain_at(chain, depth)->layer == LAYER_BOTH)
			call_chain_at(chain, depth)->layer = LAYER_NATIVE;
	if (inside > 0)
		g_array_insert_vals(chain->frames, inside,
		                    &(ChainFrame){ .place.module = gc->marker, .layer = LAYER_LANGUAGE },
		                    1);
}
