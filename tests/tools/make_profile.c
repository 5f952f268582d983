/* Writes a profile through the real writer: make_profile OUT < DESCRIPTION.
 * tests/helpers/profiles.py builds the JSON description. Each character of a string stands for one
 * byte. */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "profile/file/schema.h"
#include "profile/file/writer.h"
#include "profile/line_map.h"

static GString *bytes_of(const json_t *string)
{
	const char *text = json_string_value(string), *end = text + json_string_length(string);
	GString *bytes = g_string_new(NULL);

	for (; text < end; text = g_utf8_next_char(text))
		g_string_append_c(bytes, (char)g_utf8_get_char(text));
	return bytes;
}

static const char *text_at(Profile *profile, const json_t *row, size_t index)
{
	g_autoptr(GString) bytes = bytes_of(json_array_get(row, index));

	return profile_string(profile, bytes->str);
}

static int64_t integer_at(const json_t *row, size_t index)
{
	return json_integer_value(json_array_get(row, index));
}

static uint32_t id_at(const json_t *row, size_t index)
{
	return (uint32_t)integer_at(row, index);
}

static void set_field(Profile *profile, const json_t *row)
{
	const char *name = text_at(profile, row, 1);

	for (const SchemaField *field = schema_counters; field->name; field++)
		if (strcmp(field->name, name) == 0)
			*(int64_t *)((char *)profile + field->offset) = integer_at(row, 2);
	for (const SchemaField *field = schema_properties; field->name; field++)
		if (strcmp(field->name, name) == 0)
			*(const char **)((char *)profile + field->offset) = text_at(profile, row, 2);
}

static void add_note(Profile *profile, const json_t *row)
{
	profile_add_note(profile, text_at(profile, row, 1));
}

static void add_module(Profile *profile, const json_t *row)
{
	uint32_t id = profile_add_module(profile, text_at(profile, row, 1),
	                                 json_array_size(row) > 4 ? text_at(profile, row, 4) : "b1d");

	profile_module(profile, id)->symbols = text_at(profile, row, 2);
	profile_module(profile, id)->advice = text_at(profile, row, 3);
}

static void add_file(Profile *profile, const json_t *row)
{
	uint32_t id = profile_intern_file(profile, text_at(profile, row, 1));

	if (json_is_string(json_array_get(row, 2)))
		profile_file(profile, id)->text = g_string_free_to_bytes(bytes_of(json_array_get(row, 2)));
	profile_file(profile, id)->stale = json_is_true(json_array_get(row, 3));
}

static void add_function(Profile *profile, const json_t *row)
{
	profile_intern_function(profile, &(ProfileFunction){ text_at(profile, row, 1), id_at(row, 2),
	                                                     id_at(row, 3), id_at(row, 4) });
}

static void add_location(Profile *profile, const json_t *row)
{
	size_t last = json_array_size(row) - 1;
	bool has_address = last > 1 && json_is_integer(json_array_get(row, last));
	uint32_t id = profile_intern_location(profile, id_at(row, 1),
	                                      has_address ? (uint64_t)integer_at(row, last)
	                                                  : profile->locations->len);
	uint32_t count = (uint32_t)last - 1 - has_address;
	g_autofree ProfileFrame *frames = g_new(ProfileFrame, count);

	for (uint32_t i = 0; i < count; i++) {
		const json_t *frame = json_array_get(row, 2 + i);
		frames[i] = (ProfileFrame){ id_at(frame, 0), id_at(frame, 1), id_at(frame, 2) };
	}
	if (count > 0)
		profile_name_location(profile, id, frames, count);
}

