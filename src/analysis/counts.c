#include "analysis/counts.h"

#include <math.h>
#include <string.h>

#include "profile/bins.h"
#include "text/shared_name.h"

#define PROBE_CODE "[probe]"

/* Finds functions by name, for the probes that have no location to tell. */
typedef struct {
	const Profile *profile;
	GHashTable *functions; /* "MODULE/NAME" to a function */
	GHashTable *nameless;  /* "MODULE/NAME" to 1 + the index of an entry without a function */
} FunctionIndex;

static char *name_key(const Profile *profile, uint32_t module, const char *name, size_t length)
{
	return g_strdup_printf("%s/%.*s", profile_module(profile, module)->name, (int)length, name);
}

static void index_functions(const FunctionIndex *index)
{
	for (uint32_t id = index->profile->functions->len - 1; id > FUNCTION_INCOMPLETE; id--) {
		const ProfileFunction *function = profile_function(index->profile, id);
		g_hash_table_insert(
		    index->functions,
		    name_key(index->profile, function->module, function->name, strlen(function->name)),
		    GUINT_TO_POINTER(id));
	}
}

/* The length of a name without the suffix of a clone or a fragment. */
static size_t base_length(const char *name)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.", ".lto_priv.",
		                                    ".llvm.",      ".part.", ".cold" };
	size_t length = strlen(name);

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		const char *suffix = strstr(name, suffixes[i]);
		length = suffix ? MIN(length, (size_t)(suffix - name)) : length;
	}
	return length;
}

static bool is_fragment(const ProfileProbe *probe)
{
	const char *suffix = probe->name + base_length(probe->name);

	return probe->location == LOCATION_INCOMPLETE &&
	       (probe->calls > 0 || strstr(suffix, ".part.") || strstr(suffix, ".cold"));
}

static uint32_t real_function(const Profile *profile, uint32_t id)
{
	const ProfileLocation *location = profile_location(profile, id);

	return id == LOCATION_INCOMPLETE || location->frame_count == 0
	           ? FUNCTION_UNNAMED
	           : profile_frame(profile, location->first_frame + location->frame_count - 1)
	                 ->function;
}

/* By location, its real function; or, for a twin's location, the shared code at its address. */
static uint32_t *find_code_functions(const Profile *profile)
{
	uint32_t *functions = g_new(uint32_t, profile->locations->len);
	g_autoptr(GHashTable) shared = key_table_new();

	for (uint32_t id = 0; id < profile->locations->len; id++) {
		const ProfileLocation *location = profile_location(profile, id);

		functions[id] = real_function(profile, id);
		if (name_is_shared(profile_function(profile, functions[id])->name))
			key_table_intern(shared, (Key){ { location->module, location->address } },
			                 functions[id]);
	}
	for (uint32_t id = 0; g_hash_table_size(shared) > 0 && id < profile->locations->len; id++) {
		const ProfileLocation *location = profile_location(profile, id);
		void *function =
		    g_hash_table_lookup(shared, &(Key){ { location->module, location->address } });

		functions[id] = function ? GPOINTER_TO_UINT(function) : functions[id];
	}
	return functions;
}

uint32_t counts_function_of_node(const Counts *counts, const Profile *profile,
                                 const StackNode *node)
{
	return node->frame.function == real_function(profile, node->location)
	           ? counts->code_functions[node->location]
	           : node->frame.function;
}

static uint32_t count_sharers(const Profile *profile, uint32_t function)
{
	g_auto(GStrv) names = shared_name_split(profile_function(profile, function)->name);

	return g_strv_length(names);
}

/* The function whose code the probe is in, or FUNCTION_UNNAMED. */
static uint32_t function_of(const FunctionIndex *index, const ProfileProbe *probe)
{
	if (probe->location != LOCATION_INCOMPLETE)
		return real_function(index->profile, probe->location);
	g_autofree char *key =
	    name_key(index->profile, probe->module, probe->name, base_length(probe->name));

	return GPOINTER_TO_UINT(g_hash_table_lookup(index->functions, key));
}

