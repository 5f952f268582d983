#include "profile/writer.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "profile/bins.h"
#include "profile/destination.h"
#include "profile/schema.h"

/* How long a commit waits for a reader of the file. */
enum { WAIT_RECORDING_MS = 20, WAIT_FINISHED_MS = 30000 };
enum { COMPRESSION_LEVEL = 3 };

/* A thread's last row in the file. */
typedef struct {
	int64_t id;
	ProfileSample sample;
	bool unwritten;
} Tail;

/* A probe as it is in the file. Its bins change behind an unchanged pointer. */
typedef struct {
	ProfileProbe probe;
	uint64_t binned_calls;
} SavedProbe;

/* What the file holds. A save works on a copy, so that a failed one can be tried again. */
typedef struct {
	uint32_t saved[TABLE_COUNT]; /* entries of each of the profile's arrays */
	uint32_t named_locations;
	uint32_t renamed_locations;
	int64_t sample_rows, span_rows, event_rows, allocation_rows, gauge_rows;
	GArray *probes, *visits, *sizes, *heap_sites;  /* as saved, since their figures change */
	GArray *modules, *processes, *threads, *waits; /* as saved, since their names can change */
	GArray *tails;                                 /* by thread */
} Progress;

struct ProfileWriter {
	char *path;
	int claim_fd;
	sqlite3 *db; /* NULL when writing to the null device */
	sqlite3_stmt *replace[TABLE_COUNT];
	Progress progress;
	int status; /* the first failure of this transaction; later steps then do nothing */
	char *failure;
};

static Progress progress_copy(const Progress *progress)
{
	Progress copy = *progress;

	copy.modules = g_array_copy(progress->modules);
	copy.processes = g_array_copy(progress->processes);
	copy.threads = g_array_copy(progress->threads);
	copy.waits = g_array_copy(progress->waits);
	copy.probes = g_array_copy(progress->probes);
	copy.visits = g_array_copy(progress->visits);
	copy.sizes = g_array_copy(progress->sizes);
	copy.heap_sites = g_array_copy(progress->heap_sites);
	copy.tails = g_array_copy(progress->tails);
	return copy;
}

static void progress_clear(Progress *progress)
{
	g_array_unref(progress->modules);
	g_array_unref(progress->processes);
	g_array_unref(progress->threads);
	g_array_unref(progress->waits);
	g_array_unref(progress->probes);
	g_array_unref(progress->visits);
	g_array_unref(progress->sizes);
	g_array_unref(progress->heap_sites);
	g_array_unref(progress->tails);
}

static void check(ProfileWriter *writer, int status)
{
	int cause = errno;

	if (status == SQLITE_OK || status == SQLITE_DONE || writer->status != SQLITE_OK)
		return;
	writer->status = status;
	g_free(writer->failure);
	/* SQLite does not keep the cause when it is a commit that fails. */
	bool cause_lost = status == SQLITE_IOERR && sqlite3_system_errno(writer->db) == 0 && cause != 0;
	writer->failure = g_strdup(cause_lost ? g_strerror(cause) : schema_failure(writer->db));
}

static void execute(ProfileWriter *writer, const char *sql)
{
	if (writer->status == SQLITE_OK)
		check(writer, sqlite3_exec(writer->db, sql, NULL, NULL, NULL));
}

static void bind_compressed(sqlite3_stmt *statement, int column, GBytes *bytes)
{
	size_t size = 0;
	const void *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

	sqlite3_bind_null(statement, column);
	if (!bytes || size > FORMAT_BLOB_MAX)
		return;
	size_t capacity = ZSTD_compressBound(size);
	g_autofree void *packed = g_malloc(capacity);
	size_t packed_size = ZSTD_compress(packed, capacity, data, size, COMPRESSION_LEVEL);
	if (!ZSTD_isError(packed_size))
		sqlite3_bind_blob64(statement, column, g_steal_pointer(&packed), packed_size, g_free);
}

