#include "profile/schema.h"

#include <errno.h>
#include <string.h>

#define ID "id INTEGER PRIMARY KEY"

const SchemaTable schema_tables[TABLE_COUNT] = {
	[TABLE_COUNTERS] = { "counters", { "name TEXT PRIMARY KEY", "value INTEGER" } },
	[TABLE_PROPERTIES] = { "properties", { "name TEXT PRIMARY KEY", "value TEXT" } },
	[TABLE_NOTES] = { "notes", { ID, "text TEXT" } },
	[TABLE_MODULES] = { "modules",
	                    { ID, "path TEXT", "build_id TEXT", "symbols TEXT", "advice TEXT" } },
	[TABLE_FILES] = { "files", { ID, "path TEXT", "stale INTEGER", "text BLOB" } },
	[TABLE_FUNCTIONS] = { "functions",
	                      { ID, "name TEXT", "module INTEGER", "file INTEGER", "line INTEGER" } },
	[TABLE_CODE] = { "code",
	                 { ID, "function INTEGER", "address INTEGER", "bytes BLOB", "lines BLOB" } },
	[TABLE_LABELS] = { "labels",
	                   { ID, "module INTEGER", "address INTEGER", "size INTEGER", "name TEXT",
	                     "suffix TEXT" } },
	[TABLE_LOCATIONS] = { "locations", { ID, "module INTEGER", "address INTEGER" } },
	[TABLE_FRAMES] = { "frames",
	                   { ID, "location INTEGER", "function INTEGER", "file INTEGER",
	                     "line INTEGER" } },
	[TABLE_STACKS] = { "stacks", { ID, "parent INTEGER", "location INTEGER" } },
	[TABLE_PROCESSES] = { "processes", { ID, "pid INTEGER", "name TEXT", "command TEXT" } },
	[TABLE_THREADS] = { "threads", { ID, "process INTEGER", "tid INTEGER", "name TEXT" } },
	[TABLE_WAITS] = { "waits",
	                  { ID, "call TEXT", "object TEXT", "symbol TEXT", "pid INTEGER",
	                    "role INTEGER" } },
	[TABLE_HOLDS] = { "holds", { ID, "rest INTEGER", "wait INTEGER" } },
	[TABLE_SAMPLES] = { "samples",
	                    { ID, "time_ns INTEGER", "wall_ns INTEGER", "cpu_ns INTEGER",
	                      "count INTEGER", "thread INTEGER", "stack INTEGER", "wait INTEGER",
	                      "state INTEGER", "woke INTEGER", "holds INTEGER" } },
};

#define COUNTER(name) #name, offsetof(Profile, counters.name)

const SchemaField schema_counters[] = {
	{ COUNTER(started_us) },
	{ COUNTER(offset_ns) },
	{ COUNTER(duration_ns) },
	{ COUNTER(interval_ns) },
	{ COUNTER(ticks) },
	{ COUNTER(missed_ticks) },
	{ COUNTER(throttled_ticks) },
	{ COUNTER(stops) },
	{ COUNTER(held_ns) },
	{ COUNTER(held_max_ns) },
	{ COUNTER(unsampled_cpu_ns) },
	{ COUNTER(unseen_cpu_ns) },
	{ COUNTER(skid_samples) },
	{ COUNTER(short_transfers) },
	{ COUNTER(finished) },
	{ NULL, 0 },
};
G_STATIC_ASSERT(G_N_ELEMENTS(schema_counters) - 1 == sizeof(ProfileCounters) / sizeof(int64_t));

const SchemaField schema_properties[] = {
	{ "command", offsetof(Profile, command) },
	{ "mode", offsetof(Profile, mode) },
	{ "ending", offsetof(Profile, ending) },
	{ NULL, 0 },
};

char *schema_create_sql(TableId table)
{
	const char *const *columns = schema_tables[table].columns;
	GString *sql = g_string_new(NULL);

	g_string_printf(sql, "CREATE TABLE %s (%s", schema_tables[table].name, columns[0]);
	for (size_t i = 1; columns[i]; i++)
		g_string_append_printf(sql, ", %s", columns[i]);
	return g_string_free(g_string_append_c(sql, ')'), FALSE);
}

char *schema_replace_sql(TableId table)
{
	GString *sql = g_string_new(NULL);

	g_string_printf(sql, "REPLACE INTO %s VALUES (?", schema_tables[table].name);
	for (size_t i = 1; schema_tables[table].columns[i]; i++)
		g_string_append(sql, ", ?");
	return g_string_free(g_string_append_c(sql, ')'), FALSE);
}

char *schema_column_names(TableId table)
{
	const char *const *columns = schema_tables[table].columns;
	GString *names = g_string_new(NULL);

	for (size_t i = 0; columns[i]; i++)
		g_string_append_printf(names, "%s%.*s", i ? ", " : "", (int)strcspn(columns[i], " "),
		                       columns[i]);
	return g_string_free(names, FALSE);
}

const char *schema_failure(sqlite3 *db)
{
	int code = sqlite3_errcode(db) & 0xff;

	if (code == SQLITE_FULL)
		return g_strerror(ENOSPC);
	if (code == SQLITE_BUSY)
		return "another program keeps it locked";
	if (sqlite3_extended_errcode(db) == SQLITE_READONLY_DBMOVED)
		return "it was moved or deleted during the recording";
	if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && sqlite3_system_errno(db) != 0)
		return g_strerror(sqlite3_system_errno(db));
	return sqlite3_errmsg(db);
}
