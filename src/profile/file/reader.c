#include "profile/file/reader.h"

#include <string.h>
#include <zstd.h>

#include "profile/bins.h"
#include "profile/file/database.h"
#include "profile/line_map.h"
#include "profile/schema.h"

/* Bounds on how far a small file can make memory grow, far above what real profiles need. */
enum { EXPANSION_MAX = 64, FRAMES_PER_STACK_MAX = 32, SPARE_FRAMES = 1 << 22 };

typedef struct {
	Profile *profile;
	TableId table;
	int64_t id;            /* of the row that is being loaded */
	void *entry;           /* that row's values; its strings are SQLite's */
	bool has_pointers;     /* among the table's fields */
	bool valid;            /* no value so far was out of range */
	uint64_t unpack_bytes; /* what may still be decompressed */
	int64_t spare_frames;
	uint32_t last_named; /* the location of the last frame */
} Loader;

static inline int64_t read_integer(Loader *loader, sqlite3_value *cell, int64_t min, int64_t max)
{
	bool is_integer = sqlite3_value_type(cell) == SQLITE_INTEGER;
	int64_t value = sqlite3_value_int64(cell);

	if (is_integer && value >= min && value <= max)
		return value;
	loader->valid = false;
	return 0;
}

static Metric read_event(Loader *loader, sqlite3_value *cell)
{
	Metric metric = metric_of_event_code((uint32_t)read_integer(loader, cell, 0, UINT32_MAX));

	loader->valid &= metric != METRIC_COUNT;
	return metric;
}

static double read_double(Loader *loader, sqlite3_value *cell, const SchemaField *field)
{
	int type = sqlite3_value_type(cell);
	double value = sqlite3_value_double(cell);

	loader->valid &= (type == SQLITE_FLOAT || type == SQLITE_INTEGER) &&
	                 value >= (double)field->min && value <= (double)field->max;
	return value;
}

static const char *read_string(sqlite3_value *cell)
{
	const char *string = (const char *)sqlite3_value_text(cell);

	return string ? string : "";
}

static GBytes *read_bytes(Loader *loader, sqlite3_value *cell)
{
	const void *packed = sqlite3_value_blob(cell);
	size_t packed_size = (size_t)sqlite3_value_bytes(cell);

	if (!packed)
		return NULL;
	unsigned long long size = ZSTD_getFrameContentSize(packed, packed_size);
	if (size > FORMAT_BLOB_MAX) {
		loader->valid = false;
		return NULL;
	}
	if (size > loader->unpack_bytes) {
		profile_add_note(loader->profile, "Some source text was too large to load.");
		return NULL;
	}
	loader->unpack_bytes -= size;
	void *data = g_malloc(size);
	if (ZSTD_decompress(data, size, packed, packed_size) != size)
		loader->valid = false;
	return g_bytes_new_take(data, size);
}

static GArray *read_bins(Loader *loader, sqlite3_value *cell)
{
	const void *data = sqlite3_value_blob(cell);
	GArray *bins = data ? bins_decode(data, (size_t)sqlite3_value_bytes(cell)) : NULL;

	loader->valid &= bins || !data;
	return bins;
}

/* An id must be of an entry that is loaded already, so stacks and holds cannot form a cycle. */
static inline void read_field(Loader *loader, sqlite3_value *cell, const SchemaField *field,
                              void *entry)
{
	if (field->type < FIELD_EVENT) {
		int64_t max = field->target ? (int64_t)schema_array(loader->profile, field->target)->len - 1
		                            : field->max;

		field_set(field, entry, read_integer(loader, cell, field->min, max));
	} else if (field->type == FIELD_EVENT) {
		FIELD_AT(Metric, field, entry) = read_event(loader, cell);
	} else if (field->type == FIELD_DOUBLE) {
		FIELD_AT(double, field, entry) = read_double(loader, cell, field);
	} else if (field->type == FIELD_STRING) {
		FIELD_AT(const char *, field, entry) = read_string(cell);
	} else if (field->type == FIELD_BYTES) {
		FIELD_AT(GBytes *, field, entry) = read_bytes(loader, cell);
	} else {
		FIELD_AT(GArray *, field, entry) = read_bins(loader, cell);
	}
}

