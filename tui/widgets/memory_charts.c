#include "tui/widgets/memory_charts.h"

#include <math.h>

#include "table/memory.h"
#include "text/text.h"

enum { CHARTS_MOST = 3, SHOWN_MIN_HEIGHT = 10, TALL_MIN_HEIGHT = 18 };

static int count_charts(const Profile *profile)
{
	return memory_has(profile, SERIES_RESIDENT) + memory_has(profile, SERIES_LIVE) +
	       memory_has(profile, SERIES_BYTE_RATE);
}

int memory_charts_height(const Profile *profile, int view_height)
{
	return count_charts(profile) *
	       ((view_height >= SHOWN_MIN_HEIGHT) + (view_height >= TALL_MIN_HEIGHT));
}

/* Part of a number would be a wrong number, so `words` is cut first. */
static void draw_figure(Rect line, const char *words, const char *mark, MemorySeries series,
                        double value)
{
	g_autofree char *number =
	    isnan(value) ? g_strdup("-")
	                 : (series == SERIES_BLOCK_RATE ? text_brief_count : text_bytes)(round(value));
	g_autofree char *figure = g_strconcat(mark, number, NULL);
	int width = text_width(figure);

	draw_text(line.y, line.x + 1, line.width - width - 2, STYLE_PLAIN, words);
	if (width <= line.width)
		draw_text(line.y, line.x + line.width - width, width, STYLE_PLAIN, figure);
}

/* The scale runs from 0 to the series' highest value. */
static void draw_chart(const Selection *selection, const Rows *slices, MemorySeries series,
                       uint32_t cursor, Rect area)
{
	static const char *const names[SERIES_COUNT] = { "max resident", "max live", "max alloc/s",
		                                             "max allocs/s" };
	Rect labels = rect_take_left(&area, area.width - (int)slices->array->len - 1);
	bool estimated = series >= SERIES_BYTE_RATE && !selection->totals->exact[METRIC_ALLOCS];
	double most = 0;

	rect_take_left(&area, 1);
	for (uint32_t i = 0; i < slices->array->len; i++)
		most = fmax(most, rows_at(slices, i)->series[series]);
	draw_figure(rect_take_top(&labels, 1), names[series], estimated ? "~" : "", series, most);
	if (labels.height > 0)
		draw_figure(labels, "  at cursor", estimated ? "~" : "", series,
		            rows_at(slices, cursor)->series[series]);
	for (uint32_t i = 0; i < slices->array->len; i++) {
		double lines = most > 0 ? area.height * rows_at(slices, i)->series[series] / most : 0;

		for (int line = 0; line < area.height; line++)
			draw_text(area.y + area.height - 1 - line, area.x + (int)i, 1,
			          i == cursor             ? STYLE_STRONG
			          : series == SERIES_LIVE ? STYLE_WARM
			                                  : STYLE_PLAIN,
			          lines > line ? draw_level(lines - line) : " ");
	}
}

void memory_charts_draw(const Selection *selection, Slicing slicing, uint32_t cursor, Rect area)
{
	bool by_blocks = metrics[selection->filter.metric].unit == UNIT_ALLOCATIONS;
	const MemorySeries shown[CHARTS_MOST] = { SERIES_RESIDENT, SERIES_LIVE,
		                                      by_blocks ? SERIES_BLOCK_RATE : SERIES_BYTE_RATE };
	int height = area.height / MAX(count_charts(selection->profile), 1);

	if (height == 0)
		return;
	g_autoptr(Rows) slices = memory_slice(selection, slicing.from_ns, slicing.to_ns, slicing.count);

	for (size_t i = 0; i < CHARTS_MOST; i++)
		if (memory_has(selection->profile, shown[i]))
			draw_chart(selection, slices, shown[i], cursor, rect_take_top(&area, height));
}
