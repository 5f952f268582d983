#include "tui/screen.h"

#include <string.h>

#include "text/text.h"
#include "tui/filtering.h"
#include "tui/views/views.h"

static View *(*const tab_makers[TABS_MAX])(Model *model) = {
	overview_view_new, flat_view_new,     tree_view_new,  flame_view_new,
	heat_view_new,     timeline_view_new, waits_view_new, output_view_new,
	calls_view_new,    frames_view_new,   heap_view_new,
};
static View *(*const comparison_tab_makers[TABS_MAX])(Model *model) = {
	changes_view_new,
	changed_tree_view_new,
	findings_view_new,
	changed_calls_view_new,
};

Screen screen_init(Model model, Terminal *terminal, FilterParser *parse)
{
	return (Screen){ .model = model,
		             .terminal = terminal,
		             .parse = parse,
		             .tabs = g_ptr_array_new_with_free_func((GDestroyNotify)view_free),
		             .opened = g_ptr_array_new_with_free_func((GDestroyNotify)view_free),
		             .search = { .prompt = { .text = g_string_new(NULL) } },
		             .filters = { .text = g_string_new(NULL) } };
}

void screen_clear(Screen *screen)
{
	g_ptr_array_unref(screen->opened);
	g_ptr_array_unref(screen->tabs);
	g_string_free(screen->search.prompt.text, TRUE);
	g_string_free(screen->filters.text, TRUE);
	g_free(screen->message);
	model_clear(&screen->model);
}

static void add_new_tabs(Screen *screen)
{
	for (size_t i = 0; i < TABS_MAX; i++) {
		View *(*make)(Model *) = (screen->model.comparison ? comparison_tab_makers : tab_makers)[i];
		View *tab = make && !screen->has_tab[i] ? make(&screen->model) : NULL;
		if (tab)
			g_ptr_array_add(screen->tabs, tab);
		screen->has_tab[i] |= tab != NULL;
	}
	if (screen->tab >= screen->tabs->len)
		screen->tab = 0;
}

void screen_fetch(Screen *screen)
{
	if (model_fetch(&screen->model)) {
		g_ptr_array_set_size(screen->opened, 0);
		g_ptr_array_set_size(screen->tabs, 0);
		memset(screen->has_tab, 0, sizeof screen->has_tab);
		screen->probing.waiting = false;
	}
	add_new_tabs(screen);
	g_autofree char *outcome = probing_outcome(&screen->probing, screen->model.profile);

	if (outcome)
		screen_say(screen, "%s", outcome);
}

View *screen_view(const Screen *screen)
{
	const GPtrArray *opened = screen->opened;
	View *view = opened->len ? opened->pdata[opened->len - 1] : screen->tabs->pdata[screen->tab];

	view_refresh(view);
	return view;
}

void screen_say(Screen *screen, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	g_free(screen->message);
	screen->message = text_printable(text);
}

static void show_tab(Screen *screen, uint32_t tab)
{
	if (tab >= screen->tabs->len)
		return;
	g_ptr_array_set_size(screen->opened, 0);
	screen->tab = tab;
}

/* The selection is pinned, so that it is where it was on coming back. What is opened from a view
 * with a metric of its own, such as that of waits, shows that metric too. */
static void open_view(Screen *screen, View *from, View *next)
{
	if (!next)
		return;
	list_choose(&from->list, from->list.selected);
	g_ptr_array_add(screen->opened,
	                next->metric == METRIC_OF_MODEL ? view_set_metric(next, from->metric) : next);
}

static void go_back(Screen *screen)
{
	if (screen->opened->len > 0)
		g_ptr_array_remove_index(screen->opened, screen->opened->len - 1);
	else if (screen->search.prompt.text->len > 0)
		search_end(&screen->search, screen_view(screen));
	else
		model_undo(&screen->model);
}

static void edit(Screen *screen, const View *view, const Row *row)
{
	g_autofree char *path = source_map_show(screen->model.filter.source_map,
	                                        profile_file(screen->model.profile, row->file)->path);
	g_autoptr(GError) error = NULL;

	if (row->file == NO_FILE) {
		screen_say(screen, "This row has no source file.");
	} else if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
		screen_say(screen, "Not on this machine (try --source-map): %s", path);
	} else {
		terminal_release(screen->terminal);
		screen->editor = editor_start(path, row_hottest_line(view, row), &error);
		if (error)
			screen_say(screen, "%s", error->message);
	}
}

