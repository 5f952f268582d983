#include "profile/file/schema.h"

#include <errno.h>
#include <string.h>

#define ID "id INTEGER PRIMARY KEY"

const SchemaTable schema_tables[TABLE_COUNT] = {
	[TABLE_COUNTERS] = { "counters", .columns = { "name TEXT PRIMARY KEY", "value INTEGER" } },
	[TABLE_PROPERTIES] = { "properties", .columns = { "name TEXT PRIMARY KEY", "value TEXT" } },
	[TABLE_NOTES] = { "notes", .columns = { ID, "text TEXT" } },
	[TABLE_MODULES] = { "modules", .columns = { ID, "path TEXT", "build_id TEXT", "symbols TEXT",
	                                            "advice TEXT" } },
	[TABLE_FILES] = { "files", .columns = { ID, "path TEXT", "stale INTEGER", "text BLOB" } },
	[TABLE_FUNCTIONS] = { "functions", .columns = { ID, "name TEXT", "module INTEGER",
	                                                "file INTEGER", "line INTEGER" } },
	[TABLE_CODE] = { "code",
	                 .columns = { ID, "function INTEGER", "address INTEGER", "bytes BLOB",
	                              "lines BLOB", "module INTEGER" },
	                 .added_from = 5 },
	[TABLE_LABELS] = { "labels", .columns = { ID, "module INTEGER", "address INTEGER",
	                                          "size INTEGER", "name TEXT", "suffix TEXT" } },
	[TABLE_LOCATIONS] = { "locations", .columns = { ID, "module INTEGER", "address INTEGER" } },
	[TABLE_FRAMES] = { "frames", .columns = { ID, "location INTEGER", "function INTEGER",
	                                          "file INTEGER", "line INTEGER" } },
	[TABLE_STACKS] = { "stacks", .columns = { ID, "parent INTEGER", "location INTEGER" } },
	[TABLE_PROCESSES] = { "processes",
	                      .columns = { ID, "pid INTEGER", "name TEXT", "command TEXT" } },
	[TABLE_THREADS] = { "threads",
	                    .columns = { ID, "process INTEGER", "tid INTEGER", "name TEXT" } },
	[TABLE_WAITS] = { "waits", .columns = { ID, "call TEXT", "object TEXT", "symbol TEXT",
	                                        "pid INTEGER", "role INTEGER" } },
	[TABLE_HOLDS] = { "holds", .columns = { ID, "rest INTEGER", "wait INTEGER" } },
	[TABLE_SAMPLES] = { "samples", .columns = { ID, "time_ns INTEGER", "wall_ns INTEGER",
	                                            "cpu_ns INTEGER", "count INTEGER", "thread INTEGER",
	                                            "stack INTEGER", "wait INTEGER", "state INTEGER",
	                                            "woke INTEGER", "holds INTEGER" } },
	[TABLE_PROBES] = { "probes",
	                   .columns = { ID,
	                                "name TEXT",
	                                "module INTEGER",
	                                "address INTEGER",
	                                "location INTEGER",
	                                "asked INTEGER",
	                                "done INTEGER",
	                                "reason TEXT",
	                                "active INTEGER",
	                                "partial INTEGER",
	                                "inlined INTEGER",
	                                "calls INTEGER",
	                                "timed_calls INTEGER",
	                                "tail_calls INTEGER",
	                                "sum_ns INTEGER",
	                                "inclusive_ns INTEGER",
	                                "exclusive_ns INTEGER",
	                                "min_ns INTEGER",
	                                "max_ns INTEGER",
	                                "bins BLOB",
	                                "gap_calls INTEGER" },
	                   .added_from = 20, .added = true },
	[TABLE_VISITS] = { "visits",
	                   .columns = { ID, "probe INTEGER", "file INTEGER", "line INTEGER",
	                                "count INTEGER", "gap_count INTEGER" },
	                   .added_from = 5, .added = true },
	[TABLE_SPANS] = { "spans",
	                  .columns = { ID, "time_ns INTEGER", "duration_ns INTEGER", "probe INTEGER",
	                               "thread INTEGER", "kind INTEGER" },
	                  .added = true },
	[TABLE_EVENTS] = { "events",
	                   .columns = { ID, "time_ns INTEGER", "amount INTEGER", "count INTEGER",
	                                "thread INTEGER", "stack INTEGER", "kind INTEGER" },
	                   .added = true },
	[TABLE_ALLOCATIONS] = { "allocations",
	                        .columns = { ID, "time_ns INTEGER", "bytes REAL", "blocks REAL",
	                                     "count INTEGER", "thread INTEGER", "stack INTEGER",
	                                     "size_class INTEGER" },
	                        .added = true },
	[TABLE_SIZES] = { "sizes", .columns = { ID, "bytes INTEGER", "blocks INTEGER" },
	                  .added = true },
	[TABLE_HEAP_SITES] = { "heap_sites",
	                       .columns = { ID, "thread INTEGER", "stack INTEGER", "live_bytes REAL",
	                                    "live_blocks REAL", "peak_bytes REAL", "short_lived REAL",
	                                    "live_count INTEGER", "peak_count INTEGER",
	                                    "short_count INTEGER" },
	                       .added = true },
	[TABLE_GAUGES] = { "gauges",
	                   .columns = { ID, "time_ns INTEGER", "value INTEGER", "kind INTEGER" },
	                   .added = true },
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
	{ COUNTER(taken_ns) },
	{ COUNTER(user_ns) },
	{ COUNTER(system_ns) },
	{ COUNTER(unsampled_cpu_ns) },
	{ COUNTER(unseen_cpu_ns) },
	{ COUNTER(skid_samples) },
	{ COUNTER(short_transfers) },
	{ COUNTER(probe_cost_ps) },
	{ COUNTER(lost_spans) },
	{ COUNTER(tracks) },
	{ COUNTER(alloc_interval) },
	{ COUNTER(lost_stacks) },
	{ COUNTER(heap_gaps) },
	{ COUNTER(lost_events) },
	{ COUNTER(frees) },
	{ COUNTER(foreign_frees) },
	{ COUNTER(live_bytes) },
	{ COUNTER(live_blocks) },
	{ COUNTER(short_lived) },
	{ COUNTER(peak_bytes) },
	{ COUNTER(peak_ns) },
	{ COUNTER(finished) },
	{ COUNTER(merged) },
	{ COUNTER(unmatched) },
	{ NULL, 0 },
};
G_STATIC_ASSERT(G_N_ELEMENTS(schema_counters) - 1 == sizeof(ProfileCounters) / sizeof(int64_t));

const SchemaField schema_properties[] = {
	{ "command", offsetof(Profile, command) },
	{ "mode", offsetof(Profile, mode) },
	{ "ending", offsetof(Profile, ending) },
	{ "recordings", offsetof(Profile, recordings) },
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

bool schema_predates(sqlite3 *db, TableId table)
{
	return schema_tables[table].added &&
	       sqlite3_table_column_metadata(db, "main", schema_tables[table].name, NULL, NULL, NULL,
	                                     NULL, NULL, NULL) != SQLITE_OK;
}

char *schema_column_names(sqlite3 *db, TableId table)
{
	const SchemaTable *schema = &schema_tables[table];
	GString *names = g_string_new(NULL);

	for (size_t i = 0; schema->columns[i]; i++) {
		g_autofree char *name = g_strndup(schema->columns[i], strcspn(schema->columns[i], " "));
		bool lacks = schema->added_from && i >= schema->added_from &&
		             sqlite3_table_column_metadata(db, "main", schema->name, name, NULL, NULL, NULL,
		                                           NULL, NULL) != SQLITE_OK;
		g_string_append_printf(names, "%s%s", i ? ", " : "", lacks ? "0" : name);
	}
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
