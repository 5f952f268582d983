/* Searching a view as the query is typed. */
#pragma once

#include "tui/view.h"

typedef struct {
	GString *query;
	bool typing;
	bool failed;     /* the last key found nothing */
	uint64_t origin; /* the key of the row at which typing began */
} Search;

void search_begin(Search *search, View *view);

/* While typing. False for a key that ends it and should then have its usual effect. */
bool search_type(Search *search, View *view, Key key);

/* `step` is 1 or -1. */
void search_again(Search *search, View *view, int step);
