#include "tui/widgets/view.h"

#include "profile/contents.h"

enum { MESSAGE_MARGIN = 2, USUAL_WIDTH = 80, WHEEL_ROWS = 3, SCROLL_STEP = 16, SCROLL_MOST = 2000 };

static Rows *no_rows(View *view G_GNUC_UNUSED)
{
	return rows_new();
}

View *view_new(const ViewType *type, BrowserModel *model, const Row *subject)
{
	static const ViewType placeholder = { .rows = no_rows };
	bool lacks_order = type->without_time_order && !profile_has(model->profile, HAS_TIME_ORDER);
	View *view = g_new(View, 1);

	*view = (View){ .type = lacks_order ? &placeholder : type,
		            .model = model,
		            .subject = subject ? *subject : (Row){ .kind = ROW_OTHER },
		            .text = g_ptr_array_new_with_free_func(g_free),
		            .if_empty = lacks_order ? type->without_time_order : type->if_empty,
		            .metric = type->shows_waits ? METRIC_WAIT : METRIC_OF_MODEL,
		            .order.column = type->sorted_by,
		            .outdated = true,
		            .width = USUAL_WIDTH };
	for (size_t i = 0; i < VIEW_PANES_MAX && view->type->panes[i]; i++)
		view->panes[view->pane_count++] = view_new(view->type->panes[i], model, subject);
	if (view->pane_count == 0)
		view->panes[view->pane_count++] = view;
	view_set_metric(view, view->metric);
	if (view->type->new_state)
		view->state = view->type->new_state(view);
	return view;
}

void view_free(View *view)
{
	if (!view)
		return;
	for (uint32_t i = 0; i < view->pane_count; i++)
		if (view->panes[i] != view)
			view_free(view->panes[i]);
	if (view->type->free_state)
		view->type->free_state(view->state);
	rows_free(view->list.rows);
	g_ptr_array_unref(view->text);
	g_free(view);
}

View *view_focus(View *view)
{
	return view->panes[view->focus];
}

Metric view_metric(const View *view)
{
	return view->metric == METRIC_OF_MODEL ? view->model->filter.metric : view->metric;
}

void view_set_metric(View *view, Metric metric)
{
	if (!view->type->shows_waits)
		view->metric = metric;
	for (uint32_t i = 0; i < view->pane_count; i++)
		if (!view->panes[i]->type->shows_waits)
			view->panes[i]->metric = view->metric;
}

const Analysis *view_analysis(const View *view)
{
	return view->type->analysis ? view->type->analysis(view)
	                            : model_analysis(view->model, view_metric(view));
}

bool view_shows_counts(const View *view)
{
	ListLayout layout = view_layout(view);
	bool shows = column_info(view->order.column)->from_probes ||
	             (view->type->shows_counts && list_length(&view->list) > 0);

	for (const ListColumn *column = layout.columns; column->id; column++)
		shows |= column_info(column->id)->from_probes &&
		         column_applies(view_selection(view), column->id);
	for (uint32_t i = 0; i < view->pane_count; i++)
		shows |= view->panes[i] != view && view_shows_counts(view->panes[i]);
	return shows;
}

Rows *view_table(View *view)
{
	return rows_sort(view->type->table(view_selection(view)), view_cells(view), view->order);
}

void view_refresh(View *view)
{
	uint64_t serial = model_analysis(view->model, view_metric(view))->serial;
	if (!view->outdated && view->serial == serial)
		return;
	view->outdated = false;
	view->serial = serial;
	Rows *rows = view->type->rows ? view->type->rows(view) : view_table(view);

	if (!list_set_rows(&view->list, rows) && view->type->default_row &&
	    list_length(&view->list) > 0)
		view->list.selected = view->type->default_row(view);
}

bool view_has_caption(const View *view)
{
	return view->type->caption && view->area.height > (view->type->arrange ? 4 : 1);
}

Rect view_draw_caption(const View *view)
{
	g_autofree char *caption = view_has_caption(view) ? view->type->caption(view) : NULL;
	Rect area = view->area;

	if (caption)
		draw_text(rect_take_top(&area, 1).y, area.x + 1, area.width - 1, STYLE_STRONG, caption);
	return area;
}

void view_place(View *view, Rect area)
{
	view->area = area;
	view->outdated |= view->type->depends_on_width && view->width != area.width;
	view->width = area.width;
	view_refresh(view);
}

static void draw_empty_message(const View *view, Rect area)
{
	const BrowserModel *model = view->model;
	const char *reason = view_analysis(view)->summary->emptiness;

	if (!reason)
		reason = view->list.rows->cut ? "Every row is below --min-count or --min-percent."
		                              : "No samples here.";
	g_autofree char *message = g_strconcat(
	    reason, model->profile->samples->len ? " Press w to change the metric." : "", NULL);
	g_auto(GStrv) lines =
	    draw_wrap(view->if_empty ? view->if_empty : message, area.width - 2 * MESSAGE_MARGIN);

	rect_take_top(&area, !view->if_empty && area.height > (int)g_strv_length(lines));
	for (int i = 0; lines[i] && i < area.height; i++)
		draw_text(area.y + i, area.x + MESSAGE_MARGIN, area.width - MESSAGE_MARGIN, STYLE_PLAIN,
		          lines[i]);
}

