/* Callgrind's format, for KCachegrind and callgrind_annotate.
 *
 * KCachegrind takes a function's inclusive cost to be the sum of the calls to it. So a made-up root
 * calls every outermost function, and a call to a function already on the stack is left out. */
#include "analysis/counts.h"
#include "analysis/exported_stacks.h"
#include "analysis/pairs.h"
#include "export/comments.h"
#include "export/writers.h"
#include "text/text.h"

/* KCachegrind shows no notes, but it does show the root's name. */
#define ROOT_NAME "[all samples; call counts are not measured]"
#define COUNTED_ROOT_NAME "[all samples; calls are counted by function, not by site]"
#define UNKNOWN_PATH "???"
#define NO_CALLEE UINT32_MAX

typedef struct {
	double amounts[METRIC_COUNT];
	int64_t samples[METRIC_COUNT]; /* of time only */
	double calls, visits;          /* counted by probes, which see no stack: never inclusive */
} EventCosts;

/* The self cost of a line, or the cost of its calls to one function. */
typedef struct {
	ProfileFrame frame;
	uint32_t callee;
	EventCosts costs;
	double count; /* of those calls */
} LineCost;

typedef struct {
	ExportedStacks *stacks;
	const Counts *counts; /* NULL if there are none, or they cannot follow the filter */
	uint32_t root;        /* the id of the function that calls the outermost ones */
	EventCosts total;
	GArray *entries;
	/* Together these turn a function, file, line and callee into an index of `entries`. */
	GHashTable *files, *lines, *calls;
	uint32_t *seen_in; /* by function, the last stack that had it */
} CallgrindGraph;

typedef struct {
	FILE *out;
	const CallgrindGraph *graph;
	bool *modules, *files, *functions; /* by id: whether its name was written */
	Metric metrics[METRIC_COUNT];      /* in the order of the events */
	size_t metric_count;
} CallgrindWriter;

static void costs_add(EventCosts *sum, const EventCosts *costs)
{
	for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
		sum->amounts[metric] += costs->amounts[metric];
		sum->samples[metric] += costs->samples[metric];
	}
	sum->calls += costs->calls;
	sum->visits += costs->visits;
}

static bool costs_are_zero(const EventCosts *costs)
{
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (costs->amounts[metric] > 0 || costs->samples[metric] > 0)
			return false;
	return true;
}

static LineCost *add_cost(CallgrindGraph *graph, const ProfileFrame *frame, uint32_t callee,
                          const EventCosts *costs)
{
	uint32_t file = pair_number(graph->files, frame->function, frame->file);
	uint32_t at = pair_number(graph->calls, pair_number(graph->lines, file, frame->line), callee);

	if (at == graph->entries->len)
		g_array_append_vals(graph->entries, &(LineCost){ *frame, .callee = callee, .count = 1 }, 1);
	costs_add(&g_array_index(graph->entries, LineCost, at).costs, costs);
	return &g_array_index(graph->entries, LineCost, at);
}

static void add_stack(CallgrindGraph *graph, uint32_t stack, const EventCosts *costs)
{
	ProfileFrame caller = { .function = graph->root };
	const uint32_t *locations;

	for (uint32_t depth = exported_stacks_stack(graph->stacks, stack, &locations); depth-- > 0;) {
		const ExportedLocation *location =
		    exported_stacks_location(graph->stacks, locations[depth]);

		for (uint32_t i = location->frame_count; i-- > 0;) {
			ProfileFrame frame = exported_stacks_frames(graph->stacks, location)[i];

			if (graph->seen_in[frame.function] != stack)
				add_cost(graph, &caller, frame.function, costs);
			graph->seen_in[frame.function] = stack;
			caller = frame;
		}
	}
	add_cost(graph, &caller, NO_CALLEE, costs);
	costs_add(&graph->total, costs);
}

static void sum_amounts(EventCosts *by_stack, const Selection *selection, Metric metric)
{
	const GArray *weights = totals_amounts(selection->totals, selection->profile, metric);

	for (uint32_t i = 0; i < weights->len; i++) {
		const StackAmount *weight = amounts_at(weights, i);

		if (selection_admits(selection, weight->thread, weight->stack))
			by_stack[weight->stack].amounts[metric] += weight->cost.amount;
	}
}

