#include "profile/file/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/file/journal.h"
#include "profile/schema.h"

/* Offsets in SQLite's file header. */
enum {
	HEADER_PAGE_SIZE = 16,
	HEADER_PAGE_COUNT = 28,
	HEADER_USER_VERSION = 60,
	HEADER_APPLICATION_ID = 68,
	HEADER_SIZE = 100,
};
enum { WAIT_FOR_WRITER_MS = 10000 };

G_GNUC_PRINTF(2, 3) static bool fail(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_propagate_error(error, g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_FAILED, format, args));
	va_end(args);
	return false;
}

bool database_damaged(GError **error, const char *path, const char *fault)
{
	return fail(error, "%s is damaged: %s", path, fault);
}

static bool cut_short(GError **error, const char *path)
{
	return fail(error, "%s is cut short; copy it again", path);
}

static uint32_t big_endian(const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof value);
	return GUINT32_FROM_BE(value);
}

static bool read_header(const char *path, uint8_t header[HEADER_SIZE], GError **error)
{
	static const char magic[] = "SQLite format 3";
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return fail(error, "%s is not a profile: it is %s", path,
		            S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length = fd < 0 ? -1 : read(fd, header, HEADER_SIZE);
	int cause = errno;
	if (fd >= 0)
		close(fd);
	if (length < 0)
		return fail(error, "cannot read %s: %s", path, g_strerror(cause));
	if (length == 0)
		return fail(error, "%s is not a profile: it is empty", path);
	if (memcmp(header, magic, MIN((size_t)length, sizeof magic)) != 0)
		return fail(error, "%s is not a cgattach profile", path);
	if (length < HEADER_SIZE)
		return cut_short(error, path);
	if (big_endian(header + HEADER_APPLICATION_ID) != FORMAT_APPLICATION_ID)
		return fail(error, "%s is not a cgattach profile, but another SQLite database", path);
	return true;
}

bool database_is_profile(const char *path)
{
	return read_header(path, (uint8_t[HEADER_SIZE]){ 0 }, NULL);
}

/* Sets `size` to the length that the header gives for the file. */
static bool check_header(const char *path, int64_t *size, GError **error)
{
	uint8_t header[HEADER_SIZE] = { 0 };

	if (!read_header(path, header, error))
		return false;
	uint32_t version = big_endian(header + HEADER_USER_VERSION);
	if (version > FORMAT_VERSION)
		return fail(error,
		            "%s has a newer format (version %u; this cgattach reads %d); upgrade cgattach",
		            path, version, FORMAT_VERSION);
	if (version == 0)
		return database_damaged(error, path, "it has no format version");
	int64_t page_size = big_endian(header + HEADER_PAGE_SIZE) >> 16;
	*size = (page_size == 1 ? 65536 : page_size) * big_endian(header + HEADER_PAGE_COUNT);
	return true;
}

/* Opens a read transaction with SQLite's defences on. sqlite3_errcode() tells whether it worked. */
static sqlite3 *begin_reading(const char *path, int flags)
{
	sqlite3 *db = NULL;

	if (sqlite3_open_v2(path, &db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
		return db;
	sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_drop_modules(db, NULL);
	sqlite3_limit(db, SQLITE_LIMIT_LENGTH, 2 * FORMAT_BLOB_MAX);
	sqlite3_busy_timeout(db, WAIT_FOR_WRITER_MS);
	sqlite3_exec(db, "PRAGMA cell_size_check = ON; BEGIN; SELECT count(*) FROM sqlite_master", NULL,
	             NULL, NULL);
	return db;
}

/* Copies the first `size` bytes, or all of a shorter file. */
static bool copy_file(const char *from, const char *to, int64_t size)
{
	int in = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t copied = out < 0 ? -1 : 1;

	for (; copied > 0; size -= copied)
		copied = sendfile(out, in, NULL, (size_t)MIN(size, 1 << 30));
	if (in >= 0)
		close(in);
	return out >= 0 && close(out) == 0 && copied == 0;
}

static GBytes *read_file(const char *path)
{
	char *contents = NULL;
	size_t size = 0;

	return g_file_get_contents(path, &contents, &size, NULL) ? g_bytes_new_take(contents, size)
	                                                         : NULL;
}

/* Refuses a journal that ends with SQLite's magic number: such a journal names another file, which
 * SQLite would delete. */
static bool save_journal(GBytes *journal, const char *path)
{
	static const uint8_t magic[] = { 0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7 };
	size_t size = 0;
	const char *bytes = journal ? g_bytes_get_data(journal, &size) : NULL;

	return size >= sizeof magic && memcmp(bytes + size - sizeof magic, magic, sizeof magic) != 0 &&
	       g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600,
	                                NULL);
}

/* Undoes an interrupted commit in a private copy of the file's first `size` bytes: the original may
 * be read-only. `journal` is NULL if it could not be read. */
static sqlite3 *open_recovered(const char *path, int64_t size, GBytes *journal)
{
	g_autofree char *directory = g_dir_make_tmp("cgattach-XXXXXX", NULL);
	sqlite3 *db = NULL;

	if (!directory)
		return NULL;
	g_autofree char *copy = g_build_filename(directory, "profile", NULL);
	g_autofree char *journal_copy = g_strconcat(copy, JOURNAL_SUFFIX, NULL);
	if (copy_file(path, copy, size) && save_journal(journal, journal_copy))
		db = begin_reading(copy, SQLITE_OPEN_READWRITE);
	unlink(journal_copy);
	unlink(copy);
	rmdir(directory);
	return db;
}

/* Opens the file as of its last whole commit. An interrupted commit has its journal at the end of
 * the file, or in `side_file` if release 0.1.0 or another program made it. NULL if that commit
 * cannot be undone. */
static sqlite3 *open_committed(const char *path, const char *side_file, bool *interrupted)
{
	g_autoptr(sqlite3) db = begin_reading(path, SQLITE_OPEN_READONLY);
	bool is_beside = sqlite3_extended_errcode(db) == SQLITE_READONLY_ROLLBACK;
	/* The schema has several pages, of which a commit may have written only some. */
	bool may_be_inside = sqlite3_errcode(db) == SQLITE_OK || sqlite3_errcode(db) == SQLITE_CORRUPT;
	int64_t size = G_MAXINT64;
	g_autoptr(GBytes) journal = is_beside       ? read_file(side_file)
	                            : may_be_inside ? journal_find(db, &size)
	                                            : NULL;

	*interrupted = is_beside || journal;
	/* Until the copy is made, `db` keeps a live recorder from changing the pages. */
	return *interrupted ? open_recovered(path, size, journal) : g_steal_pointer(&db);
}

/* A view, a virtual table or a computed column could run for ever, or invent data without end. */
static bool check_tables(sqlite3 *db, const char *path, GError **error)
{
	for (TableId table = 0; table < TABLE_COUNT; table++) {
		if (sql_may_skip(db, table))
			continue;
		const char *name = schema_tables[table].name;
		g_autofree char *sql = g_strdup_printf("PRAGMA table_xinfo(%s)", name);
		g_autoptr(sqlite3_stmt) columns = NULL;
		bool plain = sql_has_column(db, table, NULL) &&
		             sqlite3_prepare_v2(db, sql, -1, &columns, NULL) == SQLITE_OK;
		enum { DEFAULT_VALUE = 4, HIDDEN = 6 };

		while (plain && sqlite3_step(columns) == SQLITE_ROW)
			plain = sqlite3_column_type(columns, DEFAULT_VALUE) == SQLITE_NULL &&
			        sqlite3_column_int(columns, HIDDEN) == 0;
		if (!plain)
			return fail(error, "%s is damaged: it has no plain table '%s'", path, name);
	}
	return true;
}

sqlite3 *database_open(const char *path, int64_t *size, GError **error)
{
	struct stat status;

	if (!check_header(path, size, error))
		return NULL;
	g_autofree char *real = realpath(path, NULL);
	if (!real) {
		fail(error, "cannot read %s: %s", path, g_strerror(errno));
		return NULL;
	}
	g_autofree char *journal = g_strconcat(real, JOURNAL_SUFFIX, NULL);
	if (stat(journal, &status) == 0 && !S_ISREG(status.st_mode)) {
		database_damaged(error, path, "its journal is not a regular file");
		return NULL;
	}
	bool interrupted = false;
	g_autoptr(sqlite3) db = open_committed(real, journal, &interrupted);

	/* Measured only now: a recorder in mid-commit writes the header before the pages. */
	int64_t actual_size = stat(real, &status) == 0 ? status.st_size : 0;
	int code = db ? sqlite3_errcode(db) : SQLITE_CANTOPEN;
	if (!db)
		fail(error,
		     "cannot undo the interrupted commit in %s: its journal is damaged or "
		     "unreadable, or there is no room in %s",
		     path, g_get_tmp_dir());
	else if (!interrupted && actual_size < *size)
		cut_short(error, path);
	else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
		database_damaged(error, path, sqlite3_errmsg(db));
	else if (code != SQLITE_OK)
		fail(error, "cannot read %s: %s", path, sql_failure(db));
	else if (check_tables(db, path, error)) {
		*size = actual_size;
		return g_steal_pointer(&db);
	}
	return NULL;
}

bool database_is_unmatched(const char *path)
{
	static const char sql[] = "SELECT 1 FROM counters WHERE name = 'unmatched' AND value = 1";
	g_autoptr(sqlite3) db = database_open(path, &(int64_t){ 0 }, NULL);
	g_autoptr(sqlite3_stmt) query = NULL;

	return db && sqlite3_prepare_v2(db, sql, -1, &query, NULL) == SQLITE_OK &&
	       sqlite3_step(query) == SQLITE_ROW;
}
