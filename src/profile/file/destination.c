#include "profile/file/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/file/database.h"

#define OLD_SUFFIX ".old"

/* The tracer of a recorder that was killed keeps the lock while it lets its target go. */
enum { LOCK_WAIT_US = 600000, LOCK_POLL_US = 5000 };

enum { PRIVATE_MODE = 0600, MAGIC_BYTES = 4, CLAIM_ATTEMPTS = 100 };

/* SQLite locks bytes from 1 GiB on, so the first is free to mark a recording in progress. */
static const struct flock recording_lock = { .l_type = F_WRLCK, .l_len = 1 };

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

typedef enum {
	FOUND_NOTHING,
	FOUND_EMPTY, /* a regular file, as mktemp makes */
	FOUND_PROFILE,
	FOUND_RECORDING, /* a file that a writer has locked */
	FOUND_OTHER,
	FOUND_UNKNOWN, /* errno says why */
} Found;

G_GNUC_PRINTF(3, 4) static bool refuse(GError **error, const char *name, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *reason = g_strdup_vprintf(format, args);
	va_end(args);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s", name, reason);
	return false;
}

static bool refuse_for_errno(GError **error, const char *name)
{
	return refuse(error, name, "%s", g_strerror(errno));
}

static bool refuse_in_use(GError **error, const char *name)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_AGAIN,
	            "cannot write %s: another recording is writing it; choose another file with -o",
	            name);
	return false;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool destination_is_null(const char *name)
{
	struct stat status, null;

	return stat(name, &status) == 0 && S_ISCHR(status.st_mode) && stat("/dev/null", &null) == 0 &&
	       null.st_rdev == status.st_rdev;
}

/* It follows no link. `start` gets the first bytes of a regular file. */
static Found inspect(const char *path, uint8_t start[MAGIC_BYTES])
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

static Found find(const char *path)
{
	return inspect(path, (uint8_t[MAGIC_BYTES]){ 0 });
}

/* Whether what was found at `path` may be replaced for the sake of a profile at `name`. */
static bool check_found(Found found, const char *path, const char *name, GError **error)
{
	if (found == FOUND_UNKNOWN)
		return refuse(error, name, "cannot tell whether %s is a profile: %s", path,
		              g_strerror(errno));
	if (found == FOUND_RECORDING)
		return refuse(error, name, "another recording is writing %s; choose another file with -o",
		              path);
	return found != FOUND_OTHER ||
	       refuse(error, name,
	              "%s is in the way, and is not a profile; move it, or choose another file with -o",
	              path);
}

