#include "tui/input.h"

#include <sys/stat.h>

#include "tui/filtering.h"
#include "tui/model/row_place.h"
#include "tui/terminal/editor.h"
#include "tui/views/views.h"
#include "tui/widgets/panes.h"

static void show_tab(Screen *screen, uint32_t tab)
{
	if (tab >= screen->tabs->len)
		return;
	g_ptr_array_set_size(screen->opened, 0);
	screen->tab = tab;
}

/* The row is chosen, so that it is still selected on coming back. What is opened from a view with
 * a metric of its own, such as Waits, shows that metric too. */
static void open_view(Screen *screen, View *from, View *next)
{
	if (!next)
		return;
	list_choose(&from->list, from->list.selected);
	if (next->metric == METRIC_OF_MODEL)
		view_set_metric(next, from->metric);
	g_ptr_array_add(screen->opened, next);
}

static View *follow_link(View *view, const Row *row)
{
	Link link = view->type->link ? view->type->link(view, row) : (Link){ .row = *row };

	return catalog_open(view->model, &link);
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

/* Whether this machine's file of that path is another than the recorded one, as a container's or a
 * server's can be. One that was changed since is taken for an edit. */
static bool is_other_file(const BrowserModel *model, const ProfileFile *file, const char *path)
{
	g_autofree char *mapped = source_map_apply_to_file(model->filter.source_map, file);
	struct stat local;
	if (mapped || !file->text || stat(path, &local) != 0 ||
	    local.st_mtime >= model->profile->counters.started_us / G_USEC_PER_SEC)
		return false;
	g_autofree char *text = NULL;
	gsize size = g_bytes_get_size(file->text);

	return (gsize)local.st_size != size || !g_file_get_contents(path, &text, &size, NULL) ||
	       size != g_bytes_get_size(file->text) ||
	       memcmp(text, g_bytes_get_data(file->text, NULL), size) != 0;
}

static void open_editor(Screen *screen, const View *view, const Row *row)
{
	const ProfileFile *file = profile_file(screen->model.profile, row->file);
	g_autofree char *path = source_map_show(screen->model.filter.source_map, file);
	g_autoptr(GError) error = NULL;

	if (row->file == NO_FILE) {
		screen_say(screen, "This row has no source file.");
	} else if (*path != '/' || g_str_has_prefix(path, "/proc/")) {
		/* Such a path would start from our own directory. */
		screen_say(screen, "Its directory is not known (try --source-map): %s", path);
	} else if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
	           is_other_file(&screen->model, file, path)) {
		screen_say(screen, "Not on this machine (try --source-map): %s", path);
	} else {
		terminal_release(screen->terminal);
		screen->editor = editor_start(path, row_hottest_line(view_selection(view), row), &error);
		if (error)
			screen_say(screen, "%s", error->message);
	}
}

/* False if the action is not about the selected row. */
static bool handle_row(Screen *screen, View *view, Action action)
{
	const Row *row = list_selected(&view->list);
	BrowserModel *model = &screen->model;

	if (action != ACTION_OPEN && action != ACTION_EDIT && action != ACTION_ANNOTATE &&
	    action != ACTION_DETAILS)
		return false;
	if (!row || (model->comparison && !row_has_function(row)))
		return true;
	if (row->kind == ROW_PROBE)
		screen_say(screen, "The profile has only the name of this one.");
	else if (action == ACTION_OPEN)
		open_view(screen, view, follow_link(view, row));
	else if (action == ACTION_EDIT)
		open_editor(screen, view, row);
	else if (!row_has_function(row))
		screen_say(screen, "Select a function first.");
	else if (action == ACTION_ANNOTATE)
		open_view(screen, view, view_new(&assembly_view, model, row));
	else
		open_view(screen, view, view_new(&details_view, model, row));
	return true;
}

static void handle_action(Screen *screen, View *view, Action action, KeyEvent key)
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
		g_ptr_array_add(screen->opened, view_new(&threads_view, &screen->model, NULL));
		break;
	case ACTION_REPAINT:
		terminal_release(screen->terminal);
		break;
	case ACTION_HELP:
		g_ptr_array_add(screen->opened, view_new(&help_view, &screen->model, NULL));
		break;
	case ACTION_QUIT:
		screen->done = true;
		break;
	default:
		if (!handle_row(screen, view_focus(view), action))
			filtering_handle(screen, view, action);
	}
}

/* The key that opened a view closes it again, and q closes the help. */
static Action interpret(const View *view, KeyEvent key)
{
	Action action = key_action(key);
	bool is_help = view->type == &help_view;

	if ((is_help && action == ACTION_QUIT) || (action && action == view->type->opened_by))
		return ACTION_BACK;
	return action;
}

/* False unless a prompt takes the key as text. */
static bool handle_typing(Screen *screen, View *view, KeyEvent key)
{
	if (screen->filters.label) {
		filtering_handle_typing(screen, key);
		return true;
	}
	if (screen->search.prompt.label)
		return search_type(&screen->search, view, key);
	return view->type->handle_typing && view->type->handle_typing(view, key);
}

static Action handle_mouse(Screen *screen, View *view, MouseEvent mouse)
{
	for (uint32_t tab = 0; tab < screen->tabs->len && mouse.kind == MOUSE_PRESS; tab++) {
		if (rect_contains(screen_tab(screen, tab)->title, mouse.x, mouse.y)) {
			show_tab(screen, tab);
			return ACTION_NONE;
		}
	}
	return panes_handle_mouse(view, mouse) ? ACTION_OPEN : ACTION_NONE;
}

void input_handle_key(Screen *screen, KeyEvent key)
{
	View *view = screen_view(screen);

	if (key_is_resize(key))
		return;
	g_clear_pointer(&screen->message, g_free);
	if (handle_typing(screen, view, key))
		return;
	screen->search.failed = false;
	Action action = key.mouse.kind ? handle_mouse(screen, view, key.mouse) : interpret(view, key);
	if (!action)
		return;
	if (screen->model.comparison && !action_suits_comparison(action))
		screen_say(screen, "That key is not for comparisons; filters go on the command line.");
	else if (!panes_handle(view, action))
		handle_action(screen, view, action, key);
	else if (view->closing)
		go_back(screen);
}