static char *scrolled_label(const Row *row, int width, const void *data)
{
	const View *view = data;
	g_autofree char *label = view->type->label(view, row, width);

	return g_strdup(draw_skip(label, view->scroll));
}

ListLayout view_layout(const View *view)
{
	const ViewType *type = view->type;
	bool has_amounts =
	    type->amount_columns && !metrics[view_metric(view)].source->has_sample_counts;
	ListLayout layout = { .cells = view_cells(view),
		                  .label_heading = type->label_heading,
		                  .label_column = type->label_column,
		                  .order = view->order,
		                  .label = scrolled_label,
		                  .label_style = type->label_style,
		                  .data = view,
		                  .blank_zeros = type->blank_zeros,
		                  .shows_selection = !view->unfocused };
	ListColumn *next = layout.columns;

	for (const ListColumn *listed = has_amounts ? type->amount_columns : type->columns; listed->id;
	     listed++) {
		ColumnId ids[COLUMN_EXPANDED_MAX];
		for (size_t i = 0, count = column_expand(listed->id, ids); i < count; i++)
			*next++ = (ListColumn){ ids[i], listed->screen_width };
	}
	return layout;
}

void view_draw_list(View *view, Rect area)
{
	ListLayout layout = view_layout(view);

	list_draw(&view->list, area, &layout);
}

void view_draw(View *view)
{
	const ViewType *type = view->type;
	Rect area = view_draw_caption(view);

	view->list.body = (Rect){ 0 };
	if (list_length(&view->list) == 0)
		draw_empty_message(view, area);
	else if (area.height > 0)
		(type->draw ? type->draw : view_draw_list)(view, area);
}

void view_reset_selection(View *view)
{
	view->list.chosen = false;
	view->outdated = true;
}

FoldResult view_fold(View *view, Action action)
{
	List *list = &view->list;
	const Row *row = list_selected(list);

	if (!row || (action != ACTION_LEFT && action != ACTION_RIGHT && action != ACTION_TOGGLE))
		return (FoldResult){ .handled = false };
	if (row->fold == FOLD_OPEN && action == ACTION_RIGHT) {
		list_choose(list, list->selected + 1);
	} else if (row->fold != FOLD_OPEN && action == ACTION_LEFT) {
		list_choose(list, list_parent(list, list->selected));
	} else if (row->fold != FOLD_NONE) {
		list->chosen = view->outdated = true;
		return (FoldResult){ true, row };
	}
	return (FoldResult){ .handled = true };
}

bool view_handle_narrowing(View *view, Action action)
{
	const Row *row = list_selected(&view->list);

	if (action != ACTION_ZOOM || !row)
		return false;
	model_narrow_to_row(view->model, row);
	view->list.chosen = true;
	return true;
}

/* The selection stays at the top unless the user has chosen a row. */
static void sort_by(View *view, ColumnId column, bool reverse)
{
	view->order = (SortOrder){ column ? column : view->type->label_column, reverse };
	view->outdated = true;
}

/* Whether sorting by `next` would leave the rows in the order of `column`. */
static bool restates(ColumnId next, ColumnId column)
{
	return column_info(next)->type == CELL_MARGIN ||
	       (column == COLUMN_SELF_PCT && next == COLUMN_SELF) ||
	       (column == COLUMN_TOTAL_PCT && next == COLUMN_TOTAL);
}

static void sort_by_next(View *view)
{
	const ColumnPlace *first = view->list.places, *place = first;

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

bool view_handle_list(View *view, Action action)
{
	if (action == ACTION_VARY && view->type->varied) {
		view->type = view->type->varied;
		view_reset_selection(view);
		return true;
	}
	return handle_sorting(view, action) || handle_scrolling(view, action) ||
	       list_move(&view->list, action);
}

static void click_heading(View *view, MouseEvent mouse)
{
	const ColumnPlace *heading = list_heading_at(&view->list, mouse.x, mouse.y);

	if (heading && view->order.column) {
		ColumnId column = heading->id ? heading->id : view->type->label_column;
		sort_by(view, column, column == view->order.column && !view->order.reverse);
	}
}

bool view_handle_mouse(View *view, MouseEvent mouse)
{
	if (list_length(&view->list) == 0)
		return false;
	uint32_t before = view->list.selected;
	int64_t row = view->type->row_at ? view->type->row_at(view, mouse.x, mouse.y)
	                                 : list_row_at(&view->list, mouse.x, mouse.y);

	if (mouse.kind == MOUSE_PRESS && row >= 0)
		list_choose(&view->list, row);
	if (view->type->handle_mouse && view->type->handle_mouse(view, mouse))
		return false;
	if (mouse.kind == MOUSE_WHEEL_UP || mouse.kind == MOUSE_WHEEL_DOWN)
		list_scroll(&view->list, mouse.kind == MOUSE_WHEEL_UP ? -WHEEL_ROWS : WHEEL_ROWS);
	else if (mouse.kind == MOUSE_PRESS)
		click_heading(view, mouse);
	return mouse.kind == MOUSE_PRESS && row == before;
}
