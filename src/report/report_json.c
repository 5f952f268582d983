#include <math.h>

#include "analysis/figures.h"
#include "profile/bins.h"
#include "profile/contents.h"
#include "profile/heap_figures.h"
#include "report/report.h"
#include "table/counted_rows.h"
#include "table/memory.h"

static json_t *seconds(double ns)
{
	return json_real(ns / 1e9);
}

static json_t *rounded(double value)
{
	return json_real(round(value * 1e4) / 1e4);
}

static json_t *warnings_json(const Summary *summary)
{
	json_t *array = json_array();

	if (summary->emptiness)
		json_array_append_new(array, json_string(summary->emptiness));
	for (uint32_t i = 0; i < summary->warnings->len; i++)
		json_array_append_new(array, json_string(summary->warnings->pdata[i]));
	return array;
}

static void add_tracked(json_t *object, const Profile *profile)
{
	const ProfileCounters *counters = &profile->counters;
	HeapFigures exact = heap_figures_exact(profile);
	const struct {
		int64_t tracks;
		const char *name;
		double value;
	} members[] = {
		{ TRACKS_ALLOCATIONS, "allocations", exact.blocks },
		{ TRACKS_ALLOCATIONS, "allocated_bytes", exact.bytes },
		{ TRACKS_ALLOCATIONS, "alloc_interval", (double)counters->alloc_interval },
		{ TRACKS_ALLOCATIONS, "lost_stacks", (double)counters->lost_stacks },
		{ TRACKS_ALLOCATIONS, "heap_gaps", (double)counters->heap_gaps },
		{ TRACKS_FREES, "frees", (double)counters->frees },
		{ TRACKS_FREES, "foreign_frees", (double)counters->foreign_frees },
		{ TRACKS_FREES, "live_bytes", exact.live_bytes },
		{ TRACKS_FREES, "live_blocks", exact.live_blocks },
		{ TRACKS_FREES, "peak_bytes", exact.peak_bytes },
		{ TRACKS_FREES, "short_lived", exact.short_lived },
		{ ~(TRACKS_EVENTS - 1), "lost_events", (double)counters->lost_events },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		if (counters->tracks & members[i].tracks)
			json_object_set_new(object, members[i].name, json_whole(members[i].value));
	if (counters->tracks & TRACKS_FREES)
		json_object_set_new(object, "peak_s",
		                    !profile_has(profile, HAS_TIME_ORDER)
		                        ? json_null()
		                        : seconds((double)counters->peak_ns));
}

static json_t *summary_json(const Report *report)
{
	const Selection *selection = report->selection;
	const Summary *summary = report->summary;
	const Profile *profile = selection->profile;
	const ProfileCounters *counters = &profile->counters;
	Metric metric = selection->filter.metric;
	bool has_split = counters_have_cpu_split(counters);
	int64_t resident = memory_peak_resident(profile);
	g_autofree char *filters = filter_describe(&selection->filter);
	const struct {
		const char *name;
		json_t *value;
	} members[] = {
		{ "duration_s", seconds((double)counters->duration_ns) },
		{ "user_s", has_split ? seconds((double)counters->user_ns) : json_null() },
		{ "system_s", has_split ? seconds((double)counters->system_ns) : json_null() },
		{ "slowdown_pct",
		  counters_have_time_taken(counters) ? rounded(summary->slowdown_pct) : json_null() },
		{ "rate_requested_hz", rounded(summary->rate_requested_hz) },
		{ "rate_achieved_hz", rounded(summary->rate_achieved_hz) },
		{ "missed_ticks", json_integer(counters->missed_ticks) },
		{ "samples", json_integer(selection->total.samples) },
		{ "incomplete_stacks", json_integer(selection->incomplete.samples) },
		{ "threads", json_integer(summary->threads) },
		{ "metric", json_string(metrics[metric].name) },
		{ "unit", json_string(metric_unit_name(metric)) },
		{ "total", (metric_is_time(metric) ? seconds : json_whole)(selection->total.amount) },
		{ "exact", json_boolean(selection->exact) },
		{ "peak_resident_bytes", resident ? json_integer(resident) : json_null() },
		{ "processes", json_integer(summary->processes) },
		{ "running_s", seconds(selection->states[STATE_RUNNING].amount) },
		{ "runnable_s", seconds(selection->states[STATE_RUNNABLE].amount) },
		{ "blocked_s", seconds(selection->states[STATE_BLOCKED].amount) },
		{ "ticks", json_integer(counters->ticks) },
		{ "throttled_ticks", json_integer(counters->throttled_ticks) },
		{ "stops", json_integer(counters->stops) },
		{ "held_s", seconds((double)counters->held_ns) },
		{ "held_mean_s", seconds((double)(int64_t)(counters->held_ns / MAX(counters->stops, 1))) },
		{ "held_max_s", seconds((double)counters->held_max_ns) },
		{ "unsampled_cpu_s", seconds((double)counters->unsampled_cpu_ns) },
		{ "unseen_cpu_pct", rounded(summary->unseen_pct) },
		{ "skid_samples", json_integer(counters->skid_samples) },
		{ "skid_pct", rounded(summary->skid_pct) },
		{ "short_transfers", json_integer(counters->short_transfers) },
		{ "probes_placed", json_integer(selection->counts ? selection->counts->placed : 0) },
		{ "probes_skipped", json_integer(selection->counts ? selection->counts->skipped : 0) },
		{ "probe_cost_ns", rounded((double)counters->probe_cost_ps / 1e3) },
		{ "lost_spans", json_integer(counters->lost_spans) },
		{ "started_unix_s", json_real((double)counters->started_us / 1e6) },
		{ "offset_s", seconds((double)counters->offset_ns) },
		{ "finished", json_boolean(counters->finished) },
		{ "merged", json_integer(counters->merged) },
		{ "command", json_printable(profile->command) },
		{ "mode", json_printable(profile->mode) },
		{ "ending", json_printable(profile->ending) },
		{ "view", json_string(report->view->name) },
		{ "filters", json_string(filters) },
		{ "notes", warnings_json(summary) },
	};
	json_t *object = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		json_object_set_new(object, members[i].name, members[i].value);
	add_tracked(object, profile);
	return object;
}

static json_t *cell_json(const CellContext *context, const Row *row, ColumnId column)
{
	if (column_info(column)->type == CELL_TEXT) {
		g_autofree char *text = cell_text(context, row, column);
		return text ? json_string(text) : json_null();
	}
	double number = cell_number(context, row, column);
	CellType type = cell_type(context, column);

	if (isnan(number))
		return json_null();
	if (type == CELL_FLAG)
		return json_boolean(number != 0);
	if (type == CELL_INTEGER || type == CELL_COUNT || type == CELL_BYTES || type == CELL_AMOUNT)
		return json_whole(number);
	return type == CELL_SECONDS || type == CELL_DURATION ? json_real(number) : rounded(number);
}

static json_t *histogram_json(const GArray *bins)
{
	json_t *array = bins ? json_array() : json_null();

	for (uint32_t at = 0; bins && at < bins->len; at++) {
		const ProfileBin *bin = bins_at(bins, at);
		json_array_append_new(array,
		                      json_pack("{so so sI}", "low_s", seconds((double)MAX(bin->low_ns, 0)),
		                                "high_s", seconds((double)MAX(bin->high_ns, 0)), "count",
		                                (json_int_t)bin->count));
	}
	return array;
}

/* Row by row, so that a large tree is never in memory twice. */
void report_write_json(FILE *out, const Report *report)
{
	CellContext context = report_cell_context(report, NULL, false);

	fputs("{\"summary\": ", out);
	json_write_and_free(out, summary_json(report));
	fputs(",\n \"rows\": [", out);
	for (uint32_t at = 0; at < report->rows->array->len; at++) {
		json_t *row = json_object();
		for (const ColumnId *id = report->data_columns; *id; id++)
			json_object_set_new_nocheck(row, column_info(*id)->name,
			                            cell_json(&context, rows_at(report->rows, at), *id));
		if (report->view->shows_probes)
			json_object_set_new_nocheck(
			    row, "histogram",
			    histogram_json(
			        row_counted(report->selection, rows_at(report->rows, at))->measured.bins));
		fputs(at ? ",\n  " : "\n  ", out);
		json_write_and_free(out, row);
	}
	fputs("]}\n", out);
}
