/* Harnesses for a saved profile: loading it, and all that is then made of it. */
#include <zstd.h>

#include "export/formats.h"
#include "harnesses.h"
#include "profile/file/reader.h"
#include "profile/file/sql.h"
#include "profile/merge/merge.h"
#include "profile/schema.h"
#include "report/comparison_data.h"
#include "report/comparison_text.h"
#include "report/report_data.h"
#include "report/report_text.h"
#include "report/views.h"

#define PATH "fuzzed.cgp"

static void write_report(FILE *out, const Profile *profile, Filter filter, const ReportView *view,
                         uint64_t format)
{
	char all[] = "*", *functions[] = { all, NULL };

	format %= FORMAT_COUNT;
	filter.metric = report_view_metric(view, filter.metric);
	if ((view->needs_time_order && profile->counters.merged) ||
	    !totals_check_filter(profile, &filter, NULL))
		return;
	g_autoptr(Report) report =
	    report_new(profile, &filter, view, view->rows ? NULL : functions, format == FORMAT_TEXT);
	if (format == FORMAT_TEXT)
		report_write_text(out, report);
	else
		report_write_data(out, report, (ReportFormat)format);
}

static void write_exports(FILE *out, const Profile *profile, const Filter *filter)
{
	g_autoptr(Selection) selection = selection_new(profile, filter);

	for (const ExportFormat *format = export_formats; format->name; format++)
		export_write(out, format, selection, &graph_limits_readable);
}

/* Compares two profiles, as if there were two recordings of each. */
static void write_comparison(FILE *out, Profile *after, const char *other, const Filter *filter)
{
	g_autoptr(Profile) before = profile_read(other, NULL);
	g_autoptr(RunSet) set = run_set_new(filter, BASIS_RUN);

	for (int run = 0; run < 2 * SIDE_COUNT; run++) {
		Profile *profile = run % SIDE_COUNT == AFTER ? after : before;

		profile->counters.started_us ^= run;
		run_set_add(set, (Side)(run % SIDE_COUNT), profile, PATH, 1);
	}
	g_autoptr(Comparison) comparison = comparison_new(set, NULL);
	if (!comparison)
		return;
	comparison_write_text(out, comparison, false);
	comparison_write_data(out, comparison, FORMAT_CSV);
	comparison_write_data(out, comparison, FORMAT_JSON);
	for (const ExportFormat *format = export_formats; format->name; format++)
		if (format->draw)
			export_write_comparison(out, format, comparison, &graph_limits_readable);
}

static void write_merge(FILE *out, Profile *profile, const char *other)
{
	g_autoptr(Profile) first = profile_read(other, NULL);
	g_autoptr(Merge) merge = merge_new();

	if (!merge_add(merge, first, other, NULL))
		return;
	for (int run = 1; run <= 2; run++) {
		profile->counters.started_us ^= run;
		merge_add(merge, profile, PATH, NULL);
	}
	merge_differences(merge);
	write_report(out, merge_result(merge), filter_default, report_views, 0);
}

/* `choices` has a byte each for what is made, the metric, and the format and filters.
 * `other` is the profile to compare or merge with. */
static void load_and_use(ByteReader choices, const char *other)
{
	enum { GROUPS = 4, MERGE = GROUPS, COMPARE, EXPORT, USES };
	uint64_t use = byte_reader_fixed(&choices, 1) % USES, metric = byte_reader_fixed(&choices, 1);
	uint64_t flags = byte_reader_fixed(&choices, 1);
	Filter filter = { .metric = (Metric)(metric % METRIC_COUNT),
		              .no_inline = flags & 0x10,
		              .mine = flags & 0x20,
		              .native = flags & 0x80,
		              .from_ns = flags & 0x40 ? 1000000 : 0 };
	g_autoptr(Profile) profile = profile_read(PATH, NULL);
	if (!profile)
		return;
	FILE *out = fopen("/dev/null", "we");

	if (!totals_check_filter(profile, &filter, NULL))
		filter = filter_default;
	for (const ReportView *view = report_views; view->name; view++)
		if ((uint64_t)(view - report_views) % GROUPS == use)
			write_report(out, profile, filter, view, flags & 0xf);
	if (use == MERGE)
		write_merge(out, profile, other);
	else if (use == COMPARE)
		write_comparison(out, profile, other, &filter);
	else if (use == EXPORT)
		write_exports(out, profile, &filter);
	fclose(out);
}

enum { CHOICE_BYTES = 3 };

