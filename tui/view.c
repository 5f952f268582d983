#include "tui/view.h"

#include <string.h>

enum { MESSAGE_MARGIN = 2, USUAL_WIDTH = 80 };

View *view_new(const ViewType *type, const Model *model, void *state)
{
	View *view = g_new(View, 1);

	*view = (View){
		.type = type, .model = model, .outdated = true, .width = USUAL_WIDTH, .state = state
	};
	return view;
}

void view_free(View *view)
{
	if (!view)
		return;
	if (view->type->free_state)
		view->type->free_state(view->state);
	list_clear(&view->list);
	g_free(view);
}

void view_refresh(View *view)
{
	if (!view->outdated)
		return;
	view->outdated = false;
	if (!list_set_rows(&view->list, view->type->rows(view)) && view->type->first_choice)
		view->list.selected = view->type->first_choice(view);
}

void view_set_width(View *view, int width)
{
	/* Text may be wrapped into rows. */
	view->outdated |= !view->type->lists_functions && view->width != width;
	view->width = width;
	view_refresh(view);
}

static void draw_emptiness(const View *view, Area area)
{
	const Model *model = view->model;
	const char *reason = model->summary->emptiness;

	if (!reason)
		reason = view->list.rows->cut ? "Every row is below --min-count or --min-percent."
		                              : "No samples here.";
	g_autofree char *message = g_strconcat(
	    reason, model->profile->samples->len ? " Press w to change the metric." : "", NULL);
	g_auto(GStrv) lines = draw_wrap(message, area.width - 2 * MESSAGE_MARGIN);
	for (int i = 0; lines[i] && i + 1 < area.height; i++)
		draw_text(area.y + i + 1, MESSAGE_MARGIN, area.width, STYLE_PLAIN, lines[i]);
}

static char *label_row(const Row *row, int width, const void *data)
{
	const View *view = data;

	return view->type->label(view, row, width);
}

void view_draw(View *view, Area area)
{
	const ViewType *type = view->type;
	ListLayout layout = { &view->model->cells, type->columns, type->label_heading,
		                  label_row,           view,          type->blank_zeros };

	if (type->caption && area.height > 2) {
		g_autofree char *caption = type->caption(view);
		draw_text(area.y++, 1, area.width, STYLE_STRONG, caption);
		area.height--;
	}
	if (list_length(&view->list) > 0)
		list_draw(&view->list, area, &layout);
	else
		draw_emptiness(view, area);
}

bool view_text_matches(const char *text, const char *query)
{
	for (const char *at = query; *at; at++)
		if (g_ascii_isupper(*at))
			return strstr(text, query);
	return strcasestr(text, query);
}

bool view_function_matches(const Model *model, uint32_t function, const char *query)
{
	return view_text_matches(names_get(model->names, function), query) ||
	       view_text_matches(profile_function(model->profile, function)->name, query);
}

static bool row_matches(const View *view, const Row *row, const char *query)
{
	if (view->type->lists_functions)
		return view_function_matches(view->model, row->function, query);
	g_autofree char *label = view->type->label(view, row, WHOLE_LABEL);
	return view_text_matches(label, query);
}

bool view_find(View *view, const char *query, int64_t first, int step)
{
	int64_t length = list_length(&view->list);

	for (int64_t i = 0; i < length; i++) {
		int64_t at = (first + i * step + 2 * length) % length;
		if (row_matches(view, rows_at(view->list.rows, at), query)) {
			list_choose(&view->list, at);
			return true;
		}
	}
	return false;
}

View *view_open_source(const View *view)
{
	return source_view_new(view->model, list_selected(&view->list)->function);
}
