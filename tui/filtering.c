#include "tui/filtering.h"

#include "profile/contents.h"
#include "profile/pattern.h"
#include "tui/model/row_place.h"

#define MS_NS INT64_C(1000000)
#define SHORT_WINDOW_NS INT64_C(5000000000)
#define LONG_WINDOW_NS INT64_C(30000000000)

static void next_metric(Screen *screen, View *view, int step)
{
	Metric next = profile_next_metric(screen->model.profile, view_metric(view), step);

	if (view->type->shows_waits)
		screen_say(screen, "This view always shows waiting.");
	else if (view->metric == METRIC_OF_MODEL)
		screen->model.filter.metric = next;
	else
		view_set_metric(view, next);
}

static void toggle_text(char ***patterns, const char *text)
{
	g_autofree char *pattern = pattern_quote(text);

	filter_toggle_pattern(patterns, pattern);
}

/* The function's short name, unless as a pattern it would match others or miss this function. */
static const char *name_for_pattern(const BrowserModel *model, uint32_t function)
{
	const char *name = names_get(model->names, function);
	g_autofree char *pattern = pattern_quote(name);
	g_autofree bool *marks = pattern_mark_functions((char *[]){ pattern, NULL }, model->profile);

	for (uint32_t id = 0; id < model->profile->functions->len; id++)
		if (marks[id] != (id == function))
			return profile_function(model->profile, function)->name;
	return name;
}

static void filter_by_row(Screen *screen, const Row *row, bool exclude)
{
	BrowserModel *model = &screen->model;

	if (row && row_has_function(row)) {
		Filter *filter = model_edit_filter(model);
		toggle_text(exclude ? &filter->ignore : &filter->focus,
		            name_for_pattern(model, row->function));
	} else if (row && row->kind == ROW_MODULE && !exclude) {
		toggle_text(&model_edit_filter(model)->modules,
		            profile_module(model->profile, row->module)->name);
	} else if (row && row->kind == ROW_THREAD && !exclude) {
		model_toggle_thread(model, row->thread, true);
	} else {
		screen_say(screen, "Select a function%s first.", exclude ? "" : ", module or thread");
	}
}

static void begin_editing(Screen *screen)
{
	g_autofree char *options = filter_describe(&screen->model.filter);
	g_autofree char *text = g_strconcat(options, *options ? " " : "", NULL);

	prompt_begin(&screen->filters, "Filters: ", text);
}

void filtering_handle_typing(Screen *screen, KeyEvent key)
{
	const char *label = screen->filters.label;
	BrowserModel *model = &screen->model;
	PromptEvent event = prompt_type(&screen->filters, key);
	g_auto(Filter)
	    typed = { .metric = model->filter.metric, .source_map = model->filter.source_map };
	g_autoptr(GError) error = NULL;

	if (event == PROMPT_ACCEPTED &&
	    screen->parse_filter(screen->filters.text->str, &typed, &error) &&
	    totals_check_filter(model->profile, &typed, &error)) {
		Filter *filter = model_edit_filter(model);
		filter_clear(filter);
		*filter = filter_copy(&typed);
	}
	/* What was typed stays, to be corrected. */
	if (error || event == PROMPT_LEFT)
		screen->filters.label = label;
	if (error)
		screen_say(screen, "%s", error->message);
}

static void handle_live(Screen *screen, View *view, Action action)
{
	BrowserModel *model = &screen->model;
	Control *control = model->control;

	if (model->phase == PHASE_SAVED && !(action == ACTION_RECENT && model->recent_ns)) {
		screen_say(screen, "That key is for a recording in progress.");
	} else if (action == ACTION_PAUSE) {
		control->set_paused(control, control->phase(control) != PHASE_PAUSED);
	} else if (action == ACTION_PROBE) {
		g_autofree char *message =
		    probing_toggle(&screen->probing, model, list_selected(&view_focus(view)->list));
		screen_say(screen, "%s", message);
	} else if (action == ACTION_FREEZE) {
		model->frozen = !model->frozen;
	} else if (action == ACTION_CLEAR) {
		model_narrow_time(model, (model_latest_ns(model) + MS_NS - 1) / MS_NS * MS_NS, 0);
	} else {
		if (model->filter.to_ns)
			model_narrow_time(model, 0, 0);
		model->recent_ns = model->recent_ns == 0                 ? SHORT_WINDOW_NS
		                   : model->recent_ns == SHORT_WINDOW_NS ? LONG_WINDOW_NS
		                                                         : 0;
		model_invalidate(model);
	}
}

void filtering_handle(Screen *screen, View *view, Action action)
{
	BrowserModel *model = &screen->model;

	switch (action) {
	case ACTION_METRIC:
	case ACTION_METRIC_BACK:
		next_metric(screen, view, action == ACTION_METRIC ? 1 : -1);
		break;
	case ACTION_MINE:
		model_edit_filter(model)->mine ^= true;
		break;
	case ACTION_INLINE:
		model_edit_filter(model)->no_inline ^= true;
		break;
	case ACTION_NATIVE:
		model_edit_filter(model)->native ^= true;
		break;
	case ACTION_ONLY:
	case ACTION_EXCLUDE:
		filter_by_row(screen, list_selected(&view_focus(view)->list), action == ACTION_EXCLUDE);
		break;
	case ACTION_FILTER:
		begin_editing(screen);
		break;
	case ACTION_UNDO:
		if (!model_undo(model))
			screen_say(screen, "There is nothing to undo; : edits the filters.");
		break;
	case ACTION_PAUSE:
	case ACTION_FREEZE:
	case ACTION_CLEAR:
	case ACTION_RECENT:
	case ACTION_PROBE:
		handle_live(screen, view, action);
		break;
	default:
		break;
	}
}
