/* A call graph in Graphviz's language. docs/graphs.md says what its marks mean. */
#include <math.h>
#include <string.h>

#include "export/writers.h"
#include "table/comparison_words.h"
#include "text/text.h"

/* Graphviz refuses a string of 16 kB, and escaping can make a text six times as long. */
enum { NAME_COLUMNS = 80, LINE_COLUMNS = 30, TOOLTIP_COLUMNS = 1000, CAPTION_COLUMNS = 125 };

typedef struct {
	uint8_t red, green, blue;
} Colour;

/* Colours for the least and the greatest cost or change. */
typedef struct {
	Colour fill[2], line[2];
} Palette;

static const Palette heat = { { { 255, 251, 240 }, { 253, 160, 105 } },
	                          { { 135, 125, 115 }, { 175, 45, 15 } } };

static const Palette tones[TONE_COUNT] = {
	[TONE_NEUTRAL] = { { { 247, 247, 247 }, { 247, 247, 247 } },
	                   { { 165, 165, 165 }, { 165, 165, 165 } } },
	[TONE_SLOWER] = { { { 255, 238, 235 }, { 252, 150, 135 } },
	                  { { 215, 110, 100 }, { 185, 25, 25 } } },
	[TONE_FASTER] = { { { 234, 244, 255 }, { 135, 190, 245 } },
	                  { { 105, 150, 205 }, { 20, 85, 170 } } },
	[TONE_MORE] = { { { 255, 248, 230 }, { 250, 205, 120 } },
	                { { 200, 165, 100 }, { 170, 110, 0 } } },
	[TONE_LESS] = { { { 245, 241, 252 }, { 200, 185, 235 } },
	                { { 160, 145, 195 }, { 100, 70, 165 } } },
};

typedef struct {
	FILE *out;
	Chart *chart;
	const CallGraph *graph;
	double whole;        /* the larger side's cost */
	double most_self;    /* the self cost that gets the greatest size */
	double most_changed; /* the greatest difference in a node's total that is coloured */
} DotWriter;

static void write_colour(FILE *out, const char *attribute, const Colour *range, double part)
{
	double high = CLAMP(part, 0, 1), low = 1 - high;

	fprintf(out, "%s=\"#%02lx%02lx%02lx\", ", attribute,
	        lround(low * range[0].red + high * range[1].red),
	        lround(low * range[0].green + high * range[1].green),
	        lround(low * range[0].blue + high * range[1].blue));
}

/* Graphviz reads both entities and backslash escapes, the latter twice in a tooltip. It does not
 * know &apos; in a tooltip, and takes a row that is only "]" for a syntax error. */
static void write_text(FILE *out, const char *text, int columns, const char *backslash)
{
	g_autofree char *elided = chart_elide(text, columns);
	g_autoptr(GString) escaped = g_string_new(NULL);
	g_autofree char *markup = g_markup_escape_text(elided, -1);

	g_string_replace(g_string_assign(escaped, markup), "\\", backslash, 0);
	g_string_replace(escaped, "&apos;", "'", 0);
	g_string_replace(escaped, "]", "&#93;", 0);
	fputs(escaped->str, out);
}

static void write_tooltip_line(FILE *out, const char *before, const char *text)
{
	fputs(before, out);
	write_text(out, text, TOOLTIP_COLUMNS, "\\\\\\\\");
}

typedef struct {
	double points;
	bool bold, faint, left;
} Font;

/* A label is an HTML table, since Graphviz spaces plain lines of different sizes unevenly. */
static void write_row(FILE *out, Font font, const char *before, const char *text)
{
	if (!*text)
		return;
	fprintf(out, "<tr><td%s><font point-size=\"%.0f\"%s>%s%s", font.left ? " align=\"left\"" : "",
	        font.points, font.faint ? " color=\"#505050\"" : "", font.bold ? "<b>" : "", before);
	write_text(out, text, TOOLTIP_COLUMNS, "\\\\");
	fprintf(out, "%s</font></td></tr>", font.bold ? "</b>" : "");
}

#define LABEL_START "label=<<table border=\"0\" cellspacing=\"0\" cellpadding=\"1\">"
#define LABEL_END "</table>>"

