/* Describes each table of a profile once. Its construction, mirror, SQL, checked loading and merge
 * all follow from that, so a new column is a member in tables.h and a line here.
 *
 * The descriptions are in a header so that the compiler can turn a loop over the fields of a large
 * table into straight code. Outside src/profile only tests include it. */
#pragma once

#include "profile/field.h"

/* How a table changes during a recording. */
typedef enum {
	GROWTH_HEADER,  /* it is one struct, whose fields the file has as rows of a name and a value */
	GROWTH_APPEND,  /* entries are added, and never change */
	GROWTH_STREAM,  /* likewise, all the time; nothing refers to them, so they can leave memory */
	GROWTH_REVISED, /* entries also change, and then Profile.revision rises */
	GROWTH_UPDATED, /* entries also change, without notice */
} Growth;

typedef struct {
	const char *name;
	const SchemaField *fields; /* in the order of the file's columns, after `id` */
	size_t field_count;
	Growth growth;
	size_t entry_size;
	size_t array;      /* the offset of its GArray in Profile, or 0 if it is kept in another way */
	uint32_t reserved; /* how many entries every profile starts with */
	bool is_optional;  /* a file may lack the table, which then reads as empty */
} SchemaTable;

/* A row of `frames`. In memory it is the location that refers to its frames. */
typedef struct {
	ProfileFrame frame;
	uint32_t location;
} FrameRow;

/* clang-format off */
#define TYPE_OF(member) _Generic((member), \
	bool: FIELD_UINT8, uint8_t: FIELD_UINT8, uint32_t: FIELD_UINT32, int32_t: FIELD_INT32, \
	int64_t: FIELD_INT64, uint64_t: FIELD_INT64, double: FIELD_DOUBLE, \
	const char *: FIELD_STRING, GBytes *: FIELD_BYTES, GArray *: FIELD_BINS)
/* clang-format on */

/* A field is written as its member, then its range if it is a number, then its rule for merging.
 * Tables without rules are merged by code of their own, or are left out of merged profiles. */
#define NAMED(name, Entry, member)                                                                 \
	name, offsetof(Entry, member), .type = TYPE_OF(((Entry *)0)->member)
#define FIELD(Entry, member) NAMED(#member, Entry, member)
#define COUNTER(member) NAMED(#member, Profile, counters.member), AMOUNT
#define TIMING(member) NAMED(#member, ProfileProbe, timing.member)

#define BELOW(limit) .max = ((limit)-1)
#define FLAG .max = 1
#define PID .max = INT32_MAX
#define NUMBER .max = UINT32_MAX
#define AMOUNT .max = PROFILE_AMOUNT_MAX
#define ADDRESS .min = INT64_MIN, .max = INT64_MAX
/* A measured time can be below zero once the probes' cost is taken off, and a span can begin before
 * its file does. */
#define SIGNED_TIME .min = -PROFILE_AMOUNT_MAX, .max = PROFILE_AMOUNT_MAX
#define ID(table) .target = (table)
#define SAMPLED_STACK .min = STACK_EMPTY + 1, ID(TABLE_STACKS)

/* Marks a column or a table that release 0.1.0 did not write. That release wrote all the
 * others. Counters and properties need no mark, since any of them may be missing. */
#define AFTER_0_1_0 .is_optional = true