static CountedFunction *entry_for(Counts *counts, FunctionIndex *index, uint32_t id)
{
	const ProfileProbe *probe = profile_probe(index->profile, id);
	uint32_t function = is_fragment(probe) ? FUNCTION_UNNAMED : function_of(index, probe);
	uint32_t number = counts->by_function[function], next = counts->functions->len + 1;

	if (function != FUNCTION_UNNAMED && !number) {
		number = counts->by_function[function] = next;
	} else if (function == FUNCTION_UNNAMED) {
		char *key = name_key(index->profile, probe->module, probe->name,
		                     is_fragment(probe) ? strlen(probe->name) : base_length(probe->name));
		number = GPOINTER_TO_UINT(g_hash_table_lookup(index->nameless, key));
		number = number ? number : next;
		g_hash_table_insert(index->nameless, key, GUINT_TO_POINTER(number));
	}
	if (number == next)
		g_array_append_vals(
		    counts->functions,
		    &(CountedFunction){ id, function, .done_by_all = UINT32_MAX, .reason = "",
		                        .sharers = count_sharers(index->profile, function) },
		    1);
	counts->by_probe[id] = number - 1;
	return counts_at(counts, number - 1);
}

/* `mean_ns` holds the sum until finish_times() divides it. */
static void add_timing(MeasuredTimes *sum, const ProfileProbe *probe)
{
	const ProfileTiming *timing = &probe->timing;

	if (timing->calls == 0)
		return;
	sum->min_ns =
	    sum->calls > 0 ? MIN(sum->min_ns, (double)timing->min_ns) : (double)timing->min_ns;
	sum->max_ns = MAX(sum->max_ns, (double)timing->max_ns);
	sum->calls += (double)timing->calls;
	sum->tail_calls += (double)timing->tail_calls;
	sum->mean_ns += (double)timing->sum_ns;
	sum->inclusive_ns += (double)timing->inclusive_ns;
	sum->exclusive_ns += (double)timing->exclusive_ns;
	bins_add(&sum->bins, probe->bins);
}

/* Subtracting the probes' own cost can leave a tiny function's times below zero. */
static void finish_times(MeasuredTimes *times)
{
	if (times->calls == 0)
		return;
	times->inclusive_ns = MAX(times->inclusive_ns, 0);
	times->exclusive_ns = CLAMP(times->exclusive_ns, 0, times->inclusive_ns);
	times->min_ns = CLAMP(times->min_ns, 0, times->max_ns);
	times->mean_ns = CLAMP(times->mean_ns / times->calls, times->min_ns, times->max_ns);
	times->p99_ns = histogram_quantile(times, 0.99);
}

static void add_probe(CountedFunction *counted, const ProfileProbe *probe)
{
	counted->asked |= probe->asked;
	counted->done |= probe->done;
	counted->done_by_all &= probe->done ? probe->done | PROBE_COUNTS : 0;
	counted->reason = *counted->reason ? counted->reason : probe->reason;
	counted->active |= probe->active;
	counted->partial |= probe->partial && probe->done;
	counted->inlined |= probe->inlined;
	counted->calls += (double)probe->calls;
	counted->sampled_calls += (double)(probe->calls - probe->gap_calls);
	add_timing(&counted->measured, probe);
}

