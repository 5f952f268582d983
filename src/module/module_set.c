#include "module/module_set.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <zlib.h>

#include "module/jitdump_files.h"
#include "os/clock.h"
#include "os/memory.h"
#include "profile/layer.h"

#define PROBE_NAME "[probe]"

enum { HEADER_BYTES = 1024, IMAGE_MAX_BYTES = 256 << 20, JIT_OBJECTS_MOST = 8192 };

struct ModuleSet {
	const char *const *debug_directories;
	Module *transitions[TRANSITION_COUNT];
	Module *kernel;
	int jit_objects; /* and agents */
	const char *shortage;
	GPtrArray *modules;
	GAsyncQueue *found_objects; /* kept apart, since any thread adds them */
	_Atomic uint32_t next_index;
	GHashTable *by_identity;
	GHashTable *roots; /* a root directory's identity to its Root */
};

/* Files are read some time after the samples that lead to them. When the last process of a mount
 * namespace exits, its mounts go, and uncover other files of the same names. So it is kept open. */
typedef struct {
	int directory_fd, mounts_fd;
} Root;

static void root_free(void *data)
{
	Root *root = data;

	close(root->directory_fd);
	if (root->mounts_fd >= 0)
		close(root->mounts_fd);
	g_free(root);
}

ModuleSet *module_set_new(const char *const *debug_directories)
{
	ModuleSet *set = g_new0(ModuleSet, 1);

	set->debug_directories = debug_directories;
	set->modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free);
	set->found_objects = g_async_queue_new_full((GDestroyNotify)module_free);
	set->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	set->roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, root_free);
	return set;
}

void module_set_free(ModuleSet *set)
{
	if (!set)
		return;
	g_hash_table_unref(set->by_identity);
	g_hash_table_unref(set->roots);
	for (guint i = 0; i < set->modules->len; i++)
		jitdump_free(((Module *)set->modules->pdata[i])->jitdump);
	g_async_queue_unref(set->found_objects);
	g_ptr_array_unref(set->modules);
	g_free(set);
}

/* Two processes see the same files if they share a mount namespace and a root directory. */
static char *root_identity(const char *proc_directory)
{
	g_autofree char *root_path = g_strconcat(proc_directory, "/root", NULL);
	g_autofree char *mounts_path = g_strconcat(proc_directory, "/ns/mnt", NULL);
	struct stat root = { 0 }, mounts = { 0 };

	stat(root_path, &root);
	stat(mounts_path, &mounts);
	return g_strdup_printf("%lx:%lx:%lx", root.st_dev, root.st_ino, mounts.st_ino);
}

static int root_of(ModuleSet *set, pid_t tid)
{
	g_autofree char *directory = g_strdup_printf("/proc/%d", tid);
	g_autofree char *theirs = root_identity(directory);
	g_autofree char *ours = root_identity("/proc/self");
	const Root *known = g_hash_table_lookup(set->roots, theirs);

	if (strcmp(theirs, ours) == 0)
		return -1;
	if (known)
		return known->directory_fd;
	g_autofree char *path = g_strconcat(directory, "/root", NULL);
	g_autofree char *mounts_path = g_strconcat(directory, "/ns/mnt", NULL);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0) {
		Root root = { fd, open(mounts_path, O_RDONLY | O_CLOEXEC) };
		g_hash_table_insert(set->roots, g_steal_pointer(&theirs), g_memdup2(&root, sizeof root));
	}
	return fd;
}

static Module *add_module(ModuleSet *set, ModuleKind kind, const char *path, pid_t tid)
{
	Module *module = g_new0(Module, 1);
	g_autofree char *directory_link = g_strdup_printf("/proc/%d/cwd", tid);

	module->index = set->next_index++;
	module->kind = kind;
	module->debug_directories = set->debug_directories;
	module->path = g_strdup(path);
	module->root_fd = root_of(set, tid);
	module->working_directory = g_file_read_link(directory_link, NULL);
	module->credentials = credentials_of(tid);
	if (g_str_has_suffix(path, MAPS_DELETED_MARK))
		module->path[strlen(path) - strlen(MAPS_DELETED_MARK)] = '\0';
	g_ptr_array_add(set->modules, module);
	return module;
}

/* The kernel counts the start in whole ticks since boot. */
static int64_t process_started_by_ns(pid_t pid)
{
	ThreadStat stat;

	if (!procfs_stat_of(pid, pid, &stat))
		return 0;
	int64_t after_boot_ns = ((int64_t)stat.start_ticks + 1) * (SECOND / sysconf(_SC_CLK_TCK));
	return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + after_boot_ns;
}

