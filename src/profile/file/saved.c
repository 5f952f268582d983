#include "profile/file/saved.h"

#include <string.h>

#include "profile/bins.h"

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

Saved saved_init(void)
{
	return (Saved){
		.modules = g_array_new(FALSE, TRUE, sizeof(ProfileModule)),
		.processes = g_array_new(FALSE, TRUE, sizeof(ProfileProcess)),
		.threads = g_array_new(FALSE, TRUE, sizeof(ProfileThread)),
		.waits = g_array_new(FALSE, TRUE, sizeof(ProfileWait)),
		.probes = g_array_new(FALSE, TRUE, sizeof(SavedProbe)),
		.visits = g_array_new(FALSE, TRUE, sizeof(ProfileVisits)),
		.sizes = g_array_new(FALSE, TRUE, sizeof(ProfileSizes)),
		.heap_sites = g_array_new(FALSE, TRUE, sizeof(ProfileHeapSite)),
		.tails = g_array_new(FALSE, TRUE, sizeof(Tail)),
	};
}

Saved saved_copy(const Saved *saved)
{
	Saved copy = *saved;

	copy.modules = g_array_copy(saved->modules);
	copy.processes = g_array_copy(saved->processes);
	copy.threads = g_array_copy(saved->threads);
	copy.waits = g_array_copy(saved->waits);
	copy.probes = g_array_copy(saved->probes);
	copy.visits = g_array_copy(saved->visits);
	copy.sizes = g_array_copy(saved->sizes);
	copy.heap_sites = g_array_copy(saved->heap_sites);
	copy.tails = g_array_copy(saved->tails);
	return copy;
}

void saved_clear(Saved *saved)
{
	g_array_unref(saved->modules);
	g_array_unref(saved->processes);
	g_array_unref(saved->threads);
	g_array_unref(saved->waits);
	g_array_unref(saved->probes);
	g_array_unref(saved->visits);
	g_array_unref(saved->sizes);
	g_array_unref(saved->heap_sites);
	g_array_unref(saved->tails);
}

/* Runs `id` over the entries of `array` that are not in `table` yet, and counts them as saved. */
#define FOR_UNSAVED(id, saved, table, array)                                                       \
	for (uint32_t id = (saved)->entries[table]; (id) < (array)->len;                               \
	     (id) = ++(saved)->entries[table])

static void save_header(Saved *saved, Sink *sink, const Profile *profile)
{
	const char *base = (const char *)profile;

	if (profile->counters.merged) {
		g_autofree char *raise = g_strdup_printf("PRAGMA user_version = %d", FORMAT_VERSION);
		sink_execute(sink, raise);
	}
	for (const SchemaField *field = schema_counters; field->name; field++)
		sink_put(sink, TABLE_COUNTERS, "si", field->name, *(const int64_t *)(base + field->offset));
	for (const SchemaField *field = schema_properties; field->name; field++)
		sink_put(sink, TABLE_PROPERTIES, "ss", field->name,
		         *(const char *const *)(base + field->offset));
	FOR_UNSAVED(id, saved, TABLE_NOTES, profile->notes)
		sink_put(sink, TABLE_NOTES, "us", id, (const char *)profile->notes->pdata[id]);
}

/* Strings are interned, so an entry has changed only if its bytes have. */
static bool take_change(GArray *known, uint32_t id, const void *entry)
{
	size_t size = g_array_get_element_size(known);

	if (id == known->len)
		g_array_set_size(known, id + 1);
	else if (memcmp(known->data + id * size, entry, size) == 0)
		return false;
	memcpy(known->data + id * size, entry, size);
	return true;
}

static void save_changeable(Saved *saved, Sink *sink, const Profile *profile)
{
	for (uint32_t id = 0; id < profile->modules->len; id++) {
		const ProfileModule *module = profile_module(profile, id);
		if (take_change(saved->modules, id, module))
			sink_put(sink, TABLE_MODULES, "ussss", id, module->path, module->build_id,
			         module->symbols, module->advice);
	}
	for (uint32_t id = 0; id < profile->processes->len; id++) {
		const ProfileProcess *process = profile_process(profile, id);
		if (take_change(saved->processes, id, process))
			sink_put(sink, TABLE_PROCESSES, "uiss", id, (int64_t)process->pid, process->name,
			         process->command);
	}
	for (uint32_t id = 0; id < profile->threads->len; id++) {
		const ProfileThread *thread = profile_thread(profile, id);
		if (take_change(saved->threads, id, thread))
			sink_put(sink, TABLE_THREADS, "uuis", id, thread->process, (int64_t)thread->tid,
			         thread->name);
	}
	for (uint32_t id = 0; id < profile->waits->len; id++) {
		const ProfileWait *wait = profile_wait(profile, id);
		if (take_change(saved->waits, id, wait))
			sink_put(sink, TABLE_WAITS, "usssiu", id, wait->call, wait->object, wait->symbol,
			         (int64_t)wait->pid, (uint32_t)wait->role);
	}
}

