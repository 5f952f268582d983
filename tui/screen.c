#include "tui/screen.h"

#include "text/text.h"
#include "tui/widgets/panes.h"

static void tab_clear(void *tab)
{
	view_free(((Tab *)tab)->view);
}

Screen screen_init(BrowserModel model, Terminal *terminal)
{
	GArray *tabs = g_array_new(FALSE, FALSE, sizeof(Tab));

	g_array_set_clear_func(tabs, tab_clear);
	return (Screen){ .model = model,
		             .terminal = terminal,
		             .tabs = tabs,
		             .opened = g_ptr_array_new_with_free_func((GDestroyNotify)view_free),
		             .search.prompt.text = g_string_new(NULL),
		             .filters.text = g_string_new(NULL) };
}

void screen_clear(Screen *screen)
{
	g_ptr_array_unref(screen->opened);
	g_array_unref(screen->tabs);
	g_string_free(screen->search.prompt.text, TRUE);
	g_string_free(screen->filters.text, TRUE);
	g_free(screen->message);
	model_clear(&screen->model);
}

static bool needs_tab(const Screen *screen, const TabEntry *entry)
{
	for (uint32_t tab = 0; tab < screen->tabs->len; tab++)
		if (screen_tab(screen, tab)->entry == entry)
			return false;
	return entry->use == (screen->model.comparison ? OF_COMPARISON : OF_PROFILE) &&
	       (!entry->type->is_available || entry->type->is_available(&screen->model));
}

static void add_new_tabs(Screen *screen)
{
	for (const TabEntry *entry = catalog_tabs; entry->name; entry++) {
		if (!needs_tab(screen, entry))
			continue;
		Tab tab = { .entry = entry, .view = view_new(entry->type, &screen->model, NULL) };
		g_array_append_val(screen->tabs, tab);
	}
	if (screen->tab >= screen->tabs->len)
		screen->tab = 0;
}

void screen_fetch(Screen *screen)
{
	if (model_fetch(&screen->model)) {
		g_ptr_array_set_size(screen->opened, 0);
		g_array_set_size(screen->tabs, 0);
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
	View *view =
	    opened->len ? opened->pdata[opened->len - 1] : screen_tab(screen, screen->tab)->view;

	panes_refresh(view);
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
