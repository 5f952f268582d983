/* pprof's format: a gzipped protocol buffer. */
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "analysis/exported_stacks.h"
#include "analysis/pairs.h"
#include "export/comments.h"
#include "export/protobuf.h"
#include "export/writers.h"
#include "text/text.h"

/* The fields of pprof's profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_PATH = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_LINE };

enum { BATCH_BYTES = 1 << 16, CHUNK_BYTES = 1 << 14 };
enum { GZIP_WRAPPER = 16, MEMORY_LEVEL = 8 }; /* for deflateInit2() */

#define VALUE_MOST 0x1.fffffffffffffp62 /* the format has signed 64-bit values */

typedef struct {
	const Selection *selection;
	ExportedStacks *stacks;
	FILE *out;
	/* Buffers by depth: top-level fields that await compression, the field that is being written,
	 * and a field inside that one. */
	GString *batch, *entry, *part;
	GPtrArray *strings;     /* the string table, not yet made printable */
	GHashTable *string_ids; /* a string to its index */
	GHashTable *functions;  /* numbers for pairs of a function and a file */
	z_stream gzip;
} Pprof;

static uint32_t string_id(Pprof *pprof, const char *text)
{
	void *id = NULL;

	if (!g_hash_table_lookup_extended(pprof->string_ids, text, NULL, &id)) {
		char *copy = g_strdup(text);
		g_hash_table_insert(pprof->string_ids, copy, id = GUINT_TO_POINTER(pprof->strings->len));
		g_ptr_array_add(pprof->strings, copy);
	}
	return GPOINTER_TO_UINT(id);
}

static void add_string(Pprof *pprof, GString *message, uint32_t field, const char *text)
{
	protobuf_add_number(message, field, string_id(pprof, text));
}

/* With GLib's allocator zlib cannot fail: out of memory, the program aborts, as elsewhere. */
static void *allocate(void *data G_GNUC_UNUSED, unsigned count, unsigned size)
{
	return g_malloc_n(count, size);
}

static void release(void *data G_GNUC_UNUSED, void *memory)
{
	g_free(memory);
}

static void compress_batch(Pprof *pprof, int flush)
{
	unsigned char chunk[CHUNK_BYTES];

	pprof->gzip.next_in = (const unsigned char *)pprof->batch->str;
	pprof->gzip.avail_in = (unsigned)pprof->batch->len;
	do {
		pprof->gzip.next_out = chunk;
		pprof->gzip.avail_out = sizeof chunk;
		deflate(&pprof->gzip, flush);
		fwrite(chunk, 1, sizeof chunk - pprof->gzip.avail_out, pprof->out);
	} while (pprof->gzip.avail_out == 0);
	pprof->gzip.next_out = NULL;
	g_string_truncate(pprof->batch, 0);
}

static void end_entry(Pprof *pprof, uint32_t field)
{
	protobuf_move(pprof->batch, field, pprof->entry);
	if (pprof->batch->len >= BATCH_BYTES)
		compress_batch(pprof, Z_NO_FLUSH);
}

static void write_type(Pprof *pprof, uint32_t field, const char *name, const char *unit)
{
	add_string(pprof, pprof->entry, TYPE_NAME, name);
	add_string(pprof, pprof->entry, TYPE_UNIT, unit);
	end_entry(pprof, field);
}

/* The sample types do not depend on --metric, since pprof merges only files with the same types. */
static void write_types(Pprof *pprof)
{
	for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
		g_autofree char *samples = g_strconcat(metrics[metric].name, "_samples", NULL);

		if (metrics[metric].source->has_sample_counts)
			write_type(pprof, PROFILE_SAMPLE_TYPE, samples, "count");
		if (selection_offers(pprof->selection, metric))
			write_type(pprof, PROFILE_SAMPLE_TYPE, metrics[metric].name,
			           metric_unit(metric)->pprof_name);
	}
	write_type(pprof, PROFILE_PERIOD_TYPE, metrics[METRIC_WALL].name,
	           metric_unit(METRIC_WALL)->pprof_name);
	add_string(pprof, pprof->batch, PROFILE_DEFAULT_TYPE,
	           metrics[pprof->selection->filter.metric].name);
}

