#include "profile/file/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/procfs.h"
#include "profile/file/database.h"
#include "profile/file/overwrite.h"

/* The tracer of a recorder that was killed keeps the lock while it lets its target go. */
enum { LOCK_WAIT_US = 600000, LOCK_POLL_US = 5000 };

enum { PRIVATE_MODE = 0600, CLAIM_ATTEMPTS = 100 };

static bool refuse_for_errno(GError **error, const char *name)
{
	return overwrite_refuse(error, name, "%s", g_strerror(errno));
}

bool destination_is_null(const char *name)
{
	struct stat status, null;

	return stat(name, &status) == 0 && S_ISCHR(status.st_mode) && stat("/dev/null", &null) == 0 &&
	       null.st_rdev == status.st_rdev;
}

/* Whether we were started with a descriptor that writes to the file, as /dev/stdout is when it goes
 * to a log. What is written there would be lost with the file's name. */
static bool is_inherited_output(const struct stat *file)
{
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	struct stat status;

	for (const char *number; descriptors && (number = g_dir_read_name(descriptors));) {
		int fd = (int)strtol(number, NULL, 10);
		if (fcntl(fd, F_GETFD) == 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
		    fstat(fd, &status) == 0 && stat_is_same_file(&status, file))
			return true;
	}
	return false;
}

static char *resolve_missing(const char *name)
{
	g_autofree char *directory = g_path_get_dirname(name);
	g_autofree char *base = g_path_get_basename(name);
	g_autofree char *real = realpath(directory, NULL);

	return real ? g_build_filename(real, base, NULL) : NULL;
}

/* Why a profile cannot be at `name`, whatever the file there holds; or NULL. */
static const char *find_objection(const char *name)
{
	struct stat status;

	if (stat(name, &status) != 0) {
		if (errno != ENOENT)
			return g_strerror(errno);
		return g_file_test(name, G_FILE_TEST_IS_SYMLINK) ? "it is a symbolic link to nothing"
		                                                 : NULL;
	}
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? "it is a directory" : "a profile needs a regular file";
	return is_inherited_output(&status)
	           ? "output is redirected to it, and a profile needs a file of its own"
	           : NULL;
}

/* The absolute path without links, of a file that need not exist. NULL with errno. */
static char *resolve(const char *name)
{
	char *path = realpath(name, NULL);

	return path || errno != ENOENT ? path : resolve_missing(name);
}

static bool is_at(int fd, const char *path)
{
	struct stat opened, named;

	return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 &&
	       stat_is_same_file(&opened, &named);
}

/* Only the holder of a draft's lock renames or removes it, so a file that still has the name once
 * it is locked is ours. One that was there already was left by a writer that was killed. A file
 * system without locks gives no protection, and is not refused for that. */
static bool lock_new_draft(Destination *destination, const char *draft, GError **error)
{
	const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
	const char *name = destination->name;

	for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
		int fd = open(draft, flags | O_CREAT | O_EXCL, PRIVATE_MODE);
		bool is_new = fd >= 0;

		if (!is_new && errno != EEXIST)
			return refuse_for_errno(error, name);
		if (!is_new && (fd = open(draft, flags)) < 0 && errno != ENOENT)
			return overwrite_check_found(FOUND_UNKNOWN, draft, name, error);
		if (fd < 0)
			continue;
		bool is_taken = fcntl(fd, F_OFD_SETLK, &recording_lock) != 0 && errno == EAGAIN;
		bool is_ours = !is_taken && is_at(fd, draft);

		if (is_ours && is_new) {
			destination->fd = fd;
			return true;
		}
		bool stays = is_ours && !((lseek(fd, 0, SEEK_END) == 0 || database_is_profile(draft)) &&
		                          unlink(draft) == 0);
		close(fd);
		if (stays)
			return overwrite_check_found(FOUND_OTHER, draft, name, error);
		if (is_taken)
			break;
	}
	return overwrite_refuse_in_use(error, name);
}