static bool check_side_files(const char *path, const char *name, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(side_files); i++) {
		g_autofree char *side = g_strconcat(path, side_files[i].suffix, NULL);
		uint8_t start[MAGIC_BYTES] = { 0xff };
		Found found = inspect(side, start);

		if (found == FOUND_NOTHING || found == FOUND_EMPTY ||
		    (found == FOUND_UNKNOWN && errno == ENAMETOOLONG) ||
		    memcmp(start, side_files[i].magics[0], MAGIC_BYTES) == 0 ||
		    memcmp(start, side_files[i].magics[1], MAGIC_BYTES) == 0)
			continue;
		return refuse(error, name,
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
	return !reason || refuse(error, name, "%s cannot be moved, as %s; choose another file with -o",
	                         path, reason);
}

/* Checks every file that putting a profile at `path` would move or replace. */
static bool check_place(const char *path, const char *name, Found *found, GError **error)
{
	g_autofree char *old = g_strconcat(path, OLD_SUFFIX, NULL);

	*found = find(path);
	if (*found == FOUND_RECORDING)
		return refuse_in_use(error, name);
	if (*found == FOUND_OTHER)
		return refuse(error, name,
		              "it exists, and is not a profile; remove it, or choose another file with -o");
	return check_found(*found, path, name, error) && check_side_files(path, name, error) &&
	       check_movable(path, name, error) &&
	       (*found != FOUND_PROFILE ||
	        (check_found(find(old), old, name, error) && check_side_files(old, name, error) &&
	         check_movable(old, name, error)));
}

bool destination_check(const char *path, GError **error)
{
	return check_place(path, path, &(Found){ 0 }, error);
}

/* A recording that ended with an error in a pattern does not push a good one out of `old`. */
static bool is_worth_less(const char *path, const char *old)
{
	return find(old) == FOUND_PROFILE && database_is_unmatched(path) && !database_is_unmatched(old);
}

/* A side file left under either name would be applied to the wrong database. */
static bool clear_place(const char *path, const char *name, GError **error)
{
	g_autofree char *old = g_strconcat(path, OLD_SUFFIX, NULL);
	Found found = FOUND_NOTHING;

	if (!check_place(path, name, &found, error))
		return false;
	if (found == FOUND_PROFILE && is_worth_less(path, old) && unlink(path) == 0)
		found = FOUND_NOTHING;
	if (found == FOUND_PROFILE && rename(path, old) != 0)
		return refuse(error, name, "cannot rename the earlier profile to %s: %s", old,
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

bool destination_set_aside(const char *path, GError **error)
{
	return clear_place(path, path, error);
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
		    fstat(fd, &status) == 0 && is_same_file(&status, file))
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

/* The file need not exist. NULL with errno. */
static char *resolve(const char *name)
{
	char *path = realpath(name, NULL);

	return path || errno != ENOENT ? path : resolve_missing(name);
}

static bool is_at(int fd, const char *path)
{
	struct stat opened, named;

	return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && is_same_file(&opened, &named);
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
			return check_found(FOUND_UNKNOWN, draft, name, error);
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
			return check_found(FOUND_OTHER, draft, name, error);
		if (is_taken)
			break;
	}
	return refuse_in_use(error, name);
}

static bool read_id(const char *variable, guint64 *id)
{
	const char *text = g_getenv(variable);

	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

/* Gives the draft to the user who called sudo. It goes by the descriptor of a file that we created,
 * so no link can put another file in its place. Replacing somebody else's empty file would give
 * that name away, so then the profile stays root's. A file system may not know owners or modes. */
static void make_private(const Destination *destination, Found found)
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
		refuse(error, *name ? name : "the profile", "%s",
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

static Destination *try_claim(const char *path, const char *name, GError **error)
{
	g_autoptr(Destination) destination = destination_new(path, name, error);
	Found found = FOUND_NOTHING;

	/* A rival's lock moves from the draft's name to this one, so in this order it is not missed. */
	if (!destination || !check_place(destination->path, name, &found, error))
		return NULL;
	make_private(destination, found);
	return g_steal_pointer(&destination);
}

static Destination *try_reserve(const char *path, const char *name, GError **error)
{
	Destination *destination = destination_new(path, name, error);

	if (destination)
		make_private(destination, FOUND_NOTHING);
	return destination;
}

static Destination *await_lock(Destination *(*attempt)(const char *, const char *, GError **),
                               const char *path, const char *name, GError **error)
{
	for (int64_t end_us = g_get_monotonic_time() + LOCK_WAIT_US;; g_usleep(LOCK_POLL_US)) {
		g_autoptr(GError) failure = NULL;
		Destination *destination = attempt(path, name, &failure);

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
	return await_lock(try_claim, name, name, error);
}

Destination *destination_reserve(const char *path, const char *name, GError **error)
{
	return await_lock(try_reserve, path, name, error);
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
		       refuse(error, name, "it has been removed");
	if (!is_at(destination->fd, destination->draft))
		return refuse(error, name, "its draft %s has been removed", destination->draft);
	if (!clear_place(destination->path, name, error))
		return false;
	if (rename(destination->draft, destination->path) != 0)
		return refuse_for_errno(error, name);
	g_clear_pointer(&destination->draft, g_free);
	return true;
}
