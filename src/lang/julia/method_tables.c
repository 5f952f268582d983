#include "lang/julia/method_tables.h"

#include "os/clock.h"

/* Positions of words in objects. */
enum {
	MODULE_PARENT = 1,
	MODULE_BINDINGS = 2,
	BINDING_GLOBAL_REF = 1,
	BINDING_OWNER = 2,
	TYPE_NAME_MODULE = 1,
	TYPE_NAME_METHOD_TABLE = 9,
	METHOD_TABLE_DEFINITIONS = 1,
	TYPE_MAP_LEVEL_WORDS = 6,
	TYPE_MAP_ENTRY_METHOD = 6,
	METHOD_FILE = 2,
};

/* Damaged structures can be endless. */
enum { DEPTH_MOST = 64, VISITS_MOST = 1 << 20 };

/* The program's own modules are those in which code has been seen to run, with their parents and
 * children, but for Base and Core. All their functions are listed. Of the modules that they import
 * from, only the tables are noted, since methods may have been added to those. */
typedef struct {
	uint64_t address, bindings_read;
	bool is_own;
	uint64_t epoch; /* of its last search */
} SearchedModule;

typedef struct {
	uint64_t address;
	bool is_own;    /* a function's, of such a module */
	uint64_t epoch; /* of its last listing */
} MethodTable;

/* The tables that can have methods of one name. */
typedef struct {
	GPtrArray *tables;
	bool is_type; /* all constructors are in the table of Type */
} Namesakes;

struct JuliaTables {
	JuliaHeap *heap;
	GPtrArray *modules;      /* SearchedModule, */
	GHashTable *module_at;   /* and those by address */
	GHashTable *table_at;    /* an address to its MethodTable */
	GHashTable *names;       /* a name to its Namesakes */
	GHashTable *listed_code; /* a set of ElfFiles */
	bool has_own_module;
	/* Julia counts its definitions of methods in the world age. An epoch lasts while that stays. */
	uint64_t epoch, world_age;
	int64_t world_read_ns;
	/* Of the current call: */
	JuliaCatalog *catalog;
	int64_t visits_left;
};

static void namesakes_free(void *namesakes)
{
	g_ptr_array_unref(((Namesakes *)namesakes)->tables);
	g_free(namesakes);
}

JuliaTables *julia_tables_new(JuliaHeap *heap)
{
	JuliaTables tables = { heap,
		                   g_ptr_array_new_with_free_func(g_free),
		                   g_hash_table_new(NULL, NULL),
		                   g_hash_table_new_full(NULL, NULL, NULL, g_free),
		                   g_hash_table_new_full(g_str_hash, g_str_equal, NULL, namesakes_free),
		                   g_hash_table_new(NULL, NULL),
		                   .epoch = 1 };

	return g_memdup2(&tables, sizeof tables);
}

void julia_tables_free(JuliaTables *tables)
{
	if (!tables)
		return;
	g_ptr_array_unref(tables->modules);
	g_hash_table_unref(tables->module_at);
	g_hash_table_unref(tables->table_at);
	g_hash_table_unref(tables->names);
	g_hash_table_unref(tables->listed_code);
	g_free(tables);
}

static bool may_visit(JuliaTables *tables, int depth)
{
	return depth < DEPTH_MOST && tables->visits_left-- > 0;
}

/* The system image inlines Julia's own methods too, and is too large to list them for. If some
 * were listed, each would be two functions. */
static void list_method(JuliaTables *tables, const MethodTable *table, uint64_t object)
{
	const char *file = julia_symbol(tables->heap, julia_field(tables->heap, object, METHOD_FILE));
	JuliaMethod method;

	if (file && (table->is_own || !julia_catalog_file(tables->catalog, file).is_julias) &&
	    julia_read_method(tables->heap, object, &method))
		julia_catalog_add(tables->catalog, &method);
}

/* A type map is a list of entries, a level that holds other type maps, or an array that has them at
 * odd indexes. */