static void add_code(Profile *profile, const json_t *row)
{
	const json_t *calls = json_array_get(row, 4), *spans = json_array_get(row, 5);
	g_autoptr(LineMap) map = line_map_new();

	for (size_t i = 0; i < json_array_size(calls); i++) {
		const json_t *call = json_array_get(calls, i);
		const ProfileFunction *inlined = profile_function(profile, id_at(call, 3));
		g_array_append_vals(map->calls,
		                    &(LineCall){ id_at(call, 0), id_at(call, 1), id_at(call, 2),
		                                 inlined->name, inlined->file, inlined->line },
		                    1);
	}
	for (size_t i = 0; i < json_array_size(spans); i++) {
		const json_t *span = json_array_get(spans, i);
		g_array_append_vals(
		    map->spans,
		    &(LineSpan){ id_at(span, 0), id_at(span, 1), id_at(span, 2), id_at(span, 3) }, 1);
	}
	g_autoptr(GBytes) bytes = g_string_free_to_bytes(bytes_of(json_array_get(row, 3)));
	g_autoptr(GBytes) lines = line_map_encode(map);

	profile_add_code(profile, &(ProfileCode){ id_at(row, 1), (uint64_t)integer_at(row, 2), bytes,
	                                          lines, NO_MODULE });
}

static void add_label(Profile *profile, const json_t *row)
{
	profile_add_label(profile,
	                  &(ProfileLabel){ (uint64_t)integer_at(row, 2), id_at(row, 3), id_at(row, 1),
	                                   text_at(profile, row, 4), text_at(profile, row, 5) });
}

static void add_stack(Profile *profile, const json_t *row)
{
	profile_intern_stack(profile, id_at(row, 1), id_at(row, 2));
}

static void add_process(Profile *profile, const json_t *row)
{
	profile_add_process(profile, (int32_t)integer_at(row, 1), text_at(profile, row, 2),
	                    text_at(profile, row, 2));
}

static void add_thread(Profile *profile, const json_t *row)
{
	profile_add_thread(profile, id_at(row, 1), (int32_t)integer_at(row, 2),
	                   text_at(profile, row, 3));
}

static void add_wait(Profile *profile, const json_t *row)
{
	profile_add_wait(profile, &(ProfileWait){ text_at(profile, row, 1), text_at(profile, row, 2),
	                                          text_at(profile, row, 3), (int32_t)integer_at(row, 4),
	                                          id_at(row, 5) });
}

static void add_hold(Profile *profile, const json_t *row)
{
	profile_intern_hold(profile, id_at(row, 1), id_at(row, 2));
}

static void add_sample(Profile *profile, const json_t *row)
{
	ProfileSample sample = { integer_at(row, 1), integer_at(row, 2),
		                     integer_at(row, 3), id_at(row, 4),
		                     id_at(row, 5),      id_at(row, 6),
		                     id_at(row, 7),      (ThreadState)id_at(row, 8),
		                     id_at(row, 9),      id_at(row, 10) };

	g_array_append_val(profile->samples, sample);
}

static void add_probe(Profile *profile, const json_t *row)
{
	uint32_t id = profile_add_probe(profile, text_at(profile, row, 1), id_at(row, 2),
	                                (uint64_t)integer_at(row, 3));
	ProfileProbe *probe = profile_probe(profile, id);
	const json_t *times = json_array_get(row, 12), *bins = json_array_get(row, 13);

	probe->location = id_at(row, 4);
	probe->asked = id_at(row, 5);
	probe->done = id_at(row, 6);
	probe->reason = text_at(profile, row, 7);
	probe->active = id_at(row, 8);
	probe->partial = id_at(row, 9);
	probe->inlined = id_at(row, 10);
	probe->calls = integer_at(row, 11);
	probe->timing =
	    (ProfileTiming){ integer_at(times, 0), integer_at(times, 1), integer_at(times, 2),
		                 integer_at(times, 3), integer_at(times, 4), integer_at(times, 5),
		                 integer_at(times, 6) };
	for (size_t i = 0; i < json_array_size(bins); i++) {
		const json_t *bin = json_array_get(bins, i);
		profile_probe_add_bin(
		    probe, (ProfileBin){ integer_at(bin, 0), integer_at(bin, 1), integer_at(bin, 2) });
	}
}

