#include "tui/widgets/view.h"

#include "tui/widgets/panes.h"

enum { MESSAGE_MARGIN = 2, USUAL_WIDTH = 80, WHEEL_ROWS = 3, SCROLL_STEP = 16, SCROLL_MOST = 2000 };

View *view_new(const ViewType *type, Model *model, void *state)
{
	View *view = g_new(View, 1);

	*view = (View){ .type = type,
		            .model = model,
		            .outdated = true,
		            .width = USUAL_WIDTH,
		            .state = state,
		            .metric = type->shows_waits ? METRIC_WAIT : METRIC_OF_MODEL };
	if (type->arrange)
		view->panes = g_ptr_array_new_with_free_func((GDestroyNotify)view_free);
	return view;
}

void view_free(View *view)
{
	if (!view)
		return;
	g_clear_pointer(&view->panes, g_ptr_array_unref);
	if (view->type->free_state)
		view->type->free_state(view->state);
	list_clear(&view->list);
	g_free(view);
}

View *view_focus(View *view)
{
	return view->panes ? view->panes->pdata[view->focus] : view;
}

Metric view_metric(const View *view)
{
	return view->metric == METRIC_OF_MODEL ? view->model->filter.metric : view->metric;
}

View *view_set_metric(View *view, Metric metric)
{
	if (!view->type->shows_waits)
		view->metric = metric;
	for (uint32_t i = 0; view->panes && i < view->panes->len; i++)
		view_set_metric(pane_at(view, i), view->metric);
	return view;
}

const Analysis *view_analysis(const View *view)
{
	return view->type->analysis ? view->type->analysis(view)
	                            : model_analysis(view->model, view_metric(view));
}

bool view_shows_counts(const View *view)
{
	bool shows = columns[view->order.column].needs != NEEDS_NOTHING ||
	             (view->type->shows_counts && list_length(&view->list) > 0);

	for (const ListColumn *column = view->type->columns; column->id; column++)
		shows |= columns[column->id].needs != NEEDS_NOTHING &&
		         column_applies(view_selection(view), column->id);
	for (uint32_t i = 0; view->panes && i < view->panes->len; i++)
		shows |= view_shows_counts(pane_at(view, i));
	return shows;
}

void view_refresh(View *view)
{
	if (view->panes) {
		panes_refresh(view);
		return;
	}
	uint64_t serial = model_analysis(view->model, view_metric(view))->serial;
	if (!view->outdated && view->serial == serial)
		return;
	view->outdated = false;
	view->serial = serial;
	if (!list_set_rows(&view->list, view->type->rows(view)) && view->type->first_choice &&
	    list_length(&view->list) > 0)
		view->list.selected = view->type->first_choice(view);
}

static bool has_caption(const View *view)
{
	return view->type->caption && view->area.height > (view->panes ? 4 : 1);
}

void view_place(View *view, Area area)
{
	view->area = area;
	view->outdated |= view->type->wraps && view->width != area.width;
	view->width = area.width;
	view_refresh(view);
	if (!view->panes)
		return;
	area_take_top(&area, has_caption(view));
	panes_place(view, area);
}

static void draw_emptiness(const View *view, Area area)
{
	const Model *model = view->model;
	const char *reason = view_analysis(view)->summary->emptiness;

	if (!reason)
		reason = view->list.rows->cut ? "Every row is below --min-count or --min-percent."
		                              : "No samples here.";
	g_autofree char *message = g_strconcat(
	    reason, model->profile->samples->len ? " Press w to change the metric." : "", NULL);
	g_auto(GStrv) lines = draw_wrap(view->type->if_empty ? view->type->if_empty : message,
	                                area.width - 2 * MESSAGE_MARGIN);

	area_take_top(&area, !view->type->if_empty && area.height > (int)g_strv_length(lines));
	for (int i = 0; lines[i] && i < area.height; i++)
		draw_text(area.y + i, area.x + MESSAGE_MARGIN, area.width - MESSAGE_MARGIN, STYLE_PLAIN,
		          lines[i]);
}

static char *label_row(const Row *row, int width, const void *data)
{
	const View *view = data;
	g_autofree char *label = view->type->label(view, row, width);

	return g_strdup(draw_skip(label, view->scroll));
}

ListLayout view_layout(const View *view)
{
	const ViewType *type = view->type;
	bool has_amounts = type->amount_columns && metrics[view_metric(view)].unit != UNIT_TIME;

	return (ListLayout){ .cells = view_cells(view),
		                 .columns = has_amounts ? type->amount_columns : type->columns,
		                 .label_heading = type->label_heading,
		                 .label_column = type->label_column,
		                 .order = view->order,
		                 .label = label_row,
		                 .label_style = type->label_style,
		                 .data = view,
		                 .blank_zeros = type->blank_zeros,
		                 .shows_selection = !view->unfocused };
}

void view_draw_list(View *view, Area area)
{
	ListLayout layout = view_layout(view);

	list_draw(&view->list, area, &layout);
}

