#include "profile/file/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define TRAILER_MAGIC "CGATundo"

/* Ends the file. It is written last, so a journal that has one is whole. */
typedef struct {
	uint64_t start; /* of the journal, little-endian */
	char magic[sizeof TRAILER_MAGIC - 1];
} Trailer;

static int64_t query_number(sqlite3 *db, const char *sql)
{
	g_autoptr(sqlite3_stmt) query = NULL;

	sqlite3_prepare_v2(db, sql, -1, &query, NULL);
	return sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
}

/* Where the last page ends, as the current transaction sees it; 0 if that cannot be read. */
static int64_t end_of_pages(sqlite3 *db)
{
	return query_number(db, "PRAGMA page_count") * query_number(db, "PRAGMA page_size");
}

/* `which` is the file control that names the database's file or its journal's. Reading through
 * SQLite keeps its locks, which closing any other descriptor of the file would drop. */
static sqlite3_file *file_of(sqlite3 *db, int which, sqlite3_int64 *size)
{
	sqlite3_file *file = NULL;

	sqlite3_file_control(db, "main", which, &file);
	return file && file->pMethods && file->pMethods->xFileSize(file, size) == SQLITE_OK ? file
	                                                                                    : NULL;
}

static GBytes *read_part(sqlite3_file *file, int64_t offset, int64_t size)
{
	g_autofree void *bytes = size > 0 && size <= G_MAXINT ? g_try_malloc((size_t)size) : NULL;

	if (!bytes || file->pMethods->xRead(file, bytes, (int)size, offset) != SQLITE_OK)
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), (size_t)size);
}

static bool write_all(int fd, const char *bytes, size_t size, int64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count =
		    TEMP_FAILURE_RETRY(pwrite(fd, bytes + done, size - done, offset + (int64_t)done));
		if (count < 0)
			return false;
		done += (size_t)count;
	}
	return true;
}

int journal_append(sqlite3 *db, int fd)
{
	/* COMMIT changes the first page. Changing it now puts its former contents in the journal. */
	g_autofree char *touch = g_strdup_printf("PRAGMA application_id = %d", FORMAT_APPLICATION_ID);
	int64_t start = sqlite3_exec(db, touch, NULL, NULL, NULL) == SQLITE_OK ? end_of_pages(db) : 0;
	sqlite3_int64 size = 0;
	sqlite3_file *file = file_of(db, SQLITE_FCNTL_JOURNAL_POINTER, &size);
	g_autoptr(GBytes) journal = start && file ? read_part(file, 0, size) : NULL;
	Trailer trailer = { GUINT64_TO_LE((uint64_t)start), TRAILER_MAGIC };
	int64_t former_end = lseek(fd, 0, SEEK_END);

	if (!journal || former_end < 0)
		return EIO;
	int cause = start > former_end ? posix_fallocate(fd, former_end, start - former_end) : 0;

	if (cause == 0 && !(write_all(fd, g_bytes_get_data(journal, NULL), (size_t)size, start) &&
	                    write_all(fd, (const char *)&trailer, sizeof trailer, start + size)))
		return errno;
	return cause;
}

int journal_remove(sqlite3 *db, int fd)
{
	int64_t end = end_of_pages(db);

	if (end == 0)
		return EIO;
	return ftruncate(fd, end) == 0 ? 0 : errno;
}

GBytes *journal_find(sqlite3 *db, int64_t *start)
{
	sqlite3_int64 size = 0;
	sqlite3_file *file = file_of(db, SQLITE_FCNTL_FILE_POINTER, &size);
	Trailer trailer;
	int64_t end = size - (int64_t)sizeof trailer;

	if (!file || end < 0 ||
	    file->pMethods->xRead(file, &trailer, sizeof trailer, end) != SQLITE_OK ||
	    memcmp(trailer.magic, TRAILER_MAGIC, sizeof trailer.magic) != 0)
		return NULL;
	*start = (int64_t)GUINT64_FROM_LE(trailer.start);
	return *start >= end_of_pages(db) && *start < end ? read_part(file, *start, end - *start)
	                                                  : NULL;
}