/* Packing thousands of small histograms would take most of a save's time. */
static void bind_bins(sqlite3_stmt *statement, int column, const GArray *bins)
{
	if (bins && bins->len > 0)
		sqlite3_bind_blob64(statement, column, bins->data, bins->len * sizeof(ProfileBin),
		                    SQLITE_STATIC);
	else
		sqlite3_bind_null(statement, column);
}

/* Writes a row. A letter of `types` for each value: u uint32_t, i int64_t, s string, b GBytes,
 * h histogram, e estimate: a double, which rounding may have left just below zero. */
static void put(ProfileWriter *writer, TableId table, const char *types, ...)
{
	sqlite3_stmt *statement = writer->replace[table];
	va_list values;

	if (writer->status != SQLITE_OK)
		return;
	va_start(values, types);
	for (int column = 1; *types; types++, column++) {
		if (*types == 's')
			sqlite3_bind_text(statement, column, va_arg(values, const char *), -1, SQLITE_STATIC);
		else if (*types == 'b')
			bind_compressed(statement, column, va_arg(values, GBytes *));
		else if (*types == 'h')
			bind_bins(statement, column, va_arg(values, GArray *));
		else if (*types == 'e')
			sqlite3_bind_double(statement, column, fmax(va_arg(values, double), 0));
		else if (*types == 'u')
			sqlite3_bind_int64(statement, column, (int64_t)va_arg(values, uint32_t));
		else
			sqlite3_bind_int64(statement, column, va_arg(values, int64_t));
	}
	va_end(values);
	check(writer, sqlite3_step(statement));
	sqlite3_reset(statement);
}

/* Runs `id` over the entries of `array` that are not in `table` yet, and counts them as saved. */
#define FOR_UNSAVED(id, writer, table, array)                                                      \
	for (uint32_t id = (writer)->progress.saved[table]; (id) < (array)->len;                       \
	     (id) = ++(writer)->progress.saved[table])

static void save_header(ProfileWriter *writer, const Profile *profile)
{
	const char *base = (const char *)profile;

	if (profile->counters.merged) {
		g_autofree char *raise = g_strdup_printf("PRAGMA user_version = %d", FORMAT_VERSION);
		execute(writer, raise);
	}
	for (const SchemaField *field = schema_counters; field->name; field++)
		put(writer, TABLE_COUNTERS, "si", field->name, *(const int64_t *)(base + field->offset));
	for (const SchemaField *field = schema_properties; field->name; field++)
		put(writer, TABLE_PROPERTIES, "ss", field->name,
		    *(const char *const *)(base + field->offset));
	FOR_UNSAVED(id, writer, TABLE_NOTES, profile->notes)
		put(writer, TABLE_NOTES, "us", id, (const char *)profile->notes->pdata[id]);
}

/* Strings are interned, so an entry has changed only if its bytes have. */
static bool take_change(GArray *saved, uint32_t id, const void *entry)
{
	size_t size = g_array_get_element_size(saved);

	if (id == saved->len)
		g_array_set_size(saved, id + 1);
	else if (memcmp(saved->data + id * size, entry, size) == 0)
		return false;
	memcpy(saved->data + id * size, entry, size);
	return true;
}

static void save_changeable(ProfileWriter *writer, const Profile *profile)
{
	for (uint32_t id = 0; id < profile->modules->len; id++) {
		const ProfileModule *module = profile_module(profile, id);
		if (take_change(writer->progress.modules, id, module))
			put(writer, TABLE_MODULES, "ussss", id, module->path, module->build_id, module->symbols,
			    module->advice);
	}
	for (uint32_t id = 0; id < profile->processes->len; id++) {
		const ProfileProcess *process = profile_process(profile, id);
		if (take_change(writer->progress.processes, id, process))
			put(writer, TABLE_PROCESSES, "uiss", id, (int64_t)process->pid, process->name,
			    process->command);
	}
	for (uint32_t id = 0; id < profile->threads->len; id++) {
		const ProfileThread *thread = profile_thread(profile, id);
		if (take_change(writer->progress.threads, id, thread))
			put(writer, TABLE_THREADS, "uuis", id, thread->process, (int64_t)thread->tid,
			    thread->name);
	}
	for (uint32_t id = 0; id < profile->waits->len; id++) {
		const ProfileWait *wait = profile_wait(profile, id);
		if (take_change(writer->progress.waits, id, wait))
			put(writer, TABLE_WAITS, "usssiu", id, wait->call, wait->object, wait->symbol,
			    (int64_t)wait->pid, (uint32_t)wait->role);
	}
}

