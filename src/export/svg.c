/* A flame graph in one SVG file. docs/graphs.md says what its marks mean.
 *
 * The file has the flame graph twice: as shapes, for viewers that run no script, and as data with
 * the narrow boxes too, which svg.js scales to the window and the zoom. */
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "export/writers.h"
#include "graph/flame.h"
#include "text/text.h"

/* In pixels. */
enum { PAGE_WIDTH = 1200, MARGIN = 12, GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN };
enum { TITLE_HEIGHT = 30, LINE_HEIGHT = 17, TOOLBAR_HEIGHT = 32, ROW_HEIGHT = 18, PADDING = 3 };
#define COLUMN_WIDTH 7.25 /* no common monospace font is wider at the size in svg.css */

enum { CAPTION_COLUMNS = 160, TOOLTIP_COLUMNS = 200, SHADES = 4, DEPTH_MAX = 500 };

static const FlameLimits data_limits = { .calls = 20000, .depth = DEPTH_MAX };

static const unsigned char stylesheet[] = {
#include "svg.css.inc"
};
static const unsigned char script[] = {
#include "svg.js.inc"
};

static const char *const tone_classes[TONE_COUNT] = { "same", "slower", "faster", "more", "less" };

typedef struct {
	FILE *out;
	Chart *chart;
	int top; /* of the graph */
} SvgWriter;

/* The texts and CSS classes of a box. */
typedef struct {
	const char *name;
	char *classes, *mark, *details;
	double changed; /* the part of its width that stands for the difference */
} BoxStyle;

static void box_style_clear(BoxStyle *style)
{
	g_free(style->classes);
	g_free(style->mark);
	g_free(style->details);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BoxStyle, box_style_clear)

G_GNUC_PRINTF(2, 3) static void write_markup(FILE *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
	va_end(arguments);
	fputs(markup, out);
}

/* A box's self cost is not tested. It takes its function's verdict if it has a tenth of that
 * function's change. */
static Change find_self_change(const Comparison *comparison, const FlameBox *box)
{
	const Change *function = &comparison->functions[box->function].self;
	Change change = { .means = { box->self[BEFORE].amount, box->self[AFTER].amount } };

	if (box->kind == BOX_CALL && change_is_significant(function) &&
	    change_difference(&change) / change_difference(function) >= 0.1)
		change.verdict = function->verdict;
	return change;
}

static BoxStyle box_style_of_change(const Chart *chart, const FlameBox *box, const char *name)
{
	static const FunctionChange none = { 0 };
	const Comparison *comparison = chart->comparison;
	const FunctionChange *function =
	    box->kind == BOX_CALL ? &comparison->functions[box->function] : &none;
	const Change *path = &comparison->paths[box->node], own = find_self_change(comparison, box);
	const Change *shown = chart_prefers_self(chart, &own, path) ? &own : path;
	Tone tone = chart_tone(chart, shown);
	bool is_cause = function->is_cause && (tone != TONE_NEUTRAL || function->node == box->node);
	/* A path of few samples can be missing from a side by chance. */
	bool is_gone =
	    path->means[AFTER] == 0 && (tone != TONE_NEUTRAL || function->presence == PRESENT_VANISHED);
	double sum = path->means[BEFORE] + path->means[AFTER];
	g_autofree char *total = chart_describe_change(chart, path);
	g_autofree char *self = chart_describe_cost(chart, box->self);
	g_autofree char *overall = own.verdict ? chart_describe_change(chart, &function->self) : NULL;

	return (BoxStyle){
		.name = name,
		.classes =
		    g_strconcat(tone_classes[tone], is_cause ? " cause" : "", is_gone ? " gone" : "", NULL),
		.mark = chart_format_mark(chart, shown, shown == &own),
		.details = g_strdup_printf("total %s\nself %s%s%s%s", total, self,
		                           overall ? "\nself on all paths " : "", overall ? overall : "",
		                           is_cause ? "\nA change starts in this function." : ""),
		.changed = sum > 0 ? fabs(change_difference(shown)) / sum : 0,
	};
}

static BoxStyle box_style(const Chart *chart, const FlameBox *box)
{
	const char *name = box->kind == BOX_CALL   ? names_get(chart->names, box->function)
	                   : box->kind == BOX_ROOT ? "all"
	                                           : "(left out)";

	if (chart->comparison && box->kind != BOX_REST)
		return box_style_of_change(chart, box, name);
	g_autofree char *total = chart_describe_cost(chart, box->total);
	g_autofree char *self = chart_describe_cost(chart, box->self);
	BoxStyle style = { .name = name, .mark = g_strdup("") };

	if (box->kind == BOX_CALL) {
		style.classes =
		    g_strdup_printf("%s%u", chart->sides->ownership->own[box->function] ? "own" : "system",
		                    g_str_hash(name) % SHADES);
		style.details = g_strdup_printf("total %s\nself %s", total, self);
	} else {
		style.classes = g_strdup(box->kind == BOX_ROOT ? "same" : "rest");
		style.details = g_strdup_printf("total %s", total);
	}
	return style;
}