/* The add_ functions put the loader's entry, whose fields are all in range, into the profile. Most
 * tables need only this one. */
static void add_entry(Loader *loader)
{
	if (loader->id < schema_tables[loader->table].reserved)
		return;
	if (loader->has_pointers)
		profile_append(loader->profile, loader->table, loader->entry, 1);
	else
		g_array_append_vals(schema_array(loader->profile, loader->table), loader->entry, 1);
}

/* Ids are positions, so an entry that is interned twice would shift all those after it. */
static void expect_id(Loader *loader, uint32_t id)
{
	loader->valid &= id == loader->id;
}

static void add_note(Loader *loader)
{
	enum { NOTES_MAX = 10000 }; /* adding one compares it with all the others */

	if (loader->id < NOTES_MAX)
		profile_add_note(loader->profile, *(const char **)loader->entry);
}

static void add_file(Loader *loader)
{
	ProfileFile *file = loader->entry;
	uint32_t id = profile_intern_file(loader->profile, file->path);

	expect_id(loader, id);
	if (!loader->valid || id == NO_FILE)
		return;
	file->path = profile_file(loader->profile, id)->path;
	file->md5 = profile_string(loader->profile, file->md5);
	file->found_at = profile_string(loader->profile, file->found_at);
	*profile_file(loader->profile, id) = *file;
	file->text = NULL;
}

static void add_function(Loader *loader)
{
	expect_id(loader, profile_intern_function(loader->profile, loader->entry));
}

static void add_code(Loader *loader)
{
	const ProfileCode *code = loader->entry;

	if (!code->bytes)
		return;
	loader->valid =
	    g_bytes_get_size(code->bytes) <= CODE_MAX_BYTES && line_map_is_valid(loader->profile, code);
	profile_add_code(loader->profile, code);
}

static void add_frame(Loader *loader)
{
	const FrameRow *row = loader->entry;

	loader->valid &= row->location >= loader->last_named &&
	                 (row->location == LOCATION_INCOMPLETE) == (loader->id == 0);
	if (!loader->valid || row->location == LOCATION_INCOMPLETE)
		return;
	if (row->location > loader->last_named) {
		profile_name_location(loader->profile, row->location, &row->frame, 1);
	} else {
		add_entry(loader);
		profile_location(loader->profile, row->location)->frame_count++;
	}
	loader->last_named = row->location;
}

static void add_stack(Loader *loader)
{
	const ProfileStack *stack = loader->entry;
	int64_t frames = profile_location(loader->profile, stack->location)->frame_count;

	loader->spare_frames += FRAMES_PER_STACK_MAX - frames;
	loader->valid &= loader->spare_frames >= 0;
	add_entry(loader);
}

static void add_hold(Loader *loader)
{
	enum { HELD_MOST = 64 }; /* every sample's list is walked */
	Profile *profile = loader->profile;
	const ProfileHold *hold = loader->entry;
	int length = 1;

	for (uint32_t id = hold->rest; id != NO_HOLD; id = profile_hold(profile, id)->rest, length++)
		loader->valid &= profile_hold(profile, id)->wait != hold->wait && length < HELD_MOST;
	expect_id(loader, profile_intern_hold(profile, hold->rest, hold->wait));
}

static void add_probe(Loader *loader)
{
	enum { KNOWN_BITS = PROBE_COUNTS | PROBE_TIMES | PROBE_LINES | PROBE_FRAMES };
	ProfileProbe *probe = loader->entry;

	probe->asked &= KNOWN_BITS;
	probe->done &= KNOWN_BITS;
	add_entry(loader);
}

static void add_sizes(Loader *loader)
{
	loader->valid &= loader->id < SIZE_CLASSES;
	if (loader->valid)
		loader->profile->sizes[loader->id] = *(ProfileSizes *)loader->entry;
}

static void (*const special_adders[TABLE_COUNT])(Loader *) = {
	[TABLE_NOTES] = add_note, [TABLE_FILES] = add_file,   [TABLE_FUNCTIONS] = add_function,
	[TABLE_CODE] = add_code,  [TABLE_FRAMES] = add_frame, [TABLE_STACKS] = add_stack,
	[TABLE_HOLDS] = add_hold, [TABLE_PROBES] = add_probe, [TABLE_SIZES] = add_sizes,
};

