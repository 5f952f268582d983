#include "tui/widgets/zoom.h"

#include "text/text.h"

Zoom zoom_init(void)
{
	return (Zoom){ .path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		           .lengths = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
}

void zoom_clear(Zoom *zoom)
{
	g_array_unref(zoom->path);
	g_array_unref(zoom->lengths);
	calltree_free(zoom->tree);
}

static void zoom_reset(Zoom *zoom)
{
	g_array_set_size(zoom->path, 0);
	g_array_set_size(zoom->lengths, 0);
}

uint32_t zoom_top(Zoom *zoom, const View *view)
{
	if (zoom->serial != view_analysis(view)->serial) {
		calltree_free(zoom->tree);
		zoom->tree = calltree_new(view_selection(view), zoom->shape);
		zoom->serial = view_analysis(view)->serial;
	}
	uint32_t top = calltree_descend(zoom->tree, zoom->path);
	if (top == CALLTREE_ROOT) /* a filter may have taken the call away */
		zoom_reset(zoom);
	return top;
}

GArray *zoom_path_to_selection(const Zoom *zoom, const List *list)
{
	uint32_t top = MAX(zoom->path->len, 1) - 1, left = list_selected(list)->depth + 1;
	GArray *path = g_array_set_size(g_array_copy(zoom->path), top + left);

	for (uint32_t at = list->selected; left-- > 0; at = list_parent(list, at))
		g_array_index(path, uint32_t, top + left) = rows_at(list->rows, at)->function;
	return path;
}

static void zoom_in(Zoom *zoom, const List *list)
{
	GArray *path = zoom_path_to_selection(zoom, list);

	if (path->len > zoom->path->len)
		g_array_append_vals(zoom->lengths, &zoom->path->len, 1);
	g_array_unref(zoom->path);
	zoom->path = path;
}

bool zoom_handle(Zoom *zoom, View *view, Action action)
{
	GArray *lengths = zoom->lengths;

	if (action == ACTION_VARY || action == ACTION_RECURSION) {
		bool *aspect = action == ACTION_VARY ? &zoom->shape.bottom_up : &zoom->shape.no_recursion;
		*aspect = !*aspect;
		zoom->serial = 0;
		zoom_reset(zoom);
		view_reset_selection(view);
		return true;
	}
	if (action == ACTION_ZOOM && list_selected(&view->list)) {
		zoom_in(zoom, &view->list);
	} else if (action == ACTION_BACK && lengths->len > 0) {
		g_array_set_size(zoom->path, g_array_index(lengths, uint32_t, lengths->len - 1));
		g_array_set_size(lengths, lengths->len - 1);
	} else {
		return false;
	}
	view->list.chosen = view->outdated = true;
	return true;
}

char *zoom_caption(const Zoom *zoom, const View *view)
{
	const char *arrow = zoom->shape.bottom_up ? " < " : " > ";
	g_autoptr(GString) path = g_string_new(NULL);
	GString *text = g_string_new(zoom->shape.bottom_up ? "Bottom-up" : "Top-down");

	if (zoom->shape.no_recursion)
		g_string_append(text, ", recursion collapsed");
	for (uint32_t i = 0; i < zoom->path->len; i++)
		g_string_append_printf(
		    path, "%s%s", i ? arrow : "",
		    names_get(view->model->names, g_array_index(zoom->path, uint32_t, i)));
	if (path->len > 0) {
		g_string_append(text, ", zoomed (Esc leaves): ");
		g_autofree char *end = draw_fit_end(path->str, view->width - 1 - text_width(text->str));
		g_string_append(text, end);
	}
	return g_string_free(text, FALSE);
}
