/* Writes a profile through the real writer: make_profile OUT < DESCRIPTION.
 * tests/helpers/profiles.py builds the JSON description. Each character of a string stands for one
 * byte. */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "profile/file/writer.h"
#include "profile/line_map.h"
#include "profile/schema.h"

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

static void read_field(Profile *profile, const json_t *row, size_t index, const SchemaField *field,
                       void *entry)
{
	if (field->type == FIELD_STRING)
		FIELD_AT(const char *, field, entry) = text_at(profile, row, index);
	else if (field->type == FIELD_DOUBLE)
		FIELD_AT(double, field, entry) = json_number_value(json_array_get(row, index));
	else if (field->type == FIELD_EVENT)
		FIELD_AT(Metric, field, entry) = metric_of_event_code(id_at(row, index));
	else
		field_set(field, entry, integer_at(row, index));
}

/* For a row that has the table's columns in their order. Numbers missing at its end are 0. */
static void add_entry(Profile *profile, TableId table, const json_t *row)
{
	g_autofree void *entry = g_malloc0(schema_tables[table].entry_size);
	size_t index = 1;

	EACH_FIELD(field, table)
		read_field(profile, row, index++, field, entry);
	profile_append(profile, table, entry, 1);
}

static void set_field(Profile *profile, const json_t *row)
{
	for (TableId table = TABLE_COUNTERS; table <= TABLE_PROPERTIES; table++) {
		const SchemaField *field = schema_find_field(table, text_at(profile, row, 1));

		if (field)
			read_field(profile, row, 2, field, profile);
	}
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

static void add_stack(Profile *profile, const json_t *row)
{
	profile_intern_layered(profile, id_at(row, 1), id_at(row, 2), (Layer)id_at(row, 3));
}

static void add_process(Profile *profile, const json_t *row)
{
	profile_add_process(profile, (int32_t)integer_at(row, 1), text_at(profile, row, 2),
	                    text_at(profile, row, 2));
}

static void add_hold(Profile *profile, const json_t *row)
{
	profile_intern_hold(profile, id_at(row, 1), id_at(row, 2));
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

static void add_sizes(Profile *profile, const json_t *row)
{
	profile->sizes[id_at(row, 1)].bytes += integer_at(row, 2);
	profile->sizes[id_at(row, 1)].blocks += integer_at(row, 3);
}

static const struct {
	const char *kind;
	void (*add)(Profile *profile, const json_t *row);
	TableId table; /* for add_entry(), if there is no `add` */
} kinds[] = {
	{ "set", .add = set_field },
	{ "note", .add = add_note },
	{ "module", .add = add_module },
	{ "file", .add = add_file },
	{ "function", .add = add_function },
	{ "location", .add = add_location },
	{ "stack", .add = add_stack },
	{ "process", .add = add_process },
	{ "thread", .table = TABLE_THREADS },
	{ "wait", .table = TABLE_WAITS },
	{ "hold", .add = add_hold },
	{ "sample", .table = TABLE_SAMPLES },
	{ "code", .add = add_code },
	{ "label", .table = TABLE_LABELS },
	{ "probe", .add = add_probe },
	{ "visits", .table = TABLE_VISITS },
	{ "span", .table = TABLE_SPANS },
	{ "event", .table = TABLE_EVENTS },
	{ "allocation", .table = TABLE_ALLOCATIONS },
	{ "sizes", .add = add_sizes },
	{ "heap_site", .table = TABLE_HEAP_SITES },
	{ "gauge", .table = TABLE_GAUGES },
	{ "collections", .table = TABLE_COLLECTIONS },
};

int main(int argc, char **argv)
{
	g_autoptr(Profile) profile = profile_new();
	g_autoptr(GError) error = NULL;
	json_t *rows = json_loadf(stdin, JSON_ALLOW_NUL, NULL);

	g_assert(argc == 2 && rows);
	for (size_t at = 0; at < json_array_size(rows); at++) {
		const json_t *row = json_array_get(rows, at);
		for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
			if (strcmp(json_string_value(json_array_get(row, 0)), kinds[i].kind) != 0)
				continue;
			if (kinds[i].add)
				kinds[i].add(profile, row);
			else
				add_entry(profile, kinds[i].table, row);
		}
	}
	json_decref(rows);

	ProfileWriter *writer = profile_writer_new(argv[1], &error);
	if (!writer || !profile_writer_save(writer, profile, false, &error))
		fprintf(stderr, "%s\n", error->message);
	profile_writer_free(writer);
	return error != NULL;
}