static const SchemaField counters_fields[] = {
	{ COUNTER(started_us), .merge = MERGE_MIN },
	{ COUNTER(offset_ns) },
	{ COUNTER(duration_ns), .merge = MERGE_SUM },
	{ COUNTER(interval_ns), .merge = MERGE_FIRST },
	{ COUNTER(ticks), .merge = MERGE_SUM },
	{ COUNTER(missed_ticks), .merge = MERGE_SUM },
	{ COUNTER(throttled_ticks), .merge = MERGE_SUM },
	{ COUNTER(stops), .merge = MERGE_SUM },
	{ NAMED("held_ns", Profile, counters.stopped_ns), AMOUNT, .merge = MERGE_SUM },
	{ NAMED("held_max_ns", Profile, counters.stopped_max_ns), AMOUNT, .merge = MERGE_MAX },
	{ COUNTER(taken_ns), .merge = MERGE_SUM },
	{ COUNTER(user_ns), .merge = MERGE_SUM },
	{ COUNTER(system_ns), .merge = MERGE_SUM },
	{ COUNTER(unsampled_cpu_ns), .merge = MERGE_SUM },
	{ COUNTER(unseen_cpu_ns), .merge = MERGE_SUM },
	{ COUNTER(skid_samples), .merge = MERGE_SUM },
	{ COUNTER(short_transfers), .merge = MERGE_SUM },
	{ COUNTER(probe_cost_ps) },
	{ COUNTER(lost_spans) },
	{ COUNTER(tracks), .merge = MERGE_COMMON_BITS },
	{ COUNTER(alloc_interval), .merge = MERGE_MAX, .tracks = TRACKS_ALLOCATIONS },
	{ COUNTER(lost_stacks), .merge = MERGE_SUM, .tracks = TRACKS_ALLOCATIONS },
	{ COUNTER(heap_gaps), .merge = MERGE_SUM, .tracks = TRACKS_ALLOCATIONS },
	{ COUNTER(gc_bytes), .merge = MERGE_SUM, .tracks = TRACKS_ALLOCATIONS },
	{ COUNTER(gc_blocks), .merge = MERGE_SUM, .tracks = TRACKS_ALLOCATIONS },
	{ COUNTER(gc_grown_bytes), .merge = MERGE_SUM, .tracks = TRACKS_ALLOCATIONS },
	{ COUNTER(lost_events), .merge = MERGE_SUM, .tracks = ~(TRACKS_EVENTS - 1) /* any event */ },
	{ COUNTER(frees), .merge = MERGE_SUM, .tracks = TRACKS_FREES },
	{ COUNTER(foreign_frees), .merge = MERGE_SUM, .tracks = TRACKS_FREES },
	{ COUNTER(live_bytes), .merge = MERGE_SUM, .tracks = TRACKS_FREES },
	{ COUNTER(live_blocks), .merge = MERGE_SUM, .tracks = TRACKS_FREES },
	{ COUNTER(short_lived), .merge = MERGE_SUM, .tracks = TRACKS_FREES },
	{ COUNTER(peak_bytes), .merge = MERGE_SUM, .tracks = TRACKS_FREES },
	{ COUNTER(peak_ns) },
	{ COUNTER(has_gc), .merge = MERGE_MIN },
	{ COUNTER(finished), .merge = MERGE_MIN },
	{ COUNTER(merged), .merge = MERGE_SUM },
	{ COUNTER(unmatched) },
};
G_STATIC_ASSERT(G_N_ELEMENTS(counters_fields) == sizeof(ProfileCounters) / sizeof(int64_t));
G_STATIC_ASSERT(offsetof(Profile, counters) == 0); /* so ProfileCounters can be the entry too */

static const SchemaField properties_fields[] = {
	{ FIELD(Profile, command) },    { FIELD(Profile, mode) },      { FIELD(Profile, ending) },
	{ FIELD(Profile, recordings) }, { FIELD(Profile, uncounted) },
};

static const SchemaField notes_fields[] = { { "text", .type = FIELD_STRING } };

static const SchemaField modules_fields[] = {
	{ FIELD(ProfileModule, path) },
	{ FIELD(ProfileModule, build_id) },
	{ FIELD(ProfileModule, symbols) },
	{ FIELD(ProfileModule, advice) },
	{ FIELD(ProfileModule, is_of_language), FLAG, AFTER_0_1_0 },
};

static const SchemaField files_fields[] = {
	{ FIELD(ProfileFile, path) },
	{ FIELD(ProfileFile, stale), FLAG },
	{ FIELD(ProfileFile, text) },
	{ FIELD(ProfileFile, differs), FLAG, AFTER_0_1_0 },
	{ FIELD(ProfileFile, md5), AFTER_0_1_0 },
	{ FIELD(ProfileFile, found_at), AFTER_0_1_0 },
};