static void list_type_map(JuliaTables *tables, const MethodTable *table, uint64_t map, int depth)
{
	JuliaHeap *heap = tables->heap;
	JuliaKind kind = may_visit(tables, depth) ? julia_kind(heap, map) : JULIA_OTHER;

	for (uint64_t i = 0; kind == JULIA_TYPE_MAP_LEVEL && i < TYPE_MAP_LEVEL_WORDS; i++)
		list_type_map(tables, table, julia_field(heap, map, i), depth + 1);
	uint64_t items = kind == JULIA_ARRAY ? julia_field(heap, map, 0) : 0;
	uint64_t count = kind == JULIA_ARRAY ? julia_field(heap, map, 1) : 0;

	for (uint64_t i = 1; i < count && tables->visits_left > 0; i += 2)
		list_type_map(tables, table, julia_field(heap, items, i), depth + 1);
	for (; kind == JULIA_TYPE_MAP_ENTRY && may_visit(tables, depth);
	     kind = julia_kind(heap, map = julia_word(heap, map)))
		list_method(tables, table, julia_field(heap, map, TYPE_MAP_ENTRY_METHOD));
}

static void list_table(JuliaTables *tables, MethodTable *table)
{
	if (table->epoch != tables->epoch)
		list_type_map(tables, table,
		              julia_field(tables->heap, table->address, METHOD_TABLE_DEFINITIONS), 0);
	table->epoch = tables->epoch;
}

static MethodTable *note_table(JuliaTables *tables, const char *name, uint64_t address,
                               bool is_type)
{
	Namesakes *namesakes = g_hash_table_lookup(tables->names, name);
	MethodTable *table = g_hash_table_lookup(tables->table_at, GSIZE_TO_POINTER(address));

	if (!namesakes) {
		namesakes = g_memdup2(&(Namesakes){ .tables = g_ptr_array_new() }, sizeof *namesakes);
		g_hash_table_insert(tables->names, (void *)(uintptr_t)name, namesakes);
	}
	if (!table) {
		table = g_memdup2(&(MethodTable){ .address = address }, sizeof *table);
		g_hash_table_insert(tables->table_at, GSIZE_TO_POINTER(address), table);
	}
	if (!g_ptr_array_find(namesakes->tables, table, NULL))
		g_ptr_array_add(namesakes->tables, table);
	namesakes->is_type |= is_type;
	return table;
}

/* Each function has a type, which is bound in its module, begins with '#' and has its methods.
 * Methods that make another type's objects callable have that type's name. */
static void add_type(JuliaTables *tables, const SearchedModule *module, uint64_t type)
{
	JuliaHeap *heap = tables->heap;
	uint64_t type_name = julia_word(heap, julia_unwrap_type(heap, type));
	uint64_t address = julia_field(heap, type_name, TYPE_NAME_METHOD_TABLE);
	if (julia_field(heap, type_name, TYPE_NAME_MODULE) != module->address)
		return;
	const char *name = julia_symbol(heap, julia_word(heap, type_name));
	bool is_function = name && *name == '#';

	address = julia_kind(heap, address) == JULIA_METHOD_TABLE ? address : 0;
	name = is_function ? julia_symbol(heap, julia_word(heap, address)) : name;
	MethodTable *table = name ? note_table(tables, name, address, !is_function) : NULL;

	if (table && is_function && module->is_own && !table->is_own) {
		*table = (MethodTable){ address, .is_own = true };
		list_table(tables, table);
	}
}

/* The compiler has copies of Base's functions, to which nobody adds. */
static void add_module(JuliaTables *tables, uint64_t address, bool may_be_own)
{
	SearchedModule *module = g_hash_table_lookup(tables->module_at, GSIZE_TO_POINTER(address));
	if (module && (module->is_own || !may_be_own))
		return;
	const char *name = julia_module_name(tables->heap, address);
	if (!name || strcmp(name, "Compiler") == 0)
		return;
	bool is_own = may_be_own && strcmp(name, "Base") != 0 && strcmp(name, "Core") != 0;
	if (module && !is_own)
		return;

	if (!module) {
		g_ptr_array_add(tables->modules, module = g_new(SearchedModule, 1));
		g_hash_table_insert(tables->module_at, GSIZE_TO_POINTER(address), module);
	}
	*module = (SearchedModule){ address, .is_own = is_own };
	tables->has_own_module |= is_own;
	if (may_be_own)
		add_module(tables, julia_field(tables->heap, address, MODULE_PARENT), true);
}

