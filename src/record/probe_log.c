#include "record/probe_log.h"

#include "probe/plan/lines.h"

G_STATIC_ASSERT((int)TASK_COUNT == PROBE_COUNTS && (int)TASK_TIME == PROBE_TIMES &&
                (int)TASK_LINES == PROBE_LINES && (int)TASK_FRAME == PROBE_FRAMES);

/* With more probes, functions are named at their first call, and debug information is not searched
 * for their inlined copies: either would take seconds. */
enum { FEW_PROBES = 1000 };

typedef struct {
	ProbeReading status; /* without figures */
	uint32_t id;
	GHashTable *visits; /* "line:file" to an index in the profile's; NULL until needed */
} KnownProbe;

struct ProbeLog {
	SymbolizerThread *symbolizer_thread;
	StackTable *stacks;
	ThreadTable *threads;
	GPtrArray *known;
	GHashTable *by_place;  /* a set of the same Known */
	GHashTable *inspected; /* the modules whose inlined functions have been asked for */
	Profile *profile;
};

/* An ifunc has the address of its resolver, which may be probed too. */
static guint known_hash(const void *known)
{
	return g_int64_hash(&((const KnownProbe *)known)->status.address);
}

static gboolean known_equal(const void *left, const void *right)
{
	const ProbeReading *a = &((const KnownProbe *)left)->status,
	                   *b = &((const KnownProbe *)right)->status;

	return a->module == b->module && a->address == b->address && a->is_indirect == b->is_indirect;
}

static void known_free(void *known)
{
	g_clear_pointer(&((KnownProbe *)known)->visits, g_hash_table_unref);
	g_free(known);
}

ProbeLog *probe_log_new(SymbolizerThread *symbolizer_thread, StackTable *stacks,
                        ThreadTable *threads)
{
	ProbeLog *log = g_new(ProbeLog, 1);

	*log = (ProbeLog){ symbolizer_thread,
		               stacks,
		               threads,
		               g_ptr_array_new_with_free_func(known_free),
		               g_hash_table_new(known_hash, known_equal),
		               .inspected = g_hash_table_new(NULL, NULL) };
	return log;
}

void probe_log_free(ProbeLog *log)
{
	if (!log)
		return;
	g_hash_table_unref(log->by_place);
	g_hash_table_unref(log->inspected);
	g_ptr_array_unref(log->known);
	g_free(log);
}

static void publish_status(const ProbeLog *log, const KnownProbe *known)
{
	ProfileProbe *probe = profile_probe(log->profile, known->id);

	probe->asked = known->status.asked;
	probe->done = known->status.done;
	probe->reason = profile_string(log->profile, known->status.reason);
	probe->active = known->status.active;
}

static void enter(ProbeLog *log, KnownProbe *known)
{
	const ProbeReading *status = &known->status;

	known->id =
	    profile_add_probe(log->profile, status->name,
	                      stack_table_module_id(log->stacks, status->module), status->address);
	g_clear_pointer(&known->visits, g_hash_table_unref);
	publish_status(log, known);
}

void probe_log_begin(ProbeLog *log, Profile *profile)
{
	log->profile = profile;
	g_hash_table_remove_all(log->inspected);
	for (uint32_t i = 0; i < log->known->len; i++)
		enter(log, log->known->pdata[i]);
}

static KnownProbe *find_known(const ProbeLog *log, const ProbeReading *status)
{
	return g_hash_table_lookup(log->by_place, &(KnownProbe){ .status = *status });
}

/* What a probe did earlier stays done, since its figures stay. */
static KnownProbe *update(ProbeLog *log, const ProbeReading *reading)
{
	KnownProbe *known = find_known(log, reading);
	bool is_new = !known;

	if (is_new) {
		known = g_new0(KnownProbe, 1);
		known->status = *reading;
		known->status.bins = known->status.visits = known->status.gap_visits = NULL;
		g_ptr_array_add(log->known, known);
		g_hash_table_add(log->by_place, known);
		enter(log, known);
	}
	known->status.asked |= reading->asked;
	known->status.done |= reading->done;
	known->status.reason = known->status.done == known->status.asked ? NULL : reading->reason;
	known->status.active = reading->active;
	publish_status(log, known);
	profile_probe(log->profile, known->id)->partial |=
	    reading->done && (reading->was_placed_late || (is_new && reading->was_placed_again));
	return known;
}

