#include "lang/julia/inlined.h"

/* Positions of words in objects. */
enum {
	METHOD_INSTANCE_CODE = 4,
	CODE_INSTANCE_NEXT = 2,
	CODE_INSTANCE_DEBUG_INFO = 9,
	CODE_INSTANCE_ENTRY = 15,
	DEBUG_INFO_EDGES = 2,
	/* These are 1.10's. */
	MODULE_PARENT = 1,
	MODULE_BINDINGS = 2,
	TYPE_NAME_MODULE = 1,
	TYPE_NAME_METHOD_TABLE = 9,
	METHOD_TABLE_DEFINITIONS = 1,
	TYPE_MAP_LEVEL_WORDS = 6,
	TYPE_MAP_ENTRY_METHOD = 6,
};

/* Damaged structures can be endless. */
enum { DEPTH_MOST = 64, VISITS_MOST = 1 << 18, SEARCHED_STACK_WORDS = 512 };

typedef struct {
	uint64_t address;
	uint64_t bindings_read;
} SearchedModule;

struct JuliaInlined {
	JuliaHeap *heap;
	GHashTable *seen;   /* the set of DebugInfos in 1.12, and of modules in 1.10 */
	GArray *modules;    /* SearchedModule */
	GHashTable *tables; /* a function's name to a GArray of the addresses of MethodTables */
	/* Of the current call: */
	JuliaCatalog *catalog;
	int64_t visits_left;
};

JuliaInlined *julia_inlined_new(JuliaHeap *heap)
{
	JuliaInlined inlined = { heap, g_hash_table_new(NULL, NULL),
		                     g_array_new(FALSE, FALSE, sizeof(SearchedModule)),
		                     .tables = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
		                                                     (GDestroyNotify)g_array_unref) };

	return g_memdup2(&inlined, sizeof inlined);
}

void julia_inlined_free(JuliaInlined *inlined)
{
	if (!inlined)
		return;
	g_hash_table_unref(inlined->seen);
	g_array_unref(inlined->modules);
	g_hash_table_unref(inlined->tables);
	g_free(inlined);
}

static bool may_visit(JuliaInlined *inlined, int depth)
{
	return depth < DEPTH_MOST && inlined->visits_left-- > 0;
}

static void list_method(JuliaInlined *inlined, uint64_t object)
{
	JuliaMethod method;

	if (julia_read_method(inlined->heap, object, &method))
		julia_catalog_add(inlined->catalog, &method);
}