static void write_times(Pprof *pprof)
{
	const Filter *filter = &pprof->selection->filter;
	const ProfileCounters *counters = &pprof->selection->profile->counters;
	int64_t end_ns = MAX(counters->duration_ns, pprof->selection->totals->recorded_until_ns);
	int64_t range_ns = (filter->to_ns ? MIN(filter->to_ns, end_ns) : end_ns) - filter->from_ns;

	if (counters->started_us > 0)
		protobuf_add_number(pprof->batch, PROFILE_TIME,
		                    (uint64_t)counters->started_us * 1000 + (uint64_t)filter->from_ns);
	protobuf_add_number(pprof->batch, PROFILE_DURATION,
	                    (uint64_t)CLAMP(range_ns, 0, counters->duration_ns));
	protobuf_add_number(pprof->batch, PROFILE_PERIOD, (uint64_t)counters->interval_ns);
}

static void write_comments(Pprof *pprof)
{
	g_autofree char *command = g_strconcat("Command: ", pprof->selection->profile->command, NULL);
	g_auto(GStrv) comments = export_comments_new(pprof->selection);

	protobuf_add_varint(pprof->entry, string_id(pprof, command));
	for (char **comment = comments; *comment; comment++)
		protobuf_add_varint(pprof->entry, string_id(pprof, *comment));
	end_entry(pprof, PROFILE_COMMENT);
}

static void add_label(Pprof *pprof, const char *key, uint32_t field, uint32_t value)
{
	if (value == 0)
		return;
	add_string(pprof, pprof->part, LABEL_KEY, key);
	protobuf_add_number(pprof->part, field, value);
	protobuf_move(pprof->entry, SAMPLE_LABEL, pprof->part);
}

/* Leaves the entry open for more labels.  */
static void begin_sample(Pprof *pprof, uint32_t thread_id, uint32_t stack, const Cost *by_metric)
{
	const Profile *profile = pprof->selection->profile;
	const ProfileThread *thread = profile_thread(profile, thread_id);
	const ProfileProcess *process = profile_process(profile, thread->process);
	const uint32_t *locations;
	uint32_t depth = exported_stacks_stack(pprof->stacks, stack, &locations);

	for (uint32_t i = 0; i < depth; i++)
		protobuf_add_varint(pprof->part, locations[i]);
	protobuf_move(pprof->entry, SAMPLE_LOCATIONS, pprof->part);
	for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (metrics[metric].source->has_sample_counts)
			protobuf_add_varint(pprof->part, (uint64_t)by_metric[metric].samples);
		if (selection_offers(pprof->selection, metric))
			protobuf_add_varint(pprof->part, (uint64_t)MIN(by_metric[metric].amount, VALUE_MOST));
	}
	protobuf_move(pprof->entry, SAMPLE_VALUES, pprof->part);
	add_label(pprof, "thread", LABEL_TEXT, string_id(pprof, thread->name));
	add_label(pprof, "tid", LABEL_NUMBER, (uint32_t)thread->tid);
	add_label(pprof, "process", LABEL_TEXT, string_id(pprof, process->name));
	add_label(pprof, "pid", LABEL_NUMBER, (uint32_t)process->pid);
}

static void write_sample(Pprof *pprof, const ProfileSample *sample)
{
	const char *call = profile_wait(pprof->selection->profile, sample->wait)->call;
	Cost by_metric[METRIC_COUNT] = { 0 };

	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		by_metric[metric] = sample_cost(sample, metric);
	begin_sample(pprof, sample->thread, sample->stack, by_metric);
	add_label(pprof, "state", LABEL_TEXT, string_id(pprof, state_name(sample->state)));
	add_label(pprof, "syscall", LABEL_TEXT, string_id(pprof, call));
	end_entry(pprof, PROFILE_SAMPLE);
}

static void write_weights(Pprof *pprof, Metric metric)
{
	const Selection *selection = pprof->selection;
	const GArray *weights = totals_amounts(selection->totals, selection->profile, metric);
	Cost by_metric[METRIC_COUNT] = { 0 };

	for (uint32_t i = 0; i < weights->len; i++) {
		const StackAmount *weight = amounts_at(weights, i);

		if (!selection_admits(selection, weight->thread, weight->stack))
			continue;
		by_metric[metric] = weight->cost;
		begin_sample(pprof, weight->thread, weight->stack, by_metric);
		end_entry(pprof, PROFILE_SAMPLE);
	}
}

/* A mapping that spans all addresses tells pprof that addresses are link-time ones. The flags
 * tell pprof not to look for symbols itself. */
