#include "tui/frame.h"

#include "analysis/text.h"

/* The screen heights from which each part is shown. */
enum { TITLE_FROM = 5, COST_FROM = 8, DETAIL_FROM = 10, SUMMARY_FROM = 15 };
enum { GAP = 3 };

static void draw_title(int y, int width, const Model *model, View *const *tabs, size_t tab_count,
                       size_t current)
{
	static const char *const phases[] = {
		[PHASE_SAVED] = "", [PHASE_RECORDING] = "RECORDING", [PHASE_PAUSED] = "PAUSED"
	};
	g_autofree char *command = text_printable(model->profile->command);
	g_autofree char *status =
	    text_printable(model->phase == PHASE_SAVED ? model->profile->ending : phases[model->phase]);

	draw_fill(y, STYLE_BAR);
	int x = draw_text(y, 0, width, STYLE_BAR, " cgattach ");
	for (size_t i = 0; i < tab_count; i++) {
		g_autofree char *tab =
		    g_strdup_printf(i == current ? "[%zu %s]" : " %zu %s ", i + 1, tabs[i]->type->name);
		x = draw_text(y, x, width, i == current ? STYLE_STRONG : STYLE_BAR, tab);
	}
	int status_x = MAX(width - text_width(status) - 1, x + 1);
	draw_text(y, x + 2, status_x - x - 4, STYLE_BAR, command);
	draw_text(y, status_x, width, STYLE_BAR, status);
}

/* Puts a phrase after the last one if it fits there, else on a new line. Returns where it ends. */
static int draw_phrase(Area *area, int x, Style style, const char *phrase)
{
	if (x > 0 && x + GAP + text_width(phrase) <= area->width)
		return draw_text(area->y - 1, x + GAP, area->width, style, phrase);
	area->height--;
	return draw_text(area->y++, 1, area->width, style, phrase);
}

static void draw_warning(Area *area, const GPtrArray *warnings)
{
	g_autofree char *note = g_strconcat("Note: ", warnings->pdata[0], NULL);
	g_autofree char *more = warnings->len > 1
	                            ? g_strdup_printf(" (? for %u more)", warnings->len - 1)
	                            : g_strdup(text_width(note) < area->width ? "" : " (? for all)");
	int x = draw_text(area->y, 1, area->width - 1 - text_width(more), STYLE_WARNING, note);

	draw_text(area->y++, x, area->width, STYLE_PLAIN, more);
	area->height--;
}

void frame_draw_header(Area *area, const Model *model, View *const *tabs, size_t tab_count,
                       size_t current)
{
	const Summary *summary = model->summary;
	g_autofree char *filters = filter_describe(&model->filter);
	int height = area->height;

	if (height < TITLE_FROM)
		return;
	draw_title(area->y++, area->width, model, tabs, tab_count, current);
	area->height--;
	if (height < COST_FROM)
		return;
	int x = draw_phrase(area, 0, STYLE_STRONG, summary->cost);
	if (*filters)
		x = draw_phrase(area, x, STYLE_WARNING, filters);
	if (height < SUMMARY_FROM)
		return;
	x = draw_phrase(area, x, STYLE_PLAIN, summary->recording);
	draw_phrase(area, x, STYLE_PLAIN, summary->quality);
	if (summary->warnings->len > 0)
		draw_warning(area, summary->warnings);
}

static void draw_detail(int y, int width, const Model *model, const Row *row)
{
	g_autofree char *name = cell_text(&model->cells, row, COLUMN_FUNCTION);
	g_autofree char *module = cell_text(&model->cells, row, COLUMN_MODULE);
	g_autofree char *path = cell_text(&model->cells, row, COLUMN_FILE);
	g_autofree char *place = cell_text(&model->cells, row, COLUMN_PLACE);
	g_autofree char *whole_place =
	    row->line ? g_strdup_printf("%s:%u", path, row->line) : g_strdup(path);
	int x = draw_text(y, 1, width, STYLE_STRONG, name);

	x = draw_text(y, x + GAP, width, STYLE_PLAIN, module) + GAP;
	/* A line number that is cut would be a wrong one. */
	if (x + text_width(place) <= width)
		draw_text(y, x, width, STYLE_PLAIN,
		          x + text_width(whole_place) <= width ? whole_place : place);
}

static void draw_hints(int y, int width, const View *view, bool has_query)
{
	g_autofree char *position =
	    g_strdup_printf("%u/%u", view->list.selected + 1, list_length(&view->list));
	g_autoptr(GString) hints = g_string_new(NULL);

	for (const Hint *hint = view->type->hints; hint->request; hint++) {
		bool again = has_query && hint->request == REQUEST_SEARCH;
		g_string_append_printf(hints, "%s%s %s", hints->len ? "  " : "",
		                       bindings[again ? REQUEST_NEXT_MATCH : hint->request].name,
		                       again ? "next" : hint->effect);
	}
	int x = draw_text(y, 1, width, STYLE_BAR, hints->str);
	if (list_length(&view->list) > 0 && x + text_width(position) + 1 < width)
		draw_text(y, width - text_width(position) - 1, width, STYLE_BAR, position);
}

void frame_draw_footer(Area *area, const View *view, const Search *search)
{
	const Row *row = list_selected(&view->list);
	int screen_height = area->y + area->height;

	if (area->height < 2)
		return;
	int y = area->y + --area->height;
	draw_fill(y, STYLE_BAR);
	if (search->typing || search->failed) {
		g_autofree char *prompt = g_strconcat("/", search->query->str, search->typing ? "_" : "",
		                                      search->failed ? "   no match" : "", NULL);
		draw_text(y, 1, area->width, STYLE_BAR, prompt);
	} else {
		draw_hints(y, area->width, view, search->query->len > 0);
	}
	if (screen_height >= DETAIL_FROM && row && !view->type->is_prose)
		draw_detail(area->y + --area->height, area->width, view->model, row);
}
