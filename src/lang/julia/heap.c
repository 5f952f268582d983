#include "lang/julia/heap.h"

#include "os/memory.h"

#define LISTENER_ADVICE "; for names, run it with ENABLE_GDBLISTENER=1."

enum {
	/* The word before an object has its type above four flags. Small values stand for types. */
	TAG_FLAG_BITS = 4,
	SMALL_TAGS = 64,
	SYMBOL_TAG = 7,
	SYMBOL_MAX_BYTES = 1024,
	PARENTS_MOST = 32,
	BLOCK_BYTES = 1024, /* so many cost little more to read than a word */
	CACHED_BLOCKS = 509,
};

struct JuliaReadCache {
	bool is_on;
	uint64_t numbers[CACHED_BLOCKS]; /* of the blocks, counted from 1; 0 for none */
	uint8_t blocks[CACHED_BLOCKS][BLOCK_BYTES];
};

/* g_intern_string leaks its table each time that it grows. */
const char *julia_intern(const char *text)
{
	enum { CHUNK_BYTES = 1 << 16 };
	static GMutex lock;
	static GStringChunk *texts;
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);

	texts = texts ? texts : g_string_chunk_new(CHUNK_BYTES);
	return g_string_chunk_insert_const(texts, text);
}

/* What follows "NAME.so" in the module's file name, or NULL if that is another. */
static const char *library_suffix(const Module *module, const char *name)
{
	const char *slash = strrchr(module->path, '/');
	size_t length = strlen(name);

	return slash && module->elf && strncmp(slash + 1, name, length) == 0 &&
	               g_str_has_prefix(slash + 1 + length, ".so")
	           ? slash + 1 + length + strlen(".so")
	           : NULL;
}

bool julia_is_library(const Module *module, const char *name)
{
	return library_suffix(module, name);
}

const CodeMapping *julia_find_library(const Maps *maps, const char *name)
{
	for (guint i = 0; i < maps->code->len; i++)
		if (julia_is_library(g_array_index(maps->code, CodeMapping, i).module, name))
			return &g_array_index(maps->code, CodeMapping, i);
	return NULL;
}

uint64_t julia_find_variable(const Maps *maps, const char *name)
{
	const CodeMapping *runtime = julia_find_library(maps, "libjulia-internal");
	uint64_t address = runtime ? elf_file_find_export(runtime->module->elf, name) : 0;

	return address ? address + runtime->bias : 0;
}

static bool find_version(const Module *library, const char *name, JuliaVersion *version)
{
	static const char *const suffixes[] = { [JULIA_1_10] = ".1.10.", [JULIA_1_12] = ".1.12." };
	g_autofree char *suffix = g_strconcat(library_suffix(library, name), ".", NULL);

	for (*version = 0; *version < G_N_ELEMENTS(suffixes); ++*version)
		if (g_str_has_prefix(suffix, suffixes[*version]))
			return true;
	return false;
}

bool julia_is_known_library(const Module *module, const char *name)
{
	return julia_is_library(module, name) && find_version(module, name, &(JuliaVersion){ 0 });
}

JuliaHeap *julia_heap_new(const Maps *maps, const char **refusal)
{
	const CodeMapping *compiler = julia_find_library(maps, "libjulia-codegen");
	JuliaHeap heap = { .tid = maps->tid };
	if (!compiler)
		return NULL;
	bool is_known = find_version(compiler->module, "libjulia-codegen", &heap.version);
	uint64_t variable = elf_file_find_variable(compiler->module->elf, "_ZL13DebugRegistry");

	heap.registry = variable + compiler->bias;
	heap.world_age = julia_find_variable(maps, "jl_world_counter");
	if (is_known && variable)
		return julia_heap_copy(&heap);
	if (refusal)
		*refusal = is_known ? "This Julia's libjulia-codegen is stripped, so its compiled methods "
		                      "cannot be found" LISTENER_ADVICE
		                    : "This version of Julia cannot be read, as 1.10 and 1.12 "
		                      "can" LISTENER_ADVICE;
	return NULL;
}

JuliaHeap *julia_heap_copy(const JuliaHeap *heap)
{
	JuliaHeap copy = { heap->tid,
		               heap->version,
		               heap->registry,
		               g_hash_table_new(NULL, NULL),
		               g_hash_table_new(NULL, NULL),
		               .world_age = heap->world_age };

	return g_memdup2(&copy, sizeof copy);
}

void julia_heap_free(JuliaHeap *heap)
{
	if (!heap)
		return;
	g_hash_table_unref(heap->symbols);
	g_hash_table_unref(heap->kinds);
	g_free(heap->cache);
	g_free(heap);
}

void julia_heap_cache_reads(JuliaHeap *heap, bool is_on)
{
	heap->cache = heap->cache ? heap->cache : g_new(JuliaReadCache, 1);
	heap->cache->is_on = is_on;
	memset(heap->cache->numbers, 0, sizeof heap->cache->numbers);
}

static bool read_all(const JuliaHeap *heap, uint64_t address, void *buffer, size_t size)
{
	JuliaReadCache *cache = heap->cache;
	uint64_t offset = address % BLOCK_BYTES, number = address / BLOCK_BYTES + 1;
	size_t slot = number % CACHED_BLOCKS;
	if (address < BLOCK_BYTES) /* a field of no object */
		return false;
	if (!cache || !cache->is_on || offset + size > BLOCK_BYTES)
		return memory_read_all(heap->tid, address, buffer, size);

	if (cache->numbers[slot] != number) {
		bool is_read =
		    memory_read_all(heap->tid, address - offset, cache->blocks[slot], BLOCK_BYTES);

		cache->numbers[slot] = is_read ? number : 0;
		if (!is_read)
			return false;
	}
	memcpy(buffer, cache->blocks[slot] + offset, size);
	return true;
}

