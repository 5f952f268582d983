#include "tui/browser.h"

#include <malloc.h>
#include <poll.h>

#include "tui/footer.h"
#include "tui/header.h"
#include "tui/input.h"
#include "tui/terminal/editor.h"
#include "tui/widgets/panes.h"

enum { SERVICE_MS = 50, REFRESH_US = 100000, KEYS_PER_DRAW = 16, KEPT_BLOCK_BYTES = 32 << 20 };

/* Analysing a large live profile takes at most one part in this many of a CPU. */
enum { REFRESH_SHARE = 10 };

typedef struct {
	Control *control;
	Terminal *terminal;
	Screen screen;
	int64_t refresh_at_us;
	Rect footer;    /* as it was last drawn */
	char *activity; /* what the recording waits for, or NULL */
	bool must_draw, has_new_samples;
} Browser;

static bool refresh_is_due(const Browser *browser)
{
	const BrowserModel *model = &browser->screen.model;

	if (!model->profile)
		return true;
	return !model->frozen && (browser->control->phase(browser->control) != model->phase ||
	                          (model->phase != PHASE_SAVED && browser->has_new_samples &&
	                           g_get_monotonic_time() >= browser->refresh_at_us));
}

static void draw(Browser *browser)
{
	Rect area = draw_begin();
	View *view = screen_view(&browser->screen);

	header_draw(&area, &browser->screen);
	Rect footer = footer_take(&area);
	panes_place(view, area);
	panes_draw(view);
	footer_draw(footer, &browser->screen);
	browser->footer = footer;
	if (browser->activity)
		footer_draw_activity(footer, browser->activity);
	draw_end();
	browser->must_draw = false;
}

/* Control calls this in the middle of handling a key, when the view must not be refreshed. */
static void show_activity(void *viewer, const char *activity)
{
	const Browser *browser = viewer;

	if (!activity)
		return;
	footer_draw_activity(browser->footer, activity);
	draw_end();
}

static void follow_activity(Browser *browser)
{
	Control *control = browser->control;
	g_autofree char *former = browser->activity;

	browser->activity = control->activity ? control->activity(control) : NULL;
	browser->must_draw |= g_strcmp0(former, browser->activity) != 0;
}

static void press(Browser *browser, KeyEvent key)
{
	browser->control->show_activity = show_activity;
	browser->control->viewer = browser;
	input_handle_key(&browser->screen, key);
	browser->control->show_activity = NULL;
}

static void refresh_and_draw(Browser *browser)
{
	int64_t start_us = g_get_monotonic_time();

	browser->has_new_samples = false;
	screen_fetch(&browser->screen);
	draw(browser);
	int64_t taken_us = g_get_monotonic_time() - start_us;
	browser->refresh_at_us = start_us + MAX(REFRESH_US, REFRESH_SHARE * taken_us);
}

/* Returns whether there was any work. If so, do not sleep: curses may have buffered more keys,
 * which poll() cannot see. */
static bool interact(Browser *browser)
{
	Screen *screen = &browser->screen;
	int keys = 0;
	KeyEvent key;

	follow_activity(browser);
	if (refresh_is_due(browser))
		refresh_and_draw(browser);
	View *view = screen_view(screen);
	if (view->type->poll && !screen->model.frozen && view->type->poll(view))
		view->outdated = browser->must_draw = true;
	if (browser->must_draw)
		draw(browser);
	while (!screen->done && !screen->editor && keys < KEYS_PER_DRAW &&
	       terminal_read_key(browser->terminal, &key)) {
		uint32_t tab = screen->tab, depth = screen->opened->len;
		press(browser, key);
		browser->must_draw = true;
		keys++;
		if (screen->tab != tab || screen->opened->len != depth)
			break; /* a view gets its size and columns when it is drawn */
	}
	return keys > 0 || model_precompute(&screen->model);
}

/* The recording goes on meanwhile, and quitting waits until the user has closed the editor. */
static void wait_for_editor(Browser *browser)
{
	Screen *screen = &browser->screen;

	poll(&(struct pollfd){ browser->control->wake_fd, POLLIN, 0 }, 1, SERVICE_MS);
	if (editor_has_ended(screen->editor, &screen->message))
		screen->editor = 0;
}

static void step(Browser *browser)
{
	Control *control = browser->control;
	Screen *screen = &browser->screen;
	ControlEvent event = control->service(control);

	screen->done |= event == CONTROL_QUIT;
	browser->has_new_samples |= event == CONTROL_NEWS;
	if (event == CONTROL_SUSPEND) {
		terminal_release(browser->terminal);
		control->suspend(control);
	} else if (screen->editor) {
		wait_for_editor(browser);
	} else if (!screen->done) {
		TerminalState state = terminal_update(browser->terminal);
		screen->done = state == TERMINAL_GONE;
		browser->must_draw |= state == TERMINAL_REDRAW;
		if (!screen->done && (state == TERMINAL_BACKGROUND || !interact(browser)))
			terminal_wait(browser->terminal, control->wake_fd, SERVICE_MS);
	}
}

bool browser_check_terminal(GError **error)
{
	return terminal_check(error);
}

static bool run(Control *control, const Filter *filter, FilterParser *parse,
                const Comparison *comparison, GError **error)
{
	if (!terminal_check(error))
		return false;
	Browser browser = { .control = control, .terminal = terminal_new() };

	/* Each key replaces large arrays, whose page faults would be a third of its time. */
	mallopt(M_MMAP_THRESHOLD, KEPT_BLOCK_BYTES);
	mallopt(M_TRIM_THRESHOLD, 4 * KEPT_BLOCK_BYTES);
	browser.screen = screen_init(model_init(control, filter), browser.terminal);
	browser.screen.parse_filter = parse;
	browser.screen.model.comparison = comparison;
	while (!browser.screen.done || browser.screen.editor)
		step(&browser);
	terminal_free(browser.terminal);
	screen_clear(&browser.screen);
	g_free(browser.activity);
	return true;
}

bool browser_run(Control *control, const Filter *filter, FilterParser *parse, GError **error)
{
	return run(control, filter, parse, NULL, error);
}

bool browser_compare(Control *control, const Comparison *comparison, GError **error)
{
	return run(control, &comparison->filter, NULL, comparison, error);
}