/* From 0 to 1. With a square root, area follows the value, and small values still differ. */
static double scale(double value, double most)
{
	return most > 0 ? sqrt(MIN(fabs(value) / most, 1)) : 0;
}

/* `size` is from 0 to 1. Leaves the label open. */
static void write_name(const DotWriter *writer, uint32_t function, double size)
{
	const Profile *profile = writer->chart->profile;
	uint32_t id = profile_function(profile, function)->module;
	g_autofree char *module = text_printable(profile_module(profile, id)->name);
	g_autofree char *short_module = chart_elide(module, LINE_COLUMNS);
	g_autofree char *suffix = g_strdup_printf(" [%s]", module);
	g_autofree char *name = chart_elide(names_get(writer->chart->names, function), NAME_COLUMNS);
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

	if (g_str_has_suffix(name, suffix)) /* the module has a row of its own */
		name[strlen(name) - strlen(suffix)] = '\0';
	chart_wrap(lines, name, LINE_COLUMNS, " (:,/+._");
	fputs(LABEL_START, writer->out);
	for (uint32_t i = 0; i < lines->len; i++)
		write_row(writer->out, (Font){ 11 + 11 * size, .bold = true }, "", lines->pdata[i]);
	write_row(writer->out, (Font){ 9, .faint = true }, "in ", short_module);
}

/* Closes the label and the node. */
static void write_tooltip(const DotWriter *writer, uint32_t function, const char *self,
                          const char *total)
{
	g_autofree char *name =
	    text_printable(profile_function(writer->chart->profile, function)->name);
	g_autofree char *place = chart_describe_place(writer->chart, function);

	write_tooltip_line(writer->out, LABEL_END ", tooltip=\"", name);
	write_tooltip_line(writer->out, "\\n", place);
	write_tooltip_line(writer->out, "\\nself ", self);
	write_tooltip_line(writer->out, "\\ntotal ", total);
	fputs("\"];\n", writer->out);
}

static void write_costs(const DotWriter *writer, const GraphNode *node, double size)
{
	g_autofree char *self = chart_format_cost(writer->chart, node->self);
	g_autofree char *total = chart_format_cost(writer->chart, node->total);
	Font font = { .points = 10 + 4 * size };

	write_row(writer->out, font, "self ", self);
	write_row(writer->out, font, "total ", total);
}

static void write_plain_node(const DotWriter *writer, const GraphNode *node)
{
	g_autofree char *self = chart_describe_cost(writer->chart, node->self);
	g_autofree char *total = chart_describe_cost(writer->chart, node->total);
	double size = scale(node->self->amount, writer->most_self);

	write_colour(writer->out, "fillcolor", heat.fill,
	             pow(node->total->amount / writer->whole, 0.7));
	write_colour(writer->out, "color", heat.line, scale(node->total->amount, writer->whole));
	write_name(writer, node->function, size);
	write_costs(writer, node, size);
	write_tooltip(writer, node->function, self, total);
}

static const Change *change_to_show(const Chart *chart, uint32_t function)
{
	const FunctionChange *change = &chart->comparison->functions[function];

	return chart_prefers_self(chart, &change->self, &change->total) ? &change->self
	                                                                : &change->total;
}

/* From 0 to 1. Only causes are large; without a verdict, differences in self cost stand in. */
static double size_change(const DotWriter *writer, const FunctionChange *change)
{
	if (change->is_cause)
		return 0.4 + 0.6 * scale(change->effect, writer->most_changed);
	if (writer->chart->has_verdicts || chart_tone(writer->chart, &change->self) == TONE_NEUTRAL)
		return 0;
	return scale(change_difference(&change->self), writer->most_changed);
}

