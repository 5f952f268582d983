#include "profile/file/reader.h"

#include <string.h>
#include <zstd.h>

#include "profile/bins.h"
#include "profile/file/database.h"
#include "profile/line_map.h"

/* Bounds on how far a small file can make memory grow, far above what real profiles need. */
enum { EXPANSION_MAX = 64, FRAMES_PER_STACK_MAX = 32, SPARE_FRAMES = 1 << 22 };

typedef struct {
	Profile *profile;
	TableId table;
	sqlite3_value **row;
	int64_t id;            /* of this row */
	bool valid;            /* no value so far was out of range */
	uint64_t unpack_bytes; /* what may still be decompressed */
	int64_t spare_frames;
	uint32_t last_named; /* the location of the last frame */
} Loader;

/* Values are read in the order of the table's columns; column 0 is the key. */
static int64_t integer(Loader *loader, int column, int64_t min, int64_t max)
{
	sqlite3_value *cell = loader->row[column];
	bool is_integer = sqlite3_value_type(cell) == SQLITE_INTEGER;
	int64_t value = sqlite3_value_int64(cell);

	if (is_integer && value >= min && value <= max)
		return value;
	loader->valid = false;
	return 0;
}

static uint32_t number(Loader *loader, int column)
{
	return (uint32_t)integer(loader, column, 0, UINT32_MAX);
}

static uint32_t id_in(Loader *loader, int column, const GArray *array)
{
	return (uint32_t)integer(loader, column, 0, (int64_t)array->len - 1);
}

static uint64_t address(Loader *loader, int column)
{
	return (uint64_t)integer(loader, column, INT64_MIN, INT64_MAX);
}

static int64_t amount(Loader *loader, int column)
{
	return integer(loader, column, 0, FORMAT_TIME_MAX_NS);
}

/* A measured time can be below zero once the probes' cost is taken off, and a span can begin before
 * its file does. */
static int64_t signed_time(Loader *loader, int column)
{
	return integer(loader, column, -FORMAT_TIME_MAX_NS, FORMAT_TIME_MAX_NS);
}

static double estimate(Loader *loader, int column)
{
	int type = sqlite3_value_type(loader->row[column]);
	double value = sqlite3_value_double(loader->row[column]);

	if ((type == SQLITE_FLOAT || type == SQLITE_INTEGER) && value >= 0 &&
	    value <= (double)FORMAT_TIME_MAX_NS)
		return value;
	loader->valid = false;
	return 0;
}

static uint32_t sampled_stack(Loader *loader, int column)
{
	return (uint32_t)integer(loader, column, STACK_EMPTY + 1,
	                         (int64_t)loader->profile->stacks->len - 1);
}

static const char *text(Loader *loader, int column)
{
	return profile_string(loader->profile, (const char *)sqlite3_value_text(loader->row[column]));
}

