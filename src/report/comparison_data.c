#include "report/comparison_data.h"

#include "table/changed_rows.h"

static json_t *cost_json(const Comparison *comparison, Metric metric, double cost)
{
	return data_real(comparison->basis == BASIS_SHARE ? cost : metric_value(metric, cost));
}

static json_t *word_or_null(const char *word)
{
	return *word ? json_string(word) : json_null();
}

static void add_change(DataWriter *writer, const Comparison *comparison, const Change *change)
{
	Metric metric = change == &comparison->elapsed ? METRIC_WALL : comparison->filter.metric;

	data_add(writer, "before", cost_json(comparison, metric, change->means[BEFORE]));
	data_add(writer, "after", cost_json(comparison, metric, change->means[AFTER]));
	data_add(writer, "change_pct", data_rounded(change_percent(change, 0)));
	data_add(writer, "ci_low_pct", data_rounded(change_percent(change, -1)));
	data_add(writer, "ci_high_pct", data_rounded(change_percent(change, 1)));
	data_add(writer, "p_value", data_real(change->p_value));
	data_add(writer, "p_adjusted", data_real(change->p_adjusted));
	data_add(writer, "significant", json_boolean(change_is_significant(change)));
	data_add(writer, "verdict", word_or_null(verdict_name(change->verdict, metric)));
}

/* The functions with cost, and then those whose calls were counted but never sampled. */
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

static void add_calls(DataWriter *writer, const CallsChange *calls)
{
	data_add(writer, "calls_before", data_real(calls->calls[BEFORE]));
	data_add(writer, "calls_after", data_real(calls->calls[AFTER]));
	data_add(writer, "per_call_before_s", data_seconds(calls->per_call_ns[BEFORE]));
	data_add(writer, "per_call_after_s", data_seconds(calls->per_call_ns[AFTER]));
	data_add(writer, "mean_before_s", data_seconds(calls->mean_ns[BEFORE]));
	data_add(writer, "mean_after_s", data_seconds(calls->mean_ns[AFTER]));
}

static void add_row(DataWriter *writer, const Comparison *comparison, uint32_t id)
{
	static const char *const presences[] = { "", "new", "vanished" };
	const Profile *profile = comparison->profile;
	const ProfileFunction *function = profile_function(profile, id);
	const FunctionChange *change = &comparison->functions[id];
	g_autofree char *path =
	    source_map_show(comparison->filter.source_map, profile_file(profile, function->file));
	bool has_effect = change->effect != 0;

	data_add(writer, "function", data_text(function->name));
	data_add(writer, "module", data_text(profile_module(profile, function->module)->name));
	data_add(writer, "file", data_text(path));
	data_add(writer, "line", json_integer(function->line));
	add_change(writer, comparison, &change->total);
	writer->prefix = "self_";
	add_change(writer, comparison, &change->self);
	writer->prefix = "";
	data_add(writer, "status", word_or_null(presences[change->presence]));
	data_add(writer, "cause", json_boolean(change->is_cause));
	data_add(writer, "effect",
	         has_effect ? cost_json(comparison, comparison->filter.metric, change->effect)
	                    : json_null());
	data_add(writer, "spent_in",
	         has_effect ? data_text(profile_function(profile, change->spent_in)->name)
	                    : json_null());
	data_add(writer, "samples", json_integer(change->samples));
	if (comparison->has_calls)
		add_calls(writer, &change->calls);
	data_end_row(writer);
}

static void add_summary(DataWriter *writer, const Comparison *comparison)
{
	static const char *const bases[] = { "run", "share", "operation" };
	Metric metric = comparison->filter.metric;
	g_autofree char *filters = filter_describe(&comparison->filter);

	data_add(writer, "metric", json_string(metrics[metric].name));
	data_add(writer, "basis", json_string(bases[comparison->basis]));
	data_add(writer, "unit",
	         json_string(comparison->basis == BASIS_SHARE ? "%" : metric_unit(metric)->name));
	data_add(writer, "runs_before", json_integer(comparison->runs[BEFORE]));
	data_add(writer, "runs_after", json_integer(comparison->runs[AFTER]));
	data_add(writer, "exact", json_boolean(comparison->exact));
	add_change(writer, comparison, &comparison->whole);
	if (comparison->elapsed.means[BEFORE] > 0) {
		data_begin_object(writer, "elapsed");
		add_change(writer, comparison, &comparison->elapsed);
		data_end_object(writer);
	} else {
		data_add(writer, "elapsed", json_null());
	}
	data_add(writer, "gc_before", data_gc(comparison->gc[BEFORE]));
	data_add(writer, "gc_after", data_gc(comparison->gc[AFTER]));
	data_add(writer, "tests", json_integer(comparison->tests));
	data_add(writer, "visible_pct", data_rounded(comparison->visible_pct));
	data_add(writer, "runs_needed",
	         comparison->runs_needed ? json_integer(comparison->runs_needed) : json_null());
	data_add(writer, "command_before", json_string(comparison->commands[BEFORE]));
	data_add(writer, "command_after", json_string(comparison->commands[AFTER]));
	data_add(writer, "filters", json_string(filters));
	data_add(writer, "notes", data_notes(NULL, comparison->notes));
}

void comparison_write_data(FILE *out, const Comparison *comparison, ReportFormat format)
{
	g_autoptr(Rows) rows = all_rows(comparison);
	DataWriter writer = data_begin(out, format);

	if (format == FORMAT_JSON)
		add_summary(&writer, comparison);
	data_begin_rows(&writer);
	if (writer.wants_heading)
		add_row(&writer, comparison, FUNCTION_UNNAMED);
	for (uint32_t at = 0; at < rows->array->len; at++)
		add_row(&writer, comparison, rows_at(rows, at)->function);
	data_end(&writer);
}