static void add_visits(Profile *profile, const json_t *row)
{
	ProfileVisits visits = { id_at(row, 1), id_at(row, 2), id_at(row, 3),
		                     .count = integer_at(row, 4) };

	g_array_append_val(profile->visits, visits);
}

static void add_span(Profile *profile, const json_t *row)
{
	ProfileSpan span = { integer_at(row, 1), integer_at(row, 2), id_at(row, 3), id_at(row, 4),
		                 (SpanKind)id_at(row, 5) };

	g_array_append_val(profile->spans, span);
}

static double real_at(const json_t *row, size_t index)
{
	return json_number_value(json_array_get(row, index));
}

static void add_event(Profile *profile, const json_t *row)
{
	ProfileEvent event = { integer_at(row, 1), integer_at(row, 2),
		                   id_at(row, 3),      id_at(row, 4),
		                   id_at(row, 5),      metric_of_event_code(id_at(row, 6)) };

	g_array_append_val(profile->events, event);
}

static void add_allocation(Profile *profile, const json_t *row)
{
	ProfileAllocation allocation = { integer_at(row, 1), real_at(row, 2), real_at(row, 3),
		                             id_at(row, 4),      id_at(row, 5),   id_at(row, 6),
		                             id_at(row, 7) };

	g_array_append_val(profile->allocations, allocation);
}

static void add_sizes(Profile *profile, const json_t *row)
{
	profile->sizes[id_at(row, 1)].bytes += integer_at(row, 2);
	profile->sizes[id_at(row, 1)].blocks += integer_at(row, 3);
}

static void add_heap_site(Profile *profile, const json_t *row)
{
	ProfileHeapSite site = { id_at(row, 1),   id_at(row, 2),   real_at(row, 3),
		                     real_at(row, 4), real_at(row, 5), real_at(row, 6),
		                     id_at(row, 7),   id_at(row, 8),   id_at(row, 9) };

	g_array_append_val(profile->heap_sites, site);
}

static void add_gauge(Profile *profile, const json_t *row)
{
	ProfileGauge gauge = { integer_at(row, 1), integer_at(row, 2), (GaugeKind)id_at(row, 3) };

	g_array_append_val(profile->gauges, gauge);
}

static const struct {
	const char *kind;
	void (*add)(Profile *profile, const json_t *row);
} kinds[] = {
	{ "set", set_field },
	{ "note", add_note },
	{ "module", add_module },
	{ "file", add_file },
	{ "function", add_function },
	{ "location", add_location },
	{ "stack", add_stack },
	{ "process", add_process },
	{ "thread", add_thread },
	{ "wait", add_wait },
	{ "hold", add_hold },
	{ "sample", add_sample },
	{ "code", add_code },
	{ "label", add_label },
	{ "probe", add_probe },
	{ "visits", add_visits },
	{ "span", add_span },
	{ "event", add_event },
	{ "allocation", add_allocation },
	{ "sizes", add_sizes },
	{ "heap_site", add_heap_site },
	{ "gauge", add_gauge },
};

int main(int argc, char **argv)
{
	g_autoptr(Profile) profile = profile_new();
	g_autoptr(GError) error = NULL;
	json_t *rows = json_loadf(stdin, JSON_ALLOW_NUL, NULL);

	g_assert(argc == 2 && rows);
	for (size_t at = 0; at < json_array_size(rows); at++) {
		const json_t *row = json_array_get(rows, at);
		for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
			if (strcmp(json_string_value(json_array_get(row, 0)), kinds[i].kind) == 0)
				kinds[i].add(profile, row);
	}
	json_decref(rows);

	ProfileWriter *writer = profile_writer_new(argv[1], &error);
	if (!writer || !profile_writer_save(writer, profile, false, &error))
		fprintf(stderr, "%s\n", error->message);
	profile_writer_free(writer);
	return error != NULL;
}
