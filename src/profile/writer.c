#include "profile/writer.h"

#include <unistd.h>

#include "profile/destination.h"
#include "profile/saved.h"

/* How long a commit waits for a reader of the file. */
enum { WAIT_RECORDING_MS = 20, WAIT_FINISHED_MS = 30000 };

struct ProfileWriter {
	char *path;
	int claim_fd;
	Sink sink; /* without a database when writing to the null device */
	Saved saved;
};

static bool report_failure(const ProfileWriter *writer, GError **error)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s", writer->path,
	            writer->sink.failure);
	return false;
}

static void create_tables(ProfileWriter *writer)
{
	g_autoptr(Profile) empty = profile_new();
	/* Without spilling or syncing, the file is inconsistent only during a commit's few writes. */
	g_autofree char *setup = g_strdup_printf(
	    "PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; PRAGMA journal_mode = DELETE;"
	    "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d",
	    FORMAT_APPLICATION_ID, FORMAT_VERSION_PLAIN);

	sqlite3_busy_timeout(writer->sink.db, WAIT_FINISHED_MS);
	sink_execute(&writer->sink, setup);
	sink_create_tables(&writer->sink);
	saved_update(&writer->saved, &writer->sink, empty);
	sink_execute(&writer->sink, "COMMIT");
}

bool profile_writer_check(const char *path, GError **error)
{
	g_autofree char *resolved = NULL;

	return destination_resolve(path, &resolved, error);
}

/* Takes over the empty file at `resolved`, and its descriptor. Errors name `path`. */
static ProfileWriter *writer_open(const char *path, const char *resolved, int claim_fd,
                                  GError **error)
{
	ProfileWriter *writer = g_new0(ProfileWriter, 1);

	writer->path = g_strdup(path);
	writer->claim_fd = claim_fd;
	writer->saved = saved_init();
	if (!resolved)
		return writer;
	sink_check(&writer->sink, sqlite3_open_v2(resolved, &writer->sink.db,
	                                          SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
	create_tables(writer);
	if (writer->sink.status == SQLITE_OK)
		return writer;
	report_failure(writer, error);
	profile_writer_free(writer);
	unlink(resolved);
	return NULL;
}

ProfileWriter *profile_writer_new(const char *path, GError **error)
{
	g_autofree char *resolved = NULL;
	int claim_fd = -1;

	if (!destination_resolve(path, &resolved, error))
		return NULL;
	if (resolved && (claim_fd = destination_create(resolved, error)) < 0)
		return NULL;
	return writer_open(path, resolved, claim_fd, error);
}

void profile_writer_free(ProfileWriter *writer)
{
	if (!writer)
		return;
	sink_close(&writer->sink);
	if (writer->claim_fd >= 0)
		close(writer->claim_fd);
	saved_clear(&writer->saved);
	g_free(writer->path);
	g_free(writer);
}

/* After a failure, `saved` is as it was, so that the save can be tried again. */
static void commit(ProfileWriter *writer, const Profile *profile)
{
	Saved before = saved_copy(&writer->saved);

	writer->sink.status = SQLITE_OK;
	sqlite3_busy_timeout(writer->sink.db,
	                     profile->counters.finished ? WAIT_FINISHED_MS : WAIT_RECORDING_MS);
	sink_execute(&writer->sink, "BEGIN IMMEDIATE");
	saved_update(&writer->saved, &writer->sink, profile);
	sink_execute(&writer->sink, "COMMIT");
	if (writer->sink.status == SQLITE_OK) {
		saved_clear(&before);
		return;
	}
	sqlite3_exec(writer->sink.db, "ROLLBACK", NULL, NULL, NULL);
	/* After a failed write, it is the next read that plays the journal back. */
	sqlite3_exec(writer->sink.db, "PRAGMA user_version", NULL, NULL, NULL);
	saved_clear(&writer->saved);
	writer->saved = before;
}

bool profile_writer_save(ProfileWriter *writer, Profile *profile, bool drop_samples, GError **error)
{
	if (writer->sink.db)
		commit(writer, profile);
	if (writer->sink.status == SQLITE_BUSY && !profile->counters.finished)
		return true;
	if (writer->sink.status != SQLITE_OK)
		return report_failure(writer, error);
	if (drop_samples)
		saved_drop_samples(&writer->saved, profile);
	return true;
}

bool profile_write(const Profile *profile, const char *path, GError **error)
{
	g_autofree char *resolved = NULL;
	g_autofree char *draft = NULL;

	if (!destination_resolve(path, &resolved, error))
		return false;
	if (!resolved)
		return true;
	int fd = destination_create_draft(resolved, &draft, error);
	ProfileWriter *writer = fd < 0 ? NULL : writer_open(path, draft, fd, error);
	if (!writer)
		return false;
	commit(writer, profile);
	bool saved = writer->sink.status == SQLITE_OK || report_failure(writer, error);
	profile_writer_free(writer);
	if (saved && destination_replace(resolved, draft, error))
		return true;
	unlink(draft);
	return false;
}
