/* Searching a view as the query is typed. */
#pragma once

#include "tui/widgets/prompt.h"
#include "tui/widgets/view.h"

/* A search in a tree unfolds the paths to at most this many functions. */
enum { REVEALED_FUNCTIONS_MAX = 50 };

typedef struct {
	Prompt prompt; /* its text is the query, which outlasts the typing */
	bool failed;
	uint32_t origin_pane; /* the pane and the key of the selected row when typing began */
	uint64_t origin;
} ViewSearch;

void search_begin(ViewSearch *search, View *view);

/* For a key while the prompt is open. False if it closes the prompt and keeps its usual effect. */
bool search_type(ViewSearch *search, View *view, KeyEvent key);

/* Forgets the query, and hides what it revealed. */
void search_end(ViewSearch *search, View *view);

/* `step` is 1 or -1. */
void search_again(ViewSearch *search, View *view, int step);

/* Tries the short and the full name. Case matters only if the query has a capital. */
bool search_matches_function(const BrowserModel *model, uint32_t function, const char *query);