void view_draw(View *view)
{
	const ViewType *type = view->type;
	Area area = view->area;

	g_autofree char *caption = has_caption(view) ? type->caption(view) : NULL;

	if (caption)
		draw_text(area_take_top(&area, 1).y, area.x + 1, area.width - 1, STYLE_STRONG, caption);
	if (view->panes) {
		for (uint32_t i = 0; i < view->panes->len; i++)
			view_draw(pane_at(view, i));
		return;
	}
	view->list.body = (Area){ 0 };
	if (list_length(&view->list) == 0)
		draw_emptiness(view, area);
	else if (area.height > 0)
		(type->draw ? type->draw : view_draw_list)(view, area);
}

void view_start_over(View *view)
{
	view->list.chosen = false;
	view->outdated = true;
}

Folding view_fold(View *view, Action action)
{
	List *list = &view->list;
	const Row *row = list_selected(list);

	if (!row || (action != ACTION_LEFT && action != ACTION_RIGHT && action != ACTION_TOGGLE))
		return (Folding){ .handled = false };
	if (row->fold == FOLD_OPEN && action == ACTION_RIGHT) {
		list_choose(list, list->selected + 1);
	} else if (row->fold != FOLD_OPEN && action == ACTION_LEFT) {
		list_choose(list, list_parent(list, list->selected));
	} else if (row->fold != FOLD_NONE) {
		list->chosen = view->outdated = true;
		return (Folding){ true, row };
	}
	return (Folding){ .handled = true };
}

/* The selection stays at the top unless the user has chosen a row. */
static void sort_by(View *view, ColumnId column, bool reverse)
{
	view->order = (SortOrder){ column ? column : view->type->label_column, reverse };
	view->outdated = true;
}

/* Whether sorting by `next` would leave the rows as `column` has them. */
static bool restates(ColumnId next, ColumnId column)
{
	return columns[next].type == CELL_MARGIN ||
	       (column == COLUMN_SELF_PCT && next == COLUMN_SELF) ||
	       (column == COLUMN_TOTAL_PCT && next == COLUMN_TOTAL);
}

static void sort_by_next(View *view)
{
	const Placement *first = view->list.places, *place = first;

	while (place->id && place->id != view->order.column)
		place++;
	place = place->id ? place + 1 : first;
	while (restates(place->id, view->order.column))
		place++;
	sort_by(view, place->id, false);
}

static bool handle_sorting(View *view, Action action)
{
	if (!view->order.column || (action != ACTION_SORT && action != ACTION_REVERSE))
		return false;
	if (action == ACTION_SORT)
		sort_by_next(view);
	else
		sort_by(view, view->order.column, !view->order.reverse);
	return true;
}

static bool handle_scrolling(View *view, Action action)
{
	if (!view->type->scrolls_sideways || (action != ACTION_LEFT && action != ACTION_RIGHT))
		return false;
	view->scroll += action == ACTION_LEFT ? -SCROLL_STEP : SCROLL_STEP;
	view->scroll = CLAMP(view->scroll, 0, SCROLL_MOST);
	return true;
}

bool view_handle(View *view, Action action)
{
	View *focus = view_focus(view);

	return (focus->type->handle && focus->type->handle(focus, action)) ||
	       (view->panes && view->type->handle && view->type->handle(view, action)) ||
	       (view->panes && panes_move(view, action)) || handle_sorting(focus, action) ||
	       handle_scrolling(focus, action) || list_move(&focus->list, action);
}

static void click_heading(View *view, Mouse mouse)
{
	const Placement *heading = list_heading_at(&view->list, mouse.x, mouse.y);

	if (heading && view->order.column) {
		ColumnId column = heading->id ? heading->id : view->type->label_column;
		sort_by(view, column, column == view->order.column && !view->order.reverse);
	}
}

bool view_point(View *view, Mouse mouse)
{
	const View *had_focus = view_focus(view);
	View *pane = view->panes ? panes_focus_at(view, mouse.x, mouse.y) : view;
	if (!pane || list_length(&pane->list) == 0)
		return false;
	uint32_t before = pane->list.selected;
	int64_t row = pane->type->row_at ? pane->type->row_at(pane, mouse.x, mouse.y)
	                                 : list_row_at(&pane->list, mouse.x, mouse.y);

	if (mouse.action == MOUSE_PRESS && row >= 0)
		list_choose(&pane->list, row);
	if (pane->type->point && pane->type->point(pane, mouse))
		return false;
	if (mouse.action == MOUSE_WHEEL_UP || mouse.action == MOUSE_WHEEL_DOWN)
		list_scroll(&pane->list, mouse.action == MOUSE_WHEEL_UP ? -WHEEL_ROWS : WHEEL_ROWS);
	else if (mouse.action == MOUSE_PRESS)
		click_heading(pane, mouse);
	return mouse.action == MOUSE_PRESS && row == before && pane == had_focus;
}