/* The choices, and a file. */
void fuzz_profile(ByteReader input)
{
	ByteReader choices = byte_reader_take(&input, CHOICE_BYTES);

	input_save(input, PATH);
	load_and_use(choices, PATH);
}

/* As SQL, for a cell of `column`. Numbers cluster at the powers of two, where limits are. */
static char *take_value(ByteReader *input, const char *column)
{
	enum {
		SMALL,
		NEAR,
		POWER,
		BELOW_POWER,
		NEGATIVE,
		FRACTION,
		NOTHING,
		TEXT,
		BLOB,
		PACKED,
		KINDS
	};
	uint64_t kind = byte_reader_fixed(input, 1) % KINDS, byte = byte_reader_fixed(input, 1);
	int64_t power = INT64_C(1) << byte % 63;
	int64_t numbers[] = {
		[SMALL] = (int64_t)byte, [POWER] = power, [BELOW_POWER] = power - 1, [NEGATIVE] = -power
	};

	if (kind == NEAR)
		return g_strdup_printf("%s + %d", column, (int8_t)byte);
	if (kind == FRACTION)
		return g_strdup_printf("1e%d", 3 * (int8_t)byte);
	if (kind == NOTHING)
		return g_strdup("NULL");
	if (kind < TEXT)
		return g_strdup_printf("%" G_GINT64_FORMAT, numbers[kind]);

	uint8_t packed[ZSTD_COMPRESSBOUND(UINT8_MAX)];
	ByteReader bytes = byte_reader_take(input, MIN(byte, byte_reader_left(input)));
	GString *sql = g_string_new("CAST(x'");
	if (kind == PACKED)
		bytes = byte_reader_over(
		    packed, ZSTD_compress(packed, sizeof packed, bytes.at, byte_reader_left(&bytes), 1));
	while (byte_reader_left(&bytes) > 0)
		g_string_append_printf(sql, "%02x", (unsigned)byte_reader_fixed(&bytes, 1));
	g_string_append(sql, kind == TEXT ? "' AS TEXT)" : "' AS BLOB)");
	return g_string_free(sql, FALSE);
}

/* As SQL, an edit of one row or of many. Picking a table's key deletes its later rows. */
static char *take_edit(ByteReader *input)
{
	const SchemaTable *table = &schema_tables[byte_reader_fixed(input, 1) % TABLE_COUNT];
	bool is_header = table->growth == GROWTH_HEADER;
	size_t index = byte_reader_fixed(input, 1) % (1 + (is_header ? 1 : table->field_count));
	unsigned row = (unsigned)byte_reader_fixed(input, 1);
	const char *column = is_header || index == 0 ? "value" : table->fields[index - 1].name;
	g_autofree char *rows =
	    g_strdup_printf("rowid %s %u %% (SELECT max(rowid) + 1 FROM %s)",
	                    index == 0 || row & 0x80 ? ">=" : "=", row & 0x7f, table->name);
	g_autofree char *value = take_value(input, column);

	return index == 0 ? g_strdup_printf("DELETE FROM %s WHERE %s", table->name, rows)
	                  : g_strdup_printf("UPDATE %s SET %s = %s WHERE %s", table->name, column,
	                                    value, rows);
}

/* The choices, the number of a valid profile, and edits of its cells: few changes to a file's bytes
 * get past SQLite. The profiles are base0.cgp and so on. G_MESSAGES_DEBUG=all shows the edits. */
void fuzz_cells(ByteReader input)
{
	enum { BASES = 6, EDITS_MOST = 12 };
	ByteReader choices = byte_reader_take(&input, CHOICE_BYTES);
	g_autofree char *base =
	    g_strdup_printf("base%u.cgp", (unsigned)byte_reader_fixed(&input, 1) % BASES);
	g_autofree char *bytes = NULL;
	size_t size = 0;
	sqlite3 *db = NULL;

	g_debug("%s", base);
	g_assert_true(g_file_get_contents(base, &bytes, &size, NULL));
	input_save(byte_reader_over(bytes, size), PATH);
	sqlite3_open(PATH, &db);
	sqlite3_exec(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL);
	for (int i = 0; i < EDITS_MOST && byte_reader_left(&input) > 0; i++) {
		g_autofree char *sql = take_edit(&input);
		g_debug("%s", sql);
		g_assert_cmpint(sqlite3_exec(db, sql, NULL, NULL, NULL), ==, SQLITE_OK);
	}
	sqlite3_close(db);
	load_and_use(choices, base);
}
