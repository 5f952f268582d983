/* Searching a view as the query is typed. */
#pragma once

#include "tui/widgets/prompt.h"
#include "tui/widgets/view.h"

/* A search in a tree opens the way to this many functions at most. */
enum { REVEALED_FUNCTIONS_MAX = 50 };

typedef struct {
	Prompt prompt; /* its text is the query, which outlasts the typing */
	bool failed;
	uint32_t origin_pane; /* where the selection was when typing began */
	uint64_t origin;
} Search;

void search_begin(Search *search, View *view);

/* While typing. False if the key ends that and should have its usual effect. */
bool search_type(Search *search, View *view, Key key);

/* Forgets the query, and hides what it revealed. */
void search_end(Search *search, View *view);

/* `step` is 1 or -1. */
void search_again(Search *search, View *view, int step);

/* By its short or its full name. Case matters only if the query has a capital. */
bool search_matches_function(const BrowserModel *model, uint32_t function, const char *query);
