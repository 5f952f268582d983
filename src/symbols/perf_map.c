#include "symbols/perf_map.h"

#include <unistd.h>

#include "module/address_search.h"
#include "symbols/jit_symbols.h"

enum { CHUNK_BYTES = 1 << 16, TAIL_BYTES = 128, MAP_MAX_BYTES = 1 << 30 };

typedef struct {
	uint64_t start;
	uint64_t end;
	char name[];
} PerfMapEntry;

struct PerfMap {
	const Module *module;
	char *path;
	GTree *entries; /* a set of PerfMapEntry that do not overlap, by address */
	off_t consumed; /* up to the end of a line */
	GString *tail;  /* the bytes before `consumed`: while they match, the file has only grown */
	const char *refusal;
	bool damaged;

	SymbolFrame frame; /* what follows holds the latest results */
	char *name;
	char *warning;
};

static int compare_entries(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return address_search_compare(a, b);
}

PerfMap *perf_map_new(const Module *module)
{
	PerfMap *map = g_new0(PerfMap, 1);

	map->module = module;
	map->path = g_strdup_printf("/tmp/perf-%d.map", module->process.own_pid);
	map->entries = g_tree_new_full(compare_entries, NULL, g_free, NULL);
	map->tail = g_string_new(NULL);
	return map;
}

void perf_map_free(PerfMap *map)
{
	if (!map)
		return;
	g_free(map->name);
	g_free(map->warning);
	g_string_free(map->tail, TRUE);
	g_tree_unref(map->entries);
	g_free(map->path);
	g_free(map);
}

static bool take_hexadecimal(char **text, uint64_t *number)
{
	char *start = *text;

	*number = g_ascii_strtoull(start, text, 16);
	return g_ascii_isxdigit(*start) && *(*text)++ == ' ';
}

/* START SIZE NAME. New code replaces all that it overlaps, since that must have been freed. */
static bool add_line(PerfMap *map, char *line)
{
	uint64_t start = 0, size = 0;
	if (!take_hexadecimal(&line, &start) || !take_hexadecimal(&line, &size) || start + size < start)
		return false;
	if (size == 0)
		return true;
	size_t name_size = strlen(g_strstrip(line)) + 1;
	PerfMapEntry *entry = g_malloc(sizeof *entry + name_size);

	entry->start = start;
	entry->end = start + size;
	memcpy(entry->name, line, name_size);
	for (PerfMapEntry *old = NULL;
	     (old = address_search_tree(map->entries, start, entry->end - 1));)
		g_tree_remove(map->entries, old);
	g_tree_insert(map->entries, entry, NULL);
	return true;
}

/* False at the end of the file. A last line without its newline is still being written. */
static bool read_chunk(PerfMap *map, int fd)
{
	g_autofree char *chunk = g_malloc(CHUNK_BYTES);
	ssize_t count = pread(fd, chunk, CHUNK_BYTES, map->consumed);
	const char *last = count > 0 ? memrchr(chunk, '\n', (size_t)count) : NULL;
	if (!last || map->consumed > MAP_MAX_BYTES) {
		map->damaged |= last || count == CHUNK_BYTES;
		return false;
	}
	size_t size = (size_t)(last + 1 - chunk), kept = MIN(size, TAIL_BYTES);

	g_string_append_len(g_string_truncate(map->tail, 0), last + 1 - kept, (gssize)kept);
	map->consumed += (off_t)size;
	for (char *line = chunk, *end = NULL; line <= last; line = end + 1) {
		end = rawmemchr(line, '\n');
		*end = '\0';
		map->damaged |= line != end && !add_line(map, line);
	}
	return true;
}

/* Some runtimes write the whole map anew each time. */
static void forget_if_rewritten(PerfMap *map, int fd)
{
	char tail[TAIL_BYTES];
	ssize_t size = (ssize_t)map->tail->len;

	if (pread(fd, tail, map->tail->len, map->consumed - size) == size &&
	    memcmp(tail, map->tail->str, map->tail->len) == 0)
		return;
	g_tree_remove_all(map->entries);
	g_string_truncate(map->tail, 0);
	map->consumed = 0;
	map->damaged = false;
}

static void refresh(PerfMap *map)
{
	int fd = map->module->process.own_pid > 0 ? module_open_path(map->module, map->path) : -1;
	struct stat file;
	if (fd < 0)
		return;

	map->refusal = fstat(fd, &file) == 0 ? module_process_refusal(&map->module->process, &file)
	                                     : "is unreadable";
	if (!map->refusal) {
		forget_if_rewritten(map, fd);
		while (map->consumed < file.st_size && read_chunk(map, fd))
			continue;
	}
	close(fd);
}

Symbol perf_map_resolve(PerfMap *map, uint64_t address)
{
	Symbol symbol = { .frames = &map->frame, .frame_count = 1, .provisional = true };

	refresh(map);
	const PerfMapEntry *entry = address_search_tree(map->entries, address, address);
	map->frame = (SymbolFrame){ .function = map->module->path };
	if (!entry || !*entry->name)
		return symbol;
	g_free(map->name);
	map->name = g_strdup(entry->name);
	map->frame = jit_name_frame(map->name);
	symbol.code_start = entry->start;
	symbol.code_end = entry->end;
	return symbol;
}

SymbolStatus perf_map_status(PerfMap *map)
{
	refresh(map);
	g_clear_pointer(&map->warning, g_free);
	if (map->refusal)
		map->warning = g_strdup_printf("%s %s, and was not used", map->path, map->refusal);
	else if (map->damaged)
		map->warning = g_strdup_printf("%s is damaged; some names are missing", map->path);
	bool found = g_tree_nnodes(map->entries) > 0;
	return (SymbolStatus){ found ? "perf map" : "none", found ? "" : NULL, map->warning };
}
