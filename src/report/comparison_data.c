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

/* Returns `object`. */
static json_t *add_change(json_t *object, const char *prefix, const Comparison *comparison,
                          const Change *change)
{
	Metric metric = change == &comparison->elapsed ? METRIC_WALL : comparison->filter.metric;
	const DataMember members[] = {
		{ "before", cost_json(comparison, metric, change->means[BEFORE]) },
		{ "after", cost_json(comparison, metric, change->means[AFTER]) },
		{ "change_pct", data_rounded(change_percent(change, 0)) },
		{ "ci_low_pct", data_rounded(change_percent(change, -1)) },
		{ "ci_high_pct", data_rounded(change_percent(change, 1)) },
		{ "p_value", data_real(change->p_value) },
		{ "p_adjusted", data_real(change->p_adjusted) },
		{ "significant", json_boolean(change_is_significant(change)) },
		{ "verdict", word_or_null(verdict_name(change->verdict, metric)) },
		{ NULL },
	};

	return data_set_members(object, prefix, members);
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
	    source_map_show(comparison->filter.source_map, profile_file(profile, function->file)->path);
	json_auto_t *changes = add_change(json_object(), "", comparison, &change->total);
	bool has_effect = change->effect != 0;

	data_add(writer, "function", data_text(function->name));
	data_add(writer, "module", data_text(profile_module(profile, function->module)->name));
	data_add(writer, "file", data_text(path));
	data_add(writer, "line", json_integer(function->line));
	add_change(changes, "self_", comparison, &change->self);
	for (void *at = json_object_iter(changes); at; at = json_object_iter_next(changes, at))
		data_add(writer, json_object_iter_key(at), json_incref(json_object_iter_value(at)));
	data_add(writer, "status", word_or_null(presences[change->presence]));
	data_add(writer, "cause", json_boolean(change->is_cause));
	data_add(writer, "effect",
	         has_effect ? cost_json(comparison, comparison->filter.metric, change->effect)
	                    : json_null());
	data_add(writer, "spent_in",
	         has_effect ? data_text(profile_function(profile, change->where)->name) : json_null());
	data_add(writer, "samples", json_integer(change->samples));
	if (comparison->has_calls)
		add_calls(writer, &change->calls);
	data_end_row(writer);
}

static json_t *summary_json(const Comparison *comparison)
{
	static const char *const bases[] = { "run", "share", "operation" };
	Metric metric = comparison->filter.metric;
	g_autofree char *filters = filter_describe(&comparison->filter);
	json_t *summary = json_object(), *notes = json_array();
	const DataMember subject[] = {
		{ "metric", json_string(metrics[metric].name) },
		{ "basis", json_string(bases[comparison->basis]) },
		{ "unit", json_string(comparison->basis == BASIS_SHARE ? "%" : metric_unit_name(metric)) },
		{ "runs_before", json_integer(comparison->runs[BEFORE]) },
		{ "runs_after", json_integer(comparison->runs[AFTER]) },
		{ "exact", json_boolean(comparison->exact) },
		{ NULL },
	};
	const DataMember details[] = {
		{ "elapsed", comparison->elapsed.means[BEFORE] > 0
		                 ? add_change(json_object(), "", comparison, &comparison->elapsed)
		                 : json_null() },
		{ "tests", json_integer(comparison->tests) },
		{ "visible_pct", data_rounded(comparison->visible_pct) },
		{ "runs_needed",
		  comparison->runs_needed ? json_integer(comparison->runs_needed) : json_null() },
		{ "command_before", json_string(comparison->commands[BEFORE]) },
		{ "command_after", json_string(comparison->commands[AFTER]) },
		{ "filters", json_string(filters) },
		{ "notes", notes },
		{ NULL },
	};

	for (uint32_t i = 0; i < comparison->notes->len; i++)
		json_array_append_new(notes, json_string(comparison->notes->pdata[i]));
	data_set_members(summary, "", subject);
	add_change(summary, "", comparison, &comparison->whole);
	return data_set_members(summary, "", details);
}

void comparison_write_data(FILE *out, const Comparison *comparison, ReportFormat format)
{
	g_autoptr(Rows) rows = all_rows(comparison);
	DataWriter writer = data_begin(out, format, summary_json(comparison));

	if (writer.wants_heading)
		add_row(&writer, comparison, FUNCTION_UNNAMED);
	for (uint32_t at = 0; at < rows->array->len; at++)
		add_row(&writer, comparison, rows_at(rows, at)->function);
	data_end(&writer);
}