static ModuleProcess describe_process(pid_t tid)
{
	pid_t pid = (pid_t)procfs_status_number(tid, "Tgid");
	pid_t innermost = (pid_t)procfs_status_last_number(tid, "NStgid");
	int64_t user = procfs_status_last_number(tid, "Uid"); /* the one that creates its files */

	if (pid < 0 || innermost < 0 || user < 0)
		return (ModuleProcess){ 0 };
	int64_t started_by_ns = process_started_by_ns(pid);

	return (ModuleProcess){ innermost ? innermost : pid, (uid_t)user, started_by_ns / SECOND - 2,
		                    started_by_ns };
}

/* A module keeps its file open. */
static bool may_keep_open(ModuleSet *set, const ElfFile *file)
{
	if (file->bytes || module_may_keep_open(file->fd))
		return true;
	set->shortage = "Some modules have no names and end their stacks: there were no descriptors "
	                "left for them. Raise `ulimit -Hn`.";
	return false;
}

const char *module_set_shortage(const ModuleSet *set)
{
	return set->shortage;
}

/* Takes over `file`, which may be NULL, and `identity`. A failure is remembered too. */
static Module *add_object(ModuleSet *set, char *identity, ElfFile *file, const char *path,
                          pid_t tid)
{
	Module *module = NULL;

	if (file && may_keep_open(set, file)) {
		module = add_module(set, MODULE_MEMORY, path, tid);
		module->elf = g_steal_pointer(&file);
		set->jit_objects++;
	}
	if (set->jit_objects == JIT_OBJECTS_MOST)
		set->shortage = "Some generated code may lack names: only 8,192 of the objects that JIT "
		                "compilers register are read.";
	elf_file_free(file);
	g_hash_table_insert(set->by_identity, identity, module);
	return module;
}

Module *module_set_add_generated(ModuleSet *set, pid_t tid)
{
	Module *module = add_module(set, MODULE_GENERATED, "[jit]", tid);

	module->process = describe_process(tid);
	return module;
}

Module *module_set_add_named(ModuleSet *set, pid_t tid, const char *name)
{
	ModuleProcess process = describe_process(tid);
	g_autofree char *identity =
	    g_strdup_printf("named %d %u %s", root_of(set, tid), process.user, name);
	Module *module = g_hash_table_lookup(set->by_identity, identity);
	if (module)
		return module;

	module = add_module(set, MODULE_NAMED, name, tid);
	module->process = process;
	module->named = frame_table_new();
	g_hash_table_insert(set->by_identity, g_steal_pointer(&identity), module);
	return module;
}

Module *module_set_resolve_jit(ModuleSet *set, pid_t tid, const Module *generated,
                               const JitEntry *entry)
{
	/* The JIT may reuse the object's buffer. The section headers, which come last, say where the
	 * code is. */
	uint8_t tail[HEADER_BYTES];
	size_t size = MIN(entry->size, sizeof tail);
	void *known = NULL;
	if (!memory_read_all(tid, entry->address + entry->size - size, tail, size))
		return NULL;
	g_autofree char *identity =
	    g_strdup_printf("jit %u:%" PRIx64 ":%" PRIx64 ":%lx", generated->index, entry->address,
	                    entry->size, crc32(0, tail, (uInt)size));
	if (g_hash_table_lookup_extended(set->by_identity, identity, NULL, &known))
		return known;
	ElfFile *file = set->jit_objects < JIT_OBJECTS_MOST ? jit_read_object(tid, entry) : NULL;
	Module *module = add_object(set, g_steal_pointer(&identity), file, generated->path, tid);

	if (module) {
		module->generated = generated;
		module->plane = (uint32_t)set->jit_objects;
	}
	return module;
}

Module *module_set_add_object(ModuleSet *set, const Module *generated, ElfFile *file)
{
	Module object = { set->next_index++,  MODULE_MEMORY, g_strdup(generated->path),
		              generated->root_fd, .elf = file,   .generated = generated };
	Module *module = g_memdup2(&object, sizeof object);

	g_async_queue_push(set->found_objects, module);
	return module;
}