static void write_changed_node(const DotWriter *writer, const GraphNode *node)
{
	const Chart *chart = writer->chart;
	const FunctionChange *change = &chart->comparison->functions[node->function];
	const Change *shown = change_to_show(chart, node->function);
	const Palette *palette = &tones[chart_tone(chart, shown)];
	double strength = scale(change_difference(shown), writer->most_changed);
	double size = size_change(writer, change);
	g_autofree char *mark = chart_format_mark(chart, shown, shown == &change->self);
	g_autofree char *effect = comparison_format_cost(chart->comparison, change->effect, true);
	g_autofree char *self = chart_describe_change(chart, &change->self);
	g_autofree char *total = chart_describe_change(chart, &change->total);

	write_colour(writer->out, "fillcolor", palette->fill, MAX(size, strength / 4));
	write_colour(writer->out, "color", palette->line, change->is_cause ? 1 : strength / 2);
	if (change->is_cause)
		fputs("penwidth=2.5, peripheries=2, ", writer->out);
	write_name(writer, node->function, size);
	write_row(writer->out, (Font){ 11 + 6 * size, .bold = true }, "", mark);
	if (change->is_cause)
		write_row(writer->out, (Font){ 11 + 4 * size, .bold = true }, "cause of ", effect);
	write_costs(writer, node, size);
	write_tooltip(writer, node->function, self, total);
}

/* Edges are not tested. An edge takes its callee's tone if it has a fifth of that change. */
static Tone edge_tone(const Chart *chart, const GraphEdge *edge)
{
	const Change *callee = &chart->comparison->functions[edge->callee].total;
	Tone tone = chart_tone(chart, callee);
	double difference = edge->cost[AFTER].amount - edge->cost[BEFORE].amount;

	return tone != TONE_NEUTRAL && difference / change_difference(callee) >= 0.2 ? tone
	                                                                             : TONE_NEUTRAL;
}

static void write_edge(const DotWriter *writer, const GraphEdge *edge)
{
	const Chart *chart = writer->chart;
	FILE *out = writer->out;
	double share = writer->whole > 0 ? graph_weight(edge->cost) / writer->whole : 0;
	double width = 0.8 + 5 * pow(share, 0.7);
	const Palette *palette = chart->comparison ? &tones[edge_tone(chart, edge)] : &heat;
	g_autofree char *details = chart_describe_cost(chart, edge->cost);
	g_autofree char *label =
	    chart->comparison
	        ? comparison_format_cost(chart->comparison,
	                                 edge->cost[AFTER].amount - edge->cost[BEFORE].amount, true)
	        : chart_format_share(chart, edge->cost);

	fprintf(out, "\tf%u -> f%u [", edge->caller, edge->callee);
	write_colour(out, "color", palette->line, chart->comparison ? 0.8 : sqrt(share));
	fprintf(out, "penwidth=%.2f, arrowsize=%.1f, weight=%ld, %s%slabel=\"  ",
	        edge->indirect ? MAX(width, 1.8) : width, 0.8 - 0.2 * share, 1 + lround(20 * share),
	        edge->indirect ? "style=dotted, " : "", edge->inlined ? "arrowhead=empty, " : "");
	write_text(out, label, NAME_COLUMNS, "\\\\");
	fputs(edge->inlined ? "\\n  inlined\"" : "\"", out);
	write_tooltip_line(out, ", tooltip=\"", names_get(chart->names, edge->caller));
	write_tooltip_line(out, edge->indirect ? " → … → " : " → ",
	                   names_get(chart->names, edge->callee));
	write_tooltip_line(out, "\\n", details);
	fputs("\"];\n", out);
}

static void add_count(GString *list, uint32_t count, const char *noun, const char *reason)
{
	if (count > 0)
		g_string_append_printf(list, "%s%u %s%s %s", list->len ? "; " : "", count, noun,
		                       count == 1 ? "" : "s", reason);
}

static void add_omissions(Chart *chart, const CallGraph *graph)
{
	const GraphLimits *limits = chart->limits;
	const Filter *filter = &chart->sides->filter;
	Filter lower = { .min_count = filter->min_count,
		             .min_percent = MAX(filter->min_percent, limits->min_percent) };
	g_autofree char *options = filter_describe(&lower);
	g_autofree char *under = g_strdup_printf("under %s", options);
	g_autofree char *over = g_strdup_printf("over --max-percent %g", limits->max_percent);
	g_autofree char *share = chart_format_share(chart, graph->shown);
	g_autoptr(GString) list = g_string_new(NULL);

	add_count(list, graph->cheap, "function", under);
	add_count(list, graph->expensive, "function", over);
	add_count(list, graph->surplus, "function", "with little cost of their own, for room");
	add_count(list, graph->edges_cut, "minor edge", "between those shown");
	if (list->len == 0)
		return;
	chart_add_line(chart, "Left out: %s.", list->str);
	chart_add_line(chart, "Self cost of the %u shown: %s.%s", graph->nodes->len, share,
	               graph->surplus ? " --min-percent P shows all from P% up." : "");
}