static bool read_id(const char *variable, guint64 *id)
{
	const char *text = g_getenv(variable);

	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

/* Gives the draft to the user who called sudo. It goes by the descriptor of a file that we created,
 * so no link can put another file in its place. Replacing somebody else's empty file would give
 * that name away, so then the profile stays root's. A file system may not know owners or modes. */
static void make_private(const Destination *destination, FoundFile found)
{
	guint64 uid = 0, gid = 0;
	struct stat status;

	fchmod(destination->fd, PRIVATE_MODE); /* whatever the umask */
	if (getuid() != 0 || geteuid() != 0 || !read_id("SUDO_UID", &uid) ||
	    !read_id("SUDO_GID", &gid) ||
	    (found == FOUND_EMPTY && (lstat(destination->path, &status) != 0 || status.st_uid != uid)))
		return;
	int result G_GNUC_UNUSED = fchown(destination->fd, (uid_t)uid, (gid_t)gid);
}

/* Creates the locked draft of `wanted`. Errors name `name`. */
static Destination *destination_new(const char *wanted, const char *name, GError **error)
{
	const char *objection = *wanted ? find_objection(wanted) : "its name is empty";
	char *path = objection ? NULL : resolve(wanted);

	if (!path) {
		overwrite_refuse(error, *name ? name : "the profile", "%s",
		                 objection ? objection : g_strerror(errno));
		return NULL;
	}
	g_autoptr(Destination) destination = g_new(Destination, 1);
	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *base = g_path_get_basename(path);
	g_autofree char *draft = g_strdup_printf("%s/.%s.draft", directory, base);

	*destination = (Destination){ g_strdup(name), path, .fd = -1 };
	if (!lock_new_draft(destination, draft, error))
		return NULL;
	destination->draft = g_steal_pointer(&draft);
	return g_steal_pointer(&destination);
}

static Destination *try_claim(const char *path, const char *name, bool will_publish, GError **error)
{
	g_autoptr(Destination) destination = destination_new(path, name, error);
	FoundFile found = FOUND_NOTHING;

	/* A rival's lock moves from the draft's name to this one, so in this order it is not missed. */
	if (!destination || (will_publish && !overwrite_check(destination->path, name, &found, error)))
		return NULL;
	make_private(destination, found);
	return g_steal_pointer(&destination);
}

static Destination *await_lock(const char *path, const char *name, bool will_publish,
                               GError **error)
{
	for (int64_t end_us = g_get_monotonic_time() + LOCK_WAIT_US;; g_usleep(LOCK_POLL_US)) {
		g_autoptr(GError) failure = NULL;
		Destination *destination = try_claim(path, name, will_publish, &failure);

		if (destination)
			return destination;
		if (failure->code != G_FILE_ERROR_AGAIN || g_get_monotonic_time() >= end_us) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return NULL;
		}
	}
}

Destination *destination_claim(const char *name, GError **error)
{
	return await_lock(name, name, true, error);
}

Destination *destination_reserve(const char *path, const char *name, GError **error)
{
	return await_lock(path, name, false, error);
}

void destination_free(Destination *destination)
{
	if (!destination)
		return;
	if (destination->draft && is_at(destination->fd, destination->draft))
		unlink(destination->draft);
	if (destination->fd >= 0)
		close(destination->fd);
	g_free(destination->name);
	g_free(destination->path);
	g_free(destination->draft);
	g_free(destination);
}

bool destination_publish(Destination *destination, GError **error)
{
	const char *name = destination->name;
	struct stat status;

	if (!destination->draft)
		return fstat(destination->fd, &status) != 0 || status.st_nlink > 0 ||
		       overwrite_refuse(error, name, "it has been removed");
	if (!is_at(destination->fd, destination->draft))
		return overwrite_refuse(error, name, "its draft %s has been removed", destination->draft);
	if (!overwrite_prepare(destination->path, name, error))
		return false;
	if (rename(destination->draft, destination->path) != 0)
		return refuse_for_errno(error, name);
	g_clear_pointer(&destination->draft, g_free);
	return true;
}
