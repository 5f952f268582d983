#include "module/jitdump_files.h"

#include <unistd.h>

#define START_PRECISION (SECOND / sysconf(_SC_CLK_TCK))

Jitdump *jitdump_new(const Module *generated)
{
	Jitdump *dump = g_new0(Jitdump, 1);

	dump->generated = generated;
	dump->users = 1;
	g_mutex_init(&dump->lock);
	return dump;
}

static void close_files(Jitdump *dump)
{
	if (dump->contents)
		dump->free_contents(g_steal_pointer(&dump->contents));
	for (unsigned i = 0; i < dump->file_count; i++)
		g_clear_pointer(&dump->files[i].bytes, buffered_file_free);
}

void jitdump_free(Jitdump *dump)
{
	if (!dump)
		return;
	close_files(dump);
	for (unsigned i = 0; i < dump->file_count; i++)
		g_free(dump->files[i].path);
	g_mutex_clear(&dump->lock);
	g_free(dump->warning);
	g_free(dump);
}

Jitdump *jitdump_hold(Jitdump *dump)
{
	if (dump)
		dump->users++;
	return dump;
}

void jitdump_release(Jitdump *dump)
{
	if (!dump || --dump->users > 0)
		return;
	g_mutex_lock(&dump->lock);
	close_files(dump);
	g_mutex_unlock(&dump->lock);
}

/* The PID of a path that ends in /jit-PID.dump; 0 for any other. */
static pid_t pid_in_path(const char *path)
{
	const char *name = strrchr(path, '/');
	char *rest = NULL;
	if (!name || !g_str_has_prefix(name, "/jit-"))
		return 0;
	uint64_t pid = g_ascii_strtoull(name + strlen("/jit-"), &rest, 10);

	return pid <= INT32_MAX &&
	               (strcmp(rest, ".dump") == 0 || strcmp(rest, ".dump" MAPS_DELETED_MARK) == 0)
	           ? (pid_t)pid
	           : 0;
}

bool jitdump_is_marker(const MapsLine *line)
{
	return pid_in_path(line->path) != 0;
}

/* Opens a path of ours if it leads to the marker's file; else -1. */
static int open_if_mapped(const char *path, const MapsLine *marker)
{
	int fd = module_open_path(&(Module){ .root_fd = -1 }, path);
	struct stat file;

	if (fd < 0 || (fstat(fd, &file) == 0 && file.st_ino == marker->inode))
		return fd;
	close(fd);
	return -1;
}

/* A file that was deleted can still be had through the writer's own descriptor. */
static int open_through_descriptor(pid_t tid, const MapsLine *marker)
{
	g_autofree char *directory = g_strdup_printf("/proc/%d/fd", tid);
	g_autoptr(GDir) descriptors = g_dir_open(directory, 0, NULL);
	int fd = -1;

	for (const char *name = NULL; fd < 0 && descriptors && (name = g_dir_read_name(descriptors));) {
		g_autofree char *link = g_build_filename(directory, name, NULL);
		g_autofree char *path = g_file_read_link(link, NULL);
		if (g_strcmp0(path, marker->path) == 0)
			fd = open_if_mapped(link, marker);
	}
	return fd;
}

/* A chroot's paths are shown from our root, a container's from its own. The latter is taken
 * whatever its inode, since overlay file systems may show another one in maps. */
static int open_marked_file(const Module *generated, pid_t tid, const MapsLine *marker)
{
	int fd = open_if_mapped(marker->path, marker);

	fd = fd >= 0 ? fd : module_open_path(generated, marker->path);
	return fd >= 0 ? fd : open_through_descriptor(tid, marker);
}

static int64_t monotonic_start(const ThreadStat *process)
{
	int64_t suspended_ns = -clock_now() + clock_read(CLOCK_BOOTTIME);

	return MAX((int64_t)process->start_ticks * START_PRECISION - MAX(suspended_ns, 0), 1);
}

static bool shares_our_clocks(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/time", tid);
	struct stat theirs = { 0 }, ours = { 0 };

	stat(path, &theirs);
	stat("/proc/self/ns/time", &ours);
	return theirs.st_ino == ours.st_ino;
}

/* Returns why the file cannot be used, or NULL. */
static const char *open_file(JitdumpFile *file, const Module *generated, pid_t tid,
                             const MapsLine *marker, uint64_t streams)
{
	ThreadStat process, parent;

	file->pid = (pid_t)procfs_status_number(tid, "Tgid");
	if (!procfs_stat_of(file->pid, file->pid, &process))
		return "outlived its process";
	file->earliest_start_ns = monotonic_start(&process);
	file->latest_start_ns = file->earliest_start_ns + START_PRECISION;
	file->writer = (JitdumpWriter){ pid_in_path(marker->path), NEVER };
	file->is_inherited = file->writer.own_pid != generated->process.own_pid;
	if (file->is_inherited && (file->writer.own_pid != procfs_own_tid(process.parent) ||
	                           !procfs_stat_of(process.parent, process.parent, &parent)))
		return "is another process's";
	if (shares_our_clocks(tid))
		file->writer.start_ns = monotonic_start(file->is_inherited ? &parent : &process);
	int fd = open_marked_file(generated, tid, marker);
	if (fd < 0)
		return "is unreadable";
	if (!module_may_keep_open(fd)) {
		close(fd);
		return "needs a descriptor (raise `ulimit -Hn`)";
	}
	file->bytes = buffered_file_new(fd, file->is_inherited ? process.parent : file->pid, streams);
	return NULL;
}

void jitdump_add(Jitdump *dump, pid_t tid, const MapsLine *marker, const Module *libc,
                 uint64_t libc_bias)
{
	unsigned count = dump->file_count;
	for (unsigned i = 0; i < count; i++)
		if (dump->files[i].inode == marker->inode)
			return;
	if (count == JITDUMP_FILES_MOST)
		return;
	JitdumpFile *file = &dump->files[count];
	uint64_t streams = libc ? elf_file_find_variable(libc->elf, "_IO_list_all") : 0;

	*file = (JitdumpFile){ g_strdup(marker->path), .inode = marker->inode };
	file->refusal =
	    open_file(file, dump->generated, tid, marker, streams ? streams + libc_bias : 0);
	dump->file_count++;
}
