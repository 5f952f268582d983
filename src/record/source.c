#include "record/source.h"

#include <unistd.h>

enum { SOURCE_MAX_BYTES = 32 << 20 };

/* Debug information can name any file. Root must not copy into a profile, for another user's
 * program, what that user could not read. */
static bool may_copy(const struct stat *source, const struct stat *program)
{
	return geteuid() != 0 || program->st_uid == 0 || source->st_uid == program->st_uid ||
	       (source->st_mode & S_IROTH);
}

/* Takes over `fd`. */
static GBytes *read_file(int fd, const struct stat *program, bool *stale)
{
	struct stat source;
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	char *text = NULL;
	gsize size = 0;
	if (fd < 0)
		return NULL;

	if (fstat(fd, &source) == 0 && source.st_size > 0 && source.st_size <= SOURCE_MAX_BYTES &&
	    may_copy(&source, program) && g_file_get_contents(path, &text, &size, NULL))
		*stale = source.st_mtime > program->st_mtime;
	close(fd);
	return text ? g_bytes_new_take(text, size) : NULL;
}

GBytes *source_read(const Module *module, const char *path, bool *stale)
{
	const Module on_host = { .root_fd = -1 };
	/* A relative path is from a build directory that is not recorded, so any match is chance. */
	if (!module->elf || !g_path_is_absolute(path))
		return NULL;
	GBytes *text = read_file(module_open_path(module, path), &module->elf->identity, stale);

	/* A container's program was often built outside it. */
	if (!text && module->root_fd >= 0)
		text = read_file(module_open_path(&on_host, path), &module->elf->identity, stale);
	return text;
}
