#include "profile/mirror.h"

#include <string.h>

#include "profile/schema.h"

/* How many of the mirror's entries are known to be as in the source. */
static uint32_t count_unchanged(const Profile *mirror, const Profile *source, TableId table)
{
	Growth growth = schema_tables[table].growth;
	uint32_t count = schema_array(mirror, table)->len;

	if (growth == GROWTH_UPDATED ||
	    (growth == GROWTH_REVISED && mirror->revision != source->revision))
		return 0;
	/* Locations are named in order, so only the last ones can have gained frames. */
	while (table == TABLE_LOCATIONS && profile_location(mirror, count - 1)->frame_count == 0)
		count--;
	return count;
}

static void mirror_table(Profile *mirror, const Profile *source, TableId table)
{
	GArray *array = schema_array(mirror, table);
	uint32_t kept = count_unchanged(mirror, source, table);
	uint32_t count = schema_array(source, table)->len;

	if (kept < array->len) {
		schema_release(table, schema_entry(mirror, table, kept), array->len - kept);
		g_array_set_size(array, kept);
	}
	if (kept < count)
		profile_append(mirror, table, schema_entry(source, table, kept), count - kept);
}

void profile_mirror(Profile *mirror, const Profile *source)
{
	for (TableId table = 0; table < TABLE_COUNT; table++)
		if (schema_tables[table].array)
			mirror_table(mirror, source, table);
	for (uint32_t i = mirror->renamed->len; i < source->renamed->len; i++) {
		uint32_t location = g_array_index(source->renamed, uint32_t, i);
		profile_rename_location(
		    mirror, location,
		    profile_frame(source, profile_location(source, location)->first_frame));
	}
	for (uint32_t i = mirror->relocated->len; i < source->relocated->len; i++) {
		uint32_t stack = g_array_index(source->relocated, uint32_t, i);
		profile_relocate_stack(mirror, stack, profile_stack(source, stack)->location);
	}
	EACH_FIELD(field, TABLE_PROPERTIES)
		FIELD_AT(const char *, field, mirror) =
		    profile_string(mirror, FIELD_AT(const char *, field, source));
	for (uint32_t i = mirror->notes->len; i < source->notes->len; i++)
		profile_add_note(mirror, source->notes->pdata[i]);
	memcpy(mirror->sizes, source->sizes, sizeof mirror->sizes);
	mirror->counters = source->counters;
	mirror->revision = source->revision;
}
