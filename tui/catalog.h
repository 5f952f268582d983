/* Which views are tabs, and which view shows each kind of row. */
#pragma once

#include "tui/widgets/view.h"

typedef struct {
	const char *name;
	const ViewType *type;
	enum { OF_PROFILE, OF_COMPARISON } use;
} TabEntry;

/* From left to right. Ends with an entry that has no name. */
extern const TabEntry catalog_tabs[];

/* The view that a link leads to, or NULL. Opening a span also narrows the filter to its time. */
View *catalog_open(BrowserModel *model, const Link *link);
