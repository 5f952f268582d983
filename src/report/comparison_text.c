#include "report/comparison_text.h"

#include "report/text_page.h"
#include "table/changed_rows.h"
#include "table/comparison_words.h"

enum { TOP_TOTALS = 15, TOP_SELVES = 10, TOP_CALLS = 10 };
#define NEARLY_ALL 0.9

static const ColumnId tested_columns[] = { COLUMN_BEFORE,  COLUMN_AFTER,      COLUMN_DIFFERENCE,
	                                       COLUMN_CHANGE,  COLUMN_INTERVAL,   COLUMN_P,
	                                       COLUMN_VERDICT, COLUMN_SHORT_NAME, COLUMN_END };
static const ColumnId untested_columns[] = { COLUMN_BEFORE, COLUMN_AFTER,      COLUMN_DIFFERENCE,
	                                         COLUMN_CHANGE, COLUMN_SHORT_NAME, COLUMN_END };

/* Whether nearly all of the function's cost is that of one callee, and the other way round. The
 * callee's row then says the same. */
static bool is_wrapper(const Comparison *comparison, uint32_t id)
{
	const StackNode *nodes = comparison->sides[AFTER].nodes;
	const FunctionChange *function = &comparison->functions[id];
	bool found = false;

	for (uint32_t at = function->node + 1; at < nodes[function->node].end; at = nodes[at].end) {
		const FunctionChange *callee = &comparison->functions[nodes[at].frame.function];
		bool alike = callee != function;

		for (Side side = 0; side < SIDE_COUNT; side++)
			alike &= comparison->paths[at].means[side] >=
			         NEARLY_ALL * MAX(function->total.means[side], callee->total.means[side]);
		found |= alike;
	}
	return found && function->effect == 0;
}

/* Returns how many rows were left out. */
static uint32_t write_ranking(const TextPage *page, Ranking ranking, bool whole)
{
	const Comparison *comparison = page->cells.comparison;
	g_autoptr(Rows) all = rows_changed(comparison, ranking);
	g_autoptr(Rows) rows = rows_new();
	uint32_t limit = ranking == RANK_TOTALS ? TOP_TOTALS : TOP_SELVES;
	bool has_verdict = comparison_has_verdict(comparison);

	for (uint32_t at = 0; at < all->array->len; at++) {
		const Row *row = rows_at(all, at);
		bool is_worth_a_row = row->change->verdict != VERDICT_NONE || !has_verdict;

		if (whole || (rows->array->len < limit && is_worth_a_row &&
		              (ranking == RANK_SELVES || !is_wrapper(comparison, row->function))))
			rows_append(rows, *row);
	}
	if (rows->array->len > 0) {
		fputs(ranking == RANK_TOTALS ? "\nTotal, with what a function calls:\n"
		                             : "\nSelf, in its own code:\n",
		      page->out);
		text_page_write_table(page, rows, has_verdict ? tested_columns : untested_columns);
	}
	return all->cut + all->array->len - rows->array->len;
}

static void write_calls(TextPage *page, bool whole)
{
	static const ColumnId ids[] = { COLUMN_CALLS_BEFORE, COLUMN_CALLS_AFTER, COLUMN_CALLS_CHANGE,
		                            COLUMN_EACH_BEFORE,  COLUMN_EACH_AFTER,  COLUMN_EACH_CHANGE,
		                            COLUMN_EACH_SOURCE,  COLUMN_SHORT_NAME,  COLUMN_END };
	g_autoptr(Rows) rows = rows_changed_calls(page->cells.comparison);

	if (rows->array->len == 0)
		return;
	page->limit = whole ? UINT32_MAX : TOP_CALLS;
	fprintf(page->out, "\n%s:\n", changed_calls_title(page->cells.comparison));
	text_page_write_table(page, rows, ids);
	if (rows->array->len > page->limit)
		fprintf(page->out, "and %u more.\n", rows->array->len - page->limit);
}

void comparison_write_text(FILE *out, const Comparison *comparison, bool whole)
{
	g_auto(TextPage) page = text_page_init(out, &comparison->sides[AFTER]);
	g_autoptr(GPtrArray) findings = comparison_findings(comparison, page.names);

	page.cells.comparison = comparison;
	text_page_write_lines(&page, "", findings);
	text_page_write_lines(&page, "Note: ", comparison->notes);
	uint32_t cut = write_ranking(&page, RANK_TOTALS, whole);
	write_ranking(&page, RANK_SELVES, whole);
	write_calls(&page, whole);
	if (comparison_has_verdict(comparison) || cut > 0)
		fputc('\n', out);
	if (comparison_has_verdict(comparison))
		fprintf(out, "* marks a cause. p is corrected for %u test%s; the intervals are not.\n",
		        comparison->tests, comparison->tests == 1 ? "" : "s");
	if (cut > 0)
		fprintf(out, "%u function%s left out; --min-percent 0 shows all.\n", cut,
		        cut == 1 ? "" : "s");
}
