#include "profile/merge/probes.h"

#include "profile/bins.h"
#include "profile/file/schema.h"
#include "profile/key.h"

/* How many inputs have a module of some name, or a probe of some name in it. */
typedef struct {
	uint32_t inputs, last_input;
} Presence;

struct ProbeMerger {
	Profile *sum;
	GHashTable *probes, *visits, *names; /* Key tables */
	GArray *presences;                   /* by a name's number */
	uint32_t input;                      /* from 1 */
	double timed_calls, cost_ps;         /* so far; the cost is summed over those calls */
};

ProbeMerger *probe_merger_new(Profile *sum)
{
	ProbeMerger *merger = g_new(ProbeMerger, 1);

	*merger = (ProbeMerger){ sum,
		                     key_table_new(),
		                     key_table_new(),
		                     key_table_new(),
		                     g_array_new(FALSE, TRUE, sizeof(Presence)),
		                     .input = 1 };
	return merger;
}

void probe_merger_free(ProbeMerger *merger)
{
	if (!merger)
		return;
	g_hash_table_unref(merger->probes);
	g_hash_table_unref(merger->visits);
	g_hash_table_unref(merger->names);
	g_array_unref(merger->presences);
	g_free(merger);
}

/* By name, as a function is one across builds. `probe` is NULL for the module itself. */
static Presence *presence_of(ProbeMerger *merger, const char *module, const char *probe)
{
	Key key = { { (uintptr_t)profile_string(merger->sum, module), (uintptr_t)probe } };
	uint32_t number = key_table_intern(merger->names, key, merger->presences->len);

	g_array_set_size(merger->presences, MAX(merger->presences->len, number + 1));
	return &g_array_index(merger->presences, Presence, number);
}

static void mark_present(ProbeMerger *merger, const char *module, const char *probe)
{
	Presence *presence = presence_of(merger, module, probe);

	presence->inputs += presence->last_input != merger->input;
	presence->last_input = merger->input;
}

static void add_figures(ProfileProbe *sum, const ProfileProbe *probe)
{
	ProfileTiming *timing = &sum->timing;
	int64_t *sums[] = { &sum->calls,          &sum->gap_calls, &timing->calls,
		                &timing->tail_calls,  &timing->sum_ns, &timing->inclusive_ns,
		                &timing->exclusive_ns };

	sum->calls += probe->calls;
	sum->gap_calls += probe->gap_calls;
	profile_probe_add_timing(sum, &probe->timing);
	bins_add(&sum->bins, probe->bins);
	for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
		*sums[i] = CLAMP(*sums[i], -FORMAT_TIME_MAX_NS, FORMAT_TIME_MAX_NS);
}

uint32_t probe_merger_add(ProbeMerger *merger, const ProfileProbe *probe)
{
	Profile *sum = merger->sum;
	const char *name = profile_string(sum, probe->name);
	Key key = { { probe->module, probe->address, (uintptr_t)name } };
	uint32_t id = key_table_intern(merger->probes, key, sum->probes->len);

	if (id == sum->probes->len)
		profile_add_probe(sum, name, probe->module, probe->address);
	ProfileProbe *known = profile_probe(sum, id);
	bool visits_differ = known->done && probe->done && (known->done ^ probe->done) & PROBE_LINES;

	if (known->location == LOCATION_INCOMPLETE)
		known->location = probe->location;
	if (!*known->reason)
		known->reason = profile_string(sum, probe->reason);
	known->asked |= probe->asked;
	known->done |= probe->done;
	known->active |= probe->active;
	known->partial |= probe->partial || visits_differ;
	known->inlined |= probe->inlined;
	add_figures(known, probe);
	if (probe->done)
		mark_present(merger, profile_module(sum, probe->module)->name, name);
	return id;
}

void probe_merger_add_visits(ProbeMerger *merger, const ProfileVisits *visits)
{
	GArray *all = merger->sum->visits;
	Key key = { { visits->probe, visits->file, visits->line } };
	uint32_t id = key_table_intern(merger->visits, key, all->len);

	if (id == all->len) {
		g_array_append_vals(all, visits, 1);
		return;
	}
	ProfileVisits *sum = profile_visits(merger->sum, id);

	sum->count = MIN(sum->count + visits->count, FORMAT_TIME_MAX_NS);
	sum->gap_count = MIN(sum->gap_count + visits->gap_count, FORMAT_TIME_MAX_NS);
}

static void average_cost(ProbeMerger *merger, const Profile *input)
{
	for (uint32_t id = 0; id < input->probes->len; id++) {
		double calls = (double)profile_probe(input, id)->timing.calls;
		merger->timed_calls += calls;
		merger->cost_ps += calls * (double)input->counters.probe_cost_ps;
	}
	double mean_ps = merger->cost_ps / MAX(merger->timed_calls, 1);

	merger->sum->counters.probe_cost_ps = MIN((int64_t)mean_ps, FORMAT_TIME_MAX_NS);
}

void probe_merger_end_input(ProbeMerger *merger, const Profile *input)
{
	Profile *sum = merger->sum;

	for (uint32_t id = 0; id < input->modules->len; id++)
		mark_present(merger, profile_module(input, id)->name, NULL);
	for (uint32_t id = 0; id < sum->probes->len; id++) {
		ProfileProbe *probe = profile_probe(sum, id);
		const char *module = profile_module(sum, probe->module)->name;
		uint32_t ran = presence_of(merger, module, NULL)->inputs;

		probe->partial |= probe->done && presence_of(merger, module, probe->name)->inputs < ran;
	}
	average_cost(merger, input);
	merger->input++;
}
