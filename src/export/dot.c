#include "export/dot.h"

#include <math.h>
#include <string.h>

#include "export/picture.h"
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
	Picture *picture;
	const CallGraph *graph;
	double whole;        /* the larger side's cost */
	double most_self;    /* the self cost that gets the greatest size */
	double most_changed; /* the greatest difference in a node's total that is coloured */
} Writer;

static void write_colour(FILE *out, const char *attribute, const Colour *range, double part)
{
	double high = CLAMP(part, 0, 1), low = 1 - high;

	fprintf(out, "%s=\"#%02lx%02lx%02lx\", ", attribute,
	        lround(low * range[0].red + high * range[1].red),
	        lround(low * range[0].green + high * range[1].green),
	        lround(low * range[0].blue + high * range[1].blue));
}

/* Graphviz reads both entities and backslash escapes, the latter twice in a tooltip. It does not
 * know &apos; there, and takes a row that is only "]" for a syntax error. */
static void write_text(FILE *out, const char *text, int columns, const char *backslash)
{
	g_autofree char *elided = picture_elide(text, columns);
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
} Type;

/* A row of a table. Unlike lines, rows of several sizes are spaced evenly. */
static void write_row(FILE *out, Type type, const char *before, const char *text)
{
	if (!*text)
		return;
	fprintf(out, "<tr><td%s><font point-size=\"%.0f\"%s>%s%s", type.left ? " align=\"left\"" : "",
	        type.points, type.faint ? " color=\"#505050\"" : "", type.bold ? "<b>" : "", before);
	write_text(out, text, TOOLTIP_COLUMNS, "\\\\");
	fprintf(out, "%s</font></td></tr>", type.bold ? "</b>" : "");
}

#define LABEL_START "label=<<table border=\"0\" cellspacing=\"0\" cellpadding=\"1\">"
#define LABEL_END "</table>>"

/* A square root, so that it is an area that follows the cost, and small ones still differ. */
static double scale(double value, double most)
{
	return most > 0 ? sqrt(MIN(fabs(value) / most, 1)) : 0;
}

/* `size` is from 0 to 1. Leaves the label open. */
static void write_name(const Writer *writer, uint32_t function, double size)
{
	const Profile *profile = writer->picture->profile;
	uint32_t id = profile_function(profile, function)->module;
	g_autofree char *module = text_printable(profile_module(profile, id)->name);
	g_autofree char *short_module = picture_elide(module, LINE_COLUMNS);
	g_autofree char *suffix = g_strdup_printf(" [%s]", module);
	g_autofree char *name =
	    picture_elide(names_get(writer->picture->names, function), NAME_COLUMNS);
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

	if (g_str_has_suffix(name, suffix)) /* the module has a row of its own */
		name[strlen(name) - strlen(suffix)] = '\0';
	picture_wrap(lines, name, LINE_COLUMNS, " (:,/+._");
	fputs(LABEL_START, writer->out);
	for (uint32_t i = 0; i < lines->len; i++)
		write_row(writer->out, (Type){ 11 + 11 * size, .bold = true }, "", lines->pdata[i]);
	write_row(writer->out, (Type){ 9, .faint = true }, "in ", short_module);
}

/* Closes the label and the node. */
static void write_tooltip(const Writer *writer, uint32_t function, const char *self,
                          const char *total)
{
	g_autofree char *name =
	    text_printable(profile_function(writer->picture->profile, function)->name);
	g_autofree char *place = picture_describe_place(writer->picture, function);

	write_tooltip_line(writer->out, LABEL_END ", tooltip=\"", name);
	write_tooltip_line(writer->out, "\\n", place);
	write_tooltip_line(writer->out, "\\nself ", self);
	write_tooltip_line(writer->out, "\\ntotal ", total);
	fputs("\"];\n", writer->out);
}

static void write_costs(const Writer *writer, const GraphNode *node, double size)
{
	g_autofree char *self = picture_format_cost(writer->picture, node->self);
	g_autofree char *total = picture_format_cost(writer->picture, node->total);
	Type type = { .points = 10 + 4 * size };

	write_row(writer->out, type, "self ", self);
	write_row(writer->out, type, "total ", total);
}

static void write_plain_node(const Writer *writer, const GraphNode *node)
{
	g_autofree char *self = picture_describe_cost(writer->picture, node->self);
	g_autofree char *total = picture_describe_cost(writer->picture, node->total);
	double size = scale(node->self->amount, writer->most_self);

	write_colour(writer->out, "fillcolor", heat.fill,
	             pow(node->total->amount / writer->whole, 0.7));
	write_colour(writer->out, "color", heat.line, scale(node->total->amount, writer->whole));
	write_name(writer, node->function, size);
	write_costs(writer, node, size);
	write_tooltip(writer, node->function, self, total);
}

