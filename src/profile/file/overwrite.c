#include "profile/file/overwrite.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/procfs.h"
#include "profile/file/database.h"

#define OLD_SUFFIX ".old"

enum { MAGIC_BYTES = 4 };

const struct flock recording_lock = { .l_type = F_WRLCK, .l_len = 1 };

/* What SQLite would take for a part of a database beside it. Release 0.1.0 could leave a journal,
 * and other programs can leave any of them. Each starts with one of two magic numbers. */
static const struct {
	const char *suffix;
	uint8_t magics[2][MAGIC_BYTES];
} side_files[] = {
	{ JOURNAL_SUFFIX, { { 0xd9, 0xd5, 0x05, 0xf9 }, { 0 } } },
	{ "-wal", { { 0x37, 0x7f, 0x06, 0x82 }, { 0x37, 0x7f, 0x06, 0x83 } } },
	{ "-shm", { { 0x18, 0xe2, 0x2d, 0x00 }, { 0 } } },
};

bool overwrite_refuse(GError **error, const char *name, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *reason = g_strdup_vprintf(format, args);
	va_end(args);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s", name, reason);
	return false;
}

bool overwrite_refuse_in_use(GError **error, const char *name)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_AGAIN,
	            "cannot write %s: another recording is writing it; choose another file with -o",
	            name);
	return false;
}

/* What is at `path`, without following a link. `start` gets the first bytes of a regular file. */
static FoundFile inspect(const char *path, uint8_t start[MAGIC_BYTES])
{
	struct flock lock = recording_lock;
	struct stat status;

	if (lstat(path, &status) != 0)
		return errno == ENOENT ? FOUND_NOTHING : FOUND_UNKNOWN;
	if (!S_ISREG(status.st_mode))
		return FOUND_OTHER;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	if (fd < 0)
		return errno == ENOENT ? FOUND_NOTHING : FOUND_UNKNOWN;
	bool is_locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
	bool is_empty = read(fd, start, MAGIC_BYTES) == 0;

	close(fd);
	if (is_locked)
		return FOUND_RECORDING;
	return is_empty ? FOUND_EMPTY : database_is_profile(path) ? FOUND_PROFILE : FOUND_OTHER;
}

static FoundFile find(const char *path)
{
	return inspect(path, (uint8_t[MAGIC_BYTES]){ 0 });
}

bool overwrite_check_found(FoundFile found, const char *path, const char *name, GError **error)
{
	if (found == FOUND_UNKNOWN)
		return overwrite_refuse(error, name, "cannot tell whether %s is a profile: %s", path,
		                        g_strerror(errno));
	if (found == FOUND_RECORDING)
		return overwrite_refuse(
		    error, name, "another recording is writing %s; choose another file with -o", path);
	return found != FOUND_OTHER ||
	       overwrite_refuse(
	           error, name,
	           "%s is in the way, and is not a profile; move it, or choose another file with -o",
	           path);
}

static bool check_side_files(const char *path, const char *name, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(side_files); i++) {
		g_autofree char *side = g_strconcat(path, side_files[i].suffix, NULL);
		uint8_t start[MAGIC_BYTES] = { 0xff };
		FoundFile found = inspect(side, start);

		if (found == FOUND_NOTHING || found == FOUND_EMPTY ||
		    (found == FOUND_UNKNOWN && errno == ENAMETOOLONG) ||
		    memcmp(start, side_files[i].magics[0], MAGIC_BYTES) == 0 ||
		    memcmp(start, side_files[i].magics[1], MAGIC_BYTES) == 0)
			continue;
		return overwrite_refuse(
		    error, name,
		    "SQLite would take %s for a part of it; move that, or choose another file "
		    "with -o",
		    side);
	}
	return true;
}

/* Only a file's owner, or a process with CAP_FOWNER, may open it with O_NOATIME. */
static bool acts_as_owner(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOATIME);

	if (fd < 0)
		return errno != EPERM;
	close(fd);
	return true;
}

/* Whether the kernel would let a file at `path` be renamed or replaced. */
static bool check_movable(const char *path, const char *name, GError **error)
{
	g_autofree char *directory = g_path_get_dirname(path);
	const char *reason = NULL;
	struct statx file;
	struct stat parent;

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &file) != 0 || stat(directory, &parent) != 0)
		return true;
	if (file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
		reason = "it is immutable or append-only";
	else if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		reason = "it is a mount point";
	else if (parent.st_mode & S_ISVTX && parent.st_uid != geteuid() && !acts_as_owner(path))
		reason = "it is another user's, in a sticky directory";
	return !reason ||
	       overwrite_refuse(error, name, "%s cannot be moved, as %s; choose another file with -o",
	                        path, reason);
}

bool overwrite_check(const char *path, const char *name, FoundFile *found, GError **error)
{
	g_autofree char *old = g_strconcat(path, OLD_SUFFIX, NULL);

	*found = find(path);
	if (*found == FOUND_RECORDING)
		return overwrite_refuse_in_use(error, name);
	if (*found == FOUND_OTHER)
		return overwrite_refuse(
		    error, name,
		    "it exists, and is not a profile; remove it, or choose another file with -o");
	return overwrite_check_found(*found, path, name, error) &&
	       check_side_files(path, name, error) && check_movable(path, name, error) &&
	       (*found != FOUND_PROFILE ||
	        (overwrite_check_found(find(old), old, name, error) &&
	         check_side_files(old, name, error) && check_movable(old, name, error)));
}

/* A recording that ended with an error in a pattern does not push a good one out of `old`. */
static bool is_worth_less(const char *path, const char *old)
{
	return find(old) == FOUND_PROFILE && database_is_unmatched(path) && !database_is_unmatched(old);
}

/* Side files move too: one left under either name would be applied to the wrong database. */
bool overwrite_prepare(const char *path, const char *name, GError **error)
{
	g_autofree char *old = g_strconcat(path, OLD_SUFFIX, NULL);
	FoundFile found = FOUND_NOTHING;

	if (!overwrite_check(path, name, &found, error))
		return false;
	if (found == FOUND_PROFILE && is_worth_less(path, old) && unlink(path) == 0)
		found = FOUND_NOTHING;
	if (found == FOUND_PROFILE && rename(path, old) != 0)
		return overwrite_refuse(error, name, "cannot rename the earlier profile to %s: %s", old,
		                        g_strerror(errno));
	for (size_t i = 0; i < G_N_ELEMENTS(side_files); i++) {
		g_autofree char *side = g_strconcat(path, side_files[i].suffix, NULL);
		g_autofree char *old_side = g_strconcat(old, side_files[i].suffix, NULL);
		if (found == FOUND_PROFILE) {
			unlink(old_side);
			rename(side, old_side);
		}
		unlink(side);
	}
	return true;
}

static bool is_same_path(const char *left, const char *right)
{
	struct stat a, b;

	return stat(left, &a) == 0 && stat(right, &b) == 0 && stat_is_same_file(&a, &b);
}

OverwriteFate overwrite_fate(const char *name, const char *file)
{
	g_autofree char *path = realpath(name, NULL);
	if (!path)
		return FATE_UNTOUCHED;
	g_autofree char *old = g_strconcat(path, OLD_SUFFIX, NULL);

	return is_same_path(file, path)  ? FATE_SET_ASIDE
	       : is_same_path(file, old) ? FATE_REPLACED
	                                 : FATE_UNTOUCHED;
}
