#include "record/source_file.h"

#include <unistd.h>

enum { SOURCE_MAX_BYTES = 32 << 20 };

static const Module on_host = { .root_fd = -1 };

/* Debug information can name any file. Root must not copy into a profile, for another user's
 * program, what that user could not read. */
static bool may_copy(const struct stat *source, const struct stat *program)
{
	return geteuid() != 0 || program->st_uid == 0 || source->st_uid == program->st_uid ||
	       (source->st_mode & S_IROTH);
}

static bool is_later(struct timespec time, struct timespec other)
{
	return time.tv_sec != other.tv_sec ? time.tv_sec > other.tv_sec : time.tv_nsec > other.tv_nsec;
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
		*stale = is_later(source.st_mtim, program->st_mtim);
	close(fd);
	return text ? g_bytes_new_take(text, size) : NULL;
}

static GBytes *read_for_module(const Module *module, const char *path, bool *stale)
{
	GBytes *text = read_file(module_open_path(module, path), &module->elf->identity, stale);

	/* A container's program was often built outside it. */
	if (!text && module->root_fd >= 0)
		text = read_file(module_open_path(&on_host, path), &module->elf->identity, stale);
	return text;
}

GBytes *source_file_read(const Module *module, const SourceMap *map, const char *path, bool *stale)
{
	if (!module->elf)
		return NULL;
	g_autofree char *mapped = source_map_apply(map, path);
	GBytes *text =
	    mapped ? read_file(module_open_path(&on_host, mapped), &module->elf->identity, stale)
	           : NULL;

	/* A relative path is from a build directory that is not recorded, so any match is chance. */
	return text || !g_path_is_absolute(path) ? text : read_for_module(module, path, stale);
}

char *source_file_explain_missing(const Module *module, const SourceMap *map, const char *path)
{
	g_autofree char *mapped = source_map_apply(map, path);
	int fd = mapped ? module_open_path(&on_host, mapped) : module_open_path(module, path);
	struct stat source;
	if (fd < 0)
		return NULL;
	bool too_large = fstat(fd, &source) == 0 && source.st_size > SOURCE_MAX_BYTES;

	close(fd);
	return too_large ? g_strdup_printf("%s is over %d MiB, so its text was not saved.", path,
	                                   SOURCE_MAX_BYTES >> 20)
	                 : NULL;
}

uint32_t source_file_fill_in(Profile *profile, const SourceMap *map)
{
	int64_t started_us = profile->counters.started_us;
	const struct stat recording = {
		.st_uid = geteuid(),
		.st_mtim = { started_us / G_USEC_PER_SEC, started_us % G_USEC_PER_SEC * 1000 },
	};
	uint32_t count = 0;

	for (uint32_t id = 0; id < profile->files->len; id++) {
		ProfileFile *file = profile_file(profile, id);
		g_autofree char *mapped = source_map_apply(map, file->path);

		count += mapped != NULL;
		if (mapped && !file->text)
			file->text = read_file(module_open_path(&on_host, mapped), &recording, &file->stale);
	}
	return count;
}
