#include "probe/read/readings.h"

static void reading_clear(void *entry)
{
	g_clear_pointer(&((ProbeReading *)entry)->bins, g_array_unref);
	g_clear_pointer(&((ProbeReading *)entry)->visits, g_array_unref);
	g_clear_pointer(&((ProbeReading *)entry)->gap_visits, g_array_unref);
}

Readings *readings_new(void)
{
	Readings *readings = g_new0(Readings, 1);

	readings->probes = g_array_new(FALSE, FALSE, sizeof(ProbeReading));
	readings->spans = g_array_new(FALSE, FALSE, sizeof(ProbeSpan));
	readings->heap_events = g_array_new(FALSE, FALSE, sizeof(HeapEvent));
	readings->notes = g_ptr_array_new_with_free_func(g_free);
	readings->uncounted = g_ptr_array_new();
	g_array_set_clear_func(readings->probes, reading_clear);
	return readings;
}

void readings_free(Readings *readings)
{
	if (!readings)
		return;
	g_array_unref(readings->probes);
	g_array_unref(readings->spans);
	g_array_unref(readings->heap_events);
	g_ptr_array_unref(readings->notes);
	g_ptr_array_unref(readings->uncounted);
	g_free(readings);
}

void readings_note(Readings *readings, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(readings->notes, g_strdup_vprintf(format, args));
	va_end(args);
}