static void save_symbols(Saved *saved, Sink *sink, const Profile *profile)
{
	FOR_UNSAVED(id, saved, TABLE_FILES, profile->files) {
		const ProfileFile *file = profile_file(profile, id);
		sink_put(sink, TABLE_FILES, "usub", id, file->path, (uint32_t)file->stale, file->text);
	}
	FOR_UNSAVED(id, saved, TABLE_FUNCTIONS, profile->functions) {
		const ProfileFunction *function = profile_function(profile, id);
		sink_put(sink, TABLE_FUNCTIONS, "usuuu", id, function->name, function->module,
		         function->file, function->line);
	}
	FOR_UNSAVED(id, saved, TABLE_CODE, profile->code) {
		const ProfileCode *code = profile_code(profile, id);
		sink_put(sink, TABLE_CODE, "uuibbu", id, code->function, (int64_t)code->address,
		         code->bytes, code->lines, code->module);
	}
	FOR_UNSAVED(id, saved, TABLE_LABELS, profile->labels) {
		const ProfileLabel *label = profile_label(profile, id);
		sink_put(sink, TABLE_LABELS, "uuiuss", id, label->module, (int64_t)label->address,
		         label->size, label->name, label->suffix);
	}
	uint32_t *named = &saved->named_locations;
	for (; *named < profile->locations->len; ++*named) {
		const ProfileLocation *location = profile_location(profile, *named);
		if (location->frame_count == 0)
			break;
		for (uint32_t i = 0; i < location->frame_count; i++) {
			const ProfileFrame *frame = profile_frame(profile, location->first_frame + i);
			sink_put(sink, TABLE_FRAMES, "uuuuu", saved->entries[TABLE_FRAMES]++, *named,
			         frame->function, frame->file, frame->line);
		}
	}
}

/* Locations are named in order, so a frame's row has the id that it has in memory. */
static void save_renamed(Saved *saved, Sink *sink, const Profile *profile)
{
	for (uint32_t *done = &saved->renamed_locations; *done < profile->renamed->len; ++*done) {
		uint32_t location = g_array_index(profile->renamed, uint32_t, *done);
		uint32_t id = profile_location(profile, location)->first_frame;
		const ProfileFrame *frame = profile_frame(profile, id);
		sink_put(sink, TABLE_FRAMES, "uuuuu", id, location, frame->function, frame->file,
		         frame->line);
	}
}

static void save_places(Saved *saved, Sink *sink, const Profile *profile)
{
	FOR_UNSAVED(id, saved, TABLE_LOCATIONS, profile->locations) {
		const ProfileLocation *location = profile_location(profile, id);
		sink_put(sink, TABLE_LOCATIONS, "uui", id, location->module, (int64_t)location->address);
	}
	FOR_UNSAVED(id, saved, TABLE_STACKS, profile->stacks) {
		const ProfileStack *stack = profile_stack(profile, id);
		sink_put(sink, TABLE_STACKS, "uuu", id, stack->parent, stack->location);
	}
	FOR_UNSAVED(id, saved, TABLE_HOLDS, profile->holds) {
		const ProfileHold *hold = profile_hold(profile, id);
		sink_put(sink, TABLE_HOLDS, "uuu", id, hold->rest, hold->wait);
	}
}

static void write_tail(Sink *sink, Tail *tail)
{
	const ProfileSample *sample = &tail->sample;

	sink_put(sink, TABLE_SAMPLES, "iiiiuuuuuuu", tail->id, sample->time_ns, sample->wall_ns,
	         sample->cpu_ns, sample->count, sample->thread, sample->stack, sample->wait,
	         (uint32_t)sample->state, (uint32_t)sample->woke, sample->holds);
	tail->unwritten = false;
}

/* Rows need not meet exactly; since `last` is the sum so far, the errors cannot add up. Time that
 * the kernel counted stays apart from sampled time, because the search for stalls trusts it more.
 */
static bool continues(const ProfileSample *last, const ProfileSample *next, int64_t interval_ns)
{
	return last->state == STATE_BLOCKED && next->state == STATE_BLOCKED && !next->woke &&
	       last->stack == next->stack && last->wait == next->wait && last->holds == next->holds &&
	       ABS(last->time_ns + last->wall_ns - next->time_ns) <= interval_ns / 2 &&
	       (last->count == 0) == (next->count == 0) && next->count <= UINT32_MAX - last->count;
}

static void save_samples(Saved *saved, Sink *sink, const Profile *profile)
{
	GArray *tails = g_array_set_size(saved->tails, profile->threads->len);

	FOR_UNSAVED(id, saved, TABLE_SAMPLES, profile->samples) {
		const ProfileSample *sample = profile_sample(profile, id);
		Tail *tail = &g_array_index(tails, Tail, sample->thread);
		if (continues(&tail->sample, sample, profile->counters.interval_ns)) {
			tail->sample.wall_ns += sample->wall_ns;
			tail->sample.count += sample->count;
			tail->unwritten = true;
			continue;
		}
		if (tail->unwritten)
			write_tail(sink, tail);
		*tail = (Tail){ .id = saved->sample_rows++, .sample = *sample };
		write_tail(sink, tail);
	}
	for (uint32_t thread = 0; thread < tails->len; thread++)
		if (g_array_index(tails, Tail, thread).unwritten)
			write_tail(sink, &g_array_index(tails, Tail, thread));
}

