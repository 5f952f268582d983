/* Catches an entry that is missing or half filled in, after a column or a metric was added. */
#include "table/columns/cells.h"

static void test_every_id_has_an_entry(void)
{
	for (ColumnId id = COLUMN_END + 1; id < COLUMN_FIRST_METRIC; id++) {
		const Column *column = column_info(id);

		g_assert_cmpint(column->id, ==, id);
		g_assert_nonnull(column->heading);
		g_assert_true((column->type == CELL_TEXT) == !column->number);
		g_assert_true(column->text || (column->type != CELL_TEXT && column->type != CELL_CHANGE));
	}
}

static void test_metrics_name_their_columns(void)
{
	ColumnId ids[COLUMN_EXPANDED_MAX];
	size_t count = column_expand(COLUMN_METRIC_COSTS, ids), at = 0;

	for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
		g_assert_true(metrics[metric].column || metrics[metric].unit == UNIT_TIME);
		for (size_t i = 0; metrics[metric].column && i < 2; i++, at++) {
			g_autofree char *name =
			    g_strconcat(i ? "total_" : "self_", metrics[metric].column, NULL);

			g_assert_cmpuint(at, <, count);
			g_assert_cmpstr(column_info(ids[at])->name, ==, name);
			g_assert_nonnull(column_info(ids[at])->heading);
			g_assert_cmpint(column_metric(ids[at]), ==, metric);
		}
	}
	g_assert_cmpuint(at, ==, count);
	g_assert_cmpuint(column_expand(COLUMN_METRIC_TOTALS, ids), ==, count / 2);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/columns/every-id-has-an-entry", test_every_id_has_an_entry);
	g_test_add_func("/columns/metrics-name-their-columns", test_metrics_name_their_columns);
	return g_test_run();
}
