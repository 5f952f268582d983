#include "profile/merge/sum.h"

#include <string.h>

#include "profile/bins.h"
#include "profile/schema.h"

#define AND_OTHERS " (and others)"

uint32_t *sum_new_ids(ProfileSum *sum, TableId table)
{
	return sum->ids[table] = g_new0(uint32_t, schema_array(sum->input, table)->len);
}

void sum_end_input(ProfileSum *sum)
{
	for (TableId table = 0; table < TABLE_COUNT; table++)
		g_clear_pointer(&sum->ids[table], g_free);
	sum->input = NULL;
}

const char *sum_join_strings(ProfileSum *sum, const char *known, const char *added)
{
	if (strcmp(known, added) == 0 || g_str_has_suffix(known, AND_OTHERS))
		return known;
	g_autofree char *both = g_strconcat(known, AND_OTHERS, NULL);

	return profile_string(sum->profile, both);
}

/* An integer of the input, with an id turned into the sum's. */
static inline int64_t translate(const ProfileSum *sum, const SchemaField *field, const void *entry)
{
	const uint32_t *ids = sum->ids[field->target];

	return ids ? ids[FIELD_AT(uint32_t, field, entry)] : field_get(field, entry);
}

static Key key_of(ProfileSum *sum, TableId table, const void *entry)
{
	Key key = { 0 };
	size_t halves = 0; /* of the key's parts that are filled */

#pragma GCC unroll 10
	EACH_FIELD(field, table) {
		if (field->merge != MERGE_KEY)
			continue;
		bool is_string = field->type == FIELD_STRING;
		uint64_t value = is_string ? (uintptr_t)profile_string(sum->profile,
		                                                       FIELD_AT(const char *, field, entry))
		                           : (uint64_t)translate(sum, field, entry);
		bool is_wide = is_string || field->type == FIELD_INT64;

		halves += is_wide ? halves % 2 : 0;
		g_assert(halves / 2 < G_N_ELEMENTS(key.part));
		key.part[halves / 2] |= value << halves % 2 * 32;
		halves += 1 + is_wide;
	}
	return key;
}

/* Gives `total`, which is all 0, what it takes from the first entry that is added to it. */
static void start_total(const ProfileSum *sum, TableId table, void *total, const void *entry)
{
	EACH_FIELD(field, table) {
		if (field->merge == MERGE_NONE || field->merge == MERGE_SUM)
			continue;
		if (field->type <= FIELD_EVENT)
			field_set(field, total, translate(sum, field, entry));
		else
			memcpy(&FIELD_AT(char, field, total), &FIELD_AT(char, field, entry), sizeof(uint64_t));
	}
}

__attribute__((noinline)) static void append_total(ProfileSum *sum, TableId table,
                                                   const void *entry)
{
	size_t size = schema_tables[table].entry_size;
	void *total = memset(g_alloca(size), 0, size);

	start_total(sum, table, total, entry);
	profile_append(sum->profile, table, total, 1);
}

uint32_t sum_find(ProfileSum *sum, TableId table, const void *entry)
{
	uint32_t next = schema_array(sum->profile, table)->len;
	uint32_t id = profile_id_for(sum->profile, table, key_of(sum, table, entry));

	if (id == next)
		append_total(sum, table, entry);
	return id;
}

static inline int64_t combine_integers(MergeRule rule, int64_t known, int64_t added)
{
	switch (rule) {
	case MERGE_SUM:
		return known + added;
	case MERGE_MIN:
		return MIN(known, added);
	case MERGE_MAX:
		return MAX(known, added);
	case MERGE_ANY_BITS:
		return known | added;
	case MERGE_COMMON_BITS:
		return known & added;
	default:
		return known ? known : added;
	}
}

static void combine_strings(ProfileSum *sum, MergeRule rule, const char **known, const char *added)
{
	if (rule == MERGE_AND_OTHERS)
		*known = sum_join_strings(sum, *known, added);
	else if (!**known)
		*known = profile_string(sum->profile, added);
}

bool sum_combine(ProfileSum *sum, TableId table, void *total, const void *entry)
{
	bool fits = true;

#pragma GCC unroll 10
	EACH_FIELD(field, table) {
		if (field->merge <= MERGE_FIRST)
			continue;
		if (field->type <= FIELD_EVENT) {
			int64_t value = combine_integers(field->merge, field_get(field, total),
			                                 translate(sum, field, entry));

			if (field->merge == MERGE_SUM && (value > field->max || value < field->min)) {
				value = CLAMP(value, field->min, field->max);
				fits &= field->tracks != 0;
			}
			field_set(field, total, value);
		} else if (field->type == FIELD_DOUBLE) {
			double *known = &FIELD_AT(double, field, total);

			*known = MIN(*known + FIELD_AT(double, field, entry), (double)field->max);
		} else if (field->type == FIELD_STRING) {
			combine_strings(sum, field->merge, &FIELD_AT(const char *, field, total),
			                FIELD_AT(const char *, field, entry));
		} else if (field->type == FIELD_BINS) {
			bins_add(&FIELD_AT(GArray *, field, total), FIELD_AT(GArray *, field, entry));
		}
	}
	return fits;
}

uint32_t sum_add(ProfileSum *sum, TableId table, const void *entry)
{
	uint32_t id = sum_find(sum, table, entry);

	sum_combine(sum, table, schema_entry(sum->profile, table, id), entry);
	return id;
}

void sum_add_table(ProfileSum *sum, TableId table)
{
	uint32_t *ids = sum_new_ids(sum, table), count = schema_array(sum->input, table)->len;

	for (uint32_t id = schema_tables[table].reserved; id < count; id++)
		ids[id] = sum_add(sum, table, schema_entry(sum->input, table, id));
}

/* This and the next are flattened to get code for their table alone, which is twice as fast. */
__attribute__((flatten)) void sum_add_stacks(ProfileSum *sum)
{
	sum_add_table(sum, TABLE_STACKS);
}

__attribute__((flatten)) void sum_add_samples(ProfileSum *sum)
{
	for (uint32_t i = 0; i < sum->input->samples->len; i++) {
		const ProfileSample *sample = profile_sample(sum->input, i);
		uint32_t id = sum_find(sum, TABLE_SAMPLES, sample);
		ProfileSample *row = profile_sample(sum->profile, id), before = *row;

		if (sum_combine(sum, TABLE_SAMPLES, row, sample))
			continue;
		Key key = key_of(sum, TABLE_SAMPLES, sample);

		*row = before;
		g_hash_table_remove(sum->profile->ids[TABLE_SAMPLES], &key);
		sum_add(sum, TABLE_SAMPLES, sample);
	}
}

bool sum_add_counters(ProfileSum *sum, ProfileCounters added)
{
	ProfileCounters total = sum->profile->counters;

	added.merged = MAX(added.merged, 1);
	if (total.merged == 0)
		start_total(sum, TABLE_COUNTERS, &total, &added);
	if (!sum_combine(sum, TABLE_COUNTERS, &total, &added))
		return false;
	EACH_FIELD(field, TABLE_COUNTERS)
		if (field->tracks && !(field->tracks & total.tracks))
			field_set(field, &total, 0);
	sum->profile->counters = total;
	return true;
}

void sum_clear_table(ProfileSum *sum, TableId table)
{
	g_array_set_size(schema_array(sum->profile, table), 0);
	g_hash_table_remove_all(sum->profile->ids[table]);
}