static void save_symbols(ProfileWriter *writer, const Profile *profile)
{
	FOR_UNSAVED(id, writer, TABLE_FILES, profile->files) {
		const ProfileFile *file = profile_file(profile, id);
		put(writer, TABLE_FILES, "usub", id, file->path, (uint32_t)file->stale, file->text);
	}
	FOR_UNSAVED(id, writer, TABLE_FUNCTIONS, profile->functions) {
		const ProfileFunction *function = profile_function(profile, id);
		put(writer, TABLE_FUNCTIONS, "usuuu", id, function->name, function->module, function->file,
		    function->line);
	}
	FOR_UNSAVED(id, writer, TABLE_CODE, profile->code) {
		const ProfileCode *code = profile_code(profile, id);
		put(writer, TABLE_CODE, "uuibbu", id, code->function, (int64_t)code->address, code->bytes,
		    code->lines, code->module);
	}
	FOR_UNSAVED(id, writer, TABLE_LABELS, profile->labels) {
		const ProfileLabel *label = profile_label(profile, id);
		put(writer, TABLE_LABELS, "uuiuss", id, label->module, (int64_t)label->address, label->size,
		    label->name, label->suffix);
	}
	uint32_t *named = &writer->progress.named_locations;
	for (; *named < profile->locations->len; ++*named) {
		const ProfileLocation *location = profile_location(profile, *named);
		if (location->frame_count == 0)
			break;
		for (uint32_t i = 0; i < location->frame_count; i++) {
			const ProfileFrame *frame = profile_frame(profile, location->first_frame + i);
			put(writer, TABLE_FRAMES, "uuuuu", writer->progress.saved[TABLE_FRAMES]++, *named,
			    frame->function, frame->file, frame->line);
		}
	}
}

/* Locations are named in order, so a frame's row has the id that it has in memory. */
static void save_renamed(ProfileWriter *writer, const Profile *profile)
{
	for (uint32_t *done = &writer->progress.renamed_locations; *done < profile->renamed->len;
	     ++*done) {
		uint32_t location = g_array_index(profile->renamed, uint32_t, *done);
		uint32_t id = profile_location(profile, location)->first_frame;
		const ProfileFrame *frame = profile_frame(profile, id);
		put(writer, TABLE_FRAMES, "uuuuu", id, location, frame->function, frame->file, frame->line);
	}
}

static void save_places(ProfileWriter *writer, const Profile *profile)
{
	FOR_UNSAVED(id, writer, TABLE_LOCATIONS, profile->locations) {
		const ProfileLocation *location = profile_location(profile, id);
		put(writer, TABLE_LOCATIONS, "uui", id, location->module, (int64_t)location->address);
	}
	FOR_UNSAVED(id, writer, TABLE_STACKS, profile->stacks) {
		const ProfileStack *stack = profile_stack(profile, id);
		put(writer, TABLE_STACKS, "uuu", id, stack->parent, stack->location);
	}
	FOR_UNSAVED(id, writer, TABLE_HOLDS, profile->holds) {
		const ProfileHold *hold = profile_hold(profile, id);
		put(writer, TABLE_HOLDS, "uuu", id, hold->rest, hold->wait);
	}
}

static void write_tail(ProfileWriter *writer, Tail *tail)
{
	const ProfileSample *sample = &tail->sample;

	put(writer, TABLE_SAMPLES, "iiiiuuuuuuu", tail->id, sample->time_ns, sample->wall_ns,
	    sample->cpu_ns, sample->count, sample->thread, sample->stack, sample->wait,
	    (uint32_t)sample->state, (uint32_t)sample->woke, sample->holds);
	tail->unwritten = false;
}

