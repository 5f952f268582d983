#include "tui/widgets/panes.h"

enum { EMPTY_MESSAGE_LINES = 4 };

static void give_focus(View *view, uint32_t index)
{
	view->focus = index;
	for (uint32_t i = 0; i < view->pane_count; i++)
		view->panes[i]->unfocused = i != index;
}

void panes_set_focus(View *view, uint32_t index)
{
	give_focus(view, index);
	view->focus_chosen = true;
}

int pane_height(View *pane, int width)
{
	const ViewType *type = pane->type;

	view_place(pane, (Rect){ .width = width });
	int rows =
	    (int)MIN(list_length(&pane->list), type->is_excerpt ? EXCERPT_ROWS_MOST : G_MAXINT16);
	if (rows == 0)
		return !pane->if_empty ? EMPTY_MESSAGE_LINES : *pane->if_empty != '\0';
	return rows + (type->label_heading != NULL) + (type->caption != NULL);
}

void panes_stack(View *view, Rect area, uint32_t first, uint32_t count)
{
	g_autofree int *wanted = g_new0(int, count);
	g_autofree int *given = g_new0(int, count);
	int left = area.height, gaps = -1;

	for (uint32_t i = 0; i < count; i++) {
		wanted[i] = pane_height(view->panes[first + i], area.width);
		gaps += wanted[i] > 0;
	}
	for (int line = 0; line < area.height; line++)
		for (uint32_t i = 0; i < count && left > 0; i++)
			if (given[i] < wanted[i]) {
				given[i]++;
				left--;
			}
	for (uint32_t i = 0; i < count; i++) {
		view->panes[first + i]->area = rect_take_top(&area, i + 1 < count ? given[i] : area.height);
		rect_take_top(&area, given[i] > 0 && left >= gaps);
	}
}

void panes_stack_all(View *view, Rect area)
{
	panes_stack(view, area, 0, view->pane_count);
}

/* Gives the focus to the next pane with rows, by `step`. False if there is none that way. */
static bool focus_next(View *view, int step, bool wrap)
{
	int64_t count = view->pane_count;

	for (int64_t at = (int64_t)view->focus + step, left = count - 1; left > 0; at += step, left--) {
		uint32_t index = (uint32_t)((at + count) % count);
		if (index != at && !wrap)
			return false;
		if (list_length(&view->panes[index]->list) > 0) {
			panes_set_focus(view, index);
			return true;
		}
	}
	return false;
}

void panes_refresh(View *view)
{
	for (uint32_t i = 0; i < view->pane_count; i++)
		view_refresh(view->panes[i]);
	bool chosen = view->focus_chosen;
	give_focus(view, chosen ? view->focus : view->type->default_pane);
	if (list_length(&view_focus(view)->list) == 0)
		focus_next(view, 1, true);
	view->focus_chosen = chosen;
}

void panes_place(View *view, Rect area)
{
	view->area = area;
	if (view->type->arrange) {
		view->width = area.width;
		panes_refresh(view);
		rect_take_top(&area, view_has_caption(view));
		view->type->arrange(view, area);
	}
	for (uint32_t i = 0; i < view->pane_count; i++)
		view_place(view->panes[i], view->panes[i]->area);
}

void panes_draw(View *view)
{
	if (view->type->arrange)
		view_draw_caption(view);
	for (uint32_t i = 0; i < view->pane_count; i++)
		view_draw(view->panes[i]);
}

/* The row from which Down leaves the pane. In an excerpt, that is the last row on screen. */
static uint32_t last_row(const View *pane)
{
	const List *list = &pane->list;
	uint32_t end = pane->type->is_excerpt ? list->top + MAX(list->page, 1) : G_MAXUINT32;

	return MAX(MIN(end, list_length(list)), 1) - 1;
}

/* False unless the action moves the selection to another pane. */
static bool move_between_panes(View *view, Action action)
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

bool panes_handle(View *view, Action action)
{
	View *pane = view_focus(view);

	return (pane->type->handle && pane->type->handle(pane, action)) ||
	       move_between_panes(view, action) || view_handle_list(pane, action);
}

bool panes_handle_mouse(View *view, MouseEvent mouse)
{
	const View *had_focus = view_focus(view);

	if (had_focus == view)
		return view_handle_mouse(view, mouse);
	for (uint32_t i = 0; i < view->pane_count; i++) {
		View *pane = view->panes[i];
		if (rect_contains(pane->area, mouse.x, mouse.y) && list_length(&pane->list) > 0) {
			panes_set_focus(view, i);
			return view_handle_mouse(pane, mouse) && pane == had_focus;
		}
	}
	return false;
}