static void add_visits(ProbeLog *log, KnownProbe *known, const ProbeReading *reading)
{
	const GArray *visits = reading->visits;
	Profile *profile = log->profile;

	if (!known->visits)
		known->visits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (uint32_t i = 0; i < visits->len; i++) {
		const LineVisits *found = &g_array_index(visits, LineVisits, i);
		char *key = g_strdup_printf("%u:%s", found->line, found->file);
		void *index = GUINT_TO_POINTER(profile->visits->len);

		if (!g_hash_table_lookup_extended(known->visits, key, NULL, &index)) {
			ProfileVisits entry = { known->id, NO_FILE, .line = found->line };
			index = GUINT_TO_POINTER(profile->visits->len);
			g_array_append_val(profile->visits, entry);
			symbolizer_thread_add_visits(log->symbolizer_thread, profile, GPOINTER_TO_UINT(index),
			                             known->status.module, found->file);
		}
		g_hash_table_insert(known->visits, key, index);
		ProfileVisits *sum = profile_visits(profile, GPOINTER_TO_UINT(index));

		sum->count += found->count;
		sum->gap_count += g_array_index(reading->gap_visits, LineVisits, i).count;
	}
}

static void add_figures(ProbeLog *log, KnownProbe *known, const ProbeReading *reading)
{
	ProfileProbe *probe = profile_probe(log->profile, known->id);
	ProfileTiming timing = { reading->timed_calls,  reading->tail_calls,   reading->sum_ns,
		                     reading->inclusive_ns, reading->exclusive_ns, reading->min_ns,
		                     reading->max_ns };

	probe->calls += reading->calls;
	probe->gap_calls += reading->gap_calls;
	profile_probe_add_timing(probe, &timing);
	for (uint32_t i = 0; reading->bins && i < reading->bins->len; i++) {
		const TimeBin *bin = &g_array_index(reading->bins, TimeBin, i);
		profile_probe_add_bin(probe, (ProfileBin){ bin->low_ns, bin->high_ns, bin->count });
	}
	if (probe->location == LOCATION_INCOMPLETE && !reading->is_piece && !reading->is_indirect &&
	    (probe->calls > 0 || reading->visits || log->known->len <= FEW_PROBES))
		probe->location =
		    stack_table_entry_id(log->stacks, (CodeAddress){ reading->module, reading->address },
		                         log->known->len <= FEW_PROBES);
	if (reading->visits)
		add_visits(log, known, reading);
}

static void add_span(const ProbeLog *log, const ProbeSpan *span, int64_t origin_ns)
{
	const KnownProbe *known = find_known(
	    log, &(ProbeReading){ (Module *)(uintptr_t)span->module, .address = span->address });
	if (!known)
		return;
	ProfileSpan entry = { MAX(span->time_ns - origin_ns, 0), span->duration_ns, known->id,
		                  thread_table_id_of_tid(log->threads, span->tid),
		                  span->is_frame ? SPAN_FRAME : SPAN_CALL };

	g_array_append_val(log->profile->spans, entry);
}

void probe_log_add(ProbeLog *log, const Readings *readings, int64_t origin_ns, bool has_samples)
{
	Profile *profile = log->profile;
	const ProbeReading *probes = (const void *)readings->probes->data;

	for (uint32_t i = 0; i < readings->probes->len; i++)
		update(log, &probes[i]);
	for (uint32_t i = 0; i < readings->probes->len; i++) {
		add_figures(log, find_known(log, &probes[i]), &probes[i]);
		if (log->known->len <= FEW_PROBES && g_hash_table_add(log->inspected, probes[i].module))
			symbolizer_thread_mark_inlined(log->symbolizer_thread, profile, probes[i].module,
			                               stack_table_module_id(log->stacks, probes[i].module));
	}
	for (uint32_t id = 0; has_samples && id < profile->probes->len; id++) {
		ProfileProbe *probe = profile_probe(profile, id);
		probe->partial |= probe->done && !probe->active;
	}
	for (uint32_t i = 0; i < readings->spans->len; i++)
		add_span(log, &g_array_index(readings->spans, ProbeSpan, i), origin_ns);
	for (uint32_t i = 0; i < readings->notes->len; i++)
		profile_add_note(profile, readings->notes->pdata[i]);
	profile->counters.lost_spans += readings->lost_spans;
	profile->counters.probe_cost_ps = readings->cost_ps;
}