/* To add a method to another module's function, a module imports that function or its module. */
static void add_import(JuliaTables *tables, uint64_t binding)
{
	JuliaHeap *heap = tables->heap;
	uint64_t owner = julia_field(heap, binding, BINDING_OWNER);
	if (julia_kind(heap, owner) != JULIA_BINDING)
		return;

	add_module(tables, julia_word(heap, owner), false);
	add_module(tables, julia_word(heap, julia_field(heap, owner, BINDING_GLOBAL_REF)), false);
}

/* Bindings are only ever added at the end. The last may be about to get its value. */
static void search_module(JuliaTables *tables, SearchedModule *module)
{
	JuliaHeap *heap = tables->heap;
	uint64_t bindings = julia_field(heap, module->address, MODULE_BINDINGS);
	uint64_t count = julia_word(heap, bindings);

	module->epoch = tables->epoch;
	for (uint64_t i = module->bindings_read; i < count && may_visit(tables, 0); i++) {
		uint64_t binding = julia_field(heap, bindings, 1 + i);
		if (julia_kind(heap, binding) != JULIA_BINDING)
			break;
		uint64_t value = julia_word(heap, binding);
		JuliaKind kind = julia_kind(heap, value);

		if (kind == JULIA_MODULE && julia_field(heap, value, MODULE_PARENT) == module->address)
			add_module(tables, value, module->is_own);
		else if (kind == JULIA_DATA_TYPE || kind == JULIA_UNION_ALL)
			add_type(tables, module, value);
		else if (module->is_own)
			add_import(tables, binding);
		module->bindings_read = value ? i + 1 : i;
	}
}

static void list_name(JuliaTables *tables, const char *name)
{
	const Namesakes *namesakes = g_hash_table_lookup(tables->names, name);

	for (guint i = 0; namesakes && i < namesakes->tables->len; i++)
		list_table(tables, namesakes->tables->pdata[i]);
	if (namesakes && namesakes->is_type && strcmp(name, "Type") != 0)
		list_name(tables, "Type");
}

/* DWARF has the name of each method that was compiled or inlined. */
static void list_names_in(JuliaTables *tables, const ElfFile *code)
{
	g_autoptr(GBytes) bytes = elf_file_contents(code, elf_file_section(code, ".debug_str"));

	for (ByteReader rest = byte_reader_of(bytes); byte_reader_left(&rest) > 0;) {
		g_autofree char *name = g_strndup((const char *)rest.at,
		                                  strnlen((const char *)rest.at, byte_reader_left(&rest)));

		list_name(tables, name);
		byte_reader_take(&rest, strlen(name) + 1);
	}
}

/* Code has inlined nothing that was defined after it was seen. So while methods are being defined,
 * all the samples that are waiting share one epoch. */
static void update_epoch(JuliaTables *tables, int64_t seen_ns)
{
	if (seen_ns < tables->world_read_ns)
		return;
	tables->world_read_ns = clock_now();
	uint64_t world_age = julia_word(tables->heap, tables->heap->world_age);

	tables->epoch += world_age != tables->world_age || world_age == 0;
	tables->world_age = world_age;
}

bool julia_tables_list(JuliaTables *tables, JuliaCatalog *catalog, const JuliaCompiled *function)
{
	bool has_new_names =
	    function->code && g_hash_table_add(tables->listed_code, (void *)(uintptr_t)function->code);

	tables->catalog = catalog;
	tables->visits_left = VISITS_MOST;
	update_epoch(tables, function->seen_ns);
	add_module(tables, function->module, true);
	for (guint i = 0; i < tables->modules->len; i++) {
		SearchedModule *module = tables->modules->pdata[i];
		if (module->epoch != tables->epoch && (module->is_own || has_new_names))
			search_module(tables, module);
	}
	if (has_new_names)
		list_names_in(tables, function->code);
	return tables->visits_left > 0 && tables->has_own_module;
}
