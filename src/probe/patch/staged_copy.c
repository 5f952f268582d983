#include "probe/patch/staged_copy.h"

#include <limits.h>
#include <unistd.h>

#include "os/memory.h"
#include "os/pagemap.h"

/* A copy is known by the first bytes of its pages. Once the search has read a number of pages, it
 * reads only one in each stride, which still finds any copy that would fill a huge page. */
enum {
	HEAD_BYTES = 32,
	MALLOC_OFFSET = 16, /* of a large block from the start of its page */
	STRIDE_BYTES = 64 * PAGE_BYTES,
	PAGES_ALL_READ = 2048,
	PAGES_AT_ONCE = IOV_MAX,
	PAGES_LISTED_MOST = 1 << 18,
};

/* A page of code, and the nearest jump. */
typedef struct {
	uint64_t address;
	const AreaPatch *jump;
} CodePage;

typedef struct {
	const Instrumentation *process;
	pid_t tid;
	GHashTable *by_head; /* CodePage; NULL until it is needed */
	size_t pages_listed, pages_read;
} CopySearch;

/* Reads the page from the file, since the process may have cleared its own. The jumps from `jump`
 * to `end` are the page's own, if it has any. */
static void add_page(GHashTable *by_head, const StubArea *stubs, uint64_t page,
                     const AreaPatch *jump, const AreaPatch *end)
{
	const ElfFile *file = stubs->plan->module->elf;
	const Elf64_Phdr *segment = elf_file_segment(file, jump->address - stubs->bias);
	uint8_t head[HEAD_BYTES + PATCH_BYTES_MAX];

	if (!segment ||
	    pread(file->fd, head, HEAD_BYTES,
	          (off_t)(page - stubs->bias - segment->p_vaddr + segment->p_offset)) != HEAD_BYTES)
		return;
	for (const AreaPatch *own = jump; own < end && own->address - page < HEAD_BYTES; own++)
		memcpy(head + (own->address - page), own->after, own->size);
	g_autoptr(GBytes) key = g_bytes_new(head, HEAD_BYTES);

	/* Pages can start alike. One that has a jump of its own tells more. */
	if (jump->address - page < PAGE_BYTES || !g_hash_table_contains(by_head, key))
		g_hash_table_insert(by_head, g_bytes_ref(key),
		                    g_memdup2(&(CodePage){ page, jump }, sizeof(CodePage)));
}

/* Adds each page that is within a stride of some jump, with the nearest. */
static void add_pages(GHashTable *by_head, const StubArea *stubs)
{
	const AreaPatch *jumps = (const void *)stubs->patches->data;
	guint count = stubs->patches->len;
	uint64_t page = 0;

	for (guint i = 0, next = 0; i < count; i = next) {
		uint64_t own = jumps[i].address / PAGE_BYTES * PAGE_BYTES, last = own + STRIDE_BYTES;

		while (next < count && jumps[next].address < own + PAGE_BYTES)
			next++;
		if (next < count)
			last = MIN(last, (own + jumps[next].address - PAGE_BYTES) / 2);
		for (page = MAX(page, own - MIN(own, STRIDE_BYTES)); page <= last; page += PAGE_BYTES)
			add_page(by_head, stubs, page, &jumps[i], &jumps[next]);
	}
}

static GHashTable *index_pages(const Instrumentation *process)
{
	GHashTable *by_head =
	    g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);

	for (guint i = 0; i < process->stub_areas->len; i++)
		add_pages(by_head, &g_array_index(process->stub_areas, StubArea, i));
	return by_head;
}

/* `head` was read at `address`. */
static bool is_copied_page(const CopySearch *search, uint64_t address, const uint8_t *head)
{
	g_autoptr(GBytes) key = g_bytes_new_static(head, HEAD_BYTES);
	const CodePage *page = g_hash_table_lookup(search->by_head, key);
	uint8_t bytes[PATCH_BYTES_MAX];

	return page &&
	       memory_read_all(search->tid, address + (page->jump->address - page->address), bytes,
	                       page->jump->size) &&
	       memcmp(bytes, page->jump->after, page->jump->size) == 0;
}

static bool is_worth_reading(const CopySearch *search, uint64_t page, uint64_t flags)
{
	return flags & PAGEMAP_PRESENT &&
	       (search->pages_read < PAGES_ALL_READ || page % STRIDE_BYTES == 0) &&
	       !maps_find_data(search->process->first_maps, page);
}

static bool search_pages(CopySearch *search, uint64_t start, size_t count)
{
	uint64_t flags[PAGES_AT_ONCE];
	struct iovec pages[PAGES_AT_ONCE];
	uint8_t heads[PAGES_AT_ONCE][MALLOC_OFFSET + HEAD_BYTES];
	size_t wanted = 0;

	search->pages_listed += count;
	if (!pagemap_read(search->tid, start, flags, count))
		return false;
	for (uint64_t i = 0, page = start; i < count; i++, page += PAGE_BYTES)
		if (is_worth_reading(search, page, flags[i]))
			pages[wanted++] = (struct iovec){ (void *)(uintptr_t)page, sizeof *heads };
	ssize_t size =
	    process_vm_readv(search->tid, &(struct iovec){ heads, sizeof heads }, 1, pages, wanted, 0);

	search->pages_read += wanted;
	for (size_t i = 0; i < MIN(wanted, (size_t)MAX(size, 0) / sizeof *heads); i++) {
		uint64_t page = (uintptr_t)pages[i].iov_base;

		if (!search->by_head)
			search->by_head = index_pages(search->process);
		if (is_copied_page(search, page, heads[i]) ||
		    is_copied_page(search, page + MALLOC_OFFSET, heads[i] + MALLOC_OFFSET))
			return true;
	}
	return false;
}

/* A huge mapping is mostly a runtime's reserve, and would use up the search. */
static bool may_hold_copy(const CopySearch *search, const MapsLine *line)
{
	const DataMapping *old = maps_find_data(search->process->first_maps, line->start);

	return line->readable && (line->inode == 0 || maps_line_is_unlinked(line)) &&
	       !g_str_has_prefix(line->path, "[v") &&
	       line->end - line->start <= (uint64_t)PAGES_LISTED_MOST / 2 * PAGE_BYTES &&
	       !(old && old->end >= line->end);
}

static bool search_mapping(CopySearch *search, const MapsLine *line)
{
	for (uint64_t start = line->start;
	     start < line->end && search->pages_listed < PAGES_LISTED_MOST;
	     start += (uint64_t)PAGES_AT_ONCE * PAGE_BYTES)
		if (search_pages(search, start, MIN((line->end - start) / PAGE_BYTES, PAGES_AT_ONCE)))
			return true;
	return false;
}

/* The kernel maps downwards, so in this order the newest mappings come early. */
bool staged_copy_exists(const Instrumentation *process, const StopWorld *world)
{
	CopySearch search = { process, hooks_any_thread(hooks_session(world), world->pid), NULL, 0, 0 };
	g_autofree char *text = maps_text(search.tid);
	g_autoptr(GArray) lines = maps_parse(text);
	bool is_found = false;

	for (guint i = 0; i < lines->len && !is_found; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		is_found = may_hold_copy(&search, line) && search_mapping(&search, line);
	}
	g_clear_pointer(&search.by_head, g_hash_table_unref);
	return is_found;
}