static const Change *telling_change(const Picture *picture, uint32_t function)
{
	const FunctionChange *change = &picture->comparison->functions[function];

	return picture_prefers_self(picture, &change->self, &change->total) ? &change->self
	                                                                    : &change->total;
}

/* From 0 to 1. Only causes are large; without a verdict, differences in self cost stand in. */
static double size_change(const Writer *writer, const FunctionChange *change)
{
	if (change->is_cause)
		return 0.4 + 0.6 * scale(change->effect, writer->most_changed);
	if (writer->picture->has_verdicts ||
	    picture_tone(writer->picture, &change->self) == TONE_NEUTRAL)
		return 0;
	return scale(change_difference(&change->self), writer->most_changed);
}

static void write_changed_node(const Writer *writer, const GraphNode *node)
{
	const Picture *picture = writer->picture;
	const FunctionChange *change = &picture->comparison->functions[node->function];
	const Change *telling = telling_change(picture, node->function);
	const Palette *palette = &tones[picture_tone(picture, telling)];
	double strength = scale(change_difference(telling), writer->most_changed);
	double size = size_change(writer, change);
	g_autofree char *mark = picture_format_mark(picture, telling, telling == &change->self);
	g_autofree char *effect = comparison_format_cost(picture->comparison, change->effect, true);
	g_autofree char *self = picture_describe_change(picture, &change->self);
	g_autofree char *total = picture_describe_change(picture, &change->total);

	write_colour(writer->out, "fillcolor", palette->fill, MAX(size, strength / 4));
	write_colour(writer->out, "color", palette->line, change->is_cause ? 1 : strength / 2);
	if (change->is_cause)
		fputs("penwidth=2.5, peripheries=2, ", writer->out);
	write_name(writer, node->function, size);
	write_row(writer->out, (Type){ 11 + 6 * size, .bold = true }, "", mark);
	if (change->is_cause)
		write_row(writer->out, (Type){ 11 + 4 * size, .bold = true }, "cause of ", effect);
	write_costs(writer, node, size);
	write_tooltip(writer, node->function, self, total);
}

/* Edges are not tested. One takes its callee's tone if it carries a fair part of that change. */
static Tone edge_tone(const Picture *picture, const GraphEdge *edge)
{
	const Change *callee = &picture->comparison->functions[edge->callee].total;
	Tone tone = picture_tone(picture, callee);
	double difference = edge->cost[AFTER].amount - edge->cost[BEFORE].amount;

	return tone != TONE_NEUTRAL && difference / change_difference(callee) >= 0.2 ? tone
	                                                                             : TONE_NEUTRAL;
}

static void write_edge(const Writer *writer, const GraphEdge *edge)
{
	const Picture *picture = writer->picture;
	FILE *out = writer->out;
	double share = writer->whole > 0 ? graph_weight(edge->cost) / writer->whole : 0;
	double width = 0.8 + 5 * pow(share, 0.7);
	const Palette *palette = picture->comparison ? &tones[edge_tone(picture, edge)] : &heat;
	g_autofree char *details = picture_describe_cost(picture, edge->cost);
	g_autofree char *label =
	    picture->comparison
	        ? comparison_format_cost(picture->comparison,
	                                 edge->cost[AFTER].amount - edge->cost[BEFORE].amount, true)
	        : picture_format_share(picture, edge->cost);

	fprintf(out, "\tf%u -> f%u [", edge->caller, edge->callee);
	write_colour(out, "color", palette->line, picture->comparison ? 0.8 : sqrt(share));
	fprintf(out, "penwidth=%.2f, arrowsize=%.1f, weight=%ld, %s%slabel=\"  ",
	        edge->indirect ? MAX(width, 1.8) : width, 0.8 - 0.2 * share, 1 + lround(20 * share),
	        edge->indirect ? "style=dotted, " : "", edge->inlined ? "arrowhead=empty, " : "");
	write_text(out, label, NAME_COLUMNS, "\\\\");
	fputs(edge->inlined ? "\\n  inlined\"" : "\"", out);
	write_tooltip_line(out, ", tooltip=\"", names_get(picture->names, edge->caller));
	write_tooltip_line(out, edge->indirect ? " → … → " : " → ",
	                   names_get(picture->names, edge->callee));
	write_tooltip_line(out, "\\n", details);
	fputs("\"];\n", out);
}

static void add_count(GString *list, uint32_t count, const char *noun, const char *reason)
{
	if (count > 0)
		g_string_append_printf(list, "%s%u %s%s %s", list->len ? "; " : "", count, noun,
		                       count == 1 ? "" : "s", reason);
}