static bool continues(const ProfileSample *last, const ProfileSample *next)
{
	return last->state == STATE_BLOCKED && next->state == STATE_BLOCKED && !next->woke &&
	       last->stack == next->stack && last->wait == next->wait && last->holds == next->holds &&
	       last->time_ns + last->wall_ns == next->time_ns &&
	       next->count <= UINT32_MAX - last->count;
}

static void save_samples(ProfileWriter *writer, const Profile *profile)
{
	GArray *tails = g_array_set_size(writer->progress.tails, profile->threads->len);

	FOR_UNSAVED(id, writer, TABLE_SAMPLES, profile->samples) {
		const ProfileSample *sample = profile_sample(profile, id);
		Tail *tail = &g_array_index(tails, Tail, sample->thread);
		if (continues(&tail->sample, sample)) {
			tail->sample.wall_ns += sample->wall_ns;
			tail->sample.count += sample->count;
			tail->unwritten = true;
			continue;
		}
		if (tail->unwritten)
			write_tail(writer, tail);
		*tail = (Tail){ .id = writer->progress.sample_rows++, .sample = *sample };
		write_tail(writer, tail);
	}
	for (uint32_t thread = 0; thread < tails->len; thread++)
		if (g_array_index(tails, Tail, thread).unwritten)
			write_tail(writer, &g_array_index(tails, Tail, thread));
}

static void save_probe(ProfileWriter *writer, uint32_t id, const ProfileProbe *probe)
{
	const ProfileTiming *timing = &probe->timing;
	SavedProbe current = { .binned_calls = bins_count(probe->bins) };

	memcpy(&current.probe, probe, sizeof *probe); /* with its padding, which is compared too */
	if (!take_change(writer->progress.probes, id, &current))
		return;
	put(writer, TABLE_PROBES, "usuiuuusuuuiiiiiiiih", id, probe->name, probe->module,
	    (int64_t)probe->address, probe->location, probe->asked, probe->done, probe->reason,
	    (uint32_t)probe->active, (uint32_t)probe->partial, (uint32_t)probe->inlined, probe->calls,
	    timing->calls, timing->tail_calls, timing->sum_ns, timing->inclusive_ns,
	    timing->exclusive_ns, timing->min_ns, timing->max_ns, probe->bins);
}

static void save_probes(ProfileWriter *writer, const Profile *profile)
{
	for (uint32_t id = 0; id < profile->probes->len; id++)
		save_probe(writer, id, profile_probe(profile, id));
	for (uint32_t id = 0; id < profile->visits->len; id++) {
		const ProfileVisits *visits = profile_visits(profile, id);
		if (take_change(writer->progress.visits, id, visits))
			put(writer, TABLE_VISITS, "uuuui", id, visits->probe, visits->file, visits->line,
			    visits->count);
	}
	FOR_UNSAVED(id, writer, TABLE_SPANS, profile->spans) {
		const ProfileSpan *span = profile_span(profile, id);
		put(writer, TABLE_SPANS, "iiiuiu", writer->progress.span_rows++, span->time_ns,
		    span->duration_ns, span->probe, span->thread == NO_THREAD ? -1 : (int64_t)span->thread,
		    (uint32_t)span->kind);
	}
}

