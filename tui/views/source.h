/* The source lines of the subject's function, with their costs. */
#pragma once

#include "tui/widgets/view.h"

/* The cost columns of source and disassembly. */
#define LISTING_COLUMNS                                                                            \
	{ COLUMN_SELF_PCT, 0 }, { COLUMN_SELF, 100 }, { COLUMN_SELF_SAMPLES, 50 },                     \
	    { COLUMN_TOTAL_PCT, 40 }, { COLUMN_TOTAL, 120 },                                           \
	{                                                                                              \
		COLUMN_TOTAL_SAMPLES, 120                                                                  \
	}

/* A count of samples says little about bytes or events, so their amount comes first. */
#define AMOUNT_LISTING_COLUMNS                                                                     \
	{ COLUMN_SELF_PCT, 0 }, { COLUMN_SELF, 50 }, { COLUMN_SELF_SAMPLES, 120 },                     \
	    { COLUMN_TOTAL_PCT, 40 },                                                                  \
	{                                                                                              \
		COLUMN_TOTAL, 80                                                                           \
	}

extern const ViewType source_pane;
