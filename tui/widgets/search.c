#include "tui/widgets/search.h"

#include <string.h>

#include "tui/widgets/panes.h"

static bool matches_text(const char *text, const char *query)
{
	for (const char *at = query; *at; at++)
		if (g_ascii_isupper(*at))
			return strstr(text, query);
	return strcasestr(text, query);
}

bool search_matches_function(const BrowserModel *model, uint32_t function, const char *query)
{
	return matches_text(names_get(model->names, function), query) ||
	       matches_text(profile_function(model->profile, function)->name, query);
}

static bool matches_row(const View *view, const ListLayout *layout, const Row *row,
                        const char *query)
{
	if (row->kind == ROW_FUNCTION)
		return search_matches_function(view->model, row->function, query);
	g_autofree char *label = view->type->label(view, row, WHOLE_LABEL);
	bool found = matches_text(label, query);

	for (const ListColumn *column = layout->columns; column->id && !found; column++) {
		if (column_info(column->id)->type != CELL_TEXT)
			continue;
		g_autofree char *cell = cell_format(layout->cells, row, column->id);
		found = matches_text(cell, query);
	}
	return found;
}

/* Chooses the first match from row `first` by `step`, through every pane and round again. */
static bool find(View *view, const char *query, int64_t first, int step)
{
	int64_t count = view->pane_count;

	for (int64_t visited = 0; visited <= count; visited++) {
		uint32_t index = (uint32_t)((view->focus + visited * step + count) % count);
		View *pane = view->panes[index];
		ListLayout layout = view_layout(pane);
		int64_t length = list_length(&pane->list), end = step > 0 ? 0 : length - 1;

		for (int64_t at = visited == 0 ? first : end; at >= 0 && at < length; at += step) {
			if (!matches_row(pane, &layout, rows_at(pane->list.rows, at), query))
				continue;
			panes_set_focus(view, index);
			list_choose(&pane->list, at);
			return true;
		}
	}
	return false;
}

static void choose_match(ViewSearch *search, View *view, int skip, int step)
{
	const char *query = search->prompt.text->str;
	View *focus = view_focus(view);

	if (focus->type->reveal)
		focus->type->reveal(focus, query);
	panes_refresh(view);
	search->failed = *query && !find(view, query, (int64_t)focus->list.selected + skip, step);
}

void search_begin(ViewSearch *search, View *view)
{
	const Row *row = list_selected(&view_focus(view)->list);

	prompt_begin(&search->prompt, "/", "");
	search->origin_pane = view->focus;
	search->origin = row ? row->key : 0;
}

bool search_type(ViewSearch *search, View *view, KeyEvent key)
{
	PromptEvent event = prompt_type(&search->prompt, key);

	if (event == PROMPT_ACCEPTED || event == PROMPT_LEFT)
		return event == PROMPT_ACCEPTED;
	if (event == PROMPT_CANCELLED)
		g_string_truncate(search->prompt.text, 0);
	/* Always from the origin, so that erasing a character undoes its effect. */
	if (search->origin_pane < view->pane_count)
		panes_set_focus(view, search->origin_pane);
	list_choose_key(&view_focus(view)->list, search->origin);
	choose_match(search, view, 0, 1);
	return true;
}

void search_end(ViewSearch *search, View *view)
{
	g_string_truncate(search->prompt.text, 0);
	choose_match(search, view, 0, 1);
}

void search_again(ViewSearch *search, View *view, int step)
{
	List *list = &view_focus(view)->list;

	if (search->prompt.text->len == 0)
		return;
	list_choose(list, list->selected);
	choose_match(search, view, step, step);
}