static const SchemaField functions_fields[] = {
	{ FIELD(ProfileFunction, name) },
	{ FIELD(ProfileFunction, module), ID(TABLE_MODULES) },
	{ FIELD(ProfileFunction, file), ID(TABLE_FILES) },
	{ FIELD(ProfileFunction, line), NUMBER },
};

static const SchemaField code_fields[] = {
	{ FIELD(ProfileCode, function), ID(TABLE_FUNCTIONS), .merge = MERGE_FIRST },
	{ FIELD(ProfileCode, address), ADDRESS, .merge = MERGE_KEY },
	{ FIELD(ProfileCode, bytes), .merge = MERGE_FIRST },
	{ FIELD(ProfileCode, lines) },
	{ FIELD(ProfileCode, module), ID(TABLE_MODULES), .merge = MERGE_KEY },
};

static const SchemaField labels_fields[] = {
	{ FIELD(ProfileLabel, module), ID(TABLE_MODULES), .merge = MERGE_KEY },
	{ FIELD(ProfileLabel, address), ADDRESS, .merge = MERGE_KEY },
	{ FIELD(ProfileLabel, size), NUMBER, .merge = MERGE_FIRST },
	{ FIELD(ProfileLabel, name), .merge = MERGE_FIRST },
	{ FIELD(ProfileLabel, suffix), .merge = MERGE_FIRST },
};

static const SchemaField locations_fields[] = {
	{ FIELD(ProfileLocation, module), ID(TABLE_MODULES) },
	{ FIELD(ProfileLocation, address), ADDRESS },
};

static const SchemaField frames_fields[] = {
	{ FIELD(FrameRow, location), ID(TABLE_LOCATIONS) },
	{ FIELD(ProfileFrame, function), ID(TABLE_FUNCTIONS) },
	{ FIELD(ProfileFrame, file), ID(TABLE_FILES) },
	{ FIELD(ProfileFrame, line), NUMBER },
};

static const SchemaField stacks_fields[] = {
	{ FIELD(ProfileStack, parent), ID(TABLE_STACKS), .merge = MERGE_KEY },
	{ FIELD(ProfileStack, location), ID(TABLE_LOCATIONS), .merge = MERGE_KEY },
	{ FIELD(ProfileStack, layer), BELOW(LAYER_COUNT), .merge = MERGE_KEY, AFTER_0_1_0 },
};

static const SchemaField processes_fields[] = {
	{ FIELD(ProfileProcess, pid), PID },
	{ FIELD(ProfileProcess, name), .merge = MERGE_KEY },
	{ FIELD(ProfileProcess, command), .merge = MERGE_AND_OTHERS },
};

static const SchemaField threads_fields[] = {
	{ FIELD(ProfileThread, process), ID(TABLE_PROCESSES), .merge = MERGE_KEY },
	{ FIELD(ProfileThread, tid), PID },
	{ FIELD(ProfileThread, name), .merge = MERGE_KEY },
	{ FIELD(ProfileThread, kernel_name), .merge = MERGE_FIRST, AFTER_0_1_0 },
};

static const SchemaField waits_fields[] = {
	{ FIELD(ProfileWait, call) },
	{ FIELD(ProfileWait, object) },
	{ FIELD(ProfileWait, symbol) },
	{ FIELD(ProfileWait, pid), PID },
	{ FIELD(ProfileWait, role), BELOW(ROLE_COUNT) },
};

static const SchemaField holds_fields[] = {
	{ FIELD(ProfileHold, rest), ID(TABLE_HOLDS) },
	{ FIELD(ProfileHold, wait), ID(TABLE_WAITS) },
};

static const SchemaField samples_fields[] = {
	{ FIELD(ProfileSample, time_ns), AMOUNT },
	{ FIELD(ProfileSample, wall_ns), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileSample, cpu_ns), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileSample, count), NUMBER, .merge = MERGE_SUM },
	{ FIELD(ProfileSample, thread), ID(TABLE_THREADS), .merge = MERGE_KEY },
	{ FIELD(ProfileSample, stack), SAMPLED_STACK, .merge = MERGE_KEY },
	{ FIELD(ProfileSample, wait), ID(TABLE_WAITS), .merge = MERGE_KEY },
	{ FIELD(ProfileSample, state), BELOW(STATE_COUNT), .merge = MERGE_KEY },
	{ FIELD(ProfileSample, woke), FLAG },
	{ FIELD(ProfileSample, holds), ID(TABLE_HOLDS) },
};