static void save_heap(ProfileWriter *writer, const Profile *profile)
{
	FOR_UNSAVED(id, writer, TABLE_ALLOCATIONS, profile->allocations) {
		const ProfileAllocation *row = profile_allocation(profile, id);
		put(writer, TABLE_ALLOCATIONS, "iieeuuuu", writer->progress.allocation_rows++, row->time_ns,
		    row->bytes, row->blocks, row->count, row->thread, row->stack, row->size_class);
	}
	for (uint32_t id = 0; profile->counters.tracks & TRACKS_ALLOCATIONS && id < SIZE_CLASSES; id++)
		if (take_change(writer->progress.sizes, id, &profile->sizes[id]))
			put(writer, TABLE_SIZES, "uii", id, profile->sizes[id].bytes,
			    profile->sizes[id].blocks);
	for (uint32_t id = 0; id < profile->heap_sites->len; id++) {
		const ProfileHeapSite *site = profile_heap_site(profile, id);
		if (take_change(writer->progress.heap_sites, id, site))
			put(writer, TABLE_HEAP_SITES, "uuueeeeuuu", id, site->thread, site->stack,
			    site->live_bytes, site->live_blocks, site->peak_bytes, site->short_lived,
			    site->live_count, site->peak_count, site->short_count);
	}
}

static void save_events_and_gauges(ProfileWriter *writer, const Profile *profile)
{
	FOR_UNSAVED(id, writer, TABLE_EVENTS, profile->events) {
		const ProfileEvent *event = profile_event(profile, id);
		put(writer, TABLE_EVENTS, "iiiuuuu", writer->progress.event_rows++, event->time_ns,
		    event->amount, event->count, event->thread, event->stack, (uint32_t)event->kind);
	}
	FOR_UNSAVED(id, writer, TABLE_GAUGES, profile->gauges) {
		const ProfileGauge *gauge = profile_gauge(profile, id);
		put(writer, TABLE_GAUGES, "iiiu", writer->progress.gauge_rows++, gauge->time_ns,
		    gauge->value, (uint32_t)gauge->kind);
	}
}

static void save_everything(ProfileWriter *writer, const Profile *profile)
{
	save_header(writer, profile);
	save_changeable(writer, profile);
	save_symbols(writer, profile);
	save_renamed(writer, profile);
	save_places(writer, profile);
	save_samples(writer, profile);
	save_probes(writer, profile);
	save_heap(writer, profile);
	save_events_and_gauges(writer, profile);
}

static bool report_failure(const ProfileWriter *writer, GError **error)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s", writer->path,
	            writer->failure);
	return false;
}

static void create_tables(ProfileWriter *writer)
{
	g_autoptr(Profile) empty = profile_new();
	/* Without spilling or syncing, the file is inconsistent only during a commit's few writes. */
	g_autofree char *setup = g_strdup_printf(
	    "PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; PRAGMA journal_mode = DELETE;"
	    "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d",
	    FORMAT_APPLICATION_ID, FORMAT_VERSION_PLAIN);

	sqlite3_busy_timeout(writer->db, WAIT_FINISHED_MS);
	execute(writer, setup);
	for (TableId table = 0; table < TABLE_COUNT && writer->status == SQLITE_OK; table++) {
		g_autofree char *create = schema_create_sql(table);
		g_autofree char *replace = schema_replace_sql(table);
		execute(writer, create);
		check(writer, sqlite3_prepare_v2(writer->db, replace, -1, &writer->replace[table], NULL));
	}
	save_everything(writer, empty);
	execute(writer, "COMMIT");
}

bool profile_writer_check(const char *path, GError **error)
{
	g_autofree char *resolved = NULL;

	return destination_resolve(path, &resolved, error);
}

