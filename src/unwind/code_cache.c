#include "unwind/code_cache.h"

#include <string.h>

#include "arch/registers.h"
#include "os/clock.h"
#include "os/memory.h"

enum { PAGES_MOST = 8192 };

typedef struct {
	CodeAddress place;
	int64_t read_ns, changed_ns;
	bool has_bytes;
	uint8_t bytes[PAGE_BYTES];
} CodePage;

struct CodeCache {
	GHashTable *pages; /* a set of CodePage, by place */
	GByteArray *copy;
};

static guint hash_place(const void *place)
{
	const CodeAddress *key = place;

	return (guint)(key->address ^ key->address >> 32) + key->module->index;
}

static gboolean is_same_place(const void *a, const void *b)
{
	const CodeAddress *first = a, *second = b;

	return first->module == second->module && first->address == second->address;
}

GHashTable *code_address_set_new(void)
{
	return g_hash_table_new_full(hash_place, is_same_place, g_free, NULL);
}

CodeCache *code_cache_new(void)
{
	CodeCache *cache = g_new0(CodeCache, 1);

	cache->pages = code_address_set_new();
	cache->copy = g_byte_array_new();
	return cache;
}

void code_cache_free(CodeCache *cache)
{
	if (!cache)
		return;
	g_hash_table_unref(cache->pages);
	g_byte_array_unref(cache->copy);
	g_free(cache);
}

bool code_cache_trim(CodeCache *cache)
{
	bool is_full = g_hash_table_size(cache->pages) > PAGES_MOST;

	if (is_full)
		g_hash_table_remove_all(cache->pages);
	return is_full;
}

/* Code that is added where there were zeros replaces nothing. */
static bool was_overwritten(const uint8_t *old, const uint8_t *new)
{
	if (memcmp(old, new, PAGE_BYTES) == 0)
		return false;
	for (size_t i = 0; i < PAGE_BYTES; i++)
		if (old[i] != 0 && old[i] != new[i])
			return true;
	return false;
}

/* A read that fails leaves the earlier copy. */
static void read_page(CodePage *page, const CodeSource *source)
{
	uint8_t bytes[PAGE_BYTES];

	page->read_ns = clock_now();
	if (!memory_read_all(source->tid, page->place.address, bytes, PAGE_BYTES))
		return;
	if (was_overwritten(page->bytes, bytes))
		page->changed_ns = clock_now();
	memcpy(page->bytes, bytes, PAGE_BYTES);
	page->has_bytes = true;
}

/* NULL unless the page at `address` is generated code that could be read, now or earlier. */
static const CodePage *find_page(CodeCache *cache, const CodeSource *source, uint64_t address)
{
	const CodeMapping *mapping = maps_span_find(source->maps, address);
	if (!mapping || mapping->module->kind != MODULE_GENERATED)
		return NULL;
	CodeAddress place = { mapping->module, address - address % PAGE_BYTES };
	CodePage *page = g_hash_table_lookup(cache->pages, &place);

	if (!page) {
		page = g_new0(CodePage, 1);
		page->place = place;
		g_hash_table_add(cache->pages, page);
	}
	if (page->read_ns < source->time_ns)
		read_page(page, source);
	return page->has_bytes ? page : NULL;
}

CachedCode code_cache_read(CodeCache *cache, const CodeSource *source, uint64_t address,
                           size_t reach)
{
	uint64_t low = address - MIN(address, reach), high = address + reach;
	int64_t read_ns = INT64_MAX, changed_ns = 0;

	const CodePage *page = find_page(cache, source, address);
	if (!page)
		return (CachedCode){ 0 };
	uint64_t start = page->place.address;
	while (start > low && find_page(cache, source, start - 1))
		start -= PAGE_BYTES;
	start = MAX(start, low);

	g_byte_array_set_size(cache->copy, 0);
	for (uint64_t at = start; at < high && (page = find_page(cache, source, at));) {
		uint64_t offset = at % PAGE_BYTES, size = MIN(PAGE_BYTES - offset, high - at);
		g_byte_array_append(cache->copy, page->bytes + offset, (guint)size);
		read_ns = MIN(read_ns, page->read_ns);
		changed_ns = MAX(changed_ns, page->changed_ns);
		at += size;
	}
	return (CachedCode){ { cache->copy->data, cache->copy->len, start }, read_ns, changed_ns };
}
