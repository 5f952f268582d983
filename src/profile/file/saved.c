#include "profile/file/saved.h"

#include <string.h>

#include "profile/bins.h"
#include "profile/schema.h"

/* A thread's last row in the file. */
typedef struct {
	int64_t id;
	ProfileSample sample;
	bool unwritten;
} Tail;

SavedRows saved_init(void)
{
	SavedRows saved = { .version = FORMAT_VERSION_PLAIN,
		                .tails = g_array_new(FALSE, TRUE, sizeof(Tail)) };

	for (TableId table = 0; table < TABLE_COUNT; table++) {
		const SchemaTable *schema = &schema_tables[table];

		if (schema->growth == GROWTH_REVISED || schema->growth == GROWTH_UPDATED)
			saved.tables[table].copy = g_array_new(FALSE, FALSE, (guint)schema->entry_size);
	}
	return saved;
}

SavedRows saved_copy(const SavedRows *saved)
{
	SavedRows copy = *saved;

	for (TableId table = 0; table < TABLE_COUNT; table++)
		if (saved->tables[table].copy)
			copy.tables[table].copy = g_array_copy(saved->tables[table].copy);
	copy.tails = g_array_copy(saved->tails);
	return copy;
}

void saved_clear(SavedRows *saved)
{
	for (TableId table = 0; table < TABLE_COUNT; table++)
		g_clear_pointer(&saved->tables[table].copy, g_array_unref);
	g_array_unref(saved->tails);
}

/* Brings the saved copy of an entry up to date, and returns whether it was not. Strings are
 * interned, so an entry has changed only if its bytes have. */
static bool update_copy(GArray *copy, TableId table, uint32_t id, const void *entry)
{
	size_t size = schema_tables[table].entry_size;
	ProfileProbe probe;

	/* Bins change behind an unchanged pointer, so the copy has the number of their calls there. */
	if (table == TABLE_PROBES) {
		entry = memcpy(&probe, entry, sizeof probe);
		probe.bins = GSIZE_TO_POINTER(bins_count(probe.bins));
	}
	if (id == copy->len)
		g_array_set_size(copy, id + 1);
	else if (memcmp(copy->data + id * size, entry, size) == 0)
		return false;
	memcpy(copy->data + id * size, entry, size);
	return true;
}

static void save_entries(SavedRows *saved, Sink *sink, TableId table, const void *entries,
                         uint32_t count)
{
	SavedTable *known = &saved->tables[table];

	for (uint32_t id = known->copy ? 0 : known->entries; id < count; id++) {
		const void *entry = (const char *)entries + id * schema_tables[table].entry_size;

		if (!known->copy)
			sink_put(sink, table, known->rows++, entry);
		else if (update_copy(known->copy, table, id, entry))
			sink_put(sink, table, id, entry);
	}
	known->entries = count;
}

/* Locations are named in order, so a frame's row has the id that the frame has in memory. */
static void put_frames(Sink *sink, const Profile *profile, uint32_t location)
{
	const ProfileLocation *entry = profile_location(profile, location);

	for (uint32_t id = entry->first_frame; id < entry->first_frame + entry->frame_count; id++)
		sink_put(sink, TABLE_FRAMES, id, &(FrameRow){ *profile_frame(profile, id), location });
}

static void save_frames(SavedRows *saved, Sink *sink, const Profile *profile)
{
	while (saved->named_locations < profile->locations->len &&
	       profile_location(profile, saved->named_locations)->frame_count > 0)
		put_frames(sink, profile, saved->named_locations++);
	while (saved->renamed_locations < profile->renamed->len)
		put_frames(sink, profile,
		           g_array_index(profile->renamed, uint32_t, saved->renamed_locations++));
}

static void save_stacks(SavedRows *saved, Sink *sink, const Profile *profile)
{
	while (saved->relocated_stacks < profile->relocated->len) {
		uint32_t id = g_array_index(profile->relocated, uint32_t, saved->relocated_stacks++);

		if (id < saved->tables[TABLE_STACKS].entries)
			sink_put(sink, TABLE_STACKS, id, profile_stack(profile, id));
	}
	save_entries(saved, sink, TABLE_STACKS, profile->stacks->data, profile->stacks->len);
}

static void write_tail(Sink *sink, Tail *tail)
{
	sink_put(sink, TABLE_SAMPLES, tail->id, &tail->sample);
	tail->unwritten = false;
}

