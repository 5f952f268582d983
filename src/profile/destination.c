#include "profile/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/schema.h"

/* SQLite locks bytes from 1 GiB on, so the first is free to mark a recording in progress. */
static const struct flock recording_lock = { .l_type = F_WRLCK, .l_len = 1 };

static bool refuse(GError **error, const char *path, const char *reason)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s", path, reason);
	return false;
}

static bool is_null_device(const struct stat *status)
{
	struct stat null;

	return S_ISCHR(status->st_mode) && stat("/dev/null", &null) == 0 &&
	       null.st_rdev == status->st_rdev;
}

static bool is_being_recorded(const char *path)
{
	struct flock lock = recording_lock;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return false;
	bool locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
	close(fd);
	return locked;
}

static char *template_beside(const char *resolved)
{
	g_autofree char *directory = g_path_get_dirname(resolved);

	return g_build_filename(directory, ".cgattach-XXXXXX", NULL);
}

/* Each of these returns why a profile cannot go there, or NULL. */
static const char *check_existing(const char *resolved)
{
	g_autofree char *old = g_strconcat(resolved, ".old", NULL);
	struct stat status;

	if (is_being_recorded(resolved))
		return "another recording is writing it; choose another file with -o";
	if (lstat(old, &status) == 0 && S_ISDIR(status.st_mode))
		return "its earlier contents cannot be kept, because the .old name is a directory";
	return NULL;
}

static const char *check_directory(const char *resolved)
{
	g_autofree char *probe = template_beside(resolved);
	g_autofree char *journal = g_strconcat(resolved, JOURNAL_SUFFIX, NULL);
	struct stat status;

	if (lstat(journal, &status) != 0 && errno != ENOENT)
		return g_strerror(errno);
	/* Only trying tells: access() knows nothing of full disks, and says yes to root in /proc. */
	int fd = g_mkstemp_full(probe, O_WRONLY | O_CLOEXEC, 0600);
	if (fd < 0)
		return g_strerror(errno);
	const char *reason = write(fd, "", 1) == 1 ? NULL : g_strerror(errno);
	unlink(probe);
	close(fd);
	return reason;
}

static char *resolve_missing(const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *real = realpath(directory, NULL);

	return real ? g_build_filename(real, name, NULL) : NULL;
}

bool destination_resolve(const char *path, char **resolved, GError **error)
{
	struct stat status;

	*resolved = NULL;
	if (!*path)
		return refuse(error, "the profile", "its name is empty");
	bool exists = stat(path, &status) == 0;
	if (!exists && errno != ENOENT)
		return refuse(error, path, g_strerror(errno));
	if (!exists && lstat(path, &status) == 0)
		return refuse(error, path, "it is a symbolic link to nothing");
	if (exists && is_null_device(&status))
		return true;
	if (exists && !S_ISREG(status.st_mode))
		return refuse(error, path,
		              S_ISDIR(status.st_mode) ? "it is a directory"
		                                      : "a profile needs a regular file");

	g_autofree char *real = exists ? realpath(path, NULL) : resolve_missing(path);
	if (!real)
		return refuse(error, path, g_strerror(errno));
	const char *reason = exists ? check_existing(real) : NULL;
	if (reason || (reason = check_directory(real)))
		return refuse(error, path, reason);
	*resolved = g_steal_pointer(&real);
	return true;
}

/* A side file left under either name would be applied to the wrong database. */
static bool move_aside(const char *path)
{
	static const char *const suffixes[] = { JOURNAL_SUFFIX, "-wal", "-shm" };
	g_autofree char *old = g_strconcat(path, ".old", NULL);
	bool moved = rename(path, old) == 0;

	if (!moved && errno != ENOENT)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		g_autofree char *side = g_strconcat(path, suffixes[i], NULL);
		g_autofree char *old_side = g_strconcat(old, suffixes[i], NULL);
		if (moved) {
			unlink(old_side);
			rename(side, old_side);
		}
		unlink(side);
	}
	return true;
}

bool destination_set_aside(const char *path, GError **error)
{
	const char *reason = check_existing(path);

	return (!reason && move_aside(path)) ||
	       refuse(error, path, reason ? reason : g_strerror(errno));
}

int destination_create(const char *resolved, GError **error)
{
	int fd =
	    move_aside(resolved) ? open(resolved, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;

	if (fd < 0)
		refuse(error, resolved, g_strerror(errno));
	else
		fcntl(fd, F_OFD_SETLK, &recording_lock);
	return fd;
}

int destination_create_draft(const char *resolved, char **draft, GError **error)
{
	*draft = template_beside(resolved);
	int fd = g_mkstemp_full(*draft, O_RDWR | O_CLOEXEC, 0666);

	if (fd < 0)
		refuse(error, resolved, g_strerror(errno));
	return fd;
}

bool destination_replace(const char *resolved, const char *draft, GError **error)
{
	return (move_aside(resolved) && rename(draft, resolved) == 0) ||
	       refuse(error, resolved, g_strerror(errno));
}
