#include "tui/search.h"

enum { QUERY_BYTES_MAX = 200, CONTROL_U = 0x15 };

static void reveal(const Search *search, View *view)
{
	if (view->type->reveal)
		view->type->reveal(view, search->query->str);
	view_refresh(view);
}

void search_begin(Search *search, View *view)
{
	const Row *row = list_selected(&view->list);

	g_string_truncate(search->query, 0);
	search->typing = true;
	search->origin = row ? row->key : 0;
}

/* Always from the origin, so that erasing a character undoes its effect. */
static void find_first(Search *search, View *view)
{
	list_choose_key(&view->list, search->origin);
	reveal(search, view);
	search->failed =
	    search->query->len > 0 && !view_find(view, search->query->str, view->list.selected, 1);
}

bool search_type(Search *search, View *view, Key key)
{
	GString *query = search->query;
	Request request = key_request(key);

	if (request == REQUEST_BACK || (key_erases(key) && query->len == 0)) {
		search->typing = false;
		g_string_truncate(query, 0);
	} else if (key_erases(key)) {
		g_string_truncate(query, (size_t)(g_utf8_prev_char(query->str + query->len) - query->str));
	} else if (!key.special && key.code == CONTROL_U) {
		g_string_truncate(query, 0);
	} else if (key.special || !g_unichar_isprint(key.code)) {
		search->typing = false;
		return request == REQUEST_OPEN;
	} else if (query->len < QUERY_BYTES_MAX) {
		g_string_append_unichar(query, key.code);
	}
	find_first(search, view);
	return true;
}

void search_again(Search *search, View *view, int step)
{
	if (search->query->len == 0)
		return;
	list_choose(&view->list, view->list.selected);
	reveal(search, view);
	search->failed =
	    !view_find(view, search->query->str, (int64_t)view->list.selected + step, step);
}