static void read_entry(Loader *loader, TableId table, sqlite3_value **cells, void *entry)
{
	read_integer(loader, *cells, loader->id, loader->id);
#pragma GCC unroll 10
	EACH_FIELD(field, table)
		read_field(loader, *++cells, field, entry);
}

/* Most rows are samples. So they are read straight into their array, which load_table() trims, and
 * this is flattened to get code for that table alone. */
__attribute__((flatten)) static void load_sample(Loader *loader, sqlite3_value **cells)
{
	enum { STEP = 1024 };
	GArray *samples = loader->profile->samples;

	if (loader->id == samples->len)
		g_array_set_size(samples, samples->len + STEP);
	ProfileSample *sample = profile_sample(loader->profile, loader->id);

	*sample = (ProfileSample){ 0 }; /* not every member is saved */
	read_entry(loader, TABLE_SAMPLES, cells, sample);
}

static void load_entry(Loader *loader, sqlite3_value **cells)
{
	read_entry(loader, loader->table, cells, loader->entry);
	if (loader->valid)
		(special_adders[loader->table] ? special_adders[loader->table] : add_entry)(loader);
	if (loader->has_pointers)
		schema_release(loader->table, loader->entry, 1);
}

/* A counter or a property. One that a later release added is ignored. */
static void load_header_field(Loader *loader, sqlite3_value **cells)
{
	const SchemaField *field = schema_find_field(loader->table, read_string(cells[0]));
	Profile *profile = loader->profile;

	if (field && field->type == FIELD_STRING)
		FIELD_AT(const char *, field, profile) = profile_string(profile, read_string(cells[1]));
	else if (field)
		field_set(field, profile, read_integer(loader, cells[1], field->min, field->max));
}

/* An SQL function that is true for an invalid row, and otherwise NULL. Being handed each row's
 * values this way takes a third less time than asking for them one by one. */
static void load_row(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **cells)
{
	Loader *loader = sqlite3_user_data(context);

	if (loader->table == TABLE_SAMPLES)
		load_sample(loader, cells);
	else if (schema_tables[loader->table].growth == GROWTH_HEADER)
		load_header_field(loader, cells);
	else
		load_entry(loader, cells);
	if (loader->valid)
		loader->id++;
	else
		sqlite3_result_int(context, true);
}

static bool load_table(Loader *loader, sqlite3 *db, const char *path, GError **error)
{
	const char *name = schema_tables[loader->table].name;
	g_autofree char *columns = sql_column_list(db, loader->table);
	g_autofree char *sql =
	    g_strdup_printf("SELECT 1 FROM %s NOT INDEXED WHERE load_row(%s) LIMIT 1", name, columns);
	/* The rows of `frames` are larger than its entries. */
	g_autofree void *entry =
	    g_malloc0(MAX(schema_tables[loader->table].entry_size, sizeof(FrameRow)));

	loader->id = 0;
	loader->entry = entry;
	loader->has_pointers = false;
	EACH_FIELD(field, loader->table)
		loader->has_pointers |= field->type >= FIELD_STRING;
	if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
		return database_damaged(error, path, sql_failure(db));
	if (loader->table == TABLE_SAMPLES)
		g_array_set_size(loader->profile->samples, (guint)loader->id);
	if (loader->valid)
		return true;
	g_autofree char *fault =
	    g_strdup_printf("row %" G_GINT64_FORMAT " of '%s' is invalid", loader->id, name);
	return database_damaged(error, path, fault);
}

Profile *profile_read(const char *path, GError **error)
{
	int64_t size = 0;
	g_autoptr(sqlite3) db = database_open(path, &size, error);

	if (!db)
		return NULL;
	g_autoptr(Profile) profile = profile_new();
	Loader loader = { .profile = profile,
		              .valid = true,
		              .unpack_bytes = FORMAT_BLOB_MAX + EXPANSION_MAX * (uint64_t)size,
		              .spare_frames = SPARE_FRAMES };
	sqlite3_create_function(db, "load_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, &loader, load_row,
	                        NULL, NULL);
	for (; loader.table < TABLE_COUNT; loader.table++)
		if (!sql_may_skip(db, loader.table) && !load_table(&loader, db, path, error))
			return NULL;
	return g_steal_pointer(&profile);
}