static int by_place(const void *left, const void *right)
{
	const ProfileFrame *a = left, *b = right;

	if (a->function != b->function)
		return a->function < b->function ? -1 : 1;
	if (a->file != b->file)
		return a->file < b->file ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

static void sum_visits(Counts *counts, const FunctionIndex *index)
{
	const Profile *profile = index->profile;
	g_autoptr(GHashTable) known = key_table_new();

	for (uint32_t id = 0; id < profile->visits->len; id++) {
		const ProfileVisits *visits = profile_visits(profile, id);
		ProfileFrame place = { function_of(index, profile_probe(profile, visits->probe)),
			                   visits->file, visits->line };
		if (place.function == FUNCTION_UNNAMED)
			continue;
		uint32_t at = key_table_intern(known, (Key){ { place.function, place.file, place.line } },
		                               counts->lines->len);
		if (at == counts->lines->len)
			g_array_append_vals(counts->lines, &(CountedLine){ .place = place }, 1);
		counts_line_at(counts, at)->visits += (double)visits->count;
		counts_line_at(counts, at)->sampled_visits += (double)(visits->count - visits->gap_count);
	}
	g_array_sort(counts->lines, by_place);
}

static void mark_inlined(Counts *counts, const Profile *profile)
{
	for (uint32_t id = 0; id < profile->locations->len; id++) {
		const ProfileLocation *location = profile_location(profile, id);
		for (uint32_t i = 0; i + 1 < location->frame_count; i++) {
			uint32_t number =
			    counts->by_function[profile_frame(profile, location->first_frame + i)->function];
			if (number)
				counts_at(counts, number - 1)->inlined = true;
		}
	}
}

/* By node, whether it is a probe's code, or the kernel at work for a probe. */
static bool *mark_probe_nodes(const Profile *profile, const StackNode *nodes)
{
	bool *marks = g_new0(bool, nodes[0].end);

	for (uint32_t at = 1; at < nodes[0].end; at++) {
		const StackNode *node = &nodes[at];
		const ProfileFunction *function = profile_function(profile, node->frame.function);

		marks[at] = strcmp(function->name, PROBE_CODE) == 0 ||
		            (marks[node->parent] &&
		             profile_module_is_kernel(profile_module(profile, function->module)));
	}
	return marks;
}

/* By node, the total cost without the samples that landed in probes. */
static double *net_totals(const Profile *profile, const StackNode *nodes)
{
	g_autofree bool *in_probe = mark_probe_nodes(profile, nodes);
	double *totals = g_new0(double, nodes[0].end);

	for (uint32_t at = nodes[0].end - 1; at > 0; at--) {
		const StackNode *node = &nodes[at];
		if (!in_probe[at])
			totals[at] += node->self.amount;
		totals[node->parent] += totals[at];
	}
	return totals;
}

/* Puts sums in the per-call and per-visit times, for divide_samples() to divide. A sample counts
 * once, however deep the function recurses. */
static void sum_samples(Counts *counts, const Profile *profile, const StackNode *nodes)
{
	g_autofree double *totals = net_totals(profile, nodes);
	g_autofree uint32_t *function_until = g_new0(uint32_t, counts->functions->len);
	g_autofree uint32_t *line_until = g_new0(uint32_t, counts->lines->len + 1);

	for (uint32_t at = 1; at < nodes[0].end; at++) {
		const StackNode *node = &nodes[at];
		uint32_t function = counts->code_functions[node->location];
		uint32_t number = counts->by_function[function];
		if (!number || node->frame.function != real_function(profile, node->location))
			continue;
		const CountedLine *line =
		    counts_of_line(counts, (ProfileFrame){ function, node->frame.file, node->frame.line });
		ptrdiff_t line_at = line ? line - counts_line_at(counts, 0) : 0;

		counts_at(counts, number - 1)->self_per_call_ns += node->self.amount;
		if (at >= function_until[number - 1]) {
			counts_at(counts, number - 1)->per_call_ns += totals[at];
			function_until[number - 1] = node->end;
		}
		if (line && at >= line_until[line_at]) {
			counts_line_at(counts, line_at)->per_visit_ns += totals[at];
			line_until[line_at] = node->end;
		}
	}
}

static double mean(double ns, double count, bool comparable)
{
	return comparable && ns > 0 && count > 0 ? ns / count : NAN;
}

/* By function: whether any of its frames is hidden, and so some of its time is shown as another's.
 */
static bool *mark_hidden(const Counts *counts, const Profile *profile, const ShownStacks *shown,
                         const Filter *filter)
{
	size_t count = profile->functions->len;
	const bool *folded = shown ? shown->start_up : NULL;
	bool *marks = folded ? g_memdup2(folded, count * sizeof *marks) : g_new0(bool, count);

	for (uint32_t id = 1; id < profile->stacks->len; id++)
		if (profile_stack(profile, id)->layer == hidden_layer(filter->native))
			marks[counts->code_functions[profile_stack(profile, id)->location]] = true;
	return marks;
}

static void divide_samples(Counts *counts, const Profile *profile, const Ownership *ownership,
                           const ShownStacks *shown, const Filter *filter)
{
	/* --mine takes the other functions out of most stacks. */
	const bool *own = filter->mine ? ownership->own : NULL;
	g_autofree bool *hidden = mark_hidden(counts, profile, shown, filter);
	g_autofree bool *lines_comparable = g_new0(bool, profile->functions->len);

	for (uint32_t at = 0; at < counts->functions->len; at++) {
		CountedFunction *counted = counts_at(counts, at);
		bool comparable = counts_can_follow(filter) && counted->done_by_all && !counted->partial &&
		                  (!own || own[counted->function]) && !hidden[counted->function];

		counted->self_per_call_ns =
		    mean(counted->self_per_call_ns, counted->sampled_calls, comparable);
		counted->per_call_ns = mean(counted->per_call_ns, counted->sampled_calls, comparable);
		lines_comparable[counted->function] = comparable && counted->done_by_all & PROBE_LINES;
	}
	for (uint32_t at = 0; at < counts->lines->len; at++) {
		CountedLine *line = counts_line_at(counts, at);
		line->per_visit_ns =
		    mean(line->per_visit_ns, line->sampled_visits, lines_comparable[line->place.function]);
	}
}

static void counted_clear(void *counted)
{
	g_clear_pointer(&((CountedFunction *)counted)->measured.bins, g_array_unref);
}

Counts *counts_new(const Profile *profile, const Ownership *ownership, const ShownStacks *shown,
                   const Filter *filter, const StackNode *nodes)
{
	if (profile->probes->len == 0)
		return NULL;
	g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) nameless = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	FunctionIndex index = { profile, functions, nameless };
	Counts *counts = g_new0(Counts, 1);

	index_functions(&index);
	counts->functions = g_array_new(FALSE, FALSE, sizeof(CountedFunction));
	counts->lines = g_array_new(FALSE, FALSE, sizeof(CountedLine));
	counts->by_function = g_new0(uint32_t, profile->functions->len);
	counts->by_probe = g_new0(uint32_t, profile->probes->len);
	counts->code_functions = find_code_functions(profile);
	g_array_set_clear_func(counts->functions, counted_clear);
	for (uint32_t id = 0; id < profile->probes->len; id++) {
		const ProfileProbe *probe = profile_probe(profile, id);

		add_probe(entry_for(counts, &index, id), probe);
		++*(probe->done ? &counts->placed : &counts->skipped);
		counts->timed |= probe->timing.calls > 0;
	}
	for (uint32_t at = 0; at < counts->functions->len; at++)
		finish_times(&counts_at(counts, at)->measured);
	mark_inlined(counts, profile);
	sum_visits(counts, &index);
	sum_samples(counts, profile, nodes);
	divide_samples(counts, profile, ownership, shown, filter);
	return counts;
}

void counts_free(Counts *counts)
{
	if (!counts)
		return;
	g_array_unref(counts->functions);
	g_array_unref(counts->lines);
	g_free(counts->by_function);
	g_free(counts->by_probe);
	g_free(counts->code_functions);
	g_free(counts);
}

const CountedFunction *counts_of_function(const Counts *counts, uint32_t function)
{
	uint32_t number = counts ? counts->by_function[function] : 0;

	return number ? counts_at(counts, number - 1) : NULL;
}

const CountedLine *counts_of_line(const Counts *counts, ProfileFrame place)
{
	if (!counts || counts->lines->len == 0)
		return NULL;
	return bsearch(&place, counts->lines->data, counts->lines->len, sizeof(CountedLine), by_place);
}

const CountedFunction *counts_of_probe(const Counts *counts, uint32_t probe)
{
	return counts_at(counts, counts->by_probe[probe]);
}

bool counts_can_follow(const Filter *filter)
{
	return !filter_narrows(filter);
}
