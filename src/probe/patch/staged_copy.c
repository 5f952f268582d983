#include "probe/patch/staged_copy.h"

#include <limits.h>
#include <unistd.h>

#include "os/memory.h"
#include "os/pagemap.h"

enum {
	HEAD_BYTES = 32,
	MALLOC_OFFSET = 16, /* of a large block from the start of its page */
	PAGES_AT_ONCE = IOV_MAX,
	MAPPING_MAX_BYTES = 1 << 30,
	PAGES_LISTED_MOST = 1 << 20,
	PAGES_READ_MOST = 1 << 16,
};

typedef struct {
	const Instrumentation *process;
	pid_t tid;
	GHashTable
	    *jumps; /* the first bytes of each page that had jumps, to one of those AreaPatches */
	int64_t pages_to_list, pages_to_read;
} CopySearch;

/* The page of patches[first] is read from the file, since the process may have cleared its own. */
static void add_page(GHashTable *jumps, const StubArea *stubs, guint first)
{
	const AreaPatch *patches = (const void *)stubs->patches->data;
	const ElfFile *file = stubs->plan->module->elf;
	const Elf64_Phdr *segment = elf_file_segment(file, patches[first].address - stubs->bias);
	uint64_t page = patches[first].address / PAGE_BYTES * PAGE_BYTES;
	uint8_t head[HEAD_BYTES + PATCH_BYTES_MAX];

	if (!segment ||
	    pread(file->fd, head, HEAD_BYTES,
	          (off_t)(page - stubs->bias - segment->p_vaddr + segment->p_offset)) != HEAD_BYTES)
		return;
	for (guint i = first; i < stubs->patches->len && patches[i].address < page + HEAD_BYTES; i++)
		memcpy(head + (patches[i].address - page), patches[i].after, patches[i].size);
	g_hash_table_insert(jumps, g_bytes_new(head, HEAD_BYTES), (void *)(uintptr_t)&patches[first]);
}

static GHashTable *index_jumps(const Instrumentation *process)
{
	GHashTable *jumps =
	    g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);

	for (guint i = 0; i < process->stub_areas->len; i++) {
		const StubArea *stubs = &g_array_index(process->stub_areas, StubArea, i);
		uint64_t last_page = 0;

		for (guint k = 0; k < stubs->patches->len; k++) {
			uint64_t page = g_array_index(stubs->patches, AreaPatch, k).address / PAGE_BYTES;
			if (page != last_page)
				add_page(jumps, stubs, k);
			last_page = page;
		}
	}
	return jumps;
}

/* `head` was read at `address`. */
static bool is_copied_page(const CopySearch *search, uint64_t address, const uint8_t *head)
{
	g_autoptr(GBytes) key = g_bytes_new_static(head, HEAD_BYTES);
	const AreaPatch *jump = g_hash_table_lookup(search->jumps, key);
	uint8_t bytes[PATCH_BYTES_MAX];

	return jump &&
	       memory_read_all(search->tid, address + jump->address % PAGE_BYTES, bytes, jump->size) &&
	       memcmp(bytes, jump->after, jump->size) == 0;
}

static bool search_pages(CopySearch *search, uint64_t start, size_t count)
{
	uint64_t flags[PAGES_AT_ONCE];
	struct iovec pages[PAGES_AT_ONCE];
	uint8_t heads[PAGES_AT_ONCE][MALLOC_OFFSET + HEAD_BYTES];
	size_t wanted = 0;

	search->pages_to_list -= (int64_t)count;
	if (!pagemap_read(search->tid, start, flags, count))
		return false;
	for (uint64_t i = 0, page = start; i < count; i++, page += PAGE_BYTES)
		if (flags[i] & PAGEMAP_PRESENT && !maps_find_data(search->process->first_maps, page))
			pages[wanted++] = (struct iovec){ (void *)(uintptr_t)page, sizeof *heads };
	ssize_t size =
	    process_vm_readv(search->tid, &(struct iovec){ heads, sizeof heads }, 1, pages, wanted, 0);

	search->pages_to_read -= (int64_t)wanted;
	for (size_t i = 0; i < (size_t)MAX(size, 0) / sizeof *heads; i++) {
		uint64_t page = (uintptr_t)pages[i].iov_base;

		if (!search->jumps)
			search->jumps = index_jumps(search->process);
		if (is_copied_page(search, page, heads[i]) ||
		    is_copied_page(search, page + MALLOC_OFFSET, heads[i] + MALLOC_OFFSET))
			return true;
	}
	return false;
}

static bool may_hold_copy(const CopySearch *search, const MapsLine *line)
{
	const DataMapping *old = maps_find_data(search->process->first_maps, line->start);

	return line->readable && (line->inode == 0 || maps_line_is_unlinked(line)) &&
	       !g_str_has_prefix(line->path, "[v") && line->end - line->start <= MAPPING_MAX_BYTES &&
	       !(old && old->end >= line->end);
}

static bool search_mapping(CopySearch *search, const MapsLine *line)
{
	for (uint64_t start = line->start;
	     start < line->end && search->pages_to_list > 0 && search->pages_to_read > 0;
	     start += (uint64_t)PAGES_AT_ONCE * PAGE_BYTES)
		if (search_pages(search, start, MIN((line->end - start) / PAGE_BYTES, PAGES_AT_ONCE)))
			return true;
	return false;
}

/* The kernel maps downwards, so in this order the newest mappings come early. */
bool staged_copy_exists(const Instrumentation *process, const StopWorld *world)
{
	CopySearch search = { process, hooks_any_thread(hooks_session(world), world->pid), NULL,
		                  PAGES_LISTED_MOST, PAGES_READ_MOST };
	g_autofree char *text = maps_text(search.tid);
	g_autoptr(GArray) lines = maps_parse(text);
	bool is_found = false;

	for (guint i = 0; i < lines->len && !is_found; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		is_found = may_hold_copy(&search, line) && search_mapping(&search, line);
	}
	g_clear_pointer(&search.jumps, g_hash_table_unref);
	return is_found;
}