static void say_omissions(Picture *picture, const CallGraph *graph, const GraphLimits *limits)
{
	const Filter *filter = &picture->sides->filter;
	Filter lower = { .min_count = filter->min_count,
		             .min_percent = MAX(filter->min_percent, limits->min_percent) };
	g_autofree char *options = filter_describe(&lower);
	g_autofree char *under = g_strdup_printf("under %s", options);
	g_autofree char *over = g_strdup_printf("over --max-percent %g", limits->max_percent);
	g_autofree char *share = picture_format_share(picture, graph->shown);
	g_autoptr(GString) list = g_string_new(NULL);

	add_count(list, graph->cheap, "function", under);
	add_count(list, graph->dear, "function", over);
	add_count(list, graph->plain, "function", "with little cost of their own, for room");
	add_count(list, graph->edges_cut, "minor edge", "between those shown");
	if (list->len == 0)
		return;
	picture_say(picture, "Left out: %s.", list->str);
	picture_say(picture, "Self cost of the %u shown: %s.%s", graph->nodes->len, share,
	            graph->plain ? " --min-percent P shows all from P% up." : "");
}

static void say_key(Picture *picture)
{
	if (picture->comparison)
		picture_say_tones(picture, "A double border marks a cause.",
		                  "Size is the difference in self cost.");
	else
		picture_say(picture, "Size is self cost, and colour is total cost.");
	picture_say(picture, "Edge width is the cost that flows; a dotted edge passes through "
	                     "functions that are left out.");
}

static void write_heading(FILE *out, const Picture *picture)
{
	g_autoptr(GPtrArray) lines = picture_wrap_caption(picture, CAPTION_COLUMNS);

	fputs("digraph calls {\n"
	      "\tgraph [fontname=Helvetica, labelloc=t, labeljust=l, pad=0.2, nodesep=0.3, "
	      "ranksep=0.3, tooltip=\" \"];\n"
	      "\tnode [fontname=Helvetica, shape=box, style=\"filled,rounded\", margin=\"0.1,0.07\"];\n"
	      "\tedge [fontname=Helvetica, fontsize=10, fontcolor=\"#404040\"];\n"
	      "\t" LABEL_START,
	      out);
	write_row(out, (Type){ 15, .bold = true, .left = true }, "", picture->title);
	for (uint32_t i = 0; i < lines->len; i++)
		write_row(out, (Type){ 11, .faint = true, .left = true }, "", lines->pdata[i]);
	fputs("<tr><td height=\"12\"></td></tr>" LABEL_END ";\n", out);
}

static void find_scales(Writer *writer)
{
	const Picture *picture = writer->picture;

	writer->whole =
	    MAX(picture->sides->total.amount, picture->sides[picture->side_count - 1].total.amount);
	writer->most_self = writer->whole / 5; /* so that nothing in a flat profile looks dominant */
	for (uint32_t i = 0; i < writer->graph->nodes->len; i++) {
		const GraphNode *node = &g_array_index(writer->graph->nodes, GraphNode, i);
		const Change *change = picture->comparison ? telling_change(picture, node->function) : NULL;

		writer->most_self = MAX(writer->most_self, graph_weight(node->self));
		if (change && picture_tone(picture, change) != TONE_NEUTRAL)
			writer->most_changed = MAX(writer->most_changed, fabs(change_difference(change)));
	}
}

static void write_graph(FILE *out, Picture *picture, const bool *pinned, const GraphLimits *limits)
{
	g_autoptr(CallGraph) graph = callgraph_new(picture->sides, picture->side_count, pinned, limits);
	Writer writer = { .out = out, .picture = picture, .graph = graph };

	find_scales(&writer);
	say_omissions(picture, graph, limits);
	if (graph->nodes->len > 0)
		say_key(picture);
	write_heading(out, picture);
	for (uint32_t i = 0; i < graph->nodes->len; i++) {
		const GraphNode *node = &g_array_index(graph->nodes, GraphNode, i);
		fprintf(out, "\tf%u [", node->function);
		(picture->comparison ? write_changed_node : write_plain_node)(&writer, node);
	}
	for (uint32_t i = 0; i < graph->edges->len; i++)
		write_edge(&writer, &g_array_index(graph->edges, GraphEdge, i));
	fputs("}\n", out);
}

void dot_write(FILE *out, const Selection *selection, const GraphLimits *limits)
{
	g_autoptr(Picture) picture = picture_of_selection(selection);

	write_graph(out, picture, NULL, limits);
}

void dot_write_comparison(FILE *out, const Comparison *comparison, const GraphLimits *limits)
{
	g_autoptr(Picture) picture = picture_of_comparison(comparison);
	g_autofree bool *pinned = g_new0(bool, comparison->profile->functions->len);

	for (uint32_t id = 0; id < comparison->profile->functions->len; id++)
		if (comparison->functions[id].is_cause)
			pinned[id] = pinned[comparison->functions[id].where] = true;
	write_graph(out, picture, pinned, limits);
}
