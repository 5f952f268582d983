#include "report/probe_text.h"

#include "analysis/histogram.h"
#include "table/columns/sort.h"
#include "table/counted_rows.h"
#include "table/spans.h"
#include "text/text.h"

enum { CHART_WIDTH = 76, CHART_HEIGHT = 12, CHARTS_MOST = 3, SPANS_MOST = 20 };
enum { BRIEF_CALLS = 10, BRIEF_OTHERS = 5 };

static bool is_counted(const CountedFunction *counted)
{
	return counted->done != 0;
}

static bool is_timed(const CountedFunction *counted)
{
	return counted->measured.calls > 0;
}

static bool is_skipped(const CountedFunction *counted)
{
	return !counted->done;
}

/* A function that only ever ran inlined has no calls, but must not look like dead code. */
static bool is_notable(const CountedFunction *counted)
{
	return counted->calls > 0 || (is_counted(counted) && counted->inlined);
}

static Rows *rows_that(const TextPage *page, const Rows *rows,
                       bool (*test)(const CountedFunction *))
{
	Rows *kept = rows_new();

	for (uint32_t at = 0; at < rows->array->len; at++)
		if (test(row_counted(page->cells.selection, rows_at(rows, at))))
			rows_append(kept, *rows_at(rows, at));
	return kept;
}

static void write_table(const TextPage *page, const char *title, const Rows *rows,
                        const ColumnId *ids)
{
	uint32_t count = rows->array->len;

	if (count == 0)
		return;
	fprintf(page->out, "\n%s\n", title);
	text_page_write_table(page, rows, ids);
	if (count > page->limit)
		fprintf(page->out, "and %u more; `cgattach report --view calls` has them all.\n",
		        count - page->limit);
}

/* Whether a shown function has the name of a skipped one, so that the table needs the modules: the
 * few calls of the loader's own strlen must not look like those of the C library's strlen. */
static bool shares_name_with_skipped(const TextPage *page, const Rows *rows, const Rows *shown)
{
	g_autoptr(Rows) skipped = rows_that(page, rows, is_skipped);
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool found = false;

	for (uint32_t at = 0; at < skipped->array->len; at++)
		g_hash_table_add(names, cell_text(&page->cells, rows_at(skipped, at), COLUMN_SHORT_NAME));
	for (uint32_t at = 0; at < MIN(shown->array->len, page->limit) && !found; at++) {
		g_autofree char *name = cell_text(&page->cells, rows_at(shown, at), COLUMN_SHORT_NAME);
		found = g_hash_table_contains(names, name);
	}
	return found;
}

static void write_counted(const TextPage *page, const Rows *rows, bool lists_uncalled)
{
	static const ColumnId ids[] = { COLUMN_CALLS,         COLUMN_SELF,     COLUMN_TOTAL,
		                            COLUMN_TOTAL_SAMPLES, COLUMN_PER_CALL, COLUMN_SHORT_NAME,
		                            COLUMN_REMARK,        COLUMN_END };
	static const ColumnId with_module[] = { COLUMN_CALLS,         COLUMN_SELF,     COLUMN_TOTAL,
		                                    COLUMN_TOTAL_SAMPLES, COLUMN_PER_CALL, COLUMN_MODULE,
		                                    COLUMN_SHORT_NAME,    COLUMN_REMARK,   COLUMN_END };
	g_autoptr(Rows) counted = rows_that(page, rows, is_counted);
	g_autoptr(Rows) shown = rows_that(page, rows, lists_uncalled ? is_counted : is_notable);
	uint32_t uncalled = counted->array->len - shown->array->len;

	write_table(page, "Calls are counted; these times are sampled.", shown,
	            shares_name_with_skipped(page, rows, shown) ? with_module : ids);
	if (uncalled > 0)
		fprintf(page->out, "%s%u probed function%s never called.\n", shown->array->len ? "" : "\n",
		        uncalled, uncalled == 1 ? " was" : "s were");
}

