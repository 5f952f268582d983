#include "profile/file/sql.h"

#include <errno.h>

#include "profile/schema.h"

static const char *sql_type(const SchemaField *field)
{
	if (field->type <= FIELD_EVENT)
		return "INTEGER";
	return field->type == FIELD_DOUBLE ? "REAL" : field->type == FIELD_STRING ? "TEXT" : "BLOB";
}

char *sql_create(TableId table)
{
	const SchemaTable *schema = &schema_tables[table];

	if (schema->growth == GROWTH_HEADER)
		return g_strdup_printf("CREATE TABLE %s (name TEXT PRIMARY KEY, value %s)", schema->name,
		                       sql_type(schema->fields));
	GString *sql = g_string_new(NULL);

	g_string_printf(sql, "CREATE TABLE %s (id INTEGER PRIMARY KEY", schema->name);
	EACH_FIELD(field, table)
		g_string_append_printf(sql, ", %s %s", field->name, sql_type(field));
	return g_string_free(g_string_append_c(sql, ')'), FALSE);
}

char *sql_replace(TableId table)
{
	const SchemaTable *schema = &schema_tables[table];
	GString *sql = g_string_new(NULL);

	g_string_printf(sql, "REPLACE INTO %s VALUES (?", schema->name);
	for (size_t i = 0; i < (schema->growth == GROWTH_HEADER ? 1 : schema->field_count); i++)
		g_string_append(sql, ", ?");
	return g_string_free(g_string_append_c(sql, ')'), FALSE);
}

bool sql_has_column(sqlite3 *db, TableId table, const char *column)
{
	return sqlite3_table_column_metadata(db, "main", schema_tables[table].name, column, NULL, NULL,
	                                     NULL, NULL, NULL) == SQLITE_OK;
}

bool sql_may_skip(sqlite3 *db, TableId table)
{
	return schema_tables[table].is_optional && !sql_has_column(db, table, NULL);
}

char *sql_column_list(sqlite3 *db, TableId table)
{
	if (schema_tables[table].growth == GROWTH_HEADER)
		return g_strdup("name, value");
	GString *list = g_string_new("id");

	EACH_FIELD(field, table) {
		bool is_missing = field->is_optional && !sql_has_column(db, table, field->name);
		const char *nothing = field->type == FIELD_STRING ? "''" : "0";

		g_string_append_printf(list, ", %s", is_missing ? nothing : field->name);
	}
	return g_string_free(list, FALSE);
}

const char *sql_failure(sqlite3 *db)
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