/* A number is never cut: a mark that leaves the name no room shrinks to its sign. */
static char *fit_label(const BoxStyle *style, double width)
{
	int columns = (int)((width - 2 * PADDING) / COLUMN_WIDTH);
	int mark_columns = text_width(style->mark);

	if (columns < 3)
		return g_utf8_substring(style->mark, 0, columns > 0 && mark_columns > 0);
	if (mark_columns + 1 + MIN(text_width(style->name), 8) > columns)
		mark_columns = MIN(mark_columns, 1);
	g_autofree char *mark = g_utf8_substring(style->mark, 0, mark_columns);
	g_autofree char *label = g_strconcat(mark, *mark ? " " : "", style->name, NULL);
	return chart_elide(label, columns);
}

static void draw_box(const SvgWriter *writer, const FlameBox *box)
{
	g_auto(BoxStyle) style = box_style(writer->chart, box);
	double x = MARGIN + box->start * GRAPH_WIDTH, width = box->width * GRAPH_WIDTH;
	int y = writer->top + (int)box->depth * ROW_HEIGHT;
	g_autofree char *label = fit_label(&style, width);
	g_autofree char *name = chart_elide(style.name, TOOLTIP_COLUMNS);

	write_markup(writer->out,
	             "<g class=\"%s\"><title>%s\n%s</title>"
	             "<rect class=\"box\" x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\"/>",
	             style.classes, name, style.details, x, y, width, ROW_HEIGHT - 1);
	if (style.changed > 0)
		fprintf(writer->out,
		        "<rect class=\"bar\" x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\"/>",
		        x + width * (1 - style.changed), y + 1, width * style.changed, ROW_HEIGHT - 3);
	if (*label)
		write_markup(writer->out, "<text x=\"%.2f\" y=\"%d\">%s</text>", x + PADDING,
		             y + ROW_HEIGHT - 5, label);
	fputs("</g>\n", writer->out);
}

/* The index in `functions` of the box's names, which are added if need be. */
static uint32_t intern_names(const Chart *chart, json_t *functions, uint32_t *numbers,
                             const FlameBox *box, const char *name)
{
	if (box->kind != BOX_CALL) {
		json_array_append_new(functions, json_pack("[sss]", name, name, ""));
		return (uint32_t)json_array_size(functions) - 1;
	}
	if (!numbers[box->function]) {
		g_autofree char *full =
		    text_printable(profile_function(chart->profile, box->function)->name);
		g_autofree char *place = chart_describe_place(chart, box->function);
		numbers[box->function] = (uint32_t)json_array_size(functions);
		json_array_append_new(functions, json_pack("[sss]", name, full, place));
	}
	return numbers[box->function];
}

static void write_json(FILE *out, const char *id, json_t *value)
{
	char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12));

	write_markup(out, "<metadata id=\"%s\">%s</metadata>\n", id, text);
	free(text);
	json_decref(value);
}

/* readBoxes() in svg.js names the columns. */
static void write_data(const SvgWriter *writer, const FlameLayout *layout)
{
	const Chart *chart = writer->chart;
	g_autofree uint32_t *numbers = g_new0(uint32_t, chart->profile->functions->len);
	json_t *functions = json_array(), *boxes = json_array();

	for (uint32_t i = 0; i < layout->boxes->len; i++) {
		const FlameBox *box = flame_box_at(layout, i);
		g_auto(BoxStyle) style = box_style(writer->chart, box);
		json_t *row =
		    json_pack("[iisssf]", (int)intern_names(chart, functions, numbers, box, style.name),
		              (int)box->depth, style.classes, style.mark, style.details, style.changed);

		for (uint32_t side = 0; side < chart->side_count; side++)
			json_array_append_new(row, json_real(box->total[side].amount));
		json_array_append_new(boxes, row);
	}
	write_json(writer->out, "functions", functions);
	write_json(writer->out, "boxes", boxes);
	write_json(writer->out, "sizes",
	           json_pack("{sisisisisisf}", "top", writer->top, "margin", MARGIN, "row", ROW_HEIGHT,
	                     "toolbar", TOOLBAR_HEIGHT, "padding", PADDING, "column", COLUMN_WIDTH));
}

static void add_omissions(Chart *chart, const FlameLayout *layout, uint32_t paths_cut)
{
	Filter lower = { .min_count = chart->sides->filter.min_count,
		             .min_percent = chart->sides->filter.min_percent };
	g_autofree char *options = filter_describe(&lower);
	g_autofree char *share = chart_format_share(chart, layout->rest);
	g_autoptr(GString) reasons = g_string_new(NULL);

	if (*options)
		g_string_append_printf(reasons, ", or under %s", options);
	if (layout->too_deep)
		g_string_append_printf(reasons, ", or more than %d deep", DEPTH_MAX);
	if (layout->too_many)
		g_string_append_printf(reasons, ", or outside the widest %u", data_limits.calls);
	if (paths_cut > 0 && reasons->len > 0)
		chart_add_line(chart, "Left out, and hatched: %u call path%s with %s, for being %s.",
		               paths_cut, paths_cut == 1 ? "" : "s", share, reasons->str + sizeof ", or");
}

