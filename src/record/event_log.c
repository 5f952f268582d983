#include "record/event_log.h"

static int by_time(const void *left, const void *right)
{
	const ProfileEvent *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* A batch makes one row for each event, thread and stack, with the time of its first sample. */
static void add_events(Profile *profile, const GArray *captures, const StackIds *ids,
                       int64_t origin_ns)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(ProfileEvent));
	g_autoptr(GHashTable) indexes = key_table_new();

	for (guint i = 0; i < captures->len; i++) {
		const Capture *capture = &g_array_index(captures, Capture, i);
		if (capture->kind != CAPTURE_EVENT_STACK || capture->amount == 0)
			continue;
		ProfileEvent row = { MAX(capture->time_ns - origin_ns, 0), .thread = ids[i].thread,
			                 .stack = ids[i].stack, .metric = capture->event };
		uint32_t at =
		    key_table_intern(indexes, (Key){ { row.metric, row.thread, row.stack } }, rows->len);

		if (at == rows->len)
			g_array_append_val(rows, row);
		g_array_index(rows, ProfileEvent, at).amount += capture->amount;
		g_array_index(rows, ProfileEvent, at).count += capture->count;
	}
	g_array_sort(rows, by_time);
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
