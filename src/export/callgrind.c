/* Readers take a function's inclusive cost to be the sum of the calls to it. So every outermost
 * function gets a caller, and a call to a function that is already on the stack is left out. */
#include "export/callgrind.h"

#include "analysis/counts.h"
#include "analysis/exported_stacks.h"
#include "analysis/pairs.h"
#include "export/remarks.h"
#include "text/text.h"

/* KCachegrind shows no notes, but it does show this. */
#define ROOT_NAME "[all samples; call counts are not measured]"
#define COUNTED_ROOT_NAME "[all samples; calls are counted by function, not by site]"
#define UNKNOWN_PATH "???"
#define NO_CALLEE UINT32_MAX

typedef struct {
	double amounts[METRIC_COUNT];
	int64_t samples[METRIC_COUNT]; /* of time only */
	double calls, visits;          /* of one function's own, since they have no stack */
} Costs;

/* The self cost of a line, or the cost of its calls to one function. */
typedef struct {
	ProfileFrame frame;
	uint32_t callee;
	Costs costs;
	double count; /* of those calls */
} Entry;

typedef struct {
	ExportedStacks *shown;
	const Counts *counts; /* NULL if there are none, or they cannot follow the filter */
	uint32_t root;        /* the id of the function that calls the outermost ones */
	Costs total;
	GArray *entries;
	/* Together these number the entries. */
	GHashTable *files, *lines, *calls;
	uint32_t *seen_in; /* by function, the last stack that had it */
} Graph;

typedef struct {
	FILE *out;
	const Graph *graph;
	bool *modules, *files, *functions; /* by id: whether its name was written */
	Metric metrics[METRIC_COUNT];      /* in the order of the events */
	size_t metric_count;
} Writer;

static void costs_add(Costs *sum, const Costs *costs)
{
	for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
		sum->amounts[metric] += costs->amounts[metric];
		sum->samples[metric] += costs->samples[metric];
	}
	sum->calls += costs->calls;
	sum->visits += costs->visits;
}

static bool costs_are_zero(const Costs *costs)
{
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (costs->amounts[metric] > 0 || costs->samples[metric] > 0)
			return false;
	return true;
}

static Entry *charge(Graph *graph, const ProfileFrame *frame, uint32_t callee, const Costs *costs)
{
	uint32_t file = pair_number(graph->files, frame->function, frame->file);
	uint32_t at = pair_number(graph->calls, pair_number(graph->lines, file, frame->line), callee);

	if (at == graph->entries->len)
		g_array_append_vals(graph->entries, &(Entry){ *frame, .callee = callee, .count = 1 }, 1);
	costs_add(&g_array_index(graph->entries, Entry, at).costs, costs);
	return &g_array_index(graph->entries, Entry, at);
}

static void add_stack(Graph *graph, uint32_t stack, const Costs *costs)
{
	ProfileFrame caller = { .function = graph->root };
	const uint32_t *places;

	for (uint32_t depth = exported_stacks_stack(graph->shown, stack, &places); depth-- > 0;) {
		const Place *place = exported_stacks_place(graph->shown, places[depth]);

		for (uint32_t i = place->frame_count; i-- > 0;) {
			ProfileFrame frame = exported_stacks_frames(graph->shown, place)[i];

			if (graph->seen_in[frame.function] != stack)
				charge(graph, &caller, frame.function, costs);
			graph->seen_in[frame.function] = stack;
			caller = frame;
		}
	}
	charge(graph, &caller, NO_CALLEE, costs);
	costs_add(&graph->total, costs);
}

static void sum_weights(Costs *stacks, const Selection *selection, Metric metric)
{
	const GArray *weights = totals_weights(selection->totals, selection->profile, metric);

	for (uint32_t i = 0; i < weights->len; i++) {
		const Weight *weight = weights_at(weights, i);

		if (selection_admits(selection, weight->thread, weight->stack))
			stacks[weight->stack].amounts[metric] += weight->cost.amount;
	}
}

static void add_samples(Graph *graph, const Selection *selection)
{
	uint32_t stack_count = selection->profile->stacks->len;
	g_autofree Costs *stacks = g_new0(Costs, stack_count);

	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		const ProfileSample *sample = totals_at(selection->totals, i);

		if (!selection_admits(selection, sample->thread, sample->stack))
			continue;
		for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
			Cost cost = sample_cost(sample, metric);

			stacks[sample->stack].amounts[metric] += cost.amount;
			stacks[sample->stack].samples[metric] += cost.samples;
		}
	}
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (!metrics[metric].source->has_states && selection_offers(selection, metric))
			sum_weights(stacks, selection, metric);
	for (uint32_t id = 1; id < stack_count; id++)
		if (!costs_are_zero(&stacks[id]))
			add_stack(graph, id, &stacks[id]);
}

/* What samples show of the calls to one function. */
typedef struct {
	uint32_t sites; /* other than the root */
	uint32_t entry; /* one of them */
	Costs counted;
} Callee;

