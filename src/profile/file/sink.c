#include "profile/file/sink.h"

#include <errno.h>
#include <math.h>
#include <zstd.h>

#include "profile/schema.h"

enum { COMPRESSION_LEVEL = 3 };

void sink_check(Sink *sink, int status)
{
	int cause = errno;

	if (status == SQLITE_OK || status == SQLITE_DONE || sink->status != SQLITE_OK)
		return;
	sink->status = status;
	g_free(sink->failure);
	/* SQLite does not keep the cause when it is a commit that fails. */
	bool cause_lost = status == SQLITE_IOERR && sqlite3_system_errno(sink->db) == 0 && cause != 0;
	sink->failure = g_strdup(cause_lost ? g_strerror(cause) : sql_failure(sink->db));
}

void sink_check_errno(Sink *sink, int cause)
{
	if (cause == 0 || sink->status != SQLITE_OK)
		return;
	sink->status = SQLITE_IOERR;
	g_free(sink->failure);
	sink->failure = g_strdup(g_strerror(cause));
}

void sink_execute(Sink *sink, const char *sql)
{
	if (sink->status == SQLITE_OK)
		sink_check(sink, sqlite3_exec(sink->db, sql, NULL, NULL, NULL));
}

static void bind_compressed(sqlite3_stmt *statement, int column, GBytes *bytes)
{
	size_t size = 0;
	const void *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

	sqlite3_bind_null(statement, column);
	if (!bytes || size > FORMAT_BLOB_MAX)
		return;
	size_t capacity = ZSTD_compressBound(size);
	g_autofree void *packed = g_malloc(capacity);
	size_t packed_size = ZSTD_compress(packed, capacity, data, size, COMPRESSION_LEVEL);
	if (!ZSTD_isError(packed_size))
		sqlite3_bind_blob64(statement, column, g_steal_pointer(&packed), packed_size, g_free);
}

/* Not compressed: compressing thousands of small histograms would take most of a save's time. */
static void bind_bins(sqlite3_stmt *statement, int column, const GArray *bins)
{
	if (bins && bins->len > 0)
		sqlite3_bind_blob64(statement, column, bins->data, bins->len * sizeof(ProfileBin),
		                    SQLITE_STATIC);
	else
		sqlite3_bind_null(statement, column);
}

static inline void bind_field(sqlite3_stmt *statement, int column, const SchemaField *field,
                              const void *entry)
{
	if (field->type < FIELD_EVENT)
		sqlite3_bind_int64(statement, column, field_get(field, entry));
	else if (field->type == FIELD_EVENT)
		sqlite3_bind_int64(statement, column, metrics[field_get(field, entry)].event.code);
	else if (field->type == FIELD_DOUBLE) /* rounding can leave an estimate just below zero */
		sqlite3_bind_double(statement, column, fmax(FIELD_AT(double, field, entry), 0));
	else if (field->type == FIELD_STRING)
		sqlite3_bind_text(statement, column, FIELD_AT(const char *, field, entry), -1,
		                  SQLITE_STATIC);
	else if (field->type == FIELD_BYTES)
		bind_compressed(statement, column, FIELD_AT(GBytes *, field, entry));
	else
		bind_bins(statement, column, FIELD_AT(GArray *, field, entry));
}

static void bind_entry(sqlite3_stmt *statement, TableId table, const void *entry)
{
	int column = 1;

#pragma GCC unroll 10
	EACH_FIELD(field, table)
		bind_field(statement, ++column, field, entry);
}

/* Most rows are samples, so this is flattened to get code for that table alone. */
__attribute__((flatten)) static void bind_sample(sqlite3_stmt *statement, const void *sample)
{
	bind_entry(statement, TABLE_SAMPLES, sample);
}

void sink_put(Sink *sink, TableId table, int64_t id, const void *entry)
{
	sqlite3_stmt *statement = sink->replace[table];

	if (sink->status != SQLITE_OK)
		return;
	sqlite3_bind_int64(statement, 1, id);
	if (table == TABLE_SAMPLES)
		bind_sample(statement, entry);
	else
		bind_entry(statement, table, entry);
	sink_check(sink, sqlite3_step(statement));
	sqlite3_reset(statement);
}

void sink_put_header(Sink *sink, TableId table, const Profile *profile)
{
	sqlite3_stmt *statement = sink->replace[table];

	EACH_FIELD(field, table) {
		if (sink->status != SQLITE_OK)
			return;
		sqlite3_bind_text(statement, 1, field->name, -1, SQLITE_STATIC);
		bind_field(statement, 2, field, profile);
		sink_check(sink, sqlite3_step(statement));
		sqlite3_reset(statement);
	}
}

void sink_create_tables(Sink *sink)
{
	for (TableId table = 0; table < TABLE_COUNT && sink->status == SQLITE_OK; table++) {
		g_autofree char *create = sql_create(table);
		g_autofree char *replace = sql_replace(table);
		sink_execute(sink, create);
		sink_check(sink, sqlite3_prepare_v2(sink->db, replace, -1, &sink->replace[table], NULL));
	}
}

void sink_close(Sink *sink)
{
	for (TableId table = 0; table < TABLE_COUNT; table++)
		sqlite3_finalize(sink->replace[table]);
	sqlite3_close(sink->db);
	g_free(sink->failure);
}
