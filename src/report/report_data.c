#include "report/report_data.h"

#include "analysis/figures.h"
#include "profile/bins.h"
#include "profile/contents.h"
#include "profile/heap_figures.h"
#include "table/counted_rows.h"
#include "table/memory.h"

static json_t *uncounted_json(const Profile *profile)
{
	g_auto(GStrv) heaps = profile_uncounted(profile);
	json_t *array = json_array();

	for (char **heap = heaps; *heap; heap++)
		json_array_append_new(array, data_text(*heap));
	return array;
}

/* The members that only a recording of allocations, frees or events has. */
static void add_tracked(DataWriter *writer, const Profile *profile)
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
		{ TRACKS_ALLOCATIONS, "gc_allocations", (double)counters->gc_blocks },
		{ TRACKS_ALLOCATIONS, "gc_allocated_bytes", (double)counters->gc_bytes },
		{ TRACKS_ALLOCATIONS, "gc_grown_bytes", (double)counters->gc_grown_bytes },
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
			data_add(writer, members[i].name, data_whole(members[i].value));
	if (counters->tracks & TRACKS_ALLOCATIONS)
		data_add(writer, "not_counted", uncounted_json(profile));
	if (counters->tracks & TRACKS_FREES)
		data_add(writer, "peak_s",
		         profile_has(profile, HAS_TIME_ORDER) ? data_seconds((double)counters->peak_ns)
		                                              : json_null());
}

static json_t *findings_json(const GArray *findings)
{
	json_t *array = json_array();

	for (uint32_t i = 0; i < findings->len; i++)
		json_array_append_new(array, json_pack("{ss ss}", "kind", findings_at(findings, i)->kind,
		                                       "text", findings_at(findings, i)->text));
	return array;
}

static void add_summary(DataWriter *writer, const Report *report)
{
	const Selection *selection = report->selection;
	const Summary *summary = report->summary;
	const Profile *profile = selection->profile;
	const ProfileCounters *counters = &profile->counters;
	Metric metric = selection->filter.metric;
	bool has_split = counters_have_cpu_split(counters);
	int64_t resident = figures_peak_resident(profile);
	g_autofree char *filters = filter_describe(&selection->filter);

	data_add(writer, "duration_s", data_seconds((double)counters->duration_ns));
	data_add(writer, "user_s", has_split ? data_seconds((double)counters->user_ns) : json_null());
	data_add(writer, "system_s",
	         has_split ? data_seconds((double)counters->system_ns) : json_null());
	data_add(writer, "slowdown_pct",
	         counters_have_time_taken(counters) ? data_rounded(summary->slowdown_pct)
	                                            : json_null());
	data_add(writer, "rate_requested_hz", data_rounded(summary->rate_requested_hz));
	data_add(writer, "rate_achieved_hz", data_rounded(summary->rate_achieved_hz));
	data_add(writer, "missed_ticks", json_integer(counters->missed_ticks));
	data_add(writer, "samples", json_integer(selection->total.samples));
	data_add(writer, "incomplete_stacks", json_integer(selection->incomplete.samples));
	data_add(writer, "threads", json_integer(summary->threads));
	data_add(writer, "metric", json_string(metrics[metric].name));
	data_add(writer, "unit", json_string(metric_unit(metric)->name));
	data_add(
	    writer, "total",
	    data_number(cell_type_of_metric(metric), metric_value(metric, selection->total.amount)));
	data_add(writer, "exact", json_boolean(selection->exact));
	data_add(writer, "peak_resident_bytes", resident ? json_integer(resident) : json_null());
	data_add(writer, "processes", json_integer(summary->processes));
	data_add(writer, "running_s", data_seconds(selection->states[STATE_RUNNING].amount));
	data_add(writer, "runnable_s", data_seconds(selection->states[STATE_RUNNABLE].amount));
	data_add(writer, "blocked_s", data_seconds(selection->states[STATE_BLOCKED].amount));
	data_add(writer, "ticks", json_integer(counters->ticks));
	data_add(writer, "throttled_ticks", json_integer(counters->throttled_ticks));
	data_add(writer, "stops", json_integer(counters->stops));
	data_add(writer, "held_s", data_seconds((double)counters->stopped_ns));
	data_add(writer, "held_mean_s",
	         data_seconds((double)(int64_t)(counters->stopped_ns / MAX(counters->stops, 1))));
	data_add(writer, "held_max_s", data_seconds((double)counters->stopped_max_ns));
	data_add(writer, "unsampled_cpu_s", data_seconds((double)counters->unsampled_cpu_ns));
	data_add(writer, "unseen_cpu_pct", data_rounded(summary->unseen_pct));
	data_add(writer, "skid_samples", json_integer(counters->skid_samples));
	data_add(writer, "skid_pct", data_rounded(summary->skid_pct));
	data_add(writer, "short_transfers", json_integer(counters->short_transfers));
	data_add(writer, "probes_placed",
	         json_integer(selection->counts ? selection->counts->placed : 0));
	data_add(writer, "probes_skipped",
	         json_integer(selection->counts ? selection->counts->skipped : 0));
	data_add(writer, "probe_cost_ns", data_rounded((double)counters->probe_cost_ps / 1e3));
	data_add(writer, "lost_spans", json_integer(counters->lost_spans));
	data_add(writer, "started_unix_s", json_real((double)counters->started_us / 1e6));
	data_add(writer, "offset_s", data_seconds((double)counters->offset_ns));
	data_add(writer, "finished", json_boolean(counters->finished));
	data_add(writer, "merged", json_integer(counters->merged));
	data_add(writer, "command", data_text(profile->command));
	data_add(writer, "mode", data_text(profile->mode));
	data_add(writer, "ending", data_text(profile->ending));
	data_add(writer, "view", json_string(report->view->name));
	data_add(writer, "filters", json_string(filters));
	data_add(writer, "notes", data_notes(summary->emptiness, summary->warnings));
	data_add(writer, "gc", data_gc(gc_figures_of(selection)));
	data_add(writer, "findings", findings_json(summary->findings));
	add_tracked(writer, profile);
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
	CellContext context = { report->selection, .texts = report->texts };
	DataWriter writer = data_begin(out, format);

	if (format == FORMAT_JSON)
		add_summary(&writer, report);
	data_begin_rows(&writer);
	if (writer.wants_heading)
		add_row(&writer, report, &context, NULL);
	for (uint32_t at = 0; at < report->rows->array->len; at++)
		add_row(&writer, report, &context, rows_at(report->rows, at));
	data_end(&writer);
}
