#include "record/event_log.h"

static int compare_numbers(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int compare_places(const void *left, const void *right)
{
	const ProfileEvent *a = left, *b = right;

	if (a->metric != b->metric)
		return compare_numbers(a->metric, b->metric);
	return a->thread != b->thread ? compare_numbers(a->thread, b->thread)
	                              : compare_numbers(a->stack, b->stack);
}

static int compare_times(const void *left, const void *right)
{
	const ProfileEvent *a = left, *b = right;

	return compare_numbers(a->time_ns, b->time_ns);
}

static void sum_equal_rows(GArray *rows)
{
	guint kept = 0;

	g_array_sort(rows, compare_places);
	for (guint i = 0; i < rows->len; i++) {
		const ProfileEvent *row = &g_array_index(rows, ProfileEvent, i);
		ProfileEvent *last = kept > 0 ? &g_array_index(rows, ProfileEvent, kept - 1) : NULL;
		if (last && compare_places(last, row) == 0) {
			last->amount += row->amount;
			last->count += row->count;
		} else {
			g_array_index(rows, ProfileEvent, kept++) = *row;
		}
	}
	g_array_set_size(rows, kept);
	g_array_sort(rows, compare_times);
}

static void add_events(Profile *profile, const GArray *captures, const StackIds *ids,
                       int64_t origin_ns)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(ProfileEvent));

	for (guint i = 0; i < captures->len; i++) {
		const Capture *capture = &g_array_index(captures, Capture, i);
		if (capture->kind != CAPTURE_STACK || capture->amount == 0)
			continue;
		ProfileEvent row = {
			.time_ns = MAX(capture->time_ns - origin_ns, 0),
			.amount = capture->amount,
			.count = capture->count,
			.thread = ids[i].thread,
			.stack = ids[i].stack,
			.metric = capture->event,
		};
		g_array_append_val(rows, row);
	}
	sum_equal_rows(rows);
	g_array_append_vals(profile->events, rows->data, rows->len);
}

static void add_resident(EventLog *log, Profile *profile, int64_t time_ns, int64_t bytes)
{
	ProfileGauge row = { log->file_has_resident ? MAX(time_ns, 0) : 0, bytes, GAUGE_RESIDENT };

	if (!log->file_has_resident || bytes != log->resident_bytes)
		g_array_append_val(profile->gauges, row);
	log->resident_bytes = bytes;
	log->file_has_resident = true;
}

void event_log_add(EventLog *log, Profile *profile, const CaptureBatch *batch, const StackIds *ids,
                   int64_t origin_ns)
{
	add_events(profile, batch->captures, ids, origin_ns);
	if (log->resident_bytes > 0)
		add_resident(log, profile, 0, log->resident_bytes);
	for (guint i = 0; i < batch->resident->len; i++) {
		const ProfileGauge *size = &g_array_index(batch->resident, ProfileGauge, i);
		add_resident(log, profile, size->time_ns - origin_ns, size->value);
	}
}
