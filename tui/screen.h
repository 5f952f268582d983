/* Which view is on screen, and what keys do that no view takes. */
#pragma once

#include "tui/browser.h"
#include "tui/probing.h"
#include "tui/terminal/editor.h"
#include "tui/widgets/search.h"

enum { TABS_MAX = 11 };

typedef struct {
	Model model;
	Terminal *terminal;
	FilterParser *parse;

	GPtrArray *tabs;        /* of View; empty until the first fetch */
	bool has_tab[TABS_MAX]; /* by maker: some have nothing to show until later in a recording */
	uint32_t tab;
	Area tab_areas[TABS_MAX]; /* as last drawn */
	GPtrArray *opened;        /* views on top of the tab; Esc closes the last */

	Search search;
	Prompt filters;
	Probing probing;
	char *message; /* for the footer, until the next key */
	GPid editor;   /* unless 0, it has the terminal */
	bool done;
} Screen;

Screen screen_init(Model model, Terminal *terminal, FilterParser *parse);
void screen_clear(Screen *screen);

/* Brings the model up to date. The screen must not move afterwards. */
void screen_fetch(Screen *screen);

/* The topmost view, refreshed. */
View *screen_view(const Screen *screen);

void screen_press(Screen *screen, Key key);

void screen_say(Screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);