/* 1.12 keeps a tree of what was inlined. */
static void list_debug_info(JuliaInlined *inlined, uint64_t info, int depth)
{
	JuliaHeap *heap = inlined->heap;
	if (!may_visit(inlined, depth) || !g_hash_table_add(inlined->seen, GSIZE_TO_POINTER(info)) ||
	    julia_kind(heap, info) != JULIA_DEBUG_INFO)
		return;
	uint64_t edges = julia_field(heap, info, DEBUG_INFO_EDGES), count = julia_word(heap, edges);

	list_method(inlined, julia_word(heap, info));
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

/* 1.10 discards such trees, so all functions of the program's modules are listed instead. A type
 * map is a list of entries, a level that holds other type maps, or an array that has them at odd
 * indexes. */
static void list_type_map(JuliaInlined *inlined, uint64_t map, int depth)
{
	JuliaHeap *heap = inlined->heap;
	JuliaKind kind = may_visit(inlined, depth) ? julia_kind(heap, map) : JULIA_OTHER;

	for (uint64_t i = 0; kind == JULIA_TYPE_MAP_LEVEL && i < TYPE_MAP_LEVEL_WORDS; i++)
		list_type_map(inlined, julia_field(heap, map, i), depth + 1);
	uint64_t items = kind == JULIA_ARRAY ? julia_field(heap, map, 0) : 0;
	uint64_t count = kind == JULIA_ARRAY ? julia_field(heap, map, 1) : 0;

	for (uint64_t i = 1; i < count && inlined->visits_left > 0; i += 2)
		list_type_map(inlined, julia_field(heap, items, i), depth + 1);
	for (; kind == JULIA_TYPE_MAP_ENTRY && may_visit(inlined, depth);
	     kind = julia_kind(heap, map = julia_word(heap, map)))
		list_method(inlined, julia_field(heap, map, TYPE_MAP_ENTRY_METHOD));
}

static void list_table(JuliaInlined *inlined, uint64_t table)
{
	list_type_map(inlined, julia_field(inlined->heap, table, METHOD_TABLE_DEFINITIONS), 0);
}

/* Each function has a type, which is bound in its module and has its methods. Other types share one
 * table, which is called "Any". */
static void add_type(JuliaInlined *inlined, uint64_t module, uint64_t type)
{
	JuliaHeap *heap = inlined->heap;
	uint64_t type_name = julia_word(heap, julia_unwrap_type(heap, type));
	uint64_t table = julia_field(heap, type_name, TYPE_NAME_METHOD_TABLE);
	if (julia_field(heap, type_name, TYPE_NAME_MODULE) != module ||
	    julia_kind(heap, table) != JULIA_METHOD_TABLE)
		return;
	const char *own_name = julia_symbol(heap, julia_word(heap, type_name));
	const char *name = julia_symbol(heap, julia_word(heap, table));
	if (!name || !own_name || *own_name != '#')
		return;
	GArray *tables = g_hash_table_lookup(inlined->tables, name);

	if (!tables) {
		tables = g_array_new(FALSE, FALSE, sizeof table);
		g_hash_table_insert(inlined->tables, (void *)(uintptr_t)name, tables);
	}
	g_array_append_val(tables, table);
	list_table(inlined, table);
}

/* Julia's own modules are many, and their files tell them apart well enough. */
static void add_module(JuliaInlined *inlined, uint64_t module)
{
	if (!g_hash_table_add(inlined->seen, GSIZE_TO_POINTER(module)))
		return;
	const char *name = julia_module_name(inlined->heap, module);

	if (!name)
		return;
	if (!g_strv_contains((const char *const[]){ "Base", "Core", "Compiler", NULL }, name))
		g_array_append_val(inlined->modules, (SearchedModule){ .address = module });
	add_module(inlined, julia_field(inlined->heap, module, MODULE_PARENT));
}

/* Bindings are only ever added at the end. The last may be about to get its value. */
static void search_module(JuliaInlined *inlined, guint index)
{
	JuliaHeap *heap = inlined->heap;
	SearchedModule module = g_array_index(inlined->modules, SearchedModule, index);
	uint64_t bindings = julia_field(heap, module.address, MODULE_BINDINGS);
	uint64_t count = julia_word(heap, bindings);

	for (uint64_t i = module.bindings_read; i < count && may_visit(inlined, 0); i++) {
		uint64_t binding = julia_field(heap, bindings, 1 + i);
		if (julia_kind(heap, binding) != JULIA_BINDING)
			break;
		uint64_t value = julia_word(heap, binding);
		JuliaKind kind = julia_kind(heap, value);

		if (kind == JULIA_MODULE && julia_field(heap, value, MODULE_PARENT) == module.address)
			add_module(inlined, value);
		else if (kind == JULIA_DATA_TYPE || kind == JULIA_UNION_ALL)
			add_type(inlined, module.address, value);
		g_array_index(inlined->modules, SearchedModule, index).bindings_read = value ? i + 1 : i;
	}
}

/* A function may have gained methods since it was listed. DWARF has the name of each that was
 * inlined. */
static void list_again(JuliaInlined *inlined, const ElfFile *object)
{
	g_autoptr(GBytes) bytes = elf_file_contents(object, elf_file_section(object, ".debug_str"));

	for (ByteReader rest = byte_reader_of(bytes); byte_reader_left(&rest) > 0;) {
		g_autofree char *name = g_strndup((const char *)rest.at,
		                                  strnlen((const char *)rest.at, byte_reader_left(&rest)));
		const GArray *tables = g_hash_table_lookup(inlined->tables, name);

		for (guint i = 0; tables && i < tables->len; i++)
			list_table(inlined, g_array_index(tables, uint64_t, i));
		byte_reader_take(&rest, strlen(name) + 1);
	}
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

bool julia_inlined_list(JuliaInlined *inlined, JuliaCatalog *catalog, uint64_t instance,
                        uint64_t module, const ElfFile *object)
{
	inlined->catalog = catalog;
	inlined->visits_left = VISITS_MOST;
	if (inlined->heap->version == JULIA_1_12)
		return list_instance(inlined, instance);
	if (object)
		list_again(inlined, object);
	add_module(inlined, module);
	for (guint i = 0; i < inlined->modules->len; i++)
		search_module(inlined, i);
	return inlined->visits_left > 0 && inlined->modules->len > 0;
}
