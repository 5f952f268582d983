#include "symbols/perf_map.h"

#include <unistd.h>

#include "module/address_search.h"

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

/* An entry that has an address between `first` and `last`, or NULL. */
static PerfMapEntry *entry_within(const PerfMap *map, uint64_t first, uint64_t last)
{
	GTreeNode *after = g_tree_upper_bound(map->entries, &last);
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(map->entries);
	PerfMapEntry *entry = node ? g_tree_node_key(node) : NULL;

	return entry && entry->end > first ? entry : NULL;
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
	for (PerfMapEntry *old = NULL; (old = entry_within(map, start, entry->end - 1));)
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

/* Anyone can write to /tmp, and maps stay there while process ids come round again. */
static const char *refusal_of(const ModuleProcess *process, const struct stat *file)
{
	if (file->st_uid != process->user && file->st_uid != 0)
		return "belongs to another user";
	if (file->st_mtim.tv_sec < process->start_s)
		return "is older than the process";
	return NULL;
}

static void refresh(PerfMap *map)
{
	int fd = map->module->process.own_pid > 0 ? module_open_path(map->module, map->path) : -1;
	struct stat file;
	if (fd < 0)
		return;

	map->refusal =
	    fstat(fd, &file) == 0 ? refusal_of(&map->module->process, &file) : "is unreadable";
	if (!map->refusal) {
		forget_if_rewritten(map, fd);
		while (map->consumed < file.st_size && read_chunk(map, fd))
			continue;
	}
	close(fd);
}

/* What follows V8's kind of code and its mark for the tier, or NULL if this is not V8's. */
static char *skip_v8_tier(char *name)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
		                                 "Eval:", "Script:",      "InterpretedFunction:" };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (g_str_has_prefix(name, kinds[i]))
			return name + strlen(kinds[i]) + strspn(name + strlen(kinds[i]), "~^+*'?");
	return NULL;
}

/* Cuts ":NUMBER" off the end of `text`. 0 if it is not there. */
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');
	guint64 number = 0;

	if (colon && g_ascii_string_to_unsigned(colon + 1, 10, 1, INT32_MAX, &number, NULL))
		*colon = '\0';
	return (uint32_t)number;
}

/* An ES module goes by its URL, which becomes its path in place. */
static char *script_path(char *script)
{
	if (!g_str_has_prefix(script, "file://"))
		return script;
	script += strlen("file://");
	g_autofree char *path = g_uri_unescape_segment(script, script + strcspn(script, "?#"), NULL);

	return path ? memcpy(script, path, strlen(path) + 1) : script;
}

/* "FUNCTION SCRIPT:LINE:COLUMN", where both the function and the script may have spaces. */
static SymbolFrame v8_frame(char *text)
{
	char *space = strstr(text, " file://");

	space = space ? space : strstr(text, " /");
	space = space ? space : strrchr(text, ' ');
	uint32_t last = space ? cut_number(space) : 0;
	SymbolFrame frame = { 0 };
	if (last > 0) {
		uint32_t line = cut_number(space);
		char *script = script_path(space + 1);
		*space = '\0';
		frame.declared_file = *script ? script : NULL;
		frame.declared_line = *script ? (line > 0 ? line : last) : 0;
		frame.declared_column = *script && line > 0 ? last : 0;
	}
	frame.function = *text ? text : "(anonymous)";
	return frame;
}

Symbol perf_map_resolve(PerfMap *map, uint64_t address)
{
	Symbol symbol = { .frames = &map->frame, .frame_count = 1, .provisional = true };

	refresh(map);
	const PerfMapEntry *entry = entry_within(map, address, address);
	map->frame = (SymbolFrame){ .function = map->module->path };
	if (!entry || !*entry->name)
		return symbol;
	g_free(map->name);
	map->name = g_strdup(entry->name);
	char *script_function = skip_v8_tier(map->name);
	map->frame =
	    script_function ? v8_frame(script_function) : (SymbolFrame){ .function = map->name };
	symbol.code_start = entry->start;
	symbol.code_end = entry->end;
	return symbol;
}

SymbolStatus perf_map_status(PerfMap *map)
{
	static const char hint[] =
	    "for names, have the runtime write a perf map: node --perf-basic-prof, python -X perf, "
	    "DOTNET_PerfMapEnabled=1, or java -XX:+PreserveFramePointer and jcmd PID Compiler.perfmap";

	refresh(map);
	g_clear_pointer(&map->warning, g_free);
	if (map->refusal)
		map->warning = g_strdup_printf("%s %s, and was not used", map->path, map->refusal);
	else if (map->damaged)
		map->warning = g_strdup_printf("%s is damaged; some names are missing", map->path);
	bool found = g_tree_nnodes(map->entries) > 0;
	return (SymbolStatus){ found ? "perf map" : "none", found ? "" : hint, map->warning };
}