static void add_samples(CallgrindGraph *graph, const Selection *selection)
{
	uint32_t stack_count = selection->profile->stacks->len;
	g_autofree EventCosts *by_stack = g_new0(EventCosts, stack_count);

	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		const ProfileSample *sample = totals_at(selection->totals, i);

		if (!selection_admits(selection, sample->thread, sample->stack))
			continue;
		for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
			Cost cost = sample_cost(sample, metric);

			by_stack[sample->stack].amounts[metric] += cost.amount;
			by_stack[sample->stack].samples[metric] += cost.samples;
		}
	}
	for (Metric metric = 0; metric < METRIC_COUNT; metric++)
		if (selection_offers(selection, metric))
			sum_amounts(by_stack, selection, metric);
	for (uint32_t id = 1; id < stack_count; id++)
		if (!costs_are_zero(&by_stack[id]))
			add_stack(graph, id, &by_stack[id]);
}

/* What samples show of the calls to one function. */
typedef struct {
	uint32_t sites; /* other than the root */
	uint32_t entry; /* one of them */
	EventCosts counted;
} CalleeSites;

static bool is_exported(const Selection *selection, const Tally *tallies,
                        const CountedFunction *counted)
{
	return counted && counted->function != FUNCTION_UNNAMED && counted->done_by_all &&
	       !counted->partial &&
	       filter_shows(&selection->filter, tallies[counted->function].total, selection->total);
}

static void add_count(CallgrindGraph *graph, CalleeSites *callees, ProfileFrame location,
                      EventCosts costs)
{
	if (costs.calls + costs.visits == 0)
		return;
	add_cost(graph, &location, NO_CALLEE, &costs);
	costs_add(&callees[location.function].counted, &costs);
	costs_add(&graph->total, &costs);
}

/* A probe does not see who calls. Each site that has a sample keeps the one call that this proves,
 * and the root makes the rest, at no cost: so the calls to a function add up to its count. */
static void add_other_calls(CallgrindGraph *graph, uint32_t function, const CalleeSites *callee)
{
	double rest = callee->counted.calls - callee->sites;

	if (rest > 0)
		add_cost(graph, &(ProfileFrame){ .function = graph->root }, function, &callee->counted)
		    ->count = rest;
	else if (callee->sites > 0)
		costs_add(&g_array_index(graph->entries, LineCost, callee->entry).costs, &callee->counted);
}

static void add_counts(CallgrindGraph *graph, const Selection *selection)
{
	const Counts *counts = graph->counts;
	g_autofree Tally *tallies = selection_tally_functions(selection);
	g_autofree CalleeSites *callees = g_new0(CalleeSites, graph->root);

	for (uint32_t at = 0; at < graph->entries->len; at++) {
		const LineCost *entry = &g_array_index(graph->entries, LineCost, at);
		if (entry->callee != NO_CALLEE && entry->frame.function != graph->root) {
			callees[entry->callee].sites++;
			callees[entry->callee].entry = at;
		}
	}
	for (uint32_t at = 0; at < counts->lines->len; at++) {
		const CountedLine *line = counts_line_at(counts, at);
		if (is_exported(selection, tallies, counts_of_function(counts, line->place.function)))
			add_count(graph, callees, line->place, (EventCosts){ .visits = line->visits });
	}
	for (uint32_t at = 0; at < counts->functions->len; at++) {
		const CountedFunction *counted = counts_at(counts, at);
		const ProfileFunction *function = profile_function(selection->profile, counted->function);
		if (!is_exported(selection, tallies, counted))
			continue;
		add_count(graph, callees,
		          (ProfileFrame){ counted->function, function->file, function->line },
		          (EventCosts){ .calls = counted->calls });
		add_other_calls(graph, counted->function, &callees[counted->function]);
	}
}

static int by_position(const void *left, const void *right)
{
	const LineCost *a = left, *b = right;

	if (a->frame.function != b->frame.function)
		return a->frame.function < b->frame.function ? -1 : 1;
	if (a->frame.file != b->frame.file)
		return a->frame.file < b->frame.file ? -1 : 1;
	return (a->frame.line > b->frame.line) - (a->frame.line < b->frame.line);
}