static bool is_exported(const Selection *selection, const Tally *tallies, const Counted *counted)
{
	return counted && counted->function != FUNCTION_UNNAMED && counted->done_by_all &&
	       !counted->partial &&
	       filter_shows(&selection->filter, tallies[counted->function].total, selection->total);
}

static void charge_count(Graph *graph, Callee *callees, ProfileFrame place, Costs costs)
{
	if (costs.calls + costs.visits == 0)
		return;
	charge(graph, &place, NO_CALLEE, &costs);
	costs_add(&callees[place.function].counted, &costs);
	costs_add(&graph->total, &costs);
}

/* A probe does not see who calls. Each site that has a sample keeps the one call that this proves,
 * and the root makes the rest, at no cost: so the calls to a function add up to its count. */
static void add_other_calls(Graph *graph, uint32_t function, const Callee *callee)
{
	double rest = callee->counted.calls - callee->sites;

	if (rest > 0)
		charge(graph, &(ProfileFrame){ .function = graph->root }, function, &callee->counted)
		    ->count = rest;
	else if (callee->sites > 0)
		costs_add(&g_array_index(graph->entries, Entry, callee->entry).costs, &callee->counted);
}

static void add_counts(Graph *graph, const Selection *selection)
{
	const Counts *counts = graph->counts;
	g_autofree Tally *tallies = selection_tally_functions(selection);
	g_autofree Callee *callees = g_new0(Callee, graph->root);

	for (uint32_t at = 0; at < graph->entries->len; at++) {
		const Entry *entry = &g_array_index(graph->entries, Entry, at);
		if (entry->callee != NO_CALLEE && entry->frame.function != graph->root) {
			callees[entry->callee].sites++;
			callees[entry->callee].entry = at;
		}
	}
	for (uint32_t at = 0; at < counts->lines->len; at++) {
		const CountedLine *line = counts_line_at(counts, at);
		if (is_exported(selection, tallies, counts_of_function(counts, line->place.function)))
			charge_count(graph, callees, line->place, (Costs){ .visits = line->visits });
	}
	for (uint32_t at = 0; at < counts->functions->len; at++) {
		const Counted *counted = counts_at(counts, at);
		const ProfileFunction *function = profile_function(selection->profile, counted->function);
		if (!is_exported(selection, tallies, counted))
			continue;
		charge_count(graph, callees,
		             (ProfileFrame){ counted->function, function->file, function->line },
		             (Costs){ .calls = counted->calls });
		add_other_calls(graph, counted->function, &callees[counted->function]);
	}
}

static int by_position(const void *left, const void *right)
{
	const Entry *a = left, *b = right;

	if (a->frame.function != b->frame.function)
		return a->frame.function < b->frame.function ? -1 : 1;
	if (a->frame.file != b->frame.file)
		return a->frame.file < b->frame.file ? -1 : 1;
	return (a->frame.line > b->frame.line) - (a->frame.line < b->frame.line);
}

static const ProfileFunction *function_of(const Graph *graph, uint32_t id)
{
	static const ProfileFunction root = { .name = ROOT_NAME },
	                             counted_root = { .name = COUNTED_ROOT_NAME };

	return id == graph->root ? graph->counts ? &counted_root : &root : &graph->shown->functions[id];
}

/* Every name gets a number, so none that begins like one is mistaken for it. */
static void write_name(FILE *out, const char *key, bool *written, uint32_t id, const char *name)
{
	if (written[id])
		fprintf(out, "%s=(%u)\n", key, id + 1);
	else
		fprintf(out, "%s=(%u) %s\n", key, id + 1, *name ? name : UNKNOWN_PATH);
	written[id] = true;
}

static void write_module(const Writer *writer, const char *key, uint32_t id)
{
	write_name(writer->out, key, writer->modules, id, writer->graph->shown->module_paths[id]);
}

static void write_file(const Writer *writer, const char *key, uint32_t id)
{
	write_name(writer->out, key, writer->files, id, writer->graph->shown->file_paths[id]);
}

/* Most are 0, and printf is slow. */
static void write_number(FILE *out, double number)
{
	if (number == 0)
		fputs(" 0", out);
	else
		fprintf(out, " %.0f", number);
}

static void write_costs(const Writer *writer, const Costs *costs)
{
	for (size_t i = 0; i < writer->metric_count; i++) {
		Metric metric = writer->metrics[i];

		write_number(writer->out, costs->amounts[metric]);
		if (metrics[metric].source->has_states)
			write_number(writer->out, (double)costs->samples[metric]);
	}
	if (writer->graph->counts)
		fprintf(writer->out, " %.0f %.0f", costs->calls, costs->visits);
	fputc('\n', writer->out);
}

static const char *note_on_calls(const Graph *graph, const Selection *selection)
{
	if (graph->counts)
		return "Calls are counted by function. Each sampled call site has 1, and the root has the "
		       "rest.";
	return selection->counts ? "Counts cannot follow the filters, and are left out. Each call site "
	                           "has a count of 1."
	                         : "Sampling counts no calls. Each call site has a count of 1.";
}