Module *module_set_resolve_agent(ModuleSet *set, const void *image, size_t size)
{
	g_autofree char *identity = g_compute_checksum_for_data(G_CHECKSUM_SHA256, image, size);
	void *known = NULL;
	if (g_hash_table_lookup_extended(set->by_identity, identity, NULL, &known))
		return known;
	ElfFile *file = set->jit_objects < JIT_OBJECTS_MOST ? elf_file_from_bytes(image, size) : NULL;

	return add_object(set, g_steal_pointer(&identity), file, PROBE_NAME, getpid());
}

Module *module_set_transition(ModuleSet *set, Transition which)
{
	static const char *const names[] = {
		[TRANSITION_EXEC] = "[execve]",   [TRANSITION_EXIT] = "[exit]",
		[TRANSITION_WAKING] = "[waking]", [TRANSITION_PROBE] = PROBE_NAME,
		[TRANSITION_GC] = GC_FRAME_NAME,
	};

	if (!set->transitions[which])
		set->transitions[which] = add_module(set, MODULE_UNREADABLE, names[which], getpid());
	return set->transitions[which];
}

Module *module_set_kernel(ModuleSet *set)
{
	if (!set->kernel)
		set->kernel = add_module(set, MODULE_KERNEL, "[kernel]", getpid());
	return set->kernel;
}

static bool same_file(const MapsLine *a, const MapsLine *b)
{
	return a->device == b->device && a->inode == b->inode && strcmp(a->path, b->path) == 0;
}

/* The mapping of the file's first page, at or below lines[index]. */
static const MapsLine *first_mapping(const GArray *lines, size_t index)
{
	const MapsLine *code = &g_array_index(lines, MapsLine, index), *first = NULL;

	for (size_t i = index + 1; i-- > 0;) {
		const MapsLine *line = &g_array_index(lines, MapsLine, i);
		if (same_file(line, code) && line->offset == 0)
			first = line; /* lld maps that page twice, so keep going */
		else if (first)
			break;
	}
	return first;
}

/* Overlay file systems may show another inode in maps than in stat. The headers, which hold the
 * build id, then decide. */
static bool is_mapped_file(const ElfFile *file, const MapsLine *line, const uint8_t *header)
{
	uint8_t stored[HEADER_BYTES];
	bool same_inode = file->identity.st_ino == line->inode;

	if (!header)
		return same_inode && file->identity.st_dev == line->device;
	ssize_t size = pread(file->fd, stored, sizeof stored, 0);
	return size > 0 && memcmp(stored, header, (size_t)size) == 0 &&
	       (same_inode || file->build_id || !maps_line_is_unlinked(line));
}

static ElfFile *open_mapped_file(const Module *module, pid_t tid, const MapsLine *line,
                                 const uint8_t *header)
{
	/* map_files needs privileges. A chroot's paths are shown from our root, a container's from
	 * its own. A deleted program is still behind exe. */
	g_autofree char *mapped =
	    g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, line->start, line->end);
	g_autofree char *program = procfs_program_link(tid);
	const char *paths[] = { mapped, NULL, module->path, program };

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		ElfFile *file = paths[i] ? elf_file_open(paths[i])
		                         : elf_file_adopt(module_open_path(module, module->path));
		if (file && is_mapped_file(file, line, header))
			return file;
		elf_file_free(file);
	}
	return NULL;
}

/* Rebuilds the read-only part of a file from its mappings: enough to unwind through it. */
static ElfFile *copy_from_memory(pid_t tid, const GArray *lines, const MapsLine *first)
{
	g_autoptr(GByteArray) image = g_byte_array_new();
	const MapsLine *end = &g_array_index(lines, MapsLine, lines->len);

	for (const MapsLine *line = first; line < end && same_file(line, first); line++) {
		uint64_t size = line->end - line->start, had = image->len;
		if (!line->readable || line->writable || line->offset + size > IMAGE_MAX_BYTES ||
		    line->offset + size <= had)
			continue;
		g_byte_array_set_size(image, (guint)(line->offset + size));
		memset(image->data + had, 0, image->len - had);
		memory_read(tid, line->start, image->data + line->offset, size);
	}
	if (image->len < sizeof(Elf64_Ehdr))
		return NULL;
	if (first->inode != 0) { /* a file's section headers are not loaded; the vDSO's are */
		Elf64_Ehdr *header = (void *)image->data;
		header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	}
	return elf_file_from_bytes(image->data, image->len);
}

