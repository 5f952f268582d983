#include "report/report_data.h"

#include "analysis/figures.h"
#include "profile/bins.h"
#include "profile/contents.h"
#include "profile/heap_figures.h"
#include "table/counted_rows.h"
#include "table/memory.h"

static json_t *warnings_json(const Summary *summary)
{
	json_t *array = json_array();

	if (summary->emptiness)
		json_array_append_new(array, json_string(summary->emptiness));
	for (uint32_t i = 0; i < summary->warnings->len; i++)
		json_array_append_new(array, json_string(summary->warnings->pdata[i]));
	return array;
}

/* The members that only a recording of allocations, frees or events has. */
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
			json_object_set_new(object, members[i].name, data_whole(members[i].value));
	if (counters->tracks & TRACKS_FREES)
		json_object_set_new(object, "peak_s",
		                    profile_has(profile, HAS_TIME_ORDER)
		                        ? data_seconds((double)counters->peak_ns)
		                        : json_null());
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
	const DataMember members[] = {
		{ "duration_s", data_seconds((double)counters->duration_ns) },
		{ "user_s", has_split ? data_seconds((double)counters->user_ns) : json_null() },
		{ "system_s", has_split ? data_seconds((double)counters->system_ns) : json_null() },
		{ "slowdown_pct",
		  counters_have_time_taken(counters) ? data_rounded(summary->slowdown_pct) : json_null() },
		{ "rate_requested_hz", data_rounded(summary->rate_requested_hz) },
		{ "rate_achieved_hz", data_rounded(summary->rate_achieved_hz) },
		{ "missed_ticks", json_integer(counters->missed_ticks) },
		{ "samples", json_integer(selection->total.samples) },
		{ "incomplete_stacks", json_integer(selection->incomplete.samples) },
		{ "threads", json_integer(summary->threads) },
		{ "metric", json_string(metrics[metric].name) },
		{ "unit", json_string(metric_unit_name(metric)) },
		{ "total", (metric_is_time(metric) ? data_seconds : data_whole)(selection->total.amount) },
		{ "exact", json_boolean(selection->exact) },
		{ "peak_resident_bytes", resident ? json_integer(resident) : json_null() },
		{ "processes", json_integer(summary->processes) },
		{ "running_s", data_seconds(selection->states[STATE_RUNNING].amount) },
		{ "runnable_s", data_seconds(selection->states[STATE_RUNNABLE].amount) },
		{ "blocked_s", data_seconds(selection->states[STATE_BLOCKED].amount) },
		{ "ticks", json_integer(counters->ticks) },
		{ "throttled_ticks", json_integer(counters->throttled_ticks) },
		{ "stops", json_integer(counters->stops) },
		{ "held_s", data_seconds((double)counters->held_ns) },
		{ "held_mean_s",
		  data_seconds((double)(int64_t)(counters->held_ns / MAX(counters->stops, 1))) },
		{ "held_max_s", data_seconds((double)counters->held_max_ns) },
		{ "unsampled_cpu_s", data_seconds((double)counters->unsampled_cpu_ns) },
		{ "unseen_cpu_pct", data_rounded(summary->unseen_pct) },
		{ "skid_samples", json_integer(counters->skid_samples) },
		{ "skid_pct", data_rounded(summary->skid_pct) },
		{ "short_transfers", json_integer(counters->short_transfers) },
		{ "probes_placed", json_integer(selection->counts ? selection->counts->placed : 0) },
		{ "probes_skipped", json_integer(selection->counts ? selection->counts->skipped : 0) },
		{ "probe_cost_ns", data_rounded((double)counters->probe_cost_ps / 1e3) },
		{ "lost_spans", json_integer(counters->lost_spans) },
		{ "started_unix_s", json_real((double)counters->started_us / 1e6) },
		{ "offset_s", data_seconds((double)counters->offset_ns) },
		{ "finished", json_boolean(counters->finished) },
		{ "merged", json_integer(counters->merged) },
		{ "command", data_text(profile->command) },
		{ "mode", data_text(profile->mode) },
		{ "ending", data_text(profile->ending) },
		{ "view", json_string(report->view->name) },
		{ "filters", json_string(filters) },
		{ "notes", warnings_json(summary) },
		{ NULL },
	};
	json_t *object = data_set_members(json_object(), "", members);

	add_tracked(object, profile);
	return object;
}

static json_t *histogram_json(const GArray *bins)
{
	json_t *array = bins ? json_array() : json_null();

	for (uint32_t at = 0; bins && at < bins->len; at++) {
		const ProfileBin *bin = bins_at(bins, at);
		json_array_append_new(array, json_pack("{so so sI}", "low_s",
		                                       data_seconds((double)MAX(bin->low_ns, 0)), "high_s",
		                                       data_seconds((double)MAX(bin->high_ns, 0)), "count",
		                                       (json_int_t)bin->count));
	}
	return array;
}

/* A NULL row is the heading. */
static void add_row(DataWriter *writer, const Report *report, const CellContext *context,
                    const Row *row)
{
	for (const ColumnId *id = report->data_columns; *id; id++)
		data_add_cell(writer, context, row, *id);
	if (report->view->shows_probes && writer->format == FORMAT_JSON)
		data_add(writer, "histogram",
		         histogram_json(row_counted(report->selection, row)->measured.bins));
	data_end_row(writer);
}

void report_write_data(FILE *out, const Report *report, ReportFormat format)
{
	CellContext context = cell_context(report->selection, NULL, false);
	DataWriter writer = data_begin(out, format, summary_json(report));

	context.texts = report->texts;
	if (writer.wants_heading)
		add_row(&writer, report, &context, NULL);
	for (uint32_t at = 0; at < report->rows->array->len; at++)
		add_row(&writer, report, &context, rows_at(report->rows, at));
	data_end(&writer);
}

/* TEMPORARY */
void report_write_csv(FILE *out, const Report *report)
{
	report_write_data(out, report, FORMAT_CSV);
}

void report_write_json(FILE *out, const Report *report)
{
	report_write_data(out, report, FORMAT_JSON);
}
