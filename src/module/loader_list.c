#include "module/loader_list.h"

#include <limits.h>
#include <link.h>

#include "module/address_search.h"
#include "module/loader.h"
#include "os/memory.h"

enum { LINKS_MOST = 8192, NAMESPACES_MOST = 16, DYNAMIC_ENTRIES_MOST = 128, NOTES_BYTES = 1024 };

typedef struct {
	ModuleSet *modules;
	pid_t tid;
	const GArray *lines;
	GArray *files;
} ListScan;

void loaded_files_add(GArray *files, LoadedFile file)
{
	for (guint i = 0; i < files->len; i++)
		if (memcmp(&g_array_index(files, LoadedFile, i), &file, sizeof file) == 0)
			return;
	if (file.module && file.module->elf)
		g_array_append_val(files, file);
}

/* The run-time address of the file's dynamic section, or 0. */
static uint64_t dynamic_address(LoadedFile file)
{
	const Elf64_Phdr *segment = file.module && file.module->elf
	                                ? elf_file_segment_of_type(file.module->elf, PT_DYNAMIC)
	                                : NULL;

	return segment ? file.bias + segment->p_vaddr : 0;
}

static LoadedFile find_program(const ListScan *scan)
{
	g_autofree char *link = procfs_program_link(scan->tid);
	Module *module = module_set_adopt(scan->modules, scan->tid, elf_file_open(link));
	uint64_t entry = procfs_auxiliary_value(scan->tid, AT_ENTRY);

	return module && entry ? (LoadedFile){ module, entry - module->elf->entry } : (LoadedFile){ 0 };
}

/* The loader fills in the program's DT_DEBUG. It has none if it was itself run as the program. */
static uint64_t find_debug_address(pid_t tid, LoadedFile program)
{
	Loader loader;
	Elf64_Dyn entries[DYNAMIC_ENTRIES_MOST];
	size_t count =
	    memory_read(tid, dynamic_address(program), entries, sizeof entries) / sizeof *entries;

	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
		if (entries[i].d_tag == DT_DEBUG)
			return entries[i].d_un.d_ptr;
	return program.module && loader_init(&loader, program.module->elf, program.bias)
	           ? loader_debug_address(&loader, tid)
	           : 0;
}

/* A path may lead to another build by now, whose code is partly the same. */
static bool has_loaded_build_id(pid_t tid, const ElfFile *file, uint64_t bias)
{
	bool has_notes = false;

	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		if (segment->p_type != PT_NOTE)
			continue;
		uint8_t loaded[NOTES_BYTES];
		g_autoptr(GBytes) stored =
		    elf_file_image(file, segment->p_vaddr, MIN(segment->p_filesz, sizeof loaded));
		size_t size = stored ? g_bytes_get_size(stored) : 0;

		if (!stored || !memory_read_all(tid, bias + segment->p_vaddr, loaded, size) ||
		    memcmp(loaded, g_bytes_get_data(stored, NULL), size) != 0)
			return false;
		has_notes = true;
	}
	return has_notes && file->build_id;
}

static Module *open_by_name(const ListScan *scan, const struct link_map *link)
{
	char name[PATH_MAX] = "";

	memory_read(scan->tid, (uintptr_t)link->l_name, name, sizeof name - 1);
	/* These links lead into a container too. Whatever they reach must have the right build id. */
	g_autofree char *path =
	    g_strdup_printf("/proc/%d/%s/%s", scan->tid, *name == '/' ? "root" : "cwd", name);
	g_autoptr(ElfFile) file = elf_file_open(path);

	return file && has_loaded_build_id(scan->tid, file, link->l_addr)
	           ? module_set_adopt(scan->modules, scan->tid, g_steal_pointer(&file))
	           : NULL;
}

/* The mapping that holds the dynamic section is the surest way to the file, if it is still one. */
static Module *open_by_mapping(const ListScan *scan, const struct link_map *link)
{
	const GArray *lines = scan->lines;
	const MapsLine *line = address_search_range(lines, (uintptr_t)link->l_ld);
	Module *module = line ? module_set_resolve(scan->modules, scan->tid, lines,
	                                           (size_t)(line - &g_array_index(lines, MapsLine, 0)))
	                      : NULL;

	return module && module_has_text(module) ? module : NULL;
}

static void add_link(const ListScan *scan, const struct link_map *link)
{
	for (guint i = 0; i < scan->files->len; i++) {
		LoadedFile known = g_array_index(scan->files, LoadedFile, i);
		if (known.bias == link->l_addr && dynamic_address(known) == (uintptr_t)link->l_ld)
			return;
	}
	LoadedFile file = { open_by_mapping(scan, link), link->l_addr };

	file.module = file.module ? file.module : open_by_name(scan, link);
	if (dynamic_address(file) == (uintptr_t)link->l_ld)
		loaded_files_add(scan->files, file);
}

/* From version 2, a pointer to the next namespace's list follows a struct r_debug. */
static void add_namespaces(const ListScan *scan, uint64_t address)
{
	struct r_debug debug;
	struct link_map link;
	int links = 0;

	for (int i = 0;
	     i < NAMESPACES_MOST && memory_read_all(scan->tid, address, &debug, sizeof debug); i++) {
		for (link.l_next = debug.r_map;
		     links++ < LINKS_MOST &&
		     memory_read_all(scan->tid, (uintptr_t)link.l_next, &link, sizeof link);)
			add_link(scan, &link);
		if (debug.r_version < 2 ||
		    !memory_read_all(scan->tid, address + sizeof debug, &address, sizeof address))
			break;
	}
}

void loader_list_read(LoaderList *list, ModuleSet *modules, pid_t tid, const GArray *lines,
                      GArray *files)
{
	const ListScan scan = { modules, tid, lines, files };

	if (!list->program.module)
		list->program = find_program(&scan);
	if (!list->debug_address)
		list->debug_address = find_debug_address(tid, list->program);
	loaded_files_add(files, list->program);
	add_namespaces(&scan, list->debug_address);
}
