#include "lang/python/reader.h"

#include "module/address_search.h"
#include "os/memory.h"

enum {
	PAGES_MOST = 4096, /* beyond these, all are forgotten */
	PLAN_PAGES_MOST = 512,
	GRAIN_BYTES = 256,     /* a plan's parts are widened to this */
	GAP_MOST_BYTES = 1024, /* to copy these costs less than to begin another range */
	IDLE_READINGS_MOST = 3,
};

/* The bytes of a page from `low` up to `high`. Empty if `high` is 0. */
typedef struct {
	uint16_t low, high;
} Extent;

typedef struct {
	uint64_t address;
	Extent extent;
	uint32_t idle_readings;
} PlannedPage;

typedef struct {
	PlannedPage planned; /* its extent is what has been fetched */
	Extent used;
	uint8_t bytes[PAGE_BYTES];
} Page;

struct PyPages {
	GPtrArray *pool; /* Page; the first `count` are in use */
	guint count;
	GHashTable *by_address;
	Page *last;
};

PyReader *py_reader_new(const PyLayout *layout)
{
	PyPages pages = { .pool = g_ptr_array_new_with_free_func(g_free),
		              .by_address = g_hash_table_new(NULL, NULL) };
	PyReader reader = { layout, .pages = g_memdup2(&pages, sizeof pages) };

	return g_memdup2(&reader, sizeof reader);
}

void py_reader_free(PyReader *reader)
{
	if (!reader)
		return;
	g_ptr_array_unref(reader->pages->pool);
	g_hash_table_unref(reader->pages->by_address);
	g_free(reader->pages);
	g_free(reader);
}

static void forget_pages(PyPages *pages)
{
	g_hash_table_remove_all(pages->by_address);
	pages->count = 0;
	pages->last = NULL;
}

void py_reader_begin(PyReader *reader, pid_t tid, const Snapshot *snapshot)
{
	reader->tid = tid;
	reader->snapshot = snapshot;
	forget_pages(reader->pages);
}

static void *key_of(uint64_t address)
{
	return GSIZE_TO_POINTER(address / PAGE_BYTES);
}

static Page *add_page(PyPages *pages, PlannedPage planned)
{
	if (pages->count == PAGES_MOST)
		forget_pages(pages);
	if (pages->count == pages->pool->len)
		g_ptr_array_add(pages->pool, g_new(Page, 1));
	Page *page = pages->pool->pdata[pages->count++];

	page->planned = planned;
	page->used = (Extent){ 0 };
	g_hash_table_insert(pages->by_address, key_of(planned.address), page);
	return page;
}

GArray *py_read_plan_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(PlannedPage));
}

void py_reader_fetch(PyReader *reader, const GArray *plan)
{
	struct iovec local[PLAN_PAGES_MOST], remote[PLAN_PAGES_MOST];
	size_t runs = 0;
	uint64_t run_end = 0;

	/* The kernel looks up each remote range anew, so neighbours are joined. */
	for (guint i = 0; i < plan->len; i++) {
		Page *page = add_page(reader->pages, g_array_index(plan, PlannedPage, i));
		Extent extent = page->planned.extent;
		uint64_t start = page->planned.address + extent.low;

		local[i] = (struct iovec){ page->bytes + extent.low, (size_t)extent.high - extent.low };
		if (runs == 0 || start != run_end)
			remote[runs++] = (struct iovec){ (void *)(uintptr_t)start, 0 };
		remote[runs - 1].iov_len += local[i].iov_len;
		run_end = start + local[i].iov_len;
	}
	ssize_t left = runs ? process_vm_readv(reader->tid, local, plan->len, remote, runs, 0) : 0;

	/* The call ends at the first page that has been unmapped. */
	for (guint i = 0; i < plan->len; i++) {
		left -= (ssize_t)local[i].iov_len;
		if (left < 0)
			((Page *)reader->pages->pool->pdata[i])->planned.extent = (Extent){ 0 };
	}
}

