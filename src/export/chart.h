/* What the call graph (dot.c) and the flame graph (svg.c) share: the selection or comparison that
 * they draw, their title and caption, and the labels for costs and changes. All text is printable,
 * and is freed with g_free. */
#pragma once

#include "analysis/names.h"
#include "compare/comparison.h"
#include "graph/callgraph.h"

/* The colour of a change. */
typedef enum {
	TONE_NEUTRAL,
	TONE_SLOWER, /* these two are verdicts */
	TONE_FASTER,
	TONE_MORE, /* these two are differences that could not be tested */
	TONE_LESS,
	TONE_COUNT
} Tone;

typedef struct {
	const Profile *profile;
	const Selection *sides;
	uint32_t side_count;
	const Comparison *comparison; /* or NULL */
	const GraphLimits *limits;    /* for a call graph */
	bool has_verdicts;
	Names *names;
	char *title;
	GPtrArray *caption; /* lines of any length: the totals, the filters and the notes */
} Chart;

/* A chart refers to the arguments that it was made from. */
Chart *chart_of_selection(const Selection *selection, const GraphLimits *limits);
Chart *chart_of_comparison(const Comparison *comparison, const GraphLimits *limits);
void chart_free(Chart *chart);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chart, chart_free)

/* Adds a line to the caption. */
void chart_add_line(Chart *chart, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds a line that explains a comparison's colours, and ends with the sentence that applies. */
void chart_add_tone_legend(Chart *chart, const char *with_verdicts, const char *without);

/* Adds `text` to `lines` in pieces of at most `columns`. A piece ends after a character of
 * `breaks` if it can; the earlier ones in `breaks` are preferred. */
void chart_wrap(GPtrArray *lines, const char *text, int columns, const char *breaks);

/* The caption, in lines of at most `columns`. Unref it. */
GPtrArray *chart_wrap_caption(const Chart *chart, int columns);

/* Costs are by side. "60.0% (600 ms)", or "600 ms → 780 ms". */
char *chart_format_cost(const Chart *chart, const Cost *cost);
/* "60.0%", or "60.0% before and 66.1% after". */
char *chart_format_share(const Chart *chart, const Cost *cost);
/* The cost, and its samples or else its difference. */
char *chart_describe_cost(const Chart *chart, const Cost *cost);
/* "600 ms → 780 ms, +30.0% (+25.0 to +35.2%, p 0.002): slower". */
char *chart_describe_change(const Chart *chart, const Change *change);
/* "app, /src/app.c:20", or as much of that as is known. */
char *chart_describe_place(const Chart *chart, uint32_t function);

Tone chart_tone(const Chart *chart, const Change *change);
/* Whether a change in self cost is the one to show, since callees hide it in the total. */
bool chart_prefers_self(const Chart *chart, const Change *self, const Change *total);
/* "▲ +30.0%", "▽ self gone" and the like, which show a tone without colour; "" if neutral. */
char *chart_format_mark(const Chart *chart, const Change *change, bool is_self);

/* Printable text, cut with an ellipsis if it is wider than `columns`. */
char *chart_elide(const char *text, int columns);