static const ProfileFunction *function_of(const CallgrindGraph *graph, uint32_t id)
{
	static const ProfileFunction root = { .name = ROOT_NAME },
	                             counted_root = { .name = COUNTED_ROOT_NAME };

	if (id == graph->root)
		return graph->counts ? &counted_root : &root;
	return &graph->stacks->functions[id];
}

/* The format lets "(12)" stand for a name given earlier. Every name gets such a number, so that a
 * name that itself begins with "(12)" is not misread. */
static void write_name(FILE *out, const char *key, bool *written, uint32_t id, const char *name)
{
	if (written[id])
		fprintf(out, "%s=(%u)\n", key, id + 1);
	else
		fprintf(out, "%s=(%u) %s\n", key, id + 1, *name ? name : UNKNOWN_PATH);
	written[id] = true;
}

static void write_module(const CallgrindWriter *writer, const char *key, uint32_t id)
{
	write_name(writer->out, key, writer->modules, id, writer->graph->stacks->module_paths[id]);
}

static void write_file(const CallgrindWriter *writer, const char *key, uint32_t id)
{
	write_name(writer->out, key, writer->files, id, writer->graph->stacks->file_paths[id]);
}

/* Most numbers are 0, and printf is slow. */
static void write_number(FILE *out, double number)
{
	if (number == 0)
		fputs(" 0", out);
	else
		fprintf(out, " %.0f", number);
}

static void write_costs(const CallgrindWriter *writer, const EventCosts *costs)
{
	for (size_t i = 0; i < writer->metric_count; i++) {
		Metric metric = writer->metrics[i];

		write_number(writer->out, costs->amounts[metric]);
		if (metrics[metric].source->has_sample_counts)
			write_number(writer->out, (double)costs->samples[metric]);
	}
	if (writer->graph->counts)
		fprintf(writer->out, " %.0f %.0f", costs->calls, costs->visits);
	fputc('\n', writer->out);
}

static const char *note_on_calls(const CallgrindGraph *graph, const Selection *selection)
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

	if (metrics[metric].source->has_sample_counts) {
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
static void write_header(const CallgrindWriter *writer, const Selection *selection)
{
	FILE *out = writer->out;
	g_autofree char *command = text_printable(selection->profile->command);
	g_auto(GStrv) comments = export_comments_new(selection);
	g_autoptr(GString) events = g_string_new(NULL);

	fprintf(out, "# callgrind format\nversion: 1\ncreator: cgattach\ncmd: %s\n", command);
	for (char **comment = comments; *comment; comment++)
		fprintf(out, "desc: Note: %s\n", *comment);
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
static void write_call(const CallgrindWriter *writer, const LineCost *entry)
{
	const ProfileFunction *callee = function_of(writer->graph, entry->callee);

	if (callee->module != function_of(writer->graph, entry->frame.function)->module)
		write_module(writer, "cob", callee->module);
	if (callee->file != entry->frame.file)
		write_file(writer, "cfi", callee->file);
	write_name(writer->out, "cfn", writer->functions, entry->callee, callee->name);
	fprintf(writer->out, "calls=%.0f %u\n", entry->count, callee->line);
}

static void write_entries(const CallgrindWriter *writer)
{
	const GArray *entries = writer->graph->entries;
	uint32_t file = NO_FILE;

	for (uint32_t i = 0; i < entries->len && !ferror(writer->out); i++) {
		const LineCost *entry = &g_array_index(entries, LineCost, i);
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

static void write_graph(FILE *out, const CallgrindGraph *graph, const Selection *selection)
{
	g_autofree bool *modules = g_new0(bool, selection->profile->modules->len);
	g_autofree bool *files = g_new0(bool, selection->profile->files->len);
	g_autofree bool *functions = g_new0(bool, graph->root + 1);
	CallgrindWriter writer = { out, graph, modules, files, functions, { selection->filter.metric },
		                       1 };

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
	g_autoptr(ExportedStacks) stacks = exported_stacks_new(selection);
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(LineCost));
	g_autoptr(GHashTable) files = pair_numbers_new();
	g_autoptr(GHashTable) lines = pair_numbers_new();
	g_autoptr(GHashTable) calls = pair_numbers_new();
	g_autofree uint32_t *seen_in = g_new0(uint32_t, stacks->function_count);
	CallgrindGraph graph = { stacks,
		                     counts_can_follow(&selection->filter) ? selection->counts : NULL,
		                     stacks->function_count,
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