static const SchemaField probes_fields[] = {
	{ FIELD(ProfileProbe, name), .merge = MERGE_KEY },
	{ FIELD(ProfileProbe, module), ID(TABLE_MODULES), .merge = MERGE_KEY },
	{ FIELD(ProfileProbe, address), ADDRESS, .merge = MERGE_KEY },
	{ FIELD(ProfileProbe, location), ID(TABLE_LOCATIONS), .merge = MERGE_FIRST_KNOWN },
	{ FIELD(ProfileProbe, asked), NUMBER, .merge = MERGE_ANY_BITS },
	{ FIELD(ProfileProbe, done), NUMBER, .merge = MERGE_ANY_BITS },
	{ FIELD(ProfileProbe, reason), .merge = MERGE_FIRST_KNOWN },
	{ FIELD(ProfileProbe, active), FLAG, .merge = MERGE_ANY_BITS },
	{ FIELD(ProfileProbe, partial), FLAG, .merge = MERGE_ANY_BITS },
	{ FIELD(ProfileProbe, inlined), FLAG, .merge = MERGE_ANY_BITS },
	{ FIELD(ProfileProbe, calls), AMOUNT, .merge = MERGE_SUM },
	{ NAMED("timed_calls", ProfileProbe, timing.calls), AMOUNT, .merge = MERGE_SUM },
	{ TIMING(tail_calls), AMOUNT, .merge = MERGE_SUM },
	{ TIMING(sum_ns), SIGNED_TIME, .merge = MERGE_SUM },
	{ TIMING(inclusive_ns), SIGNED_TIME, .merge = MERGE_SUM },
	{ TIMING(exclusive_ns), SIGNED_TIME, .merge = MERGE_SUM },
	{ TIMING(min_ns), SIGNED_TIME },
	{ TIMING(max_ns), SIGNED_TIME },
	{ FIELD(ProfileProbe, bins), .merge = MERGE_SUM },
	{ FIELD(ProfileProbe, gap_calls), AMOUNT, .merge = MERGE_SUM, AFTER_0_1_0 },
};

static const SchemaField visits_fields[] = {
	{ FIELD(ProfileVisits, probe), ID(TABLE_PROBES), .merge = MERGE_KEY },
	{ FIELD(ProfileVisits, file), ID(TABLE_FILES), .merge = MERGE_KEY },
	{ FIELD(ProfileVisits, line), NUMBER, .merge = MERGE_KEY },
	{ FIELD(ProfileVisits, count), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileVisits, gap_count), AMOUNT, .merge = MERGE_SUM, AFTER_0_1_0 },
};

static const SchemaField spans_fields[] = {
	{ FIELD(ProfileSpan, time_ns), SIGNED_TIME },
	{ FIELD(ProfileSpan, duration_ns), AMOUNT },
	{ FIELD(ProfileSpan, probe), ID(TABLE_PROBES) },
	/* Taken as signed, so that NO_THREAD is -1. */
	{ "thread", offsetof(ProfileSpan, thread), FIELD_INT32, .min = -1, ID(TABLE_THREADS) },
	{ FIELD(ProfileSpan, kind), BELOW(SPAN_KIND_COUNT) },
};

static const SchemaField events_fields[] = {
	{ FIELD(ProfileEvent, time_ns), SIGNED_TIME },
	{ FIELD(ProfileEvent, amount), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileEvent, count), NUMBER, .merge = MERGE_SUM },
	{ FIELD(ProfileEvent, thread), ID(TABLE_THREADS), .merge = MERGE_KEY },
	{ FIELD(ProfileEvent, stack), SAMPLED_STACK, .merge = MERGE_KEY },
	{ "kind", offsetof(ProfileEvent, metric), FIELD_EVENT, NUMBER, .merge = MERGE_KEY },
};