static void write_mapping(Pprof *pprof, uint32_t module)
{
	protobuf_add_number(pprof->entry, MAPPING_ID, module);
	protobuf_add_number(pprof->entry, MAPPING_LIMIT, UINT64_MAX);
	add_string(pprof, pprof->entry, MAPPING_PATH, pprof->stacks->module_paths[module]);
	add_string(pprof, pprof->entry, MAPPING_BUILD_ID,
	           profile_module(pprof->selection->profile, module)->build_id);
	for (uint32_t flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
		protobuf_add_number(pprof->entry, flag, true);
	end_entry(pprof, PROFILE_MAPPING);
}

static bool is_program(const ProfileModule *module)
{
	return *module->path == '/' && !g_str_has_suffix(module->name, ".so") &&
	       !strstr(module->name, ".so.");
}

/* pprof takes the first mapping for the main program. */
static void write_mappings(Pprof *pprof)
{
	const Profile *profile = pprof->selection->profile;

	for (uint32_t id = 1; id < profile->modules->len; id++)
		if (is_program(profile_module(profile, id)))
			write_mapping(pprof, id);
	for (uint32_t id = 1; id < profile->modules->len; id++)
		if (!is_program(profile_module(profile, id)))
			write_mapping(pprof, id);
}

/* In pprof a line has no file of its own, so a function gets an entry for each file that has lines
 * of it. The system name is left out, so that pprof does not demangle the name again. */
static uint32_t function_id(Pprof *pprof, const ProfileFrame *frame)
{
	const ProfileFunction *function = &pprof->stacks->functions[frame->function];
	uint32_t known = g_hash_table_size(pprof->functions);
	uint32_t id = 1 + pair_number(pprof->functions, frame->function, frame->file);

	if (id <= known)
		return id;
	protobuf_add_number(pprof->part, FUNCTION_ID, id);
	add_string(pprof, pprof->part, FUNCTION_NAME, function->name);
	add_string(pprof, pprof->part, FUNCTION_FILE, pprof->stacks->file_paths[frame->file]);
	if (frame->file == function->file)
		protobuf_add_number(pprof->part, FUNCTION_LINE, function->line);
	protobuf_move(pprof->batch, PROFILE_FUNCTION, pprof->part);
	return id;
}

static void write_location(Pprof *pprof, uint32_t id)
{
	const ExportedLocation *location = exported_stacks_location(pprof->stacks, id);
	const ProfileFrame *frames = exported_stacks_frames(pprof->stacks, location);

	protobuf_add_number(pprof->entry, LOCATION_ID, id);
	protobuf_add_number(pprof->entry, LOCATION_MAPPING, location->module);
	protobuf_add_number(pprof->entry, LOCATION_ADDRESS, location->address);
	for (uint32_t i = 0; i < location->frame_count; i++) {
		uint32_t function = function_id(pprof, &frames[i]);

		protobuf_add_number(pprof->part, LINE_FUNCTION, function);
		protobuf_add_number(pprof->part, LINE_NUMBER, frames[i].line);
		protobuf_move(pprof->entry, LOCATION_LINE, pprof->part);
	}
	end_entry(pprof, PROFILE_LOCATION);
}

static void write_strings(Pprof *pprof)
{
	for (uint32_t id = 0; id < pprof->strings->len; id++) {
		g_autofree char *printable = text_printable(pprof->strings->pdata[id]);

		g_string_append(pprof->entry, printable);
		end_entry(pprof, PROFILE_STRING);
	}
}

void pprof_write(FILE *out, const Selection *selection)
{
	g_autoptr(ExportedStacks) stacks = exported_stacks_new(selection);
	g_autoptr(GString) batch = g_string_new(NULL);
	g_autoptr(GString) entry = g_string_new(NULL);
	g_autoptr(GString) part = g_string_new(NULL);
	g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) string_ids = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) functions = pair_numbers_new();
	Pprof pprof = {
		selection, stacks,  out,        batch,     entry,
		part,      strings, string_ids, functions, { .zalloc = allocate, .zfree = release }
	};

	deflateInit2(&pprof.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
	             MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	string_id(&pprof, ""); /* must be the first */
	write_types(&pprof);
	write_times(&pprof);
	write_comments(&pprof);
	for (uint32_t i = 0; i < selection->totals->sums->len && !ferror(out); i++) {
		const ProfileSample *sample = totals_at(selection->totals, i);

		if (selection_admits(selection, sample->thread, sample->stack))
			write_sample(&pprof, sample);
	}
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (selection_offers(selection, metric))
			write_weights(&pprof, metric);
	write_mappings(&pprof);
	for (uint32_t id = FIRST_EXPORTED_LOCATION; id < stacks->locations->len; id++)
		write_location(&pprof, id);
	write_strings(&pprof);
	compress_batch(&pprof, Z_FINISH);
	deflateEnd(&pprof.gzip);
}