uint64_t julia_word(const JuliaHeap *heap, uint64_t address)
{
	uint64_t word = 0;

	return read_all(heap, address, &word, sizeof word) ? word : 0;
}

const char *julia_symbol(JuliaHeap *heap, uint64_t object)
{
	const char *text = g_hash_table_lookup(heap->symbols, GSIZE_TO_POINTER(object));
	struct {
		uint64_t tag, left, right, hash;
		char text[SYMBOL_MAX_BYTES];
	} symbol;
	if (text)
		return text;
	size_t size = memory_read(heap->tid, object - sizeof symbol.tag, &symbol, sizeof symbol);
	size_t header = sizeof symbol - sizeof symbol.text;

	if (size <= header || symbol.tag >> TAG_FLAG_BITS != SYMBOL_TAG ||
	    !memchr(symbol.text, '\0', size - header))
		return NULL;
	text = julia_intern(symbol.text);
	g_hash_table_insert(heap->symbols, GSIZE_TO_POINTER(object), (void *)(uintptr_t)text);
	return text;
}

/* By the type's name: the variables that hold these types move if a program embeds Julia. */
static JuliaKind kind_of_type(JuliaHeap *heap, uint64_t type)
{
	static const char *const names[] = {
		[JULIA_ARRAY] = "Array",
		[JULIA_METHOD] = "Method",
		[JULIA_METHOD_INSTANCE] = "MethodInstance",
		[JULIA_CODE_INSTANCE] = "CodeInstance",
		[JULIA_CODE_INFO] = "CodeInfo",
		[JULIA_DEBUG_INFO] = "DebugInfo",
		[JULIA_LINE_INFO] = "LineInfoNode",
		[JULIA_BINDING] = "Binding",
		[JULIA_METHOD_TABLE] = "MethodTable",
		[JULIA_TYPE_MAP_LEVEL] = "TypeMapLevel",
		[JULIA_TYPE_MAP_ENTRY] = "TypeMapEntry",
	};
	const char *name = julia_symbol(heap, julia_word(heap, julia_word(heap, type)));

	for (JuliaKind kind = JULIA_ARRAY; name && kind < G_N_ELEMENTS(names); kind++)
		if (strcmp(name, names[kind]) == 0)
			return kind;
	return JULIA_OTHER;
}

JuliaKind julia_kind(JuliaHeap *heap, uint64_t object)
{
	static const JuliaKind small[SMALL_TAGS] = {
		[2] = JULIA_DATA_TYPE, [3] = JULIA_UNION_ALL,     [SYMBOL_TAG] = JULIA_SYMBOL,
		[8] = JULIA_MODULE,    [9] = JULIA_SIMPLE_VECTOR, [10] = JULIA_STRING,
	};
	uint64_t tag = object ? julia_word(heap, object - sizeof tag) >> TAG_FLAG_BITS : 0;
	if (tag < SMALL_TAGS)
		return small[tag];
	JuliaKind kind = GPOINTER_TO_UINT(g_hash_table_lookup(heap->kinds, GSIZE_TO_POINTER(tag)));

	if (kind == JULIA_OTHER && (kind = kind_of_type(heap, tag << TAG_FLAG_BITS)) != JULIA_OTHER)
		g_hash_table_insert(heap->kinds, GSIZE_TO_POINTER(tag), GUINT_TO_POINTER(kind));
	return kind;
}

uint64_t julia_unwrap_type(JuliaHeap *heap, uint64_t type)
{
	enum { VARIABLES_MOST = 64, BODY = 1 };

	for (int i = 0; i < VARIABLES_MOST && julia_kind(heap, type) == JULIA_UNION_ALL; i++)
		type = julia_field(heap, type, BODY);
	return type;
}

static const char *intern_module_name(const char *whole)
{
	g_auto(GStrv) parts = g_strsplit(whole, ".", 3);
	bool is_built_in = g_strcmp0(parts[0], "Base") == 0 || g_strcmp0(parts[0], "Core") == 0;

	if (g_strcmp0(parts[is_built_in], "Compiler") == 0)
		return julia_intern("Compiler");
	return julia_intern(is_built_in ? parts[0] : whole);
}

const char *julia_module_name(JuliaHeap *heap, uint64_t module)
{
	g_autoptr(GString) whole = g_string_new(NULL);

	for (int i = 0; i < PARENTS_MOST && julia_kind(heap, module) == JULIA_MODULE; i++) {
		const char *name = julia_symbol(heap, julia_field(heap, module, 0));
		uint64_t parent = julia_field(heap, module, 1);
		if (!name || !*name)
			return NULL;
		if (i == 0 || parent != module || strcmp(name, "Main") != 0)
			g_string_prepend(g_string_prepend(whole, i > 0 ? "." : ""), name);
		if (parent == module)
			return intern_module_name(whole->str);
		module = parent;
	}
	return NULL;
}

bool julia_read_method(JuliaHeap *heap, uint64_t object, JuliaMethod *method)
{
	struct {
		uint64_t name, module, file;
		int32_t line;
	} fields;
	JuliaKind kind = julia_kind(heap, object);

	if (kind == JULIA_CODE_INSTANCE)
		kind = julia_kind(heap, object = julia_word(heap, object));
	if (kind == JULIA_METHOD_INSTANCE)
		kind = julia_kind(heap, object = julia_word(heap, object));
	if (kind != JULIA_METHOD || !read_all(heap, object, &fields, sizeof fields))
		return false;
	*method =
	    (JuliaMethod){ julia_symbol(heap, fields.name), julia_module_name(heap, fields.module),
		               julia_symbol(heap, fields.file), julia_line(fields.line), fields.module };
	return method->name && method->module && method->file;
}