static GBytes *unpack(Loader *loader, int column)
{
	const void *packed = sqlite3_value_blob(loader->row[column]);
	size_t packed_size = (size_t)sqlite3_value_bytes(loader->row[column]);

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

/* Ids are positions, so a repeated entry would shift all those after it. */
static void expect_id(Loader *loader, uint32_t id)
{
	loader->valid &= id == loader->id;
}

/* NULL for a name that a later release added. */
static void *find_field(Loader *loader, const SchemaField *fields)
{
	for (const char *name = text(loader, 0); fields->name; fields++)
		if (strcmp(fields->name, name) == 0)
			return (char *)loader->profile + fields->offset;
	return NULL;
}

static void load_counter(Loader *loader)
{
	int64_t *counter = find_field(loader, schema_counters);

	if (counter)
		*counter = amount(loader, 1);
}

static void load_property(Loader *loader)
{
	const char **property = find_field(loader, schema_properties);

	if (property)
		*property = text(loader, 1);
}

static void load_note(Loader *loader)
{
	enum { NOTES_MAX = 10000 }; /* adding one compares it with all the others */

	if (loader->id < NOTES_MAX)
		profile_add_note(loader->profile, text(loader, 1));
}

static void load_module(Loader *loader)
{
	if (loader->id == NO_MODULE)
		return;
	uint32_t id = profile_add_module(loader->profile, text(loader, 1), text(loader, 2));
	profile_module(loader->profile, id)->symbols = text(loader, 3);
	profile_module(loader->profile, id)->advice = text(loader, 4);
}

static void load_file(Loader *loader)
{
	uint32_t id = profile_intern_file(loader->profile, text(loader, 1));

	expect_id(loader, id);
	if (!loader->valid || id == NO_FILE)
		return;
	profile_file(loader->profile, id)->stale = integer(loader, 2, 0, 1);
	profile_file(loader->profile, id)->text = unpack(loader, 3);
}

static void load_function(Loader *loader)
{
	Profile *profile = loader->profile;
	ProfileFunction function = { text(loader, 1), id_in(loader, 2, profile->modules),
		                         id_in(loader, 3, profile->files), number(loader, 4) };

	expect_id(loader, profile_intern_function(profile, &function));
}

static void load_code(Loader *loader)
{
	g_autoptr(GBytes) bytes = unpack(loader, 3);
	g_autoptr(GBytes) lines = unpack(loader, 4);
	ProfileCode code = { id_in(loader, 1, loader->profile->functions), address(loader, 2), bytes,
		                 lines, id_in(loader, 5, loader->profile->modules) };

	if (!bytes || !loader->valid)
		return;
	loader->valid =
	    g_bytes_get_size(bytes) <= CODE_MAX_BYTES && line_map_is_sound(loader->profile, &code);
	profile_add_code(loader->profile, &code);
}

static void load_label(Loader *loader)
{
	ProfileLabel label = { address(loader, 2), number(loader, 3),
		                   id_in(loader, 1, loader->profile->modules), text(loader, 4),
		                   text(loader, 5) };

	profile_add_label(loader->profile, &label);
}

static void load_location(Loader *loader)
{
	Profile *profile = loader->profile;
	uint32_t module = id_in(loader, 1, profile->modules);

	if (profile->counters.merged && loader->id != LOCATION_INCOMPLETE)
		profile_add_location(profile, module, address(loader, 2));
	else
		expect_id(loader, profile_intern_location(profile, module, address(loader, 2)));
}

static void load_frame(Loader *loader)
{
	Profile *profile = loader->profile;
	uint32_t location = id_in(loader, 1, profile->locations);
	ProfileFrame frame = { id_in(loader, 2, profile->functions), id_in(loader, 3, profile->files),
		                   number(loader, 4) };

	loader->valid &=
	    location >= loader->last_named && (location == LOCATION_INCOMPLETE) == (loader->id == 0);
	if (!loader->valid || location == LOCATION_INCOMPLETE)
		return;
	if (location > loader->last_named) {
		profile_name_location(profile, location, &frame, 1);
	} else {
		g_array_append_val(profile->frames, frame);
		profile_location(profile, location)->frame_count++;
	}
	loader->last_named = location;
}

static void load_stack(Loader *loader)
{
	Profile *profile = loader->profile;

	if (loader->id == STACK_EMPTY)
		return;
	/* Only earlier stacks are in range, which rules out cycles. */
	ProfileStack stack = { id_in(loader, 1, profile->stacks),
		                   id_in(loader, 2, profile->locations) };
	g_array_append_val(profile->stacks, stack);
	loader->spare_frames +=
	    FRAMES_PER_STACK_MAX - (int64_t)profile_location(profile, stack.location)->frame_count;
	loader->valid &= loader->spare_frames >= 0;
}

static void load_process(Loader *loader)
{
	profile_add_process(loader->profile, (int32_t)integer(loader, 1, 0, INT32_MAX), text(loader, 2),
	                    text(loader, 3));
}

static void load_thread(Loader *loader)
{
	profile_add_thread(loader->profile, id_in(loader, 1, loader->profile->processes),
	                   (int32_t)integer(loader, 2, 0, INT32_MAX), text(loader, 3));
}

static void load_wait(Loader *loader)
{
	ProfileWait wait = { text(loader, 1), text(loader, 2), text(loader, 3),
		                 (int32_t)integer(loader, 4, 0, INT32_MAX),
		                 (WaitRole)integer(loader, 5, 0, ROLE_COUNT - 1) };

	if (loader->id != NO_WAIT)
		profile_add_wait(loader->profile, &wait);
}

static void load_hold(Loader *loader)
{
	enum { HELD_MOST = 64 }; /* every sample's list is walked */
	Profile *profile = loader->profile;
	uint32_t rest = id_in(loader, 1, profile->holds), wait = id_in(loader, 2, profile->waits);
	int length = 1;

	for (uint32_t id = rest; id != NO_HOLD; id = profile_hold(profile, id)->rest, length++)
		loader->valid &= profile_hold(profile, id)->wait != wait && length < HELD_MOST;
	expect_id(loader, profile_intern_hold(profile, rest, wait));
}

static void load_sample(Loader *loader)
{
	Profile *profile = loader->profile;
	ProfileSample sample = {
		.time_ns = amount(loader, 1),
		.wall_ns = amount(loader, 2),
		.cpu_ns = amount(loader, 3),
		.count = number(loader, 4),
		.thread = id_in(loader, 5, profile->threads),
		.stack = sampled_stack(loader, 6),
		.wait = id_in(loader, 7, profile->waits),
		.state = (ThreadState)integer(loader, 8, 0, STATE_COUNT - 1),
		.woke = integer(loader, 9, 0, 1),
		.holds = id_in(loader, 10, profile->holds),
	};

	g_array_append_val(profile->samples, sample);
}

static void load_probe(Loader *loader)
{
	enum { ALL_BITS = PROBE_COUNTS | PROBE_TIMES | PROBE_LINES | PROBE_FRAMES };
	Profile *profile = loader->profile;
	uint32_t id = profile_add_probe(profile, text(loader, 1), id_in(loader, 2, profile->modules),
	                                address(loader, 3));
	ProfileProbe *probe = profile_probe(profile, id);
	const void *bins = sqlite3_value_blob(loader->row[19]);
	size_t size = (size_t)sqlite3_value_bytes(loader->row[19]);

	probe->location = id_in(loader, 4, profile->locations);
	probe->asked = number(loader, 5) & ALL_BITS;
	probe->done = number(loader, 6) & ALL_BITS;
	probe->reason = text(loader, 7);
	probe->active = integer(loader, 8, 0, 1);
	probe->partial = integer(loader, 9, 0, 1);
	probe->inlined = integer(loader, 10, 0, 1);
	probe->calls = amount(loader, 11);
	probe->gap_calls = amount(loader, 20);
	probe->timing =
	    (ProfileTiming){ amount(loader, 12),      amount(loader, 13),      signed_time(loader, 14),
		                 signed_time(loader, 15), signed_time(loader, 16), signed_time(loader, 17),
		                 signed_time(loader, 18) };
	if (bins && loader->valid)
		loader->valid = (probe->bins = bins_decode(bins, size)) != NULL;
}

static void load_visits(Loader *loader)
{
	Profile *profile = loader->profile;
	ProfileVisits visits = { id_in(loader, 1, profile->probes), id_in(loader, 2, profile->files),
		                     number(loader, 3), amount(loader, 4), amount(loader, 5) };

	g_array_append_val(profile->visits, visits);
}

static void load_span(Loader *loader)
{
	Profile *profile = loader->profile;
	int64_t thread = integer(loader, 4, -1, (int64_t)profile->threads->len - 1);
	ProfileSpan span = { signed_time(loader, 1), amount(loader, 2),
		                 id_in(loader, 3, profile->probes),
		                 thread < 0 ? NO_THREAD : (uint32_t)thread,
		                 (SpanKind)integer(loader, 5, 0, SPAN_KIND_COUNT - 1) };

	g_array_append_val(profile->spans, span);
}

static void load_event(Loader *loader)
{
	ProfileEvent event = {
		.time_ns = signed_time(loader, 1),
		.amount = amount(loader, 2),
		.count = number(loader, 3),
		.thread = id_in(loader, 4, loader->profile->threads),
		.stack = sampled_stack(loader, 5),
		.metric = metric_of_event_code((uint32_t)integer(loader, 6, 0, 5)),
	};

	g_array_append_val(loader->profile->events, event);
}

static void load_allocation(Loader *loader)
{
	ProfileAllocation allocation = {
		.time_ns = signed_time(loader, 1),
		.bytes = estimate(loader, 2),
		.blocks = estimate(loader, 3),
		.count = number(loader, 4),
		.thread = id_in(loader, 5, loader->profile->threads),
		.stack = sampled_stack(loader, 6),
		.size_class = (uint32_t)integer(loader, 7, 0, SIZE_CLASSES - 1),
	};

	g_array_append_val(loader->profile->allocations, allocation);
}

static void load_sizes(Loader *loader)
{
	loader->valid &= loader->id < SIZE_CLASSES;
	if (loader->valid)
		loader->profile->sizes[loader->id] = (ProfileSizes){ amount(loader, 1), amount(loader, 2) };
}

static void load_heap_site(Loader *loader)
{
	ProfileHeapSite site = {
		.thread = id_in(loader, 1, loader->profile->threads),
		.stack = sampled_stack(loader, 2),
		.live_bytes = estimate(loader, 3),
		.live_blocks = estimate(loader, 4),
		.peak_bytes = estimate(loader, 5),
		.short_lived = estimate(loader, 6),
		.live_count = number(loader, 7),
		.peak_count = number(loader, 8),
		.short_count = number(loader, 9),
	};

	g_array_append_val(loader->profile->heap_sites, site);
}

static void load_gauge(Loader *loader)
{
	ProfileGauge gauge = { signed_time(loader, 1), amount(loader, 2),
		                   (GaugeKind)integer(loader, 3, 0, GAUGE_KIND_COUNT - 1) };

	g_array_append_val(loader->profile->gauges, gauge);
}

static void (*const row_loaders[TABLE_COUNT])(Loader *) = {
	[TABLE_COUNTERS] = load_counter,
	[TABLE_PROPERTIES] = load_property,
	[TABLE_NOTES] = load_note,
	[TABLE_MODULES] = load_module,
	[TABLE_FILES] = load_file,
	[TABLE_FUNCTIONS] = load_function,
	[TABLE_CODE] = load_code,
	[TABLE_LOCATIONS] = load_location,
	[TABLE_FRAMES] = load_frame,
	[TABLE_STACKS] = load_stack,
	[TABLE_PROCESSES] = load_process,
	[TABLE_THREADS] = load_thread,
	[TABLE_WAITS] = load_wait,
	[TABLE_HOLDS] = load_hold,
	[TABLE_SAMPLES] = load_sample,
	[TABLE_LABELS] = load_label,
	[TABLE_PROBES] = load_probe,
	[TABLE_VISITS] = load_visits,
	[TABLE_SPANS] = load_span,
	[TABLE_EVENTS] = load_event,
	[TABLE_ALLOCATIONS] = load_allocation,
	[TABLE_SIZES] = load_sizes,
	[TABLE_HEAP_SITES] = load_heap_site,
	[TABLE_GAUGES] = load_gauge,
};

/* An SQL function that is true for an invalid row. Being handed each row's values this way takes
 * a third less time than asking for them one by one. */
static void load_row(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
	Loader *loader = sqlite3_user_data(context);

	loader->row = values;
	if (loader->table != TABLE_COUNTERS && loader->table != TABLE_PROPERTIES)
		integer(loader, 0, loader->id, loader->id);
	row_loaders[loader->table](loader);
	loader->id += loader->valid;
	sqlite3_result_int(context, !loader->valid);
}

static bool load_table(Loader *loader, sqlite3 *db, const char *path, GError **error)
{
	const char *name = schema_tables[loader->table].name;
	g_autofree char *columns = schema_column_names(db, loader->table);
	g_autofree char *sql =
	    g_strdup_printf("SELECT 1 FROM %s NOT INDEXED WHERE load_row(%s) LIMIT 1", name, columns);

	loader->id = 0;
	if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
		return database_damaged(error, path, schema_failure(db));
	if (loader->valid)
		return true;
	g_autofree char *fault =
	    g_strdup_printf("row %" G_GINT64_FORMAT " of '%s' is invalid", loader->id, name);
	return database_damaged(error, path, fault);
}

Profile *profile_load(const char *path, GError **error)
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
		if (!schema_predates(db, loader.table) && !load_table(&loader, db, path, error))
			return NULL;
	return g_steal_pointer(&profile);
}
