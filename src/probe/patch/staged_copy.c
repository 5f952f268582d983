#include "probe/patch/staged_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include "os/pagemap.h"

/* A copy is known by one grain of each page of the code. Once a search has read a number of pages,
 * it reads only one in each stride, which still finds any copy that would fill a huge page. */
enum {
	GRAIN_BYTES = 16, /* any buffer is aligned to this */
	STRIDE_PAGES = 256,
	STRIDE_BYTES = STRIDE_PAGES * PAGE_BYTES,
	PAGES_ALL_READ = 512,
	NEW_PAGES_MOST = 1 << 18,
	OLD_PAGES_MOST = 2048,
	FILE_PAGES_MOST = 1 << 16,
	DESCRIPTORS_MOST = 256,
};

typedef struct {
	uint64_t words[GRAIN_BYTES / WORD_BYTES];
	uint64_t address;
	const AreaPatch *jump; /* the nearest */
} Grain;

typedef struct {
	GHashTable *grains; /* by their bytes */
	pid_t tid;
	int fd; /* of the process's memory, or of a memfd */
	size_t pages_left, pages_read;
} CopySearch;

static guint grain_hash(const void *grain)
{
	const uint64_t *words = grain;

	return (guint)((words[0] ^ words[1] * 3) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean grain_equal(const void *a, const void *b)
{
	return memcmp(a, b, GRAIN_BYTES) == 0;
}

/* Such as padding or cleared memory, which would be found everywhere. */
static bool is_uniform(const uint64_t *words)
{
	return words[0] == words[1];
}

/* Reads the file, since the process may have cleared its own code. The jumps from `jump` to `end`
 * are the page's own if it has any, and then its grain is the one in which the first begins. */
static void add_page(GHashTable *grains, const StubArea *stubs, uint64_t page,
                     const AreaPatch *jump, const AreaPatch *end)
{
	const ElfFile *file = stubs->plan->module->elf;
	const Elf64_Phdr *segment = elf_file_segment(file, jump->address - stubs->bias);
	bool has_jump = jump->address - page < PAGE_BYTES;
	Grain grain = { .address = has_jump ? jump->address / GRAIN_BYTES * GRAIN_BYTES : page,
		            .jump = jump };
	uint8_t bytes[GRAIN_BYTES + PATCH_BYTES_MAX];

	if (!segment || pread(file->fd, bytes, GRAIN_BYTES,
	                      (off_t)(grain.address - stubs->bias - segment->p_vaddr +
	                              segment->p_offset)) != GRAIN_BYTES)
		return;
	for (const AreaPatch *own = jump; own < end && own->address - grain.address < GRAIN_BYTES;
	     own++)
		memcpy(bytes + (own->address - grain.address), own->after, own->size);
	memcpy(grain.words, bytes, GRAIN_BYTES);
	if (!is_uniform(grain.words))
		g_hash_table_add(grains, g_memdup2(&grain, sizeof grain));
}

/* Adds each page that is within a stride of some jump, with the nearest. */
static void add_pages(GHashTable *grains, const StubArea *stubs)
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
			add_page(grains, stubs, page, &jumps[i], &jumps[next]);
	}
}

/* `grain` was found at `position`. A copy that was made from the file has no jumps. */
static bool has_its_jump(const CopySearch *search, const Grain *grain, uint64_t position)
{
	const AreaPatch *jump = grain->jump;
	uint8_t bytes[PATCH_BYTES_MAX];

	return pread(search->fd, bytes, jump->size,
	             (off_t)(position + jump->address - grain->address)) == jump->size &&
	       memcmp(bytes, jump->after, jump->size) == 0;
}

static bool search_page(CopySearch *search, uint64_t page)
{
	uint64_t words[PAGE_BYTES / WORD_BYTES];

	if (search->pages_read >= PAGES_ALL_READ && page % STRIDE_BYTES != 0)
		return false;
	ssize_t size = pread(search->fd, words, sizeof words, (off_t)page);

	search->pages_read++;
	for (ssize_t at = 0; at + GRAIN_BYTES <= size; at += GRAIN_BYTES) {
		const uint64_t *own = words + at / WORD_BYTES;
		const Grain *grain = is_uniform(own) ? NULL : g_hash_table_lookup(search->grains, own);
		if (grain && has_its_jump(search, grain, page + (uint64_t)at))
			return true;
	}
	return false;
}