/* Whether `next` only prolongs the wait of `last`, so that one row can stand for both. The two need
 * not meet exactly; since `last` is the sum so far, the errors cannot add up. Time that the kernel
 * counted stays apart from sampled time, because the search for stalls trusts it more. */
static bool continues(const ProfileSample *last, const ProfileSample *next, int64_t interval_ns)
{
	return last->state == STATE_BLOCKED && next->state == STATE_BLOCKED && !next->woke &&
	       last->stack == next->stack && last->wait == next->wait && last->holds == next->holds &&
	       ABS(last->time_ns + last->wall_ns - next->time_ns) <= interval_ns / 2 &&
	       (last->count == 0) == (next->count == 0) && next->count <= UINT32_MAX - last->count;
}

static void save_samples(SavedRows *saved, Sink *sink, const Profile *profile)
{
	GArray *tails = g_array_set_size(saved->tails, profile->threads->len);
	SavedTable *known = &saved->tables[TABLE_SAMPLES];

	for (; known->entries < profile->samples->len; known->entries++) {
		const ProfileSample *sample = profile_sample(profile, known->entries);
		Tail *tail = &g_array_index(tails, Tail, sample->thread);
		if (continues(&tail->sample, sample, profile->counters.interval_ns)) {
			tail->sample.wall_ns += sample->wall_ns;
			tail->sample.count += sample->count;
			tail->unwritten = true;
			continue;
		}
		if (tail->unwritten)
			write_tail(sink, tail);
		*tail = (Tail){ .id = known->rows++, .sample = *sample };
		write_tail(sink, tail);
	}
	for (uint32_t thread = 0; thread < tails->len; thread++)
		if (g_array_index(tails, Tail, thread).unwritten)
			write_tail(sink, &g_array_index(tails, Tail, thread));
}

/* The lowest version whose readers are not misled by what is about to be saved. */
static int version_needed(const SavedRows *saved, const Profile *profile)
{
	for (uint32_t id = saved->tables[TABLE_STACKS].entries; id < profile->stacks->len; id++)
		if (profile_stack(profile, id)->layer != LAYER_BOTH)
			return FORMAT_VERSION_RUNTIMES;
	if (profile->counters.gc_blocks)
		return FORMAT_VERSION_RUNTIMES;
	for (uint32_t id = saved->tables[TABLE_WAITS].entries; id < profile->waits->len; id++)
		if (profile_wait(profile, id)->role > ROLE_JOIN)
			return FORMAT_VERSION_RUNTIMES;
	if (profile->counters.merged)
		return FORMAT_VERSION_MERGED;
	return profile->relocated->len > 0 ? FORMAT_VERSION_TWINS : FORMAT_VERSION_PLAIN;
}

static void raise_version(SavedRows *saved, Sink *sink, int version)
{
	if (version <= saved->version)
		return;
	g_autofree char *raise = g_strdup_printf("PRAGMA user_version = %d", version);

	sink_execute(sink, raise);
	saved->version = version;
}

void saved_update(SavedRows *saved, Sink *sink, const Profile *profile)
{
	raise_version(saved, sink, version_needed(saved, profile));
	for (TableId table = 0; table < TABLE_COUNT; table++) {
		const GArray *array = schema_array(profile, table);

		if (schema_tables[table].growth == GROWTH_HEADER)
			sink_put_header(sink, table, profile);
		else if (table == TABLE_NOTES)
			save_entries(saved, sink, table, profile->notes->pdata, profile->notes->len);
		else if (table == TABLE_FRAMES)
			save_frames(saved, sink, profile);
		else if (table == TABLE_STACKS)
			save_stacks(saved, sink, profile);
		else if (table == TABLE_SAMPLES)
			save_samples(saved, sink, profile);
		else if (table == TABLE_SIZES && profile->counters.tracks & TRACKS_ALLOCATIONS)
			save_entries(saved, sink, table, profile->sizes, SIZE_CLASSES);
		else if (array)
			save_entries(saved, sink, table, array->data, array->len);
	}
}

void saved_drop_samples(SavedRows *saved, Profile *profile)
{
	for (TableId table = 0; table < TABLE_COUNT; table++)
		if (schema_tables[table].growth == GROWTH_STREAM) {
			g_array_set_size(schema_array(profile, table), 0);
			saved->tables[table].entries = 0;
		}
}
