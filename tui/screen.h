/* What is on screen: the tabs, the views opened on top of them, and the footer's prompts. */
#pragma once

#include "tui/catalog.h"
#include "tui/probing.h"
#include "tui/widgets/search.h"

typedef struct {
	const TabEntry *entry;
	View *view;
	Rect title; /* as last drawn */
} Tab;

typedef struct {
	BrowserModel model;
	Terminal *terminal;
	bool (*parse_filter)(const char *text, Filter *filter, GError **error); /* a FilterParser */

	GArray *tabs;      /* of Tab; each is added by the first fetch that gives it anything to show */
	uint32_t tab;      /* the current one */
	GPtrArray *opened; /* of View, on top of the tab; Esc closes the last */

	ViewSearch search;
	Prompt filters;
	PendingProbe probing;
	char *message; /* for the footer, until the next key */
	GPid editor;   /* unless 0, the editor has the terminal */
	bool done;
} Screen;

#define screen_tab(screen, index) (&g_array_index((screen)->tabs, Tab, index))

Screen screen_init(BrowserModel model, Terminal *terminal);
void screen_clear(Screen *screen);

/* Brings the model and the tabs up to date. Views point into the Screen, so it must not move. */
void screen_fetch(Screen *screen);

/* The topmost view, refreshed. */
View *screen_view(const Screen *screen);

/* Sets the footer's message. */
void screen_say(Screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);
