#include "lang/julia/inlined.h"

/* Positions of words in objects. */
enum {
	METHOD_INSTANCE_CODE = 4,
	CODE_INSTANCE_NEXT = 2,
	CODE_INSTANCE_DEBUG_INFO = 9,
	CODE_INSTANCE_ENTRY = 15,
	DEBUG_INFO_EDGES = 2,
};

/* Damaged structures can be endless. */
enum { DEPTH_MOST = 64, VISITS_MOST = 1 << 18, SEARCHED_STACK_WORDS = 512 };

struct JuliaInlined {
	JuliaHeap *heap;
	JuliaTables *tables; /* for 1.10 */
	GHashTable *seen;    /* the set of DebugInfos */
	/* Of the current call: */
	JuliaCatalog *catalog;
	int64_t visits_left;
};

JuliaInlined *julia_inlined_new(JuliaHeap *heap)
{
	JuliaInlined inlined = { heap, julia_tables_new(heap), .seen = g_hash_table_new(NULL, NULL) };

	return g_memdup2(&inlined, sizeof inlined);
}

void julia_inlined_free(JuliaInlined *inlined)
{
	if (!inlined)
		return;
	g_hash_table_unref(inlined->seen);
	julia_tables_free(inlined->tables);
	g_free(inlined);
}

/* 1.12 keeps a tree of what was inlined. */
static void list_debug_info(JuliaInlined *inlined, uint64_t info, int depth)
{
	JuliaHeap *heap = inlined->heap;
	JuliaMethod method;
	if (depth == DEPTH_MOST || inlined->visits_left-- <= 0 ||
	    !g_hash_table_add(inlined->seen, GSIZE_TO_POINTER(info)) ||
	    julia_kind(heap, info) != JULIA_DEBUG_INFO)
		return;
	uint64_t edges = julia_field(heap, info, DEBUG_INFO_EDGES), count = julia_word(heap, edges);

	if (julia_read_method(heap, julia_word(heap, info), &method))
		julia_catalog_add(inlined->catalog, &method);
	for (uint64_t i = 0; i < count && inlined->visits_left > 0; i++)
		list_debug_info(inlined, julia_field(heap, edges, 1 + i), depth + 1);
}

/* An image tells only the MethodInstance, any of whose CodeInstances may have been compiled. */
static bool list_instance(JuliaInlined *inlined, uint64_t instance)
{
	JuliaHeap *heap = inlined->heap;
	bool is_listed = false;

	if (julia_kind(heap, instance) == JULIA_METHOD_INSTANCE)
		instance = julia_field(heap, instance, METHOD_INSTANCE_CODE);
	g_hash_table_remove_all(inlined->seen);
	for (int i = 0; i < DEPTH_MOST && julia_kind(heap, instance) == JULIA_CODE_INSTANCE; i++) {
		uint64_t info = julia_field(heap, instance, CODE_INSTANCE_DEBUG_INFO);

		list_debug_info(inlined, info, 0);
		is_listed |= julia_kind(heap, info) == JULIA_DEBUG_INFO;
		instance = julia_field(heap, instance, CODE_INSTANCE_NEXT);
	}
	return is_listed && inlined->visits_left > 0;
}

/* Its caller in the runtime has its MethodInstance in a variable. */
uint64_t julia_inlined_find_top_level(JuliaHeap *heap, uint64_t start, uint64_t sp,
                                      const Snapshot *snapshot)
{
	for (size_t i = 0; heap->version == JULIA_1_12 && i < SEARCHED_STACK_WORDS; i++) {
		uint64_t word = 0;

		if (!snapshot_read_word(snapshot, sp + i * sizeof word, &word))
			word = julia_field(heap, sp, i);
		if (julia_kind(heap, word) != JULIA_METHOD_INSTANCE)
			continue;
		uint64_t instance = julia_field(heap, word, METHOD_INSTANCE_CODE);

		if (julia_field(heap, instance, CODE_INSTANCE_ENTRY) == start)
			return instance;
	}
	return 0;
}

bool julia_inlined_list(JuliaInlined *inlined, JuliaCatalog *catalog, const JuliaCompiled *function)
{
	inlined->catalog = catalog;
	inlined->visits_left = VISITS_MOST;
	julia_heap_cache_reads(inlined->heap, true);
	bool is_listed = inlined->heap->version == JULIA_1_12
	                     ? list_instance(inlined, function->instance)
	                     : julia_tables_list(inlined->tables, catalog, function);

	julia_heap_cache_reads(inlined->heap, false);
	return is_listed;
}
