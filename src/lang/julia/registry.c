#include "lang/julia/registry.h"

#include <zlib.h>

#include "module/address_search.h"
#include "module/jit_object.h"
#include "os/memory.h"

enum {
	/* Offsets in the registry. The first two are std::maps whose keys fall from left to right. */
	OBJECT_MAP = 0,
	FUNCTION_MAP = 48,
	IMAGE_MAP = 200,
	/* Offsets in a std::map. */
	MAP_ROOT = 16,
	MAP_COUNT = 40,

	DEPTH_MOST = 64,
	ATTEMPTS = 3,
	FUNCTIONS_MOST = 1 << 22,
	IMAGE_BUCKETS_MOST = 1 << 14,
	CLONE_INDEX_MASK = 0x7fffffff,
};

typedef struct {
	uint64_t colour, parent, higher, lower, key;
	union {
		struct {
			uint64_t size, instance;
		} function;
		struct {
			uint64_t object, size;
		} section;
	};
} MapNode;

static uint64_t map_field(const JuliaHeap *heap, uint64_t map, uint64_t field)
{
	return julia_word(heap, julia_word(heap, heap->registry) + map + field);
}

uint64_t julia_registry_count(const JuliaHeap *heap)
{
	return MIN(map_field(heap, FUNCTION_MAP, MAP_COUNT), FUNCTIONS_MOST);
}

static bool descend(const JuliaHeap *heap, uint64_t map, uint64_t address, MapNode *node)
{
	uint64_t at = map_field(heap, map, MAP_ROOT);

	for (int depth = 0;
	     at && depth < DEPTH_MOST && memory_read_all(heap->tid, at, node, sizeof *node); depth++) {
		if (address - node->key < (map == OBJECT_MAP ? node->section.size : node->function.size))
			return true;
		at = address < node->key ? node->lower : node->higher;
	}
	return false;
}

/* A descent goes astray if it meets the rotation that follows an insertion. */
static bool find_node(const JuliaHeap *heap, uint64_t map, uint64_t address, MapNode *node)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++)
		if (descend(heap, map, address, node))
			return true;
	return false;
}

static JuliaFunction function_of(const MapNode *node)
{
	return (JuliaFunction){ node->key, node->key + node->function.size, node->function.instance };
}

bool julia_registry_find(const JuliaHeap *heap, uint64_t address, JuliaFunction *function)
{
	MapNode node;
	if (!find_node(heap, FUNCTION_MAP, address, &node))
		return false;

	*function = function_of(&node);
	return true;
}

/* NULL if the items cannot be read, or are too many to be real. */
static GBytes *read_items(const JuliaHeap *heap, uint64_t address, uint64_t count, size_t size)
{
	if (count > JIT_OBJECT_MAX_BYTES / size)
		return NULL;
	g_autofree void *bytes = g_malloc(count * size);

	return memory_read_all(heap->tid, address, bytes, count * size)
	           ? g_bytes_new_take(g_steal_pointer(&bytes), count * size)
	           : NULL;
}

/* A vector of bytes, and their number once inflated. That is 0 if Julia has inflated them itself,
 * for a backtrace. */
static GBytes *read_packed_object(const JuliaHeap *heap, uint64_t object)
{
	struct {
		uint64_t data, size, capacity, inflated_size;
	} fields;
	if (!memory_read_all(heap->tid, object, &fields, sizeof fields) ||
	    fields.inflated_size > JIT_OBJECT_MAX_BYTES)
		return NULL;
	g_autoptr(GBytes) packed = read_items(heap, fields.data, fields.size, 1);
	if (!packed || fields.inflated_size == 0)
		return g_steal_pointer(&packed);
	uLongf size = fields.inflated_size;
	g_autofree uint8_t *bytes = g_malloc(size);

	return uncompress(bytes, &size, g_bytes_get_data(packed, NULL), fields.size) == Z_OK
	           ? g_bytes_new_take(g_steal_pointer(&bytes), size)
	           : NULL;
}

ElfFile *julia_registry_object(const JuliaHeap *heap, uint64_t address)
{
	MapNode node;
	if (!find_node(heap, OBJECT_MAP, address, &node))
		return NULL;
	uint64_t object = node.section.object;
	/* 1.10 points to one of LLVM's ObjectFiles. */
	GBytes *bytes = heap->version == JULIA_1_10 ? read_items(heap, julia_field(heap, object, 2),
	                                                         julia_field(heap, object, 3), 1)
	                                            : read_packed_object(heap, object);
	g_autoptr(ElfFile) file = bytes ? jit_link_object(heap->tid, bytes) : NULL;

	return file && elf_file_segment(file, address) ? g_steal_pointer(&file) : NULL;
}

void julia_cursor_clear(JuliaCursor *cursor)
{
	g_clear_pointer(&cursor->starts, g_hash_table_unref);
}

typedef struct {
	const JuliaHeap *heap;
	GHashTable *seen;
	GArray *found;
	uint64_t count; /* that `seen` is to reach */
	uint64_t from;
	uint64_t reads_left; /* a damaged tree can have cycles */
} NewsSearch;

