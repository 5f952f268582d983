#include "tui/browser.h"

#include "tui/frame.h"

enum { SERVICE_MS = 50, REFRESH_US = 500000, KEYS_PER_DRAW = 16 };

/* Analysing a large live profile takes at most one part in this many of a CPU. */
enum { REFRESH_SHARE = 10 };

static View *(*const tab_makers[])(const Model *model) = { flat_view_new, tree_view_new };

#define TAB_COUNT G_N_ELEMENTS(tab_makers)

typedef struct {
	Control *control;
	Terminal *terminal;
	Model model;
	View *tabs[TAB_COUNT];
	size_t tab;
	GPtrArray *opened; /* views on top of the tab; Esc closes the last */
	Search search;
	int64_t refresh_at_us;
	bool must_draw, done;
} Browser;

static View *current_view(const Browser *browser)
{
	const GPtrArray *opened = browser->opened;
	View *view = opened->len ? opened->pdata[opened->len - 1] : browser->tabs[browser->tab];

	view_refresh(view);
	return view;
}

static void analyse(Browser *browser)
{
	model_analyse(&browser->model);
	for (size_t i = 0; i < TAB_COUNT; i++)
		browser->tabs[i]->outdated = true;
	for (uint32_t i = 0; i < browser->opened->len; i++)
		((View *)browser->opened->pdata[i])->outdated = true;
	browser->must_draw = true;
}

static void refresh_if_due(Browser *browser)
{
	Model *model = &browser->model;
	int64_t start_us = g_get_monotonic_time();

	if (model->profile && browser->control->phase(browser->control) == model->phase &&
	    (model->phase == PHASE_SAVED || start_us < browser->refresh_at_us))
		return;
	if (model_fetch(model, browser->control)) {
		g_ptr_array_set_size(browser->opened, 0);
		for (size_t i = 0; i < TAB_COUNT; i++) {
			view_free(browser->tabs[i]);
			browser->tabs[i] = tab_makers[i](model);
		}
	}
	analyse(browser);
	current_view(browser);
	int64_t taken_us = g_get_monotonic_time() - start_us;
	browser->refresh_at_us = start_us + MAX(REFRESH_US, REFRESH_SHARE * taken_us);
}

static void show_tab(Browser *browser, size_t tab)
{
	if (tab >= TAB_COUNT)
		return;
	g_ptr_array_set_size(browser->opened, 0);
	browser->tab = tab;
}

static void open_selected(Browser *browser, View *view)
{
	View *next = view->type->open && list_selected(&view->list) ? view->type->open(view) : NULL;

	if (!next)
		return;
	view->list.chosen = true;
	g_ptr_array_add(browser->opened, next);
}

static void go_back(Browser *browser)
{
	if (browser->opened->len > 0)
		g_ptr_array_remove_index(browser->opened, browser->opened->len - 1);
	else
		g_string_truncate(browser->search.query, 0);
}

static void open_details(Browser *browser, View *view)
{
	const Row *row = list_selected(&view->list);

	if (!row || view->type->is_prose)
		return;
	view->list.chosen = true;
	g_ptr_array_add(browser->opened, details_view_new(&browser->model, row));
}

static void serve_request(Browser *browser, View *view, Request request, Key key)
{
	switch (request) {
	case REQUEST_OPEN:
		open_selected(browser, view);
		break;
	case REQUEST_BACK:
		go_back(browser);
		break;
	case REQUEST_NEXT_VIEW:
		show_tab(browser, (browser->tab + 1) % TAB_COUNT);
		break;
	case REQUEST_PREVIOUS_VIEW:
		show_tab(browser, (browser->tab + TAB_COUNT - 1) % TAB_COUNT);
		break;
	case REQUEST_NUMBERED_VIEW:
		show_tab(browser, key.code - '1');
		break;
	case REQUEST_SEARCH:
		search_begin(&browser->search, view);
		break;
	case REQUEST_NEXT_MATCH:
	case REQUEST_PREVIOUS_MATCH:
		search_again(&browser->search, view, request == REQUEST_NEXT_MATCH ? 1 : -1);
		break;
	case REQUEST_METRIC:
		browser->model.filter.metric = (browser->model.filter.metric + 1) % METRIC_COUNT;
		analyse(browser);
		break;
	case REQUEST_MINE:
		browser->model.filter.mine = !browser->model.filter.mine;
		analyse(browser);
		break;
	case REQUEST_DETAILS:
		open_details(browser, view);
		break;
	case REQUEST_REPAINT:
		terminal_release(browser->terminal);
		break;
	case REQUEST_HELP:
		g_ptr_array_add(browser->opened, help_view_new(&browser->model));
		break;
	case REQUEST_QUIT:
		browser->done = true;
		break;
	default:
		list_move(&view->list, request);
	}
}

static void handle_key(Browser *browser, Key key)
{
	View *view = current_view(browser);
	Request request = key_request(key);

	browser->must_draw = true;
	if (key_is_resize(key))
		return;
	if (browser->search.typing && search_type(&browser->search, view, key))
		return;
	browser->search.failed = false;
	if (view->type == &help_view_type && (request == REQUEST_HELP || request == REQUEST_QUIT))
		request = REQUEST_BACK;
	if (!view->type->handle || !view->type->handle(view, request))
		serve_request(browser, view, request, key);
}

static void draw(Browser *browser)
{
	View *view = current_view(browser);
	Area area = draw_begin();

	view_set_width(view, area.width);
	frame_draw_header(&area, &browser->model, browser->tabs, TAB_COUNT, browser->tab);
	frame_draw_footer(&area, view, &browser->search);
	view_draw(view, area);
	draw_end();
	browser->must_draw = false;
}

/* Returns whether there were keys; curses may hold more that poll() cannot see. */
static bool interact(Browser *browser)
{
	int keys = 0;
	Key key;

	refresh_if_due(browser);
	if (browser->must_draw)
		draw(browser);
	while (!browser->done && keys < KEYS_PER_DRAW && terminal_read_key(browser->terminal, &key)) {
		handle_key(browser, key);
		keys++;
	}
	return keys > 0;
}

static void step(Browser *browser)
{
	Control *control = browser->control;
	ControlEvent event = control->service(control);

	if (event == CONTROL_SUSPEND) {
		terminal_release(browser->terminal);
		control->suspend(control);
		return;
	}
	TerminalState state =
	    event == CONTROL_QUIT ? TERMINAL_GONE : terminal_update(browser->terminal);
	browser->done = state == TERMINAL_GONE;
	browser->must_draw |= state == TERMINAL_REDRAW;
	if (!browser->done && (state == TERMINAL_BACKGROUND || !interact(browser)))
		terminal_wait(browser->terminal, control->wake_fd, SERVICE_MS);
}

bool browser_check_terminal(GError **error)
{
	return terminal_check(error);
}

bool browser_run(Control *control, const Filter *filter, GError **error)
{
	if (!terminal_check(error))
		return false;
	Browser browser = {
		.control = control,
		.terminal = terminal_new(),
		.model = { .filter = *filter },
		.opened = g_ptr_array_new_with_free_func((GDestroyNotify)view_free),
		.search = { .query = g_string_new(NULL) },
	};

	while (!browser.done)
		step(&browser);
	terminal_free(browser.terminal);
	for (size_t i = 0; i < TAB_COUNT; i++)
		view_free(browser.tabs[i]);
	g_ptr_array_unref(browser.opened);
	g_string_free(browser.search.query, TRUE);
	model_clear(&browser.model);
	return true;
}