static void add_legend(Chart *chart)
{
	if (chart->comparison)
		chart_add_tone_legend(chart, "A double border marks a cause.",
		                      "Size is the difference in self cost.");
	else
		chart_add_line(chart, "Size is self cost, and colour is total cost.");
	chart_add_line(chart, "Edge width is the cost that flows; a dotted edge passes through "
	                      "functions that are left out.");
}

static void write_heading(FILE *out, const Chart *chart)
{
	g_autoptr(GPtrArray) lines = chart_wrap_caption(chart, CAPTION_COLUMNS);

	fputs("digraph calls {\n"
	      "\tgraph [fontname=Helvetica, labelloc=t, labeljust=l, pad=0.2, nodesep=0.3, "
	      "ranksep=0.3, tooltip=\" \"];\n"
	      "\tnode [fontname=Helvetica, shape=box, style=\"filled,rounded\", margin=\"0.1,0.07\"];\n"
	      "\tedge [fontname=Helvetica, fontsize=10, fontcolor=\"#404040\"];\n"
	      "\t" LABEL_START,
	      out);
	write_row(out, (Font){ 15, .bold = true, .left = true }, "", chart->title);
	for (uint32_t i = 0; i < lines->len; i++)
		write_row(out, (Font){ 11, .faint = true, .left = true }, "", lines->pdata[i]);
	fputs("<tr><td height=\"12\"></td></tr>" LABEL_END ";\n", out);
}

static void find_scales(DotWriter *writer)
{
	const Chart *chart = writer->chart;

	writer->whole =
	    MAX(chart->sides->total.amount, chart->sides[chart->side_count - 1].total.amount);
	writer->most_self = writer->whole / 5; /* so that nothing in a flat profile looks dominant */
	for (uint32_t i = 0; i < writer->graph->nodes->len; i++) {
		const GraphNode *node = &g_array_index(writer->graph->nodes, GraphNode, i);
		const Change *change = chart->comparison ? change_to_show(chart, node->function) : NULL;

		writer->most_self = MAX(writer->most_self, graph_weight(node->self));
		if (change && chart_tone(chart, change) != TONE_NEUTRAL)
			writer->most_changed = MAX(writer->most_changed, fabs(change_difference(change)));
	}
}

/* By function, or NULL without a comparison: the causes, and the functions where they spend. */
static bool *mark_causes(const Comparison *comparison)
{
	uint32_t count = comparison ? comparison->profile->functions->len : 0;
	bool *marks = g_new0(bool, count);

	for (uint32_t id = 0; id < count; id++)
		if (comparison->functions[id].is_cause)
			marks[id] = marks[comparison->functions[id].spent_in] = true;
	return marks;
}

void dot_draw(FILE *out, Chart *chart)
{
	g_autofree bool *causes = mark_causes(chart->comparison);
	g_autoptr(CallGraph) graph =
	    callgraph_new(chart->sides, chart->side_count, causes, chart->limits);
	DotWriter writer = { .out = out, .chart = chart, .graph = graph };

	find_scales(&writer);
	add_omissions(chart, graph);
	if (graph->nodes->len > 0)
		add_legend(chart);
	write_heading(out, chart);
	for (uint32_t i = 0; i < graph->nodes->len; i++) {
		const GraphNode *node = &g_array_index(graph->nodes, GraphNode, i);
		fprintf(out, "\tf%u [", node->function);
		(chart->comparison ? write_changed_node : write_plain_node)(&writer, node);
	}
	for (uint32_t i = 0; i < graph->edges->len; i++)
		write_edge(&writer, &g_array_index(graph->edges, GraphEdge, i));
	fputs("}\n", out);
}