static void write_timed(const TextPage *page, const Rows *rows, uint32_t charts_most)
{
	static const ColumnId ids[] = { COLUMN_TIMED_CALLS, COLUMN_INCLUSIVE,  COLUMN_EXCLUSIVE,
		                            COLUMN_MIN,         COLUMN_MEAN,       COLUMN_P99,
		                            COLUMN_MAX,         COLUMN_SHORT_NAME, COLUMN_REMARK,
		                            COLUMN_END };
	g_autoptr(Rows) timed = rows_that(page, rows, is_timed);
	g_autofree char *cost =
	    text_time((double)page->cells.selection->profile->counters.probe_cost_ps / 1e3);
	g_autofree char *title =
	    g_strdup_printf("Measured by the clock, less the probes' cost of %s a call.", cost);

	rows_sort(timed, &page->cells, (SortOrder){ .column = COLUMN_INCLUSIVE });
	write_table(page, title, timed, ids);
	for (uint32_t at = 0; at < MIN(timed->array->len, charts_most); at++) {
		const Row *row = rows_at(timed, at);
		g_autofree char *name = cell_text(&page->cells, row, COLUMN_SHORT_NAME);
		g_auto(GStrv) lines = histogram_draw(&row_counted(page->cells.selection, row)->measured,
		                                     CHART_WIDTH, CHART_HEIGHT, page->cells.unicode);

		if (*lines)
			fprintf(page->out, "\nCalls of %s, by their time:\n", name);
		for (char **line = lines; *line; line++)
			fprintf(page->out, "  %s\n", *line);
	}
	if (charts_most > 0 && timed->array->len > charts_most)
		fputs("\n--function PATTERN draws the other functions' times.\n", page->out);
}

static void write_skipped(const TextPage *page, const Rows *rows)
{
	static const ColumnId ids[] = { COLUMN_SHORT_NAME, COLUMN_MODULE, COLUMN_REASON, COLUMN_END };
	g_autoptr(Rows) skipped = rows_that(page, rows, is_skipped);

	write_table(page, "Skipped, and so not counted:", skipped, ids);
}

void probe_text_write_calls(TextPage *page, const Report *report)
{
	write_counted(page, report->rows, report->has_functions);
	write_timed(page, report->rows, report->has_functions ? UINT32_MAX : CHARTS_MOST);
	write_skipped(page, report->rows);
}

static void write_longest(const TextPage *page, const Rows *rows, const char *noun,
                          const ColumnId *ids)
{
	if (rows->array->len == 0)
		return;
	g_autofree char *summary = spans_describe(rows, noun);
	Rows longest = { .array = g_array_copy(rows->array) };

	spans_explain(spans_keep_longest(&longest, page->limit), page->cells.selection);
	fprintf(page->out, "\n%s\nThe slowest, by the clock, and where their samples mostly were:\n",
	        summary);
	text_page_write_table(page, &longest, ids);
	g_array_unref(longest.array);
}

static void write_frames(const TextPage *page, const Rows *rows)
{
	static const ColumnId ids[] = { COLUMN_INDEX, COLUMN_SPAN_LENGTH, COLUMN_START,
		                            COLUMN_NAME,  COLUMN_MOSTLY,      COLUMN_END };

	write_longest(page, rows, "frame", ids);
	if (rows->array->len > 0)
		fputs("`cgattach report --frame N` shows only that frame, in any view.\n", page->out);
}

void probe_text_write_frames(TextPage *page, const Report *report)
{
	page->limit = SPANS_MOST;
	write_frames(page, report->rows);
}

void probe_text_write_slow_calls(TextPage *page, const Report *report)
{
	static const ColumnId ids[] = { COLUMN_SPAN_LENGTH, COLUMN_START,  COLUMN_NAME,
		                            COLUMN_PROBED,      COLUMN_MOSTLY, COLUMN_END };

	page->limit = SPANS_MOST;
	write_longest(page, report->rows, "slow call", ids);
}

void probe_text_write_brief(TextPage *page)
{
	const Selection *selection = page->cells.selection;
	if (!selection->counts)
		return;
	g_autoptr(Rows) calls = rows_counted(selection, NULL);
	g_autoptr(Rows) frames = rows_spans(selection, SPAN_FRAME);

	page->limit = BRIEF_CALLS;
	write_counted(page, calls, false);
	page->limit = BRIEF_OTHERS;
	write_timed(page, calls, 0);
	write_skipped(page, calls);
	write_frames(page, frames);
	if (selection->counts->lines->len > 0)
		fputs("\n`cgattach report --view source --function NAME` shows the visits to each line.\n",
		      page->out);
}