static const SchemaField allocations_fields[] = {
	{ FIELD(ProfileAllocation, time_ns), SIGNED_TIME },
	{ FIELD(ProfileAllocation, bytes), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileAllocation, blocks), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileAllocation, count), NUMBER, .merge = MERGE_SUM },
	{ FIELD(ProfileAllocation, thread), ID(TABLE_THREADS), .merge = MERGE_KEY },
	{ FIELD(ProfileAllocation, stack), SAMPLED_STACK, .merge = MERGE_KEY },
	{ FIELD(ProfileAllocation, size_class), BELOW(SIZE_CLASSES), .merge = MERGE_KEY },
	{ FIELD(ProfileAllocation, type), .merge = MERGE_KEY, AFTER_0_1_0 },
};

static const SchemaField sizes_fields[] = {
	{ FIELD(ProfileSizes, bytes), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileSizes, blocks), AMOUNT, .merge = MERGE_SUM },
};

static const SchemaField heap_sites_fields[] = {
	{ FIELD(ProfileHeapSite, thread), ID(TABLE_THREADS), .merge = MERGE_KEY },
	{ FIELD(ProfileHeapSite, stack), SAMPLED_STACK, .merge = MERGE_KEY },
	{ FIELD(ProfileHeapSite, live_bytes), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileHeapSite, live_blocks), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileHeapSite, peak_bytes), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileHeapSite, short_lived), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileHeapSite, live_count), NUMBER, .merge = MERGE_SUM },
	{ FIELD(ProfileHeapSite, peak_count), NUMBER, .merge = MERGE_SUM },
	{ FIELD(ProfileHeapSite, short_count), NUMBER, .merge = MERGE_SUM },
};

static const SchemaField gauges_fields[] = {
	{ FIELD(ProfileGauge, time_ns), SIGNED_TIME },
	{ FIELD(ProfileGauge, value), AMOUNT },
	{ FIELD(ProfileGauge, kind), BELOW(GAUGE_KIND_COUNT) },
};

static const SchemaField collections_fields[] = {
	{ FIELD(ProfileCollections, time_ns), AMOUNT },
	{ FIELD(ProfileCollections, window_ns), AMOUNT },
	{ FIELD(ProfileCollections, count), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileCollections, paused_ns), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileCollections, longest_least_ns), AMOUNT, .merge = MERGE_MAX },
	{ FIELD(ProfileCollections, longest_most_ns), AMOUNT, .merge = MERGE_MAX },
	{ FIELD(ProfileCollections, process), ID(TABLE_PROCESSES), .merge = MERGE_KEY },
	{ FIELD(ProfileCollections, is_timed), FLAG, .merge = MERGE_KEY },
	{ FIELD(ProfileCollections, is_partial), FLAG, .merge = MERGE_KEY, AFTER_0_1_0 },
};

static const SchemaField task_waits_fields[] = {
	{ FIELD(ProfileTaskWait, time_ns), AMOUNT },
	{ FIELD(ProfileTaskWait, window_ns), AMOUNT },
	{ FIELD(ProfileTaskWait, wall_ns), AMOUNT, .merge = MERGE_SUM },
	{ FIELD(ProfileTaskWait, count), NUMBER, .merge = MERGE_SUM },
	{ FIELD(ProfileTaskWait, thread), ID(TABLE_THREADS), .merge = MERGE_KEY },
	{ FIELD(ProfileTaskWait, stack), SAMPLED_STACK, .merge = MERGE_KEY },
	{ FIELD(ProfileTaskWait, wait), ID(TABLE_WAITS), .merge = MERGE_KEY },
};

/* A table has one name in the file, in Profile and in the lists of fields above. */
#define TABLE(table, Entry, growth)                                                                \
	.name = #table, table##_fields, G_N_ELEMENTS(table##_fields), growth, sizeof(Entry)
#define ARRAY(table, Entry, growth) TABLE(table, Entry, growth), offsetof(Profile, table)

