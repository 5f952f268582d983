#include "tui/header.h"

#include "table/counted_rows.h"
#include "text/text.h"

enum { TITLE_MIN_HEIGHT = 5, COST_MIN_HEIGHT = 7, WARNING_MIN_HEIGHT = 15 };
enum { GAP = 3, FILTER_SHARE = 4, STATUS_ROOM = 10, PATTERN_WIDTH_MOST = 48 };

static char *describe_status(const BrowserModel *model)
{
	static const char *const phases[] = {
		[PHASE_SAVED] = "", [PHASE_RECORDING] = "RECORDING", [PHASE_PAUSED] = "PAUSED"
	};
	Control *control = model->control;

	if (model->phase == PHASE_SAVED)
		return g_strdup("");
	return g_strconcat(model->frozen ? "FROZEN " : "", phases[control->phase(control)], NULL);
}

static char *tab_title(const Screen *screen, uint32_t tab, bool named)
{
	const char *name = screen_tab(screen, tab)->entry->name;

	if (tab == screen->tab)
		return g_strdup_printf("[%u %s]", tab + 1, name);
	return g_strdup_printf("%s%u%s%s%s", tab ? "" : " ", tab + 1, named ? " " : "",
	                       named ? name : "", tab + 1 == screen->tab ? "" : " ");
}

static int tabs_width(const Screen *screen)
{
	int width = 0;

	for (uint32_t tab = 0; tab < screen->tabs->len; tab++) {
		g_autofree char *title = tab_title(screen, tab, true);
		width += text_width(title);
	}
	return width;
}

static void draw_title(Rect line, Screen *screen)
{
	const BrowserModel *model = &screen->model;
	g_autofree char *command = text_printable(model->profile->command);
	g_autofree char *status = describe_status(model);
	int status_room = model->phase == PHASE_SAVED ? 0 : MAX(text_width(status) + 1, STATUS_ROOM);
	bool named = tabs_width(screen) + status_room <= line.width;
	int x = 0;

	draw_fill(line, STYLE_BAR);
	for (uint32_t tab = 0; tab < screen->tabs->len; tab++) {
		g_autofree char *title = tab_title(screen, tab, named);
		screen_tab(screen, tab)->title = (Rect){ x, line.y, text_width(title), 1 };
		x = draw_text(line.y, x, line.width, tab == screen->tab ? STYLE_STRONG : STYLE_BAR, title);
	}
	int status_x = MAX(line.width - text_width(status) - 1, x);
	draw_text(line.y, x + 2, status_x - x - 2 - (*status ? 2 : 0), STYLE_BAR, command);
	draw_text(line.y, status_x, line.width, STYLE_BAR, status);
}

static void shorten_patterns(char **patterns)
{
	for (; patterns && *patterns; patterns++) {
		g_autofree char *whole = *patterns;
		g_autofree char *printable = text_printable(whole);
		*patterns = draw_fit_end(printable, PATTERN_WIDTH_MOST);
	}
}

/* A C++ name in full would push the other filters off the screen. The prompt has it whole. */
static char *describe_filters(const BrowserModel *model)
{
	g_auto(Filter) filter = filter_copy(&model->filter);

	shorten_patterns(filter.focus);
	shorten_patterns(filter.ignore);
	return filter_describe(&filter);
}

/* Draws the filters after the cost if they fit there, or else on lines of their own. Returns where
 * the text on the cost's line ends. */
static int draw_filters(Rect *area, int x, const BrowserModel *model)
{
	g_autofree char *options = describe_filters(model);
	g_autoptr(GString) filters = g_string_new(options);

	if (model->recent_ns)
		g_string_append_printf(filters, "%slast %.0f s", *options ? ", " : "",
		                       (double)model->recent_ns / 1e9);
	if (filters->len == 0 || x + GAP + text_width(filters->str) <= area->width)
		return draw_text(area->y - 1, x + GAP, area->width, STYLE_WARNING, filters->str);
	g_auto(GStrv) lines = draw_wrap(filters->str, area->width - 2);
	int most = MAX(area->height / FILTER_SHARE, 1);
	for (int i = 0; lines[i] && i < most; i++) {
		g_autofree char *rest = i + 1 < most ? g_strdup(lines[i]) : g_strjoinv(" ", lines + i);
		draw_text(rect_take_top(area, 1).y, 1, area->width - 1, STYLE_WARNING, rest);
	}
	return x;
}

static void draw_cost(Rect *area, const BrowserModel *model, const Summary *summary)
{
	g_autofree char *ending = text_printable(model->profile->ending);
	int y = rect_take_top(area, 1).y;
	int x = draw_filters(area, draw_text(y, 1, area->width, STYLE_STRONG, summary->cost), model);
	int ending_x = area->width - 1 - text_width(ending);

	if (ending_x > x)
		draw_text(y, ending_x, area->width, STYLE_PLAIN, ending);
	else if (*ending && !g_str_has_suffix(ending, " status 0") && area->height > COST_MIN_HEIGHT)
		draw_text(rect_take_top(area, 1).y, 1, area->width, STYLE_PLAIN, ending);
}

static void draw_warning(Rect line, const GPtrArray *warnings)
{
	g_autofree char *note = g_strconcat("Note: ", warnings->pdata[0], NULL);
	g_autofree char *more = warnings->len > 1
	                            ? g_strdup_printf(" (? for %u more)", warnings->len - 1)
	                            : g_strdup(text_width(note) < line.width ? "" : " (? for all)");
	int x = draw_text(line.y, 1, line.width - 1 - text_width(more), STYLE_WARNING, note);

	draw_text(line.y, x, line.width, STYLE_PLAIN, more);
}

void header_draw(Rect *area, Screen *screen)
{
	const View *view = screen_view(screen);
	const Analysis *analysis = model_analysis(view->model, view_metric(view));
	const Summary *summary = analysis->summary;
	const char *caveat = view_shows_counts(view) ? counts_caveat(analysis->selection) : NULL;
	int height = area->height;

	for (uint32_t tab = 0; tab < screen->tabs->len; tab++)
		screen_tab(screen, tab)->title = (Rect){ 0 };
	if (height >= TITLE_MIN_HEIGHT)
		draw_title(rect_take_top(area, 1), screen);
	if (height >= COST_MIN_HEIGHT)
		draw_cost(area, &screen->model, summary);
	if (height >= WARNING_MIN_HEIGHT && summary->warnings->len > 0 && !view->type->has_summary)
		draw_warning(rect_take_top(area, 1), summary->warnings);
	if (height >= COST_MIN_HEIGHT && caveat)
		draw_text(rect_take_top(area, 1).y, 1, area->width - 1, STYLE_WARNING, caveat);
}