/* Takes pages from the search's budget. Returns how many it got. */
static size_t take_pages(CopySearch *search, uint64_t bytes)
{
	size_t count = MIN((bytes + PAGE_BYTES - 1) / PAGE_BYTES, search->pages_left);

	search->pages_left -= count;
	return count;
}

/* Reads only pages that are present, so that none is brought in. */
static bool search_mapping(CopySearch *search, const MapsLine *line)
{
	size_t count = take_pages(search, line->end - line->start);
	g_autofree uint64_t *flags = g_new(uint64_t, count);

	if (count == 0 || !pagemap_read(search->tid, line->start, flags, count))
		return false;
	for (size_t i = 0; i < count; i++)
		if (flags[i] & PAGEMAP_PRESENT && search_page(search, line->start + i * PAGE_BYTES))
			return true;
	return false;
}

/* A huge mapping is mostly a runtime's reserve, and would use up the search. The stack keeps scraps
 * of whatever has passed through the registers. */
static bool may_hold_copy(const MapsLine *line)
{
	return line->readable && !g_str_has_prefix(line->path, "[v") &&
	       strcmp(line->path, "[stack]") != 0 &&
	       (line->inode == 0 || maps_line_is_unlinked(line) || (line->writable && !line->shared)) &&
	       line->end - line->start <= (uint64_t)NEW_PAGES_MOST / 2 * PAGE_BYTES;
}

/* Searches what has been mapped since `first`, or else the rest. The lowest addresses come first:
 * the program's variables, its heap, and then the newest mappings. */
static bool search_memory(CopySearch search, const GArray *lines, const Maps *first, bool is_new)
{
	search.pages_left = is_new ? NEW_PAGES_MOST : OLD_PAGES_MOST;
	for (guint i = 0; i < lines->len; i++) {
		MapsLine line = g_array_index(lines, MapsLine, i);
		const DataMapping *old = maps_find_data(first, line.start);
		uint64_t old_end = old ? MIN(old->end, line.end) : line.start;

		*(is_new ? &line.start : &line.end) = old_end;
		if (may_hold_copy(&line) && search_mapping(&search, &line))
			return true;
	}
	return false;
}

static bool is_mapped_as_code(const struct stat *file, const GArray *lines)
{
	for (guint i = 0; i < lines->len; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		if (line->executable && line->inode == file->st_ino && line->device == file->st_dev)
			return true;
	}
	return false;
}

static bool search_file(CopySearch *search, const GArray *lines)
{
	struct stat file;

	if (fstat(search->fd, &file) != 0 || is_mapped_as_code(&file, lines))
		return false;
	for (size_t i = 0, count = take_pages(search, (uint64_t)file.st_size); i < count; i++)
		if (search_page(search, i * PAGE_BYTES))
			return true;
	return false;
}

/* No other file is opened: the stopped process may be the one that serves it. */
static bool search_memfds(CopySearch search, const GArray *lines)
{
	bool is_found = false;

	search.pages_left = FILE_PAGES_MOST;
	for (int i = 0; i < DESCRIPTORS_MOST && !is_found; i++) {
		g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", search.tid, i);
		g_autofree char *path = g_file_read_link(link, NULL);
		if (!path || !g_str_has_prefix(path, "/memfd:") ||
		    (search.fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
			continue;
		is_found = search_file(&search, lines);
		close(search.fd);
	}
	return is_found;
}

bool staged_copy_exists(const Instrumentation *process, const StopWorld *world)
{
	const WorldThread *caller = stop_world_caller(world);
	if (!caller) /* then nothing can be unmapped either */
		return false;
	g_autoptr(GHashTable) grains = g_hash_table_new_full(grain_hash, grain_equal, g_free, NULL);
	g_autofree char *text = maps_text(caller->tid);
	g_autoptr(GArray) lines = maps_parse(text);
	CopySearch search = { grains, caller->tid, world->memory_fd, 0, 0 };

	for (guint i = 0; i < process->stub_areas->len; i++)
		if (!g_array_index(process->stub_areas, StubArea, i).plan->is_compiled) /* it never moves */
			add_pages(grains, &g_array_index(process->stub_areas, StubArea, i));
	return search_memory(search, lines, process->first_maps, true) ||
	       search_memory(search, lines, process->first_maps, false) || search_memfds(search, lines);
}
