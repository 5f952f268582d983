#include "module/loader.h"

#include <link.h>

#include "os/memory.h"
#include "os/proc_maps.h"
#include "os/procfs.h"

bool loader_has_name(const char *name)
{
	return g_str_has_prefix(name, "ld-") || g_str_has_prefix(name, "ld.so");
}

/* Programs can have these variables too. But a dynamic one names its loader, and a static one
 * exports nothing. */
bool loader_init(Loader *loader, const ElfFile *file, uint64_t bias)
{
	const ElfSection *exports = file ? elf_file_section(file, ".dynsym") : NULL;
	if (!exports || exports->header.sh_size <= sizeof(Elf64_Sym) ||
	    elf_file_segment_of_type(file, PT_INTERP))
		return false;
	uint64_t glibc = elf_file_find_variable(file, "_r_debug");
	uint64_t address = glibc ? glibc : elf_file_find_variable(file, "_dl_debug_addr");

	*loader = (Loader){ address + bias, .is_musl = !glibc };
	return address != 0;
}

uint64_t loader_debug_address(const Loader *loader, pid_t tid)
{
	uint64_t address = loader->variable;

	return !loader->is_musl || memory_read_all(tid, address, &address, sizeof address) ? address
	                                                                                   : 0;
}

/* False until the loader has set it up. */
static bool read_debug(const Loader *loader, pid_t tid, struct r_debug *debug)
{
	return memory_read_all(tid, loader_debug_address(loader, tid), debug, sizeof *debug) &&
	       debug->r_version > 0;
}

/* musl calls the hook once, when it is done. glibc also calls it for the program, if it maps that,
 * and before it begins, for the libraries of LD_AUDIT. */
bool loader_has_finished(Loader *loader, pid_t tid)
{
	struct r_debug debug;

	if (loader->is_musl || !read_debug(loader, tid, &debug))
		return loader->is_musl;
	loader->has_begun |= debug.r_state == RT_ADD;
	return loader->has_begun && debug.r_state == RT_CONSISTENT;
}

bool loader_is_unloading(const Loader *loader, pid_t tid)
{
	struct r_debug debug;

	return read_debug(loader, tid, &debug) && debug.r_state == RT_DELETE;
}

/* The program is the first in the loader's list, which gives the address of its dynamic section. */
static char *read_program_path(const Loader *loader, pid_t tid)
{
	struct r_debug debug;
	struct link_map first;

	if (!read_debug(loader, tid, &debug) ||
	    !memory_read_all(tid, (uintptr_t)debug.r_map, &first, sizeof first))
		return NULL;
	g_autofree char *text = maps_text(tid);
	g_autoptr(GArray) lines = maps_parse(text);

	for (guint i = 0; i < lines->len; i++) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		if ((uintptr_t)first.l_ld - line->start < line->end - line->start && line->inode != 0)
			return g_strdup(line->path);
	}
	return NULL;
}

bool loader_find_program(pid_t tid, char **path)
{
	if (procfs_auxiliary_value(tid, AT_BASE) != 0) /* where the kernel has put a loader */
		return false;
	g_autofree char *link = procfs_program_link(tid);
	g_autoptr(ElfFile) file = elf_file_open(link);
	Loader loader;

	if (!file || !loader_init(&loader, file, procfs_auxiliary_value(tid, AT_ENTRY) - file->entry))
		return false;
	*path = read_program_path(&loader, tid);
	return true;
}