/* Visits the keys that are not below `from`, rising. */
static void search_news(NewsSearch *search, uint64_t at, int depth)
{
	MapNode node;
	if (!at || depth == DEPTH_MOST || search->reads_left == 0 ||
	    g_hash_table_size(search->seen) >= search->count ||
	    !memory_read_all(search->heap->tid, at, &node, sizeof node))
		return;

	search->reads_left--;
	if (node.key >= search->from) {
		JuliaFunction function = function_of(&node);

		search_news(search, node.lower, depth + 1);
		if (g_hash_table_add(search->seen, GSIZE_TO_POINTER(node.key)))
			g_array_append_val(search->found, function);
	}
	search_news(search, node.higher, depth + 1);
}

/* Julia fills a block of memory upwards, so new code mostly lies just above the last. */
GArray *julia_registry_news(const JuliaHeap *heap, JuliaCursor *cursor)
{
	GArray *found = g_array_new(FALSE, FALSE, sizeof(JuliaFunction));
	uint64_t count = julia_registry_count(heap);

	cursor->starts = cursor->starts ? cursor->starts : g_hash_table_new(NULL, NULL);
	for (int attempt = 0; attempt < ATTEMPTS && g_hash_table_size(cursor->starts) < count;
	     attempt++) {
		NewsSearch search = { heap,
			                  cursor->starts,
			                  found,
			                  count,
			                  attempt == 0 ? cursor->newest : 0,
			                  count + DEPTH_MOST };

		search_news(&search, map_field(heap, FUNCTION_MAP, MAP_ROOT), 0);
	}
	g_array_sort(found, address_search_compare);
	if (found->len > 0)
		cursor->newest = g_array_index(found, JuliaFunction, 0).start;
	return found;
}

bool julia_is_image(const Module *module)
{
	return module->kind == MODULE_FILE && elf_file_exports(module->elf, "jl_image_pointers");
}

/* An image's tables. A clone is a function's version for a later CPU. 1.10 has 32-bit offsets from
 * `base` for addresses. */
typedef struct {
	uint64_t base;
	uint32_t count;
	uint64_t addresses;
	uint32_t clone_count;
	uint64_t clone_addresses, clone_indexes;
	uint64_t instances, instance_count;
} ImageTables;

/* The map is one of LLVM's DenseMaps. A bucket has the image's address twice, and then the tables,
 * which in 1.12 lack `base`. */
static bool find_image(const JuliaHeap *heap, uint64_t bias, ImageTables *tables)
{
	size_t missing = heap->version == JULIA_1_10 ? 0 : sizeof tables->base;
	size_t size = 2 * sizeof bias + sizeof *tables - missing;
	uint32_t count = (uint32_t)map_field(heap, IMAGE_MAP, 2 * sizeof bias);
	g_autoptr(GBytes) buckets =
	    read_items(heap, map_field(heap, IMAGE_MAP, 0), MIN(count, IMAGE_BUCKETS_MOST), size);

	for (ByteReader rest = byte_reader_of(buckets); byte_reader_left(&rest) >= size;) {
		ByteReader bucket = byte_reader_take(&rest, size);
		uint64_t key = byte_reader_fixed(&bucket, 8), address = byte_reader_fixed(&bucket, 8);
		if (key != bias || address != bias)
			continue;
		memcpy((char *)tables + missing, bucket.at, sizeof *tables - missing);
		return true;
	}
	return false;
}

static uint64_t take_address(const ImageTables *tables, ByteReader *addresses, size_t size)
{
	uint64_t value = byte_reader_fixed(addresses, size);

	return size == sizeof value ? value : tables->base + (uint64_t)(int64_t)(int32_t)value;
}

GArray *julia_registry_image(const JuliaHeap *heap, uint64_t bias)
{
	ImageTables tables = { 0 };
	if (!find_image(heap, bias, &tables))
		return NULL;
	size_t size = heap->version == JULIA_1_10 ? sizeof(int32_t) : sizeof(uint64_t);
	uint64_t count = MIN(tables.count, tables.instance_count);
	g_autoptr(GBytes) instances = read_items(heap, tables.instances, count, sizeof(uint64_t));
	g_autoptr(GBytes) plain = read_items(heap, tables.addresses, count, size);
	g_autoptr(GBytes) clones = read_items(heap, tables.clone_addresses, tables.clone_count, size);
	g_autoptr(GBytes) indexes = read_items(heap, tables.clone_indexes, tables.clone_count, 4);
	if (!instances || !plain || !clones || !indexes)
		return NULL;
	const uint64_t *instance = g_bytes_get_data(instances, NULL);
	ByteReader addresses = byte_reader_of(plain), cloned = byte_reader_of(indexes);
	GArray *functions = g_array_new(FALSE, FALSE, sizeof(JuliaFunction));

	for (uint64_t i = 0; i < count + tables.clone_count; i++) {
		addresses = i == count ? byte_reader_of(clones) : addresses;
		uint64_t index = i < count ? i : byte_reader_fixed(&cloned, 4) & CLONE_INDEX_MASK;
		JuliaFunction function = { take_address(&tables, &addresses, size),
			                       .instance = index < count ? instance[index] : 0 };
		if (function.instance)
			g_array_append_val(functions, function);
	}
	g_array_sort(functions, address_search_compare);
	return functions;
}