static void close_gaps(GArray *plan)
{
	for (guint i = 1; i < plan->len; i++) {
		PlannedPage *after = &g_array_index(plan, PlannedPage, i), *before = after - 1;

		if (after->address == before->address + PAGE_BYTES &&
		    PAGE_BYTES - before->extent.high + after->extent.low <= GAP_MOST_BYTES) {
			before->extent.high = PAGE_BYTES;
			after->extent.low = 0;
		}
	}
}

void py_reader_update_plan(const PyReader *reader, GArray *plan)
{
	bool is_sorted = true;

	g_array_set_size(plan, 0);
	for (guint i = 0; i < reader->pages->count && plan->len < PLAN_PAGES_MOST; i++) {
		const Page *page = reader->pages->pool->pdata[i];
		PlannedPage next = page->planned;

		if (page->used.high > 0)
			next = (PlannedPage){
				next.address,
				.extent = { page->used.low / GRAIN_BYTES * GRAIN_BYTES,
				            (uint16_t)(((page->used.high - 1) | (GRAIN_BYTES - 1)) + 1) }
			};
		else if (next.extent.high == 0 || ++next.idle_readings > IDLE_READINGS_MOST)
			continue;
		is_sorted =
		    is_sorted && (plan->len == 0 ||
		                  g_array_index(plan, PlannedPage, plan->len - 1).address < next.address);
		g_array_append_val(plan, next);
	}
	if (!is_sorted)
		g_array_sort(plan, address_search_compare);
	close_gaps(plan);
}

/* The page at `address`, with at least `wanted` of it fetched; or NULL. */
static const Page *get_page(PyReader *reader, uint64_t address, Extent wanted)
{
	PyPages *pages = reader->pages;
	Page *page = pages->last && pages->last->planned.address == address
	                 ? pages->last
	                 : g_hash_table_lookup(pages->by_address, key_of(address));

	pages->last = page = page ? page : add_page(pages, (PlannedPage){ .address = address });
	if (wanted.low < page->planned.extent.low || wanted.high > page->planned.extent.high) {
		if (!memory_read_all(reader->tid, address, page->bytes, PAGE_BYTES))
			return NULL;
		page->planned.extent = (Extent){ 0, PAGE_BYTES };
	}
	page->used.low = page->used.high ? MIN(page->used.low, wanted.low) : wanted.low;
	page->used.high = MAX(page->used.high, wanted.high);
	return page;
}

const uint8_t *py_reader_view(PyReader *reader, uint64_t address, uint8_t *spare, size_t size)
{
	const Snapshot *snapshot = reader->snapshot;
	uint64_t in_snapshot = snapshot ? address - snapshot->stack_address : 0;

	if (snapshot && in_snapshot < snapshot->stack_size &&
	    snapshot->stack_size - in_snapshot >= size)
		return snapshot->stack + in_snapshot;
	if (address < PAGE_BYTES)
		return NULL;
	for (size_t done = 0, part = 0; done < size; done += part) {
		uint16_t low = (address + done) % PAGE_BYTES;

		part = MIN(size - done, (size_t)PAGE_BYTES - low);
		const Page *page =
		    get_page(reader, address + done - low, (Extent){ low, (uint16_t)(low + part) });
		if (!page || part == size)
			return page ? page->bytes + low : NULL;
		memcpy(spare + done, page->bytes + low, part);
	}
	return spare;
}

bool py_read(PyReader *reader, uint64_t address, void *buffer, size_t size)
{
	const uint8_t *bytes = py_reader_view(reader, address, buffer, size);

	if (bytes && bytes != buffer)
		memcpy(buffer, bytes, size);
	return bytes || size == 0;
}

uint64_t py_read_word(PyReader *reader, uint64_t address)
{
	uint64_t word = 0;

	return py_read(reader, address, &word, sizeof word) ? word : 0;
}
