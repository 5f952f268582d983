#include "profile/file/writer.h"

#include "profile/file/destination.h"
#include "profile/file/journal.h"
#include "profile/file/saved.h"

/* How long a commit waits for a reader of the file. */
enum { WAIT_RECORDING_MS = 20, WAIT_FINISHED_MS = 30000 };

struct ProfileWriter {
	Destination *destination; /* NULL for the null device, and then there is no database */
	Sink sink;
	SavedRows saved;
};

static bool report_failure(const ProfileWriter *writer, GError **error)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s",
	            writer->destination->name, writer->sink.failure);
	return false;
}

static void create_tables(ProfileWriter *writer)
{
	g_autoptr(Profile) empty = profile_new();
	/* Without spilling, no page of the file changes before COMMIT. With its journal in memory,
	 * SQLite makes no side file, and does not mind that the draft is renamed. */
	g_autofree char *setup = g_strdup_printf(
	    "PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; PRAGMA journal_mode = MEMORY;"
	    "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d",
	    FORMAT_APPLICATION_ID, FORMAT_VERSION_PLAIN);

	sqlite3_busy_timeout(writer->sink.db, WAIT_FINISHED_MS);
	sink_execute(&writer->sink, setup);
	sink_create_tables(&writer->sink);
	saved_update(&writer->saved, &writer->sink, empty);
	sink_execute(&writer->sink, "COMMIT");
}

ProfileWriter *profile_writer_new(const char *path, GError **error)
{
	g_autoptr(ProfileWriter) writer = g_new0(ProfileWriter, 1);

	writer->saved = saved_init();
	if (destination_is_null(path))
		return g_steal_pointer(&writer);
	writer->destination = destination_claim(path, error);
	if (!writer->destination)
		return NULL;
	sink_check(&writer->sink,
	           sqlite3_open_v2(writer->destination->draft, &writer->sink.db,
	                           SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW,
	                           NULL));
	create_tables(writer);
	if (writer->sink.status == SQLITE_OK)
		return g_steal_pointer(&writer);
	report_failure(writer, error);
	return NULL;
}

void profile_writer_free(ProfileWriter *writer)
{
	if (!writer)
		return;
	sink_close(&writer->sink);
	destination_free(writer->destination);
	saved_clear(&writer->saved);
	g_free(writer);
}

bool profile_writer_check(const char *path, GError **error)
{
	g_autoptr(ProfileWriter) writer = profile_writer_new(path, error);

	return writer;
}

/* Writes one transaction. After a failure, `saved` is as it was, so that the save can be tried
 * again. */
static void commit(ProfileWriter *writer, const Profile *profile)
{
	Sink *sink = &writer->sink;
	SavedRows before = saved_copy(&writer->saved);

	sink->status = SQLITE_OK;
	sqlite3_busy_timeout(sink->db,
	                     profile->counters.finished ? WAIT_FINISHED_MS : WAIT_RECORDING_MS);
	/* Exclusive from the start, so that no reader sees a journal that is being written. */
	sink_execute(sink, "BEGIN EXCLUSIVE");
	saved_update(&writer->saved, sink, profile);
	bool has_journal = sink->status == SQLITE_OK && !writer->destination->draft;

	if (has_journal)
		sink_check_errno(sink, journal_append(sink->db, writer->destination->fd));
	sink_execute(sink, "COMMIT");
	if (sink->status == SQLITE_OK) {
		saved_clear(&before);
	} else {
		sqlite3_exec(sink->db, "ROLLBACK", NULL, NULL, NULL);
		saved_clear(&writer->saved);
		writer->saved = before;
	}
	if (has_journal)
		sink_check_errno(sink, journal_remove(sink->db, writer->destination->fd));
}

static bool save(ProfileWriter *writer, const Profile *profile, GError **error)
{
	if (!writer->destination)
		return true;
	commit(writer, profile);
	if (writer->sink.status == SQLITE_BUSY && !profile->counters.finished &&
	    !writer->destination->draft)
		return true;
	if (writer->sink.status != SQLITE_OK)
		return report_failure(writer, error);
	return destination_publish(writer->destination, error);
}

bool profile_writer_save(ProfileWriter *writer, Profile *profile, bool drop_samples, GError **error)
{
	if (!save(writer, profile, error))
		return false;
	if (drop_samples && writer->sink.status == SQLITE_OK)
		saved_drop_samples(&writer->saved, profile);
	return true;
}

bool profile_write(const Profile *profile, const char *path, GError **error)
{
	g_autoptr(ProfileWriter) writer = profile_writer_new(path, error);

	return writer && save(writer, profile, error);
}
