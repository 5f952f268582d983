#include "tui/footer.h"

#include "text/text.h"
#include "tui/views/views.h"
#include "tui/widgets/labels.h"

enum { DETAIL_MIN_HEIGHT = 10 }; /* the screen height from which the selected row is described */

Rect footer_take(Rect *area)
{
	Rect footer = *area;
	int height = area->y + area->height >= DETAIL_MIN_HEIGHT ? 2 : area->height > 1;

	*area = rect_take_top(&footer, footer.height - height);
	return footer;
}

static void add_hint(GString *text, const KeyHint *hint, int room)
{
	g_autofree char *words = g_strdup_printf("%s %s  ", bindings[hint->action].name, hint->effect);

	if (text_width(text->str) + text_width(words) <= room)
		g_string_append(text, words);
}

static void add_hints(GString *text, const KeyHint *hints, size_t most, int room)
{
	for (size_t i = 0; i < most && hints[i].action; i++)
		add_hint(text, &hints[i], room);
}

/* The view's keys, then as many of the general ones as fit. Room is always kept for help. */
static char *list_hints(const Screen *screen, View *view, int width)
{
	static const KeyHint general[] = {
		{ ACTION_METRIC, "metric" },   { ACTION_MINE, "mine" },         { ACTION_SEARCH, "search" },
		{ ACTION_THREADS, "threads" }, { ACTION_FILTER, "filters" },    { ACTION_ONLY, "only" },
		{ ACTION_EXCLUDE, "exclude" }, { ACTION_DETAILS, "full name" },
	};
	const BrowserModel *model = &screen->model;
	const KeyHint live[] = { { ACTION_PAUSE, model->phase == PHASE_PAUSED ? "resume" : "pause" },
		                     { ACTION_FREEZE, model->frozen ? "follow" : "freeze" },
		                     { ACTION_CLEAR, "clear" },
		                     { ACTION_RECENT, "recent" },
		                     { model->control->set_probed ? ACTION_PROBE : ACTION_NONE, "probe" } };
	const char *last = view->type == &help_view ? "" : "? help  q quit";
	GString *text = g_string_new(NULL);
	int room = width - text_width(last);

	if (screen->search.prompt.text->len > 0)
		add_hint(text, &(KeyHint){ ACTION_NEXT_MATCH, "next" }, room);
	if (screen->opened->len > 0)
		add_hint(text, &(KeyHint){ ACTION_BACK, "back" }, room);
	else if (model->earlier->len > 0)
		add_hint(text, &(KeyHint){ ACTION_UNDO, "undo" }, room);
	add_hints(text, live, model->phase == PHASE_SAVED ? 0 : 2, room);
	add_hints(text, view_focus(view)->type->hints, VIEW_HINTS_MAX, room);
	add_hints(text, view->type->hints, view->type->arrange ? VIEW_HINTS_MAX : 0, room);
	add_hints(text, live + 2, model->phase == PHASE_SAVED ? 0 : 3, room);
	size_t first = view->type->shows_waits; /* such a view has no key for the metric */
	for (size_t i = first; !view->type->write_text && i < G_N_ELEMENTS(general); i++)
		if (!model->comparison || action_suits_comparison(general[i].action))
			add_hint(text, &general[i], room);
	return g_string_free(g_string_append(text, last), FALSE);
}

/* Long text scrolls, so that its end shows. */
static void draw_prompt(Rect line, const char *label, const char *text, const char *end)
{
	int x = draw_text(line.y, 1, line.width, STYLE_BAR, label);
	g_autofree char *whole = g_strconcat(text, end, NULL);

	draw_text(line.y, x, line.width, STYLE_BAR,
	          draw_skip(whole, x + text_width(whole) + 1 - line.width));
}

static void draw_keys(Rect line, const Screen *screen, View *view)
{
	const ViewSearch *search = &screen->search;
	const List *list = &view_focus(view)->list;
	g_autofree char *position = g_strdup_printf("%u/%u", list->selected + 1, list_length(list));
	g_autofree char *hints = list_hints(screen, view, line.width - 2);

	draw_fill(line, STYLE_BAR);
	if (screen->filters.label) {
		draw_prompt(line, screen->filters.label, screen->filters.text->str, "_");
	} else if (search->prompt.label || search->failed) {
		draw_prompt(line, "/", search->prompt.text->str,
		            !search->failed        ? "_"
		            : search->prompt.label ? "_   no match in this view"
		                                   : "   no match in this view");
	} else {
		int x = draw_text(line.y, 1, line.width, STYLE_BAR, hints);
		if (list_length(list) > 0 && x + text_width(position) + 1 < line.width)
			draw_text(line.y, line.width - text_width(position) - 1, line.width, STYLE_BAR,
			          position);
	}
}

static char *describe_selection(const Screen *screen, const View *view, int width)
{
	const Row *row = list_selected(&view->list);

	if (screen->filters.label)
		return g_strdup("--thread --module --focus --ignore --from --to --min-percent --min-count");
	char *own = view->type->describe ? view->type->describe(view) : NULL;

	return own || !row ? own : label_in_full(view_cells(view), row, width);
}

void footer_draw(Rect footer, const Screen *screen)
{
	View *view = screen_view(screen);

	if (footer.height > 1) {
		g_autofree char *text =
		    screen->message ? g_strdup(screen->message)
		                    : describe_selection(screen, view_focus(view), footer.width - 1);
		draw_text(rect_take_top(&footer, 1).y, 1, footer.width - 1,
		          screen->message ? STYLE_WARNING : STYLE_STRONG, text ? text : "");
	}
	if (footer.height > 0)
		draw_keys(footer, screen, view);
}

void footer_draw_activity(Rect footer, const char *activity)
{
	if (footer.height == 0)
		return;
	Rect line = rect_take_top(&footer, 1);

	draw_fill(line, STYLE_PLAIN);
	draw_text(line.y, 1, line.width - 1, STYLE_WARNING, activity);
}