static bool is_still_mapped(pid_t tid, const MapsLine *line)
{
	g_autofree char *text = maps_text(tid);
	g_autoptr(GArray) lines = maps_parse(text);

	for (size_t i = 0; i < lines->len; i++) {
		const MapsLine *now = &g_array_index(lines, MapsLine, i);

		if (now->start - now->offset == line->start - line->offset && now->inode == line->inode)
			return true;
	}
	return false;
}

/* For a file whose header was not read from memory. A loader leaves the header readable, so without
 * one this is a JIT compiler's file, unless it could be opened as ELF. A named file whose header
 * was mapped has been unloaded meanwhile. */
static Module *if_elf(Module *module, const MapsLine *line, const MapsLine *first)
{
	bool was_loaded = first && first->readable && !maps_line_is_unlinked(line);

	return module->elf || module->lacks_descriptor || was_loaded ? module : NULL;
}

static char *file_identity(uint64_t device, uint64_t inode)
{
	return g_strdup_printf("%" PRIx64 ":%" PRIx64, device, inode);
}

Module *module_set_resolve(ModuleSet *set, pid_t tid, const GArray *lines, size_t index)
{
	const MapsLine *line = &g_array_index(lines, MapsLine, index);
	if (line->inode == 0 && strcmp(line->path, "[vdso]") != 0)
		return NULL;
	/* The module keeps its file open, so the inode number cannot pass to another file. */
	g_autofree char *identity = file_identity(line->device, line->inode);
	Module *module = g_hash_table_lookup(set->by_identity, identity);
	if (module && module->elf && !elf_file_changed(module->elf))
		return module;
	if (module && module->lacks_descriptor && g_str_has_prefix(line->path, module->path))
		return module;

	uint8_t header[HEADER_BYTES];
	const MapsLine *first = first_mapping(lines, index);
	bool has_header = first && memory_read_all(tid, first->start, header, sizeof header);
	if (has_header && memcmp(header, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (module && !module->elf && !has_header)
		return if_elf(module, line, first);

	module = add_module(set, MODULE_FILE, line->path, tid);
	if (line->inode != 0)
		module->elf = open_mapped_file(module, tid, line, has_header ? header : NULL);
	if (!module->elf && has_header) {
		module->elf = copy_from_memory(tid, lines, first);
		module->kind = MODULE_MEMORY;
	}
	/* After an exec or a dlclose since `lines` were read, the memory is another file's. */
	if (module->elf && line->inode != 0 && module->elf->identity.st_ino != line->inode &&
	    !is_still_mapped(tid, line))
		g_clear_pointer(&module->elf, elf_file_free);
	module->lacks_descriptor = module->elf && !may_keep_open(set, module->elf);
	if (module->lacks_descriptor)
		g_clear_pointer(&module->elf, elf_file_free);
	if (!module->elf)
		module->kind = MODULE_UNREADABLE;
	g_hash_table_insert(set->by_identity, g_steal_pointer(&identity), module);
	return has_header ? module : if_elf(module, line, first);
}

static bool has_open(const Module *module, const ElfFile *file)
{
	return module->elf && stat_is_same_file(&module->elf->identity, &file->identity) &&
	       !elf_file_changed(module->elf);
}

/* Some file systems show another device in maps than in stat, so by_identity may miss the file. A
 * copy's module can have the original's file open, but has the copy's path. */
static Module *find_opened(const ModuleSet *set, const ElfFile *file, const char *path)
{
	for (guint i = 0; i < set->modules->len; i++) {
		Module *module = set->modules->pdata[i];
		if (has_open(module, file) && g_str_has_prefix(path, module->path))
			return module;
	}
	return NULL;
}

Module *module_set_adopt(ModuleSet *set, pid_t tid, ElfFile *file)
{
	g_autoptr(ElfFile) owned = file;
	g_autofree char *link = file ? g_strdup_printf("/proc/self/fd/%d", file->fd) : NULL;
	g_autofree char *path = file ? g_file_read_link(link, NULL) : NULL;
	if (!path)
		return NULL;
	g_autofree char *identity = file_identity(file->identity.st_dev, file->identity.st_ino);
	Module *known = g_hash_table_lookup(set->by_identity, identity);
	Module *module = known && has_open(known, file) ? known : find_opened(set, file, path);

	if (module || !may_keep_open(set, file))
		return module;
	module = add_module(set, MODULE_FILE, path, tid);
	module->elf = g_steal_pointer(&owned);
	if (!known)
		g_hash_table_insert(set->by_identity, g_steal_pointer(&identity), module);
	return module;
}