static void save_probe(Saved *saved, Sink *sink, uint32_t id, const ProfileProbe *probe)
{
	const ProfileTiming *timing = &probe->timing;
	SavedProbe current = { .binned_calls = bins_count(probe->bins) };

	memcpy(&current.probe, probe, sizeof *probe); /* with its padding, which is compared too */
	if (!take_change(saved->probes, id, &current))
		return;
	sink_put(sink, TABLE_PROBES, "usuiuuusuuuiiiiiiiihi", id, probe->name, probe->module,
	         (int64_t)probe->address, probe->location, probe->asked, probe->done, probe->reason,
	         (uint32_t)probe->active, (uint32_t)probe->partial, (uint32_t)probe->inlined,
	         probe->calls, timing->calls, timing->tail_calls, timing->sum_ns, timing->inclusive_ns,
	         timing->exclusive_ns, timing->min_ns, timing->max_ns, probe->bins, probe->gap_calls);
}

static void save_probes(Saved *saved, Sink *sink, const Profile *profile)
{
	for (uint32_t id = 0; id < profile->probes->len; id++)
		save_probe(saved, sink, id, profile_probe(profile, id));
	for (uint32_t id = 0; id < profile->visits->len; id++) {
		const ProfileVisits *visits = profile_visits(profile, id);
		if (take_change(saved->visits, id, visits))
			sink_put(sink, TABLE_VISITS, "uuuuii", id, visits->probe, visits->file, visits->line,
			         visits->count, visits->gap_count);
	}
	FOR_UNSAVED(id, saved, TABLE_SPANS, profile->spans) {
		const ProfileSpan *span = profile_span(profile, id);
		sink_put(sink, TABLE_SPANS, "iiiuiu", saved->span_rows++, span->time_ns, span->duration_ns,
		         span->probe, span->thread == NO_THREAD ? -1 : (int64_t)span->thread,
		         (uint32_t)span->kind);
	}
}

static void save_heap(Saved *saved, Sink *sink, const Profile *profile)
{
	FOR_UNSAVED(id, saved, TABLE_ALLOCATIONS, profile->allocations) {
		const ProfileAllocation *row = profile_allocation(profile, id);
		sink_put(sink, TABLE_ALLOCATIONS, "iieeuuuu", saved->allocation_rows++, row->time_ns,
		         row->bytes, row->blocks, row->count, row->thread, row->stack, row->size_class);
	}
	for (uint32_t id = 0; profile->counters.tracks & TRACKS_ALLOCATIONS && id < SIZE_CLASSES; id++)
		if (take_change(saved->sizes, id, &profile->sizes[id]))
			sink_put(sink, TABLE_SIZES, "uii", id, profile->sizes[id].bytes,
			         profile->sizes[id].blocks);
	for (uint32_t id = 0; id < profile->heap_sites->len; id++) {
		const ProfileHeapSite *site = profile_heap_site(profile, id);
		if (take_change(saved->heap_sites, id, site))
			sink_put(sink, TABLE_HEAP_SITES, "uuueeeeuuu", id, site->thread, site->stack,
			         site->live_bytes, site->live_blocks, site->peak_bytes, site->short_lived,
			         site->live_count, site->peak_count, site->short_count);
	}
}

static void save_events_and_gauges(Saved *saved, Sink *sink, const Profile *profile)
{
	FOR_UNSAVED(id, saved, TABLE_EVENTS, profile->events) {
		const ProfileEvent *event = profile_event(profile, id);
		sink_put(sink, TABLE_EVENTS, "iiiuuuu", saved->event_rows++, event->time_ns, event->amount,
		         event->count, event->thread, event->stack, metrics[event->metric].event.code);
	}
	FOR_UNSAVED(id, saved, TABLE_GAUGES, profile->gauges) {
		const ProfileGauge *gauge = profile_gauge(profile, id);
		sink_put(sink, TABLE_GAUGES, "iiiu", saved->gauge_rows++, gauge->time_ns, gauge->value,
		         (uint32_t)gauge->kind);
	}
}

void saved_update(Saved *saved, Sink *sink, const Profile *profile)
{
	save_header(saved, sink, profile);
	save_changeable(saved, sink, profile);
	save_symbols(saved, sink, profile);
	save_renamed(saved, sink, profile);
	save_places(saved, sink, profile);
	save_samples(saved, sink, profile);
	save_probes(saved, sink, profile);
	save_heap(saved, sink, profile);
	save_events_and_gauges(saved, sink, profile);
}

static void drop(Saved *saved, TableId table, GArray *array)
{
	g_array_set_size(array, 0);
	saved->entries[table] = 0;
}

void saved_drop_samples(Saved *saved, Profile *profile)
{
	drop(saved, TABLE_SAMPLES, profile->samples);
	drop(saved, TABLE_SPANS, profile->spans);
	drop(saved, TABLE_EVENTS, profile->events);
	drop(saved, TABLE_ALLOCATIONS, profile->allocations);
	drop(saved, TABLE_GAUGES, profile->gauges);
}
