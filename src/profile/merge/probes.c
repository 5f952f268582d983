#include "profile/merge/probes.h"

/* How many inputs have a module of some name, or a probe of some name in that module. */
typedef struct {
	uint32_t inputs, last_input;
} InputCount;

ProbeMerger probe_merger_init(ProfileSum *sum, Builds *builds)
{
	return (ProbeMerger){ sum, builds, key_table_new(),
		                  .counts = g_array_new(FALSE, TRUE, sizeof(InputCount)) };
}

void probe_merger_clear(ProbeMerger *merger)
{
	g_hash_table_unref(merger->names);
	g_array_unref(merger->counts);
}

/* By name, as a function is one across builds. `probe` is a string of the sum, or NULL for the
 * module itself. */
static InputCount *count_of(ProbeMerger *merger, const char *module, const char *probe)
{
	Key key = { { (uintptr_t)profile_string(merger->sum->profile, module), (uintptr_t)probe } };
	uint32_t index = key_table_intern(merger->names, key, merger->counts->len);

	g_array_set_size(merger->counts, MAX(merger->counts->len, index + 1));
	return &g_array_index(merger->counts, InputCount, index);
}

static void count_input(ProbeMerger *merger, const char *module, const char *probe)
{
	InputCount *count = count_of(merger, module, probe);

	count->inputs += count->last_input != merger->input;
	count->last_input = merger->input;
}

static uint32_t add_probe(ProbeMerger *merger, const ProfileProbe *probe)
{
	ProfileSum *sum = merger->sum;
	uint32_t id = sum_find(sum, TABLE_PROBES, probe);
	ProfileProbe *total = profile_probe(sum->profile, id);
	bool visits_differ = total->done && probe->done && (total->done ^ probe->done) & PROBE_LINES;

	total->partial |= visits_differ;
	profile_timing_add_extremes(&total->timing, &probe->timing);
	sum_combine(sum, TABLE_PROBES, total, probe);
	if (probe->done)
		count_input(merger, profile_module(sum->profile, total->module)->name, total->name);
	return id;
}

static void mark_partial(ProbeMerger *merger)
{
	Profile *profile = merger->sum->profile;

	for (uint32_t id = 0; id < profile->probes->len; id++) {
		ProfileProbe *probe = profile_probe(profile, id);
		const char *module = profile_module(profile, probe->module)->name;
		uint32_t ran = count_of(merger, module, NULL)->inputs;

		probe->partial |= probe->done && count_of(merger, module, probe->name)->inputs < ran;
	}
}

static void average_cost(ProbeMerger *merger, const Profile *input)
{
	for (uint32_t id = 0; id < input->probes->len; id++) {
		double calls = (double)profile_probe(input, id)->timing.calls;
		merger->timed_calls += calls;
		merger->cost_ps += calls * (double)input->counters.probe_cost_ps;
	}
	double mean_ps = merger->cost_ps / MAX(merger->timed_calls, 1);

	merger->sum->profile->counters.probe_cost_ps = MIN((int64_t)mean_ps, PROFILE_AMOUNT_MAX);
}

void probe_merger_add(ProbeMerger *merger)
{
	ProfileSum *sum = merger->sum;
	const Profile *input = sum->input;
	uint32_t *ids = sum_new_ids(sum, TABLE_PROBES);

	merger->input++;
	for (uint32_t id = 0; id < input->probes->len; id++)
		ids[id] = add_probe(merger, profile_probe(input, id));
	for (uint32_t id = 0; id < input->visits->len; id++) {
		ProfileVisits visits = *profile_visits(input, id);
		uint32_t module = profile_probe(sum->profile, ids[visits.probe])->module;

		visits.file = builds_add_file(merger->builds, visits.file, module);
		sum_add(sum, TABLE_VISITS, &visits);
	}
	for (uint32_t id = 0; id < input->modules->len; id++)
		count_input(merger, profile_module(input, id)->name, NULL);
	mark_partial(merger);
	average_cost(merger, input);
}
