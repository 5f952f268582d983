/* A comparison for programs. CSV has the members of JSON's rows as its columns. */
#include <math.h>

#include "report/compared.h"
#include "report/table.h"
#include "table/changed_rows.h"

static json_t *number(double value)
{
	return isnan(value) ? json_null() : json_real(value);
}

static json_t *percent(double value)
{
	return number(round(value * 1e4) / 1e4);
}

static json_t *cost(const Comparison *comparison, Metric metric, double value)
{
	return number(comparison->basis == BASIS_SHARE ? value : metric_value(metric, value));
}

static json_t *word(const char *text)
{
	return *text ? json_string(text) : json_null();
}

static void add_change(json_t *object, const char *prefix, const Comparison *comparison,
                       const Change *change)
{
	Metric metric = change == &comparison->elapsed ? METRIC_WALL : comparison->filter.metric;
	const struct {
		const char *name;
		json_t *value;
	} members[] = {
		{ "before", cost(comparison, metric, change->means[BEFORE]) },
		{ "after", cost(comparison, metric, change->means[AFTER]) },
		{ "change_pct", percent(change_percent(change, 0)) },
		{ "ci_low_pct", percent(change_percent(change, -1)) },
		{ "ci_high_pct", percent(change_percent(change, 1)) },
		{ "p_value", number(change->p_value) },
		{ "p_adjusted", number(change->p_adjusted) },
		{ "significant", json_boolean(change_is_significant(change)) },
		{ "verdict", word(verdict_name(change->verdict, metric)) },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
		g_autofree char *name = g_strconcat(prefix, members[i].name, NULL);
		json_object_set_new(object, name, members[i].value);
	}
}

static void add_calls(json_t *row, const CallsChange *calls)
{
	const struct {
		const char *name;
		double value;
	} members[] = {
		{ "calls_before", calls->calls[BEFORE] },
		{ "calls_after", calls->calls[AFTER] },
		{ "per_call_before_s", calls->per_call_ns[BEFORE] / 1e9 },
		{ "per_call_after_s", calls->per_call_ns[AFTER] / 1e9 },
		{ "mean_before_s", calls->mean_ns[BEFORE] / 1e9 },
		{ "mean_after_s", calls->mean_ns[AFTER] / 1e9 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		json_object_set_new(row, members[i].name, number(members[i].value));
}

/* Those with cost, and then those that were only counted. */
static Rows *all_rows(const Comparison *comparison)
{
	Rows *rows = rows_changed(comparison, RANK_TOTALS);
	g_autoptr(Rows) counted = rows_changed_calls(comparison);

	for (uint32_t at = 0; at < counted->array->len; at++) {
		const Row *row = rows_at(counted, at);
		if (row->change->means[BEFORE] == 0 && row->change->means[AFTER] == 0)
			rows_add(rows, &comparison->sides[AFTER], row);
	}
	return rows;
}

static json_t *row_json(const Comparison *comparison, uint32_t id)
{
	static const char *const presences[] = { "", "new", "vanished" };
	const Profile *profile = comparison->profile;
	const ProfileFunction *function = profile_function(profile, id);
	const FunctionChange *change = &comparison->functions[id];
	g_autofree char *path =
	    source_map_show(comparison->filter.source_map, profile_file(profile, function->file)->path);
	json_t *row = json_pack("{so so so sI}", "function", json_printable(function->name), "module",
	                        json_printable(profile_module(profile, function->module)->name), "file",
	                        json_printable(path), "line", (json_int_t)function->line);

	add_change(row, "", comparison, &change->total);
	add_change(row, "self_", comparison, &change->self);
	json_object_update_new(
	    row,
	    json_pack("{so sb so so sI}", "status", word(presences[change->presence]), "cause",
	              change->is_cause, "effect",
	              change->effect != 0 ? cost(comparison, comparison->filter.metric, change->effect)
	                                  : json_null(),
	              "spent_in",
	              change->effect != 0
	                  ? json_printable(profile_function(profile, change->where)->name)
	                  : json_null(),
	              "samples", (json_int_t)change->samples));
	if (comparison->has_calls)
		add_calls(row, &change->calls);
	return row;
}

static json_t *summary_json(const Comparison *comparison)
{
	static const char *const bases[] = { "run", "share", "operation" };
	g_autofree char *filters = filter_describe(&comparison->filter);
	json_t *notes = json_array(), *elapsed = json_null();

	for (uint32_t i = 0; i < comparison->notes->len; i++)
		json_array_append_new(notes, json_string(comparison->notes->pdata[i]));
	if (comparison->elapsed.means[BEFORE] > 0)
		add_change(elapsed = json_object(), "", comparison, &comparison->elapsed);
	json_t *summary = json_pack(
	    "{ss ss ss sI sI}", "metric", metrics[comparison->filter.metric].name, "basis",
	    bases[comparison->basis], "unit",
	    comparison->basis == BASIS_SHARE ? "%" : metric_unit_name(comparison->filter.metric),
	    "runs_before", (json_int_t)comparison->runs[BEFORE], "runs_after",
	    (json_int_t)comparison->runs[AFTER]);

	json_object_set_new(summary, "exact", json_boolean(comparison->exact));
	add_change(summary, "", comparison, &comparison->whole);
	json_object_update_new(
	    summary,
	    json_pack("{so sI so so ss ss ss so}", "elapsed", elapsed, "tests",
	              (json_int_t)comparison->tests, "visible_pct", percent(comparison->visible_pct),
	              "runs_needed",
	              comparison->runs_needed ? json_integer(comparison->runs_needed) : json_null(),
	              "command_before", comparison->commands[BEFORE], "command_after",
	              comparison->commands[AFTER], "filters", filters, "notes", notes));
	return summary;
}

void compared_write_json(FILE *out, const Comparison *comparison)
{
	g_autoptr(Rows) rows = all_rows(comparison);

	fputs("{\"summary\": ", out);
	json_write_and_free(out, summary_json(comparison));
	fputs(",\n \"rows\": [", out);
	for (uint32_t at = 0; at < rows->array->len; at++) {
		fputs(at ? ",\n  " : "\n  ", out);
		json_write_and_free(out, row_json(comparison, rows_at(rows, at)->function));
	}
	fputs("]}\n", out);
}

static void write_csv_line(FILE *out, json_t *row, bool headings)
{
	const char *name, *separator = "";
	json_t *value;

	json_object_foreach(row, name, value)
	{
		fputs(separator, out);
		separator = ",";
		if (headings || json_is_string(value))
			csv_write_text(out, headings ? name : json_string_value(value));
		else if (!json_is_null(value))
			json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	}
	fputc('\n', out);
	json_decref(row);
}

void compared_write_csv(FILE *out, const Comparison *comparison)
{
	g_autoptr(Rows) rows = all_rows(comparison);

	write_csv_line(out, row_json(comparison, FUNCTION_UNNAMED), true);
	for (uint32_t at = 0; at < rows->array->len; at++)
		write_csv_line(out, row_json(comparison, rows_at(rows, at)->function), false);
}
