/* The views. Each is in the file of its name. */
#pragma once

#include "tui/widgets/view.h"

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

View *overview_view_new(Model *model);
View *flat_view_new(Model *model);
View *tree_view_new(Model *model);
View *flame_view_new(Model *model);
View *heat_view_new(Model *model);
View *timeline_view_new(Model *model);
View *waits_view_new(Model *model);

/* NULL while the profile has no probes, or no frames. */
View *calls_view_new(Model *model);
View *frames_view_new(Model *model);

/* NULL unless allocations were recorded. */
View *heap_view_new(Model *model);

/* What a function's probe found; it takes no room without one. In calls.c. */
View *figures_pane_new(Model *model, uint32_t function);
void figures_pane_fit(View *pane, int chart_height);

/* The functions of the module or the file that `group` stands for. In flat.c. */
View *group_view_new(Model *model, const Row *group);

/* `place.line` is the line to open at, or 0 for the hottest. */
View *function_view_new(Model *model, ProfileFrame place);
View *source_view_new(Model *model, ProfileFrame place);
View *assembly_view_new(Model *model, ProfileFrame place);

View *wait_view_new(Model *model, const Row *wait);
View *top_waits_pane_new(Model *model);

/* One stall's stack; the list of stalls; and for the Overview, the longest at each place. */
View *stall_view_new(Model *model, const Row *stall);
View *stalls_pane_new(Model *model);
View *top_stalls_pane_new(Model *model);

/* Those of a comparison. In changes.c and changed_tree.c. */
View *findings_view_new(Model *model);
View *changes_view_new(Model *model);
View *changed_tree_view_new(Model *model);
View *changed_calls_view_new(Model *model); /* NULL if nothing was counted */

/* The same tree, opened at a node. */
View *changed_path_view_new(Model *model, uint32_t node);

#define CHANGE_COLUMNS                                                                             \
	{ COLUMN_BEFORE, 75 }, { COLUMN_AFTER, 95 }, { COLUMN_DIFFERENCE, 0 }, { COLUMN_CHANGE, 40 },  \
	    { COLUMN_INTERVAL, 110 }, { COLUMN_P, 120 }, { COLUMN_VERDICT, 60 },                       \
	{                                                                                              \
		COLUMN_MODULE, 150                                                                         \
	}

/* A `label_style` and a `describe` for rows that have a change. */
Style change_style(const Row *row);
char *change_describe(const View *view);

View *quality_view_new(Model *model);
/* NULL unless there is a command whose output is kept. */
View *output_view_new(Model *model);
View *threads_view_new(Model *model);
View *details_view_new(Model *model, const Row *row);
View *help_view_new(Model *model);
extern const ViewType help_view_type;

/* The detail of what a row stands for, or NULL if it has none. In rows.c. */
View *row_open(Model *model, const Row *row);

/* The row's line; for a whole function, its hottest one in the row's file. */
uint32_t row_hottest_line(const View *view, const Row *row);

/* The index of the hottest among a function's lines or instructions, of which there are some. */
uint32_t rows_hottest(const Rows *rows);

/* Where a row is in its function: at its line, or else at none. */
ProfileFrame row_place(const Row *row);
