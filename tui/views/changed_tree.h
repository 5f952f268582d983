/* A comparison's Tree tab: call paths, unfolded down to the causes or to the subject's function. */
#pragma once

#include "tui/widgets/view.h"

extern const ViewType changed_tree_view;

/* The columns, the `label_style` and the `describe` of any view whose rows have a Change. */
#define CHANGE_COLUMNS                                                                             \
	{ COLUMN_BEFORE, 75 }, { COLUMN_AFTER, 95 }, { COLUMN_DIFFERENCE, 0 }, { COLUMN_CHANGE, 40 },  \
	    { COLUMN_INTERVAL, 110 }, { COLUMN_P, 120 }, { COLUMN_VERDICT, 60 },                       \
	{                                                                                              \
		COLUMN_MODULE, 150                                                                         \
	}
Style change_style(const Row *row);
char *change_describe(const View *view);
