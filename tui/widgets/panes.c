#include "tui/widgets/panes.h"

enum { EMPTINESS_LINES = 4 };

View *panes_new(const ViewType *type, Model *model, ...)
{
	View *view = view_new(type, model, NULL);
	va_list panes;

	va_start(panes, model);
	for (View *pane; (pane = va_arg(panes, View *));)
		g_ptr_array_add(view->panes, pane);
	va_end(panes);
	return view_set_metric(view, view->metric);
}

static void give_focus(View *view, uint32_t index)
{
	view->focus = index;
	for (uint32_t i = 0; i < view->panes->len; i++)
		pane_at(view, i)->unfocused = i != index;
}

void panes_set_focus(View *view, uint32_t index)
{
	give_focus(view, index);
	view->steered = true;
}

int pane_height(View *pane, int width)
{
	const ViewType *type = pane->type;

	view_place(pane, (Area){ .width = width });
	int rows =
	    (int)MIN(list_length(&pane->list), type->is_excerpt ? EXCERPT_ROWS_MOST : G_MAXINT16);
	if (rows == 0)
		return !type->if_empty ? EMPTINESS_LINES : *type->if_empty != '\0';
	return rows + (type->label_heading != NULL) + (type->caption != NULL);
}

void panes_stack(View *view, Area area, uint32_t first, uint32_t count)
{
	g_autofree int *wanted = g_new0(int, count);
	g_autofree int *given = g_new0(int, count);
	int left = area.height, gaps = -1;

	for (uint32_t i = 0; i < count; i++) {
		wanted[i] = pane_height(pane_at(view, first + i), area.width);
		gaps += wanted[i] > 0;
	}
	for (int line = 0; line < area.height; line++)
		for (uint32_t i = 0; i < count && left > 0; i++)
			if (given[i] < wanted[i]) {
				given[i]++;
				left--;
			}
	for (uint32_t i = 0; i < count; i++) {
		pane_at(view, first + i)->area =
		    area_take_top(&area, i + 1 < count ? given[i] : area.height);
		area_take_top(&area, given[i] > 0 && left >= gaps);
	}
}

void panes_stack_all(View *view, Area area)
{
	panes_stack(view, area, 0, view->panes->len);
}

/* Gives the focus to the next pane with rows, by `step`. False if there is none that way. */
static bool focus_next(View *view, int step, bool wrap)
{
	int64_t count = view->panes->len;

	for (int64_t at = (int64_t)view->focus + step, left = count - 1; left > 0; at += step, left--) {
		uint32_t index = (uint32_t)((at + count) % count);
		if (index != at && !wrap)
			return false;
		if (list_length(&pane_at(view, index)->list) > 0) {
			panes_set_focus(view, index);
			return true;
		}
	}
	return false;
}

void panes_refresh(View *view)
{
	for (uint32_t i = 0; i < view->panes->len; i++)
		view_refresh(pane_at(view, i));
	bool steered = view->steered;
	give_focus(view, steered ? view->focus : view->home);
	if (list_length(&view_focus(view)->list) == 0)
		focus_next(view, 1, true);
	view->steered = steered;
}

void panes_place(View *view, Area area)
{
	view->type->arrange(view, area);
	for (uint32_t i = 0; i < view->panes->len; i++)
		view_place(pane_at(view, i), pane_at(view, i)->area);
}

/* The last row that a step down comes to. */
static uint32_t last_row(const View *pane)
{
	const List *list = &pane->list;
	uint32_t end = pane->type->is_excerpt ? list->top + MAX(list->page, 1) : G_MAXUINT32;

	return MAX(MIN(end, list_length(list)), 1) - 1;
}

bool panes_move(View *view, Action action)
{
	const View *pane = view_focus(view);

	if (action == ACTION_NEXT_PANE)
		return focus_next(view, 1, true);
	if (action == ACTION_UP && pane->list.selected == 0 && focus_next(view, -1, false)) {
		list_choose(&view_focus(view)->list, last_row(view_focus(view)));
		return true;
	}
	if (action == ACTION_DOWN && pane->list.selected >= last_row(pane) &&
	    focus_next(view, 1, false)) {
		list_choose(&view_focus(view)->list, 0);
		return true;
	}
	return false;
}

View *panes_focus_at(View *view, int x, int y)
{
	for (uint32_t i = 0; i < view->panes->len; i++) {
		if (area_contains(pane_at(view, i)->area, x, y) && list_length(&pane_at(view, i)->list)) {
			panes_set_focus(view, i);
			return pane_at(view, i);
		}
	}
	return NULL;
}