static const SchemaTable schema_tables[TABLE_COUNT] = {
	[TABLE_COUNTERS] = { TABLE(counters, ProfileCounters, GROWTH_HEADER) },
	[TABLE_PROPERTIES] = { TABLE(properties, Profile, GROWTH_HEADER) },
	[TABLE_NOTES] = { TABLE(notes, const char *, GROWTH_APPEND) },
	[TABLE_MODULES] = { ARRAY(modules, ProfileModule, GROWTH_REVISED), .reserved = 1 },
	[TABLE_FILES] = { ARRAY(files, ProfileFile, GROWTH_APPEND), .reserved = 1 },
	[TABLE_FUNCTIONS] = { ARRAY(functions, ProfileFunction, GROWTH_APPEND), .reserved = 2 },
	[TABLE_CODE] = { ARRAY(code, ProfileCode, GROWTH_APPEND) },
	[TABLE_LABELS] = { ARRAY(labels, ProfileLabel, GROWTH_APPEND) },
	[TABLE_LOCATIONS] = { ARRAY(locations, ProfileLocation, GROWTH_APPEND), .reserved = 1 },
	[TABLE_FRAMES] = { ARRAY(frames, ProfileFrame, GROWTH_APPEND), .reserved = 1 },
	[TABLE_STACKS] = { ARRAY(stacks, ProfileStack, GROWTH_APPEND), .reserved = 1 },
	[TABLE_PROCESSES] = { ARRAY(processes, ProfileProcess, GROWTH_REVISED) },
	[TABLE_THREADS] = { ARRAY(threads, ProfileThread, GROWTH_REVISED) },
	[TABLE_WAITS] = { ARRAY(waits, ProfileWait, GROWTH_REVISED), .reserved = 1 },
	[TABLE_HOLDS] = { ARRAY(holds, ProfileHold, GROWTH_APPEND), .reserved = 1 },
	[TABLE_SAMPLES] = { ARRAY(samples, ProfileSample, GROWTH_STREAM) },
	[TABLE_PROBES] = { ARRAY(probes, ProfileProbe, GROWTH_UPDATED) },
	[TABLE_VISITS] = { ARRAY(visits, ProfileVisits, GROWTH_UPDATED) },
	[TABLE_SPANS] = { ARRAY(spans, ProfileSpan, GROWTH_STREAM) },
	[TABLE_EVENTS] = { ARRAY(events, ProfileEvent, GROWTH_STREAM) },
	[TABLE_ALLOCATIONS] = { ARRAY(allocations, ProfileAllocation, GROWTH_STREAM) },
	[TABLE_SIZES] = { TABLE(sizes, ProfileSizes, GROWTH_UPDATED) },
	[TABLE_HEAP_SITES] = { ARRAY(heap_sites, ProfileHeapSite, GROWTH_UPDATED) },
	[TABLE_GAUGES] = { ARRAY(gauges, ProfileGauge, GROWTH_STREAM) },
	[TABLE_COLLECTIONS] = { ARRAY(collections, ProfileCollections, GROWTH_STREAM), AFTER_0_1_0 },
	[TABLE_TASK_WAITS] = { ARRAY(task_waits, ProfileTaskWait, GROWTH_STREAM), AFTER_0_1_0 },
};

#define EACH_FIELD(field, table)                                                                   \
	for (const SchemaField *(field) = schema_tables[table].fields,                                 \
	                       *end = (field) + schema_tables[table].field_count;                      \
	     (field) < end; (field)++)

/* NULL if the table has no such field. */
const SchemaField *schema_find_field(TableId table, const char *name);

/* NULL for the counters, properties, notes and sizes. */
static inline GArray *schema_array(const Profile *profile, TableId table)
{
	size_t offset = schema_tables[table].array;

	return offset ? *(GArray *const *)((const char *)profile + offset) : NULL;
}

static inline void *schema_entry(const Profile *profile, TableId table, uint32_t id)
{
	return schema_array(profile, table)->data + id * schema_tables[table].entry_size;
}

/* Frees the bytes and bins that `count` entries own. */
void schema_release(TableId table, void *entries, uint32_t count);
