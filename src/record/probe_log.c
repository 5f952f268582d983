#include "record/probe_log.h"

#include "probe/plan/lines.h"

G_STATIC_ASSERT((int)TASK_COUNT == PROBE_COUNTS && (int)TASK_TIME == PROBE_TIMES &&
                (int)TASK_LINES == PROBE_LINES && (int)TASK_FRAME == PROBE_FRAMES);

/* With more probes, functions are named at their first call, and debug information is not searched
 * for their inlined copies: either would take seconds. */
enum { FEW_PROBES = 1000 };

ProbeLog probe_log_init(StackTable *stacks, ThreadTable *threads)
{
	return (ProbeLog){ stacks, threads, g_array_new(FALSE, FALSE, sizeof(ProbeReading)),
		               key_table_new(), .inspected = g_hash_table_new(NULL, NULL) };
}

void probe_log_clear(ProbeLog *log)
{
	g_array_unref(log->known);
	g_hash_table_unref(log->ids);
	g_hash_table_unref(log->inspected);
}

static void publish_status(const ProbeLog *log, uint32_t id)
{
	const ProbeReading *status = &g_array_index(log->known, ProbeReading, id);

	if (id == log->profile->probes->len)
		profile_add_probe(log->profile, status->name,
		                  stack_table_module_id(log->stacks, status->module), status->address);
	ProfileProbe *probe = profile_probe(log->profile, id);

	probe->asked = status->asked;
	probe->done = status->done;
	probe->reason = profile_string(log->profile, status->reason);
	probe->active = status->active;
}

void probe_log_begin(ProbeLog *log, Profile *profile)
{
	log->profile = profile;
	g_hash_table_remove_all(log->inspected);
	for (uint32_t id = 0; id < log->known->len; id++)
		publish_status(log, id);
}

/* An ifunc has the address of its resolver, which may be probed too. */
static Key probe_key(const Module *module, uint64_t address, bool is_indirect)
{
	return (Key){ { (uintptr_t)module, address, is_indirect } };
}

/* Returns the probe's id. What it did earlier stays done, since its figures stay. */
static uint32_t update(ProbeLog *log, const ProbeReading *reading)
{
	Key key = probe_key(reading->module, reading->address, reading->is_indirect);
	uint32_t id = key_table_intern(log->ids, key, log->known->len);
	bool is_new = id == log->known->len;

	if (is_new)
		g_array_append_vals(log->known, reading, 1);
	ProbeReading *status = &g_array_index(log->known, ProbeReading, id);

	status->bins = status->visits = status->gap_visits = NULL;
	status->asked |= reading->asked;
	status->done |= reading->done;
	status->reason = status->done == status->asked ? NULL : reading->reason;
	status->active = reading->active;
	publish_status(log, id);
	profile_probe(log->profile, id)->partial |=
	    reading->done && (reading->was_placed_late || (is_new && reading->was_placed_again));
	return id;
}

static void add_visits(ProbeLog *log, uint32_t probe, const ProbeReading *reading)
{
	Profile *profile = log->profile;

	for (uint32_t i = 0; i < reading->visits->len; i++) {
		const LineVisits *found = &g_array_index(reading->visits, LineVisits, i);
		Key key = { { probe, found->line, (uintptr_t)profile_string(profile, found->file) } };
		uint32_t id = profile_id_for(profile, TABLE_VISITS, key);

		if (id == profile->visits->len) {
			g_array_append_vals(profile->visits, &(ProfileVisits){ probe, .line = found->line }, 1);
			symbolizer_thread_add_visits(log->stacks->symbolizer_thread, profile, id,
			                             (CodeAddress){ reading->module, reading->address },
			                             found->file);
		}
		profile_visits(profile, id)->count += found->count;
		profile_visits(profile, id)->gap_count +=
		    g_array_index(reading->gap_visits, LineVisits, i).count;
	}
}

static void add_figures(ProbeLog *log, uint32_t id, const ProbeReading *reading)
{
	ProfileProbe *probe = profile_probe(log->profile, id);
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
		add_visits(log, id, reading);
}

static void add_span(const ProbeLog *log, const ProbeSpan *span, int64_t origin_ns)
{
	Key key = probe_key(span->module, span->address, false);
	void *id = NULL;
	if (!g_hash_table_lookup_extended(log->ids, &key, NULL, &id))
		return;
	ProfileSpan entry = { MAX(span->time_ns - origin_ns, 0), span->duration_ns,
		                  GPOINTER_TO_UINT(id), thread_table_id_of_tid(log->threads, span->tid),
		                  span->is_frame ? SPAN_FRAME : SPAN_CALL };

	g_array_append_val(log->profile->spans, entry);
}

void probe_log_add(ProbeLog *log, const Readings *readings, int64_t origin_ns, bool has_samples)
{
	Profile *profile = log->profile;
	const ProbeReading *probes = (const void *)readings->probes->data;
	g_autofree uint32_t *ids = g_new(uint32_t, readings->probes->len);

	for (uint32_t i = 0; i < readings->probes->len; i++)
		ids[i] = update(log, &probes[i]);
	for (uint32_t i = 0; i < readings->probes->len; i++) {
		add_figures(log, ids[i], &probes[i]);
		/* A runtime's names are not those of its debug information. */
		if (log->known->len <= FEW_PROBES && !probes[i].module->namer &&
		    g_hash_table_add(log->inspected, probes[i].module))
			symbolizer_thread_mark_inlined(log->stacks->symbolizer_thread, profile,
			                               probes[i].module,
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