static void declare_events(FILE *out, GString *events, const Selection *selection, Metric metric)
{
	const char *title = metrics[metric].title;
	g_autofree char *name = g_strdelimit(g_strdup(metrics[metric].name), "-", '_');

	if (metrics[metric].source->has_states) {
		fprintf(out, "event: %s_ns : %s (ns)\n", name, title);
		fprintf(out, "event: %s_samples : %s (samples)\n", name, title);
		g_string_append_printf(events, " %s_ns %s_samples", name, name);
	} else {
		fprintf(out, "event: %s : %s (%s)\n", name, title,
		        selection->totals->exact[metric] ? "exact" : "estimated");
		g_string_append_printf(events, " %s", name);
	}
}

/* callgrind_annotate needs `events` to end the header. */
static void write_header(const Writer *writer, const Selection *selection)
{
	FILE *out = writer->out;
	g_autofree char *command = text_printable(selection->profile->command);
	g_auto(GStrv) remarks = remarks_new(selection);
	g_autoptr(GString) events = g_string_new(NULL);

	fprintf(out, "# callgrind format\nversion: 1\ncreator: cgattach\ncmd: %s\n", command);
	for (char **remark = remarks; *remark; remark++)
		fprintf(out, "desc: Note: %s\n", *remark);
	fprintf(out, "desc: Note: %s\n", note_on_calls(writer->graph, selection));
	fputs("positions: line\n", out);
	for (size_t i = 0; i < writer->metric_count; i++)
		declare_events(out, events, selection, writer->metrics[i]);
	if (writer->graph->counts) {
		fputs("event: calls : Calls (counted)\nevent: visits : Visits to lines (counted)\n", out);
		g_string_append(events, " calls visits");
	}
	fprintf(out, "events:%s\nsummary:", events->str);
	write_costs(writer, &writer->graph->total);
}

/* A count of 0 would make callgrind_annotate take the call's cost for the caller's own. */
static void write_call(const Writer *writer, const Entry *entry)
{
	const ProfileFunction *callee = function_of(writer->graph, entry->callee);

	if (callee->module != function_of(writer->graph, entry->frame.function)->module)
		write_module(writer, "cob", callee->module);
	if (callee->file != entry->frame.file)
		write_file(writer, "cfi", callee->file);
	write_name(writer->out, "cfn", writer->functions, entry->callee, callee->name);
	fprintf(writer->out, "calls=%.0f %u\n", entry->count, callee->line);
}

static void write_entries(const Writer *writer)
{
	const GArray *entries = writer->graph->entries;
	uint32_t file = NO_FILE;

	for (uint32_t i = 0; i < entries->len && !ferror(writer->out); i++) {
		const Entry *entry = &g_array_index(entries, Entry, i);
		const ProfileFunction *function = function_of(writer->graph, entry->frame.function);

		if (i == 0 || entry->frame.function != entry[-1].frame.function) {
			fputc('\n', writer->out);
			write_module(writer, "ob", function->module);
			write_file(writer, "fl", file = function->file);
			write_name(writer->out, "fn", writer->functions, entry->frame.function, function->name);
		}
		if (entry->frame.file != file)
			write_file(writer, "fi", file = entry->frame.file);
		if (entry->callee != NO_CALLEE)
			write_call(writer, entry);
		fprintf(writer->out, "%u", entry->frame.line);
		write_costs(writer, &entry->costs);
	}
}

static void write_graph(FILE *out, const Graph *graph, const Selection *selection)
{
	g_autofree bool *modules = g_new0(bool, selection->profile->modules->len);
	g_autofree bool *files = g_new0(bool, selection->profile->files->len);
	g_autofree bool *functions = g_new0(bool, graph->root + 1);
	Writer writer = { out, graph, modules, files, functions, { selection->filter.metric }, 1 };

	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (metric != selection->filter.metric && selection_offers(selection, metric))
			writer.metrics[writer.metric_count++] = metric;
	write_header(&writer, selection);
	write_entries(&writer);
	fputs("\ntotals:", out);
	write_costs(&writer, &graph->total);
}

void callgrind_write(FILE *out, const Selection *selection)
{
	g_autoptr(ExportedStacks) shown = exported_stacks_new(selection);
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
	g_autoptr(GHashTable) files = pair_numbers_new();
	g_autoptr(GHashTable) lines = pair_numbers_new();
	g_autoptr(GHashTable) calls = pair_numbers_new();
	g_autofree uint32_t *seen_in = g_new0(uint32_t, shown->function_count);
	Graph graph = { shown,
		            counts_can_follow(&selection->filter) ? selection->counts : NULL,
		            shown->function_count,
		            .entries = entries,
		            files,
		            lines,
		            calls,
		            seen_in };

	add_samples(&graph, selection);
	if (graph.counts)
		add_counts(&graph, selection);
	g_array_sort(entries, by_position);
	write_graph(out, &graph, selection);
}