/* False if the request is not about the selected row. */
static bool serve_row(Screen *screen, View *view, Action action)
{
	const Row *row = list_selected(&view->list);
	Model *model = &screen->model;

	if (action != ACTION_OPEN && action != ACTION_EDIT && action != ACTION_ANNOTATE &&
	    action != ACTION_DETAILS)
		return false;
	if (!row || (model->comparison && !row_has_function(row)))
		return true;
	if (row->kind == ROW_PROBE)
		screen_say(screen, "The profile has only the name of this one.");
	else if (action == ACTION_OPEN)
		open_view(screen, view, view->type->open ? view->type->open(view) : row_open(model, row));
	else if (action == ACTION_EDIT)
		edit(screen, view, row);
	else if (!row_has_function(row))
		screen_say(screen, "Select a function first.");
	else if (action == ACTION_ANNOTATE)
		open_view(screen, view, assembly_view_new(model, row_place(row)));
	else
		open_view(screen, view, details_view_new(model, row));
	return true;
}

static void toggle_probe(Screen *screen, View *view)
{
	const Row *row = list_selected(&view_focus(view)->list);
	g_autofree char *message = probing_toggle(&screen->probing, &screen->model, row);

	screen_say(screen, "%s", message);
}

static void serve(Screen *screen, View *view, Action action, Key key)
{
	uint32_t tab_count = screen->tabs->len;

	switch (action) {
	case ACTION_BACK:
		go_back(screen);
		break;
	case ACTION_NEXT_VIEW:
	case ACTION_PREVIOUS_VIEW:
		show_tab(screen,
		         (screen->tab + (action == ACTION_NEXT_VIEW ? 1 : tab_count - 1)) % tab_count);
		break;
	case ACTION_NUMBERED_VIEW:
		show_tab(screen, key.code - '1');
		break;
	case ACTION_SEARCH:
		search_begin(&screen->search, view);
		break;
	case ACTION_NEXT_MATCH:
	case ACTION_PREVIOUS_MATCH:
		search_again(&screen->search, view, action == ACTION_NEXT_MATCH ? 1 : -1);
		break;
	case ACTION_THREADS:
		g_ptr_array_add(screen->opened, threads_view_new(&screen->model));
		break;
	case ACTION_PROBE:
		toggle_probe(screen, view);
		break;
	case ACTION_REPAINT:
		terminal_release(screen->terminal);
		break;
	case ACTION_HELP:
		g_ptr_array_add(screen->opened, help_view_new(&screen->model));
		break;
	case ACTION_QUIT:
		screen->done = true;
		break;
	default:
		if (!serve_row(screen, view_focus(view), action))
			filtering_serve(screen, view, action);
	}
}

/* The key that opened a view closes it. */
static Action interpret(const View *view, Key key)
{
	Action action = key_action(key);
	bool is_help = view->type == &help_view_type;

	if ((is_help && action == ACTION_QUIT) || (action && action == view->type->opened_by))
		return ACTION_BACK;
	return action;
}

/* False if it is for the view. */
static bool take_typing(Screen *screen, View *view, Key key)
{
	if (screen->filters.label) {
		filtering_type(screen, key);
		return true;
	}
	if (screen->search.prompt.label)
		return search_type(&screen->search, view, key);
	return view->type->type && view->type->type(view, key);
}

static Action point(Screen *screen, View *view, Mouse mouse)
{
	for (uint32_t tab = 0; tab < screen->tabs->len && mouse.action == MOUSE_PRESS; tab++) {
		if (area_contains(screen->tab_areas[tab], mouse.x, mouse.y)) {
			show_tab(screen, tab);
			return ACTION_NONE;
		}
	}
	return view_point(view, mouse) ? ACTION_OPEN : ACTION_NONE;
}

void screen_press(Screen *screen, Key key)
{
	View *view = screen_view(screen);

	if (key_is_resize(key))
		return;
	g_clear_pointer(&screen->message, g_free);
	if (take_typing(screen, view, key))
		return;
	screen->search.failed = false;
	Action action = key.mouse.action ? point(screen, view, key.mouse) : interpret(view, key);
	if (!action)
		return;
	if (screen->model.comparison && !action_suits_comparison(action))
		screen_say(screen, "That key is not for comparisons; filters go on the command line.");
	else if (!view_handle(view, action))
		serve(screen, view, action, key);
	else if (view->closing)
		go_back(screen);
}
