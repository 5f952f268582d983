#include "record/stack_table.h"

#include "module/kernel.h"

enum { ADDRESS_BITS = 48 };

StackTable stack_table_init(SymbolizerThread *symbolizer_thread)
{
	return (StackTable){ symbolizer_thread, NULL, g_hash_table_new(NULL, NULL),
		                 g_hash_table_new(NULL, NULL), jit_locations_new(symbolizer_thread) };
}

void stack_table_clear(StackTable *table)
{
	g_hash_table_unref(table->modules);
	g_hash_table_unref(table->codeless);
	jit_locations_free(table->generated);
}

void stack_table_begin(StackTable *table, Profile *profile)
{
	table->profile = profile;
	g_hash_table_remove_all(table->modules);
	g_hash_table_remove_all(table->codeless);
	jit_locations_begin(table->generated, profile);
}

uint32_t stack_table_module_id(StackTable *table, const Module *module)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->modules, module));

	if (id == NO_MODULE) {
		id = profile_add_module(table->profile, module->path,
		                        module->elf ? module->elf->build_id : "");
		g_hash_table_insert(table->modules, (void *)(uintptr_t)module, GUINT_TO_POINTER(id));
	}
	return id;
}

uint32_t stack_table_location_id(StackTable *table, CodeAddress place)
{
	Profile *profile = table->profile;
	const Module *module = place.module->generated ? place.module->generated : place.module;
	uint32_t owner = stack_table_module_id(table, module), next_id = profile->locations->len;
	/* Registered objects can reuse an address. The bits above it tell them apart. */
	uint64_t address = place.address + ((uint64_t)place.module->plane << ADDRESS_BITS);
	if (module->kind == MODULE_KERNEL)
		address = kernel_saved_address(place.module, place.address);
	uint32_t id = profile_intern_location(profile, owner, address);
	if (id == next_id || g_hash_table_remove(table->codeless, GUINT_TO_POINTER(id)))
		symbolizer_thread_add(table->symbolizer_thread, profile, id, place, true);
	return id;
}

uint32_t stack_table_entry_id(StackTable *table, CodeAddress place, bool keeps_code)
{
	if (keeps_code)
		return stack_table_location_id(table, place);
	uint32_t next_id = table->profile->locations->len;
	uint32_t id = profile_intern_location(
	    table->profile, stack_table_module_id(table, place.module), place.address);

	if (id == next_id) {
		symbolizer_thread_add(table->symbolizer_thread, table->profile, id, place, false);
		g_hash_table_add(table->codeless, GUINT_TO_POINTER(id));
	}
	return id;
}

void stack_cache_set(StackCache *cache, const CallChain *chain)
{
	guint depth = chain->frames->len;
	bool whole = chain->end == CHAIN_WHOLE;

	cache->interned = whole == cache->whole ? MIN(cache->interned, depth) : 0;
	cache->whole = whole;
	cache->time_ns = chain->time_ns;
	cache->passage = (JitPassage){ 0 };
	g_array_set_size(cache->levels, depth);
	for (guint i = 0; i < depth; i++) {
		StackLevel *level = &g_array_index(cache->levels, StackLevel, i);
		const ChainFrame *found = call_chain_at(chain, depth - 1 - i);
		Module *module = found->place.module;

		if (i < cache->interned &&
		    (level->place.module != module || level->place.address != found->place.address ||
		     level->layer != found->layer || module->kind == MODULE_GENERATED))
			cache->interned = i;
		level->place = found->place;
		level->layer = found->layer;
		if (module->kind != MODULE_GENERATED)
			continue;
		cache->passage.generated = module;
		if (i > 0 && found[1].place.module != module)
			cache->passage.caller = found[1].place.module;
	}
}

static uint32_t frame_location_id(StackTable *table, CodeAddress place, int64_t time_ns)
{
	if (place.module->kind != MODULE_GENERATED)
		return stack_table_location_id(table, place);
	return jit_locations_id(table->generated, stack_table_module_id(table, place.module), place,
	                        time_ns);
}

uint32_t stack_table_intern(StackTable *table, StackCache *cache)
{
	Profile *profile = table->profile;
	uint32_t stack = STACK_EMPTY;

	if (cache->interned > 0)
		stack = g_array_index(cache->levels, StackLevel, cache->interned - 1).stack;
	else if (!cache->whole)
		stack = profile_intern_stack(profile, STACK_EMPTY, LOCATION_INCOMPLETE);
	for (; cache->interned < cache->levels->len; cache->interned++) {
		StackLevel *level = &g_array_index(cache->levels, StackLevel, cache->interned);
		uint32_t location = frame_location_id(table, level->place, cache->time_ns);

		level->stack = stack = profile_intern_layered(profile, stack, location, level->layer);
		if (level->place.module->kind == MODULE_GENERATED)
			cache->passage.location = location;
	}
	return stack;
}