/* Takes over the empty file at `resolved`, and its descriptor. Errors name `path`. */
static ProfileWriter *writer_open(const char *path, const char *resolved, int claim_fd,
                                  GError **error)
{
	ProfileWriter *writer = g_new0(ProfileWriter, 1);

	writer->path = g_strdup(path);
	writer->claim_fd = claim_fd;
	writer->progress.modules = g_array_new(FALSE, TRUE, sizeof(ProfileModule));
	writer->progress.processes = g_array_new(FALSE, TRUE, sizeof(ProfileProcess));
	writer->progress.threads = g_array_new(FALSE, TRUE, sizeof(ProfileThread));
	writer->progress.waits = g_array_new(FALSE, TRUE, sizeof(ProfileWait));
	writer->progress.probes = g_array_new(FALSE, TRUE, sizeof(SavedProbe));
	writer->progress.visits = g_array_new(FALSE, TRUE, sizeof(ProfileVisits));
	writer->progress.sizes = g_array_new(FALSE, TRUE, sizeof(ProfileSizes));
	writer->progress.heap_sites = g_array_new(FALSE, TRUE, sizeof(ProfileHeapSite));
	writer->progress.tails = g_array_new(FALSE, TRUE, sizeof(Tail));
	if (!resolved)
		return writer;
	check(writer, sqlite3_open_v2(resolved, &writer->db,
	                              SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
	create_tables(writer);
	if (writer->status == SQLITE_OK)
		return writer;
	report_failure(writer, error);
	profile_writer_free(writer);
	unlink(resolved);
	return NULL;
}

ProfileWriter *profile_writer_new(const char *path, GError **error)
{
	g_autofree char *resolved = NULL;
	int claim_fd = -1;

	if (!destination_resolve(path, &resolved, error))
		return NULL;
	if (resolved && (claim_fd = destination_create(resolved, error)) < 0)
		return NULL;
	return writer_open(path, resolved, claim_fd, error);
}

void profile_writer_free(ProfileWriter *writer)
{
	if (!writer)
		return;
	for (TableId table = 0; table < TABLE_COUNT; table++)
		sqlite3_finalize(writer->replace[table]);
	sqlite3_close(writer->db);
	if (writer->claim_fd >= 0)
		close(writer->claim_fd);
	progress_clear(&writer->progress);
	g_free(writer->failure);
	g_free(writer->path);
	g_free(writer);
}

static void commit(ProfileWriter *writer, const Profile *profile)
{
	Progress before = progress_copy(&writer->progress);

	writer->status = SQLITE_OK;
	sqlite3_busy_timeout(writer->db,
	                     profile->counters.finished ? WAIT_FINISHED_MS : WAIT_RECORDING_MS);
	execute(writer, "BEGIN IMMEDIATE");
	save_everything(writer, profile);
	execute(writer, "COMMIT");
	if (writer->status == SQLITE_OK) {
		progress_clear(&before);
		return;
	}
	sqlite3_exec(writer->db, "ROLLBACK", NULL, NULL, NULL);
	/* After a failed write, it is the next read that plays the journal back. */
	sqlite3_exec(writer->db, "PRAGMA user_version", NULL, NULL, NULL);
	progress_clear(&writer->progress);
	writer->progress = before;
}

static void drop_saved(ProfileWriter *writer, TableId table, GArray *array)
{
	g_array_set_size(array, 0);
	writer->progress.saved[table] = 0;
}

bool profile_writer_save(ProfileWriter *writer, Profile *profile, bool drop_samples, GError **error)
{
	if (writer->db)
		commit(writer, profile);
	if (writer->status == SQLITE_BUSY && !profile->counters.finished)
		return true;
	if (writer->status != SQLITE_OK)
		return report_failure(writer, error);
	if (drop_samples) {
		drop_saved(writer, TABLE_SAMPLES, profile->samples);
		drop_saved(writer, TABLE_SPANS, profile->spans);
		drop_saved(writer, TABLE_EVENTS, profile->events);
		drop_saved(writer, TABLE_ALLOCATIONS, profile->allocations);
		drop_saved(writer, TABLE_GAUGES, profile->gauges);
	}
	return true;
}

bool profile_write(const Profile *profile, const char *path, GError **error)
{
	g_autofree char *resolved = NULL;
	g_autofree char *draft = NULL;

	if (!destination_resolve(path, &resolved, error))
		return false;
	if (!resolved)
		return true;
	int fd = destination_create_draft(resolved, &draft, error);
	ProfileWriter *writer = fd < 0 ? NULL : writer_open(path, draft, fd, error);
	if (!writer)
		return false;
	commit(writer, profile);
	bool saved = writer->status == SQLITE_OK || report_failure(writer, error);
	profile_writer_free(writer);
	if (saved && destination_replace(resolved, draft, error))
		return true;
	unlink(draft);
	return false;
}
