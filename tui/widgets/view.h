/* A view says which rows there are and what keys do to them; the list widget does the rest.
 * A view can instead be made of other views, its panes: see panes.h. */
#pragma once

#include "tui/widgets/list.h"
#include "tui/widgets/model.h"

enum { VIEW_HINTS_MAX = 8 };
enum { WHOLE_LABEL = G_MAXINT }; /* a width that asks for all of it, to be searched */

#define METRIC_OF_MODEL METRIC_COUNT

typedef struct View View;

typedef struct {
	Action action;
	const char *effect;
} Hint;

/* A view has `rows` and `label`, or else `arrange`. Other members may be left out. */
typedef struct {
	const char *name;
	ListColumn columns[LIST_COLUMNS_MAX];
	const ListColumn *amount_columns; /* if set, in their place under a metric other than time */
	const char *label_heading;
	ColumnId label_column; /* what the label shows, for sorting */
	bool blank_zeros;
	bool scrolls_sideways;      /* its labels do, with Left and Right */
	bool shows_waits;           /* whatever the metric */
	Action opened_by;           /* the key that also closes it */
	bool shows_counts;          /* other than in its columns */
	bool has_summary;           /* so that the header need not warn */
	bool wraps;                 /* its rows depend on its width */
	bool is_excerpt;            /* as a pane, it shows the rows that fit and does not scroll */
	const char *if_empty;       /* shown instead of no rows */
	Hint hints[VIEW_HINTS_MAX]; /* for the footer, the most useful first */

	Rows *(*rows)(View *view);
	/* A row's last column, for `width` columns of screen. Free with g_free. */
	char *(*label)(const View *view, const Row *row, int width);
	/* Where the rows are from, if `rows` makes an analysis of its own. */
	const Analysis *(*analysis)(const View *view);
	/* Gives each pane its `area`. */
	void (*arrange)(View *view, Area area);

	Style (*label_style)(const Row *row);
	/* Asked often while it is shown: whether its rows are outdated by something else than samples.
	 */
	bool (*poll)(View *view);
	/* Where the selection rests until the user moves it; else on the first row. */
	uint32_t (*first_choice)(const View *view);
	/* False leaves the request to the list and the browser. */
	bool (*handle)(View *view, Action action);
	/* Likewise, for a key while the view takes text. */
	bool (*type)(View *view, Key key);
	/* Likewise, for the mouse within the view. */
	bool (*point)(View *view, Mouse mouse);
	/* The view that Enter leads to from the selected row, or NULL. By default, its detail. */
	View *(*open)(const View *view);
	/* Brings hidden rows that match `query` into the list. */
	void (*reveal)(View *view, const char *query);
	/* A line above the rows, or NULL. Free with g_free. */
	char *(*caption)(const View *view);
	/* The footer's line about the selection, where it is not just the row. Free with g_free. */
	char *(*describe)(const View *view);
	/* Paints the rows, of which there are some, instead of view_draw_list(). */
	void (*draw)(View *view, Area area);
	/* With `draw`: the row that is drawn at a point, or -1. */
	int64_t (*row_at)(const View *view, int x, int y);
	GDestroyNotify free_state;
} ViewType;

struct View {
	const ViewType *type;
	Model *model;
	List list;
	SortOrder order; /* if set, the user can change it, and `rows` must follow it */
	bool outdated;   /* the rows must be made again before they are used */
	uint64_t serial; /* of the analysis that they were made from */
	Metric metric;   /* its own, or METRIC_OF_MODEL */
	bool closing;    /* set by `handle`, to be closed */
	int width;       /* when last drawn */
	int scroll;      /* columns of the labels that are hidden at the left */
	void *state;

	GPtrArray *panes; /* NULL if it has rows of its own */
	uint32_t focus;   /* the pane that has the selection */
	uint32_t home;    /* the pane that has it if it can, */
	bool steered;     /* until the user moves it */
	Area area;        /* as a pane */
	bool unfocused;
};

/* Takes `state`. */
View *view_new(const ViewType *type, Model *model, void *state);
void view_free(View *view);

/* The view itself, or the pane that has the selection. */
View *view_focus(View *view);

Metric view_metric(const View *view);

/* Gives the view and its panes a metric of their own, and returns it. */
View *view_set_metric(View *view, Metric metric);

/* What the rows are made from. */
const Analysis *view_analysis(const View *view);
#define view_selection(view) ((const Selection *)view_analysis(view)->selection)
#define view_cells(view) (&view_analysis(view)->cells)

/* Whether it, or one of its panes, shows what probes counted. */
bool view_shows_counts(const View *view);

/* Makes the rows again if they are outdated. */
void view_refresh(View *view);

/* Gives the view its place on the screen, and refreshes it for that. Then it can be drawn. */
void view_place(View *view, Area area);
void view_draw(View *view);
void view_draw_list(View *view, Area area);
ListLayout view_layout(const View *view);

/* For rows of another sort: forgets the selection. */
void view_start_over(View *view);

typedef struct {
	bool handled;
	const Row *row; /* unless NULL, the view must fold or unfold it */
} Folding;

/* Serves the keys that fold rows, or step to a row's parent or first child. */
Folding view_fold(View *view, Action action);

/* Offers a request to the view, to its panes and to its list. False if none of them takes it. */
bool view_handle(View *view, Action action);

/* Selects, sorts or scrolls. Returns true for a click on the row that was selected already. */
bool view_point(View *view, Mouse mouse);

/* In labels.c, each returning text to be freed with g_free. */

/* What the footer says of a row. */
char *row_describe(const CellContext *cells, const Row *row, int width);

/* A `label` for rows of functions. */
char *view_function_label(const View *view, const Row *row, int width);

/* A `label` for rows of lines: the place and the function. */
char *view_line_label(const View *view, const Row *row, int width);

/* A `label` for rows of a tree of functions. */
char *view_tree_label(const View *view, const Row *row, int width);

/* A `label` that is the row's value in `label_column`. */
char *view_column_label(const View *view, const Row *row, int width);

/* A `caption` with a function's name and costs. */
char *view_function_caption(const View *view, uint32_t function);

/* A `describe` for views that do not show the costs in columns. */
char *view_describe_with_cost(const View *view);

/* The sign for a row that can be unfolded, or is. */
const char *fold_mark(Fold fold);

/* Whether a row stands for a function, or for a place in one. */
bool row_has_function(const Row *row);