static void add_legend(Chart *chart)
{
	if (!chart->comparison) {
		chart_add_line(chart, "Width is total cost, and callees are under their caller. Orange is "
		                      "your own code, and blue the system's.");
		return;
	}
	chart_add_tone_legend(chart, "A black outline marks a cause.", "");
	chart_add_line(chart, "Width is the cost before plus the cost after, and its darker part is "
	                      "their difference. Names in italics are gone.");
}

/* Returns the top of the graph. */
static int write_heading(FILE *out, const Chart *chart, uint32_t rows)
{
	g_autoptr(GPtrArray) lines = chart_wrap_caption(chart, CAPTION_COLUMNS);
	int top = TITLE_HEIGHT + (int)lines->len * LINE_HEIGHT + TOOLBAR_HEIGHT;
	int height = top + (int)rows * ROW_HEIGHT + MARGIN;

	write_markup(out,
	             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	             "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
	             "viewBox=\"0 0 %d %d\">\n<title>%s</title>\n",
	             PAGE_WIDTH, height, PAGE_WIDTH, height, chart->title);
	fprintf(out, "<style><![CDATA[\n%.*s]]></style>\n", (int)sizeof stylesheet, stylesheet);
	fputs("<pattern id=\"hatch\" width=\"5\" height=\"5\" patternUnits=\"userSpaceOnUse\" "
	      "patternTransform=\"rotate(45)\"><path d=\"M1 0V5\"/></pattern>\n"
	      "<rect id=\"page\" width=\"100%\" height=\"100%\"/>\n",
	      out);
	write_markup(out, "<text class=\"title\" x=\"%d\" y=\"%d\">%s</text>\n", MARGIN,
	             TITLE_HEIGHT - 7, chart->title);
	for (uint32_t i = 0; i < lines->len; i++)
		write_markup(out, "<text class=\"caption\" x=\"%d\" y=\"%d\">%s</text>\n", MARGIN,
		             TITLE_HEIGHT + (int)(i + 1) * LINE_HEIGHT - 4, (const char *)lines->pdata[i]);
	return top;
}

static void write_graph(const SvgWriter *writer, const FlameLayout *drawn, bool is_cut)
{
	fprintf(writer->out,
	        "<g id=\"graph\">\n<text class=\"caption\" x=\"%d\" y=\"%d\">%sOpen this file in a "
	        "browser to zoom and search.</text>\n",
	        MARGIN, writer->top - TOOLBAR_HEIGHT + LINE_HEIGHT - 4,
	        is_cut ? "Hatching stands for calls that are not drawn. " : "");
	for (uint32_t i = 0; i < drawn->boxes->len; i++)
		draw_box(writer, flame_box_at(drawn, i));
	fputs("</g>\n", writer->out);
}

/* Spikes that are too thin for a name must not make the static graph many times as tall. */
static FlameLimits find_drawn_limits(const FlameLayout *data)
{
	const double legible_width = (2 * PADDING + 3 * COLUMN_WIDTH) / GRAPH_WIDTH;
	FlameLimits limits = { .calls = 5000, .depth = 48, .columns = GRAPH_WIDTH };

	for (uint32_t i = 0; i < data->boxes->len; i++) {
		const FlameBox *box = flame_box_at(data, i);
		if (box->width >= legible_width)
			limits.depth = MAX(limits.depth, MIN(box->depth + 8, DEPTH_MAX));
	}
	return limits;
}

void svg_draw(FILE *out, Chart *chart)
{
	g_autoptr(CallTree) tree =
	    chart->comparison ? NULL : calltree_new(chart->sides, (TreeShape){ 0 });
	Flame flame = { chart->sides, chart->side_count, tree, CALLTREE_ROOT };
	uint32_t paths = flame_count_calls(&flame);
	g_autoptr(FlameLayout) data = flame_lay_out(&flame, data_limits);
	g_autoptr(FlameLayout) drawn = flame_lay_out(&flame, find_drawn_limits(data));
	SvgWriter writer = { .out = out, .chart = chart };

	if (data->boxes->len > 0) {
		add_omissions(chart, data, paths - data->calls);
		add_legend(chart);
	}
	writer.top = write_heading(out, chart, drawn->depth + 1);
	if (data->boxes->len > 0) {
		write_graph(&writer, drawn, drawn->calls < paths);
		write_data(&writer, data);
		fprintf(out, "<script><![CDATA[\n%.*s]]></script>\n", (int)sizeof script, script);
	}
	fputs("</svg>\n", out);
}
