/* A view is what fills the screen between the header and the footer. Its ViewType says which rows
 * there are and what keys do to them; the list widget scrolls and paints them. A view can instead
 * be made of other views, its panes: see panes.h. */
#pragma once

#include "tui/model/model.h"
#include "tui/widgets/list.h"

enum { VIEW_HINTS_MAX = 8, VIEW_PANES_MAX = 5 };
enum { WHOLE_LABEL = G_MAXINT }; /* a width that asks for the uncut label, as a search does */

#define METRIC_OF_MODEL METRIC_COUNT /* as a view's metric: follow the model's filter */

typedef struct View View;
typedef struct ViewType ViewType;

typedef struct {
	Action action;
	const char *effect;
} KeyHint;

/* What Enter opens. */
typedef struct {
	Row row;              /* the new view's subject */
	const ViewType *type; /* NULL for the usual view of such a row, which tui/catalog.c picks */
} Link;

#define NO_LINK ((Link){ .row.kind = ROW_OTHER })

/* A view needs a `label` with `rows` or `table`; or else `panes` and `arrange`. The rest may be
 * left out. Text that a function returns is freed with g_free. */
struct ViewType {
	ListColumn columns[VIEW_COLUMNS_MAX];
	const ListColumn *amount_columns; /* if set, used instead without has_sample_counts */
	const char *label_heading;
	ColumnId label_column;          /* what the label shows, for sorting */
	ColumnId sorted_by;             /* if set, the first `order`, which the user can change */
	bool blank_zeros;               /* cells without cost are left empty */
	bool scrolls_sideways;          /* Left and Right scroll the labels */
	bool shows_waits;               /* the metric is always METRIC_WAIT, in the panes too */
	bool shows_counts;              /* shows probes' counts elsewhere than in its columns */
	bool has_summary;               /* shows the warnings, so the header need not */
	bool depends_on_width;          /* the rows are made again when the width changes */
	bool is_excerpt;                /* as a pane, shows the rows that fit and does not scroll */
	Action opened_by;               /* the key that opens the view, and so also closes it */
	const ViewType *varied;         /* what ACTION_VARY turns the view into; it keeps its state */
	const char *if_empty;           /* shown when there are no rows; "" takes up no room */
	const char *without_time_order; /* if set, replaces the view in a profile that lacks one */
	KeyHint hints[VIEW_HINTS_MAX];  /* for the footer, the most useful first */

	const ViewType *panes[VIEW_PANES_MAX];
	uint32_t default_pane; /* has the selection until the user moves it, if it has rows */
	/* Gives each pane its `area`. */
	void (*arrange)(View *view, Rect area);

	/* For a tab: whether it has anything to show yet. Asked again as a recording goes on. */
	bool (*is_available)(const BrowserModel *model);
	void *(*new_state)(const View *view);
	GDestroyNotify free_state;

	Rows *(*rows)(View *view);
	/* Rows that need only the selection, and that view_table() sorts. */
	Rows *(*table)(const Selection *selection);
	/* In a text view: adds the paragraphs, with text_view_add(). */
	void (*write_text)(View *view);
	/* A row's last column, for `width` columns of screen. */
	char *(*label)(const View *view, const Row *row, int width);
	Style (*label_style)(const Row *row);
	/* The analysis that the rows are from, if `rows` makes one of its own. */
	const Analysis *(*analysis)(const View *view);
	/* Asked often: whether something other than new samples has outdated the rows. */
	bool (*poll)(View *view);
	/* Where the selection rests until the user moves it; by default on the first row. */
	uint32_t (*default_row)(const View *view);

	/* These three return false to pass the input on. The first and last go to the focused pane. */
	bool (*handle)(View *view, Action action);
	bool (*handle_typing)(View *view, KeyEvent key); /* sees each key before it becomes an Action */
	bool (*handle_mouse)(View *view, MouseEvent mouse);
	/* Where Enter leads from the selected row; by default, to the usual view of that row. */
	Link (*link)(const View *view, const Row *selected);
	/* Unfolds the rows that hide a match of `query`. */
	void (*reveal)(View *view, const char *query);

	/* A line above the rows, or NULL. */
	char *(*caption)(const View *view);
	/* The footer's line about the selection, or NULL for the usual one. */
	char *(*describe)(const View *view);
	/* Paints the rows instead of view_draw_list(). Not called when there are none. */
	void (*draw)(View *view, Rect area);
	/* With `draw`: the row that is drawn at a point, or -1. */
	int64_t (*row_at)(const View *view, int x, int y);
};

struct View {
	const ViewType *type;
	BrowserModel *model;
	Row subject; /* the row that the view was opened for; of kind ROW_OTHER if there is none */
	void *state;
	GPtrArray *text;      /* the lines of a text view; see text_view.h */
	const char *if_empty; /* the type's `if_empty`, or its `without_time_order` */
	Metric metric;        /* the view's own, or METRIC_OF_MODEL */
	List list;
	SortOrder order; /* for `rows` to follow */
	bool outdated;   /* the rows must be made again before they are used */
	uint64_t serial; /* of the analysis that the rows were made from */
	bool closing;    /* `handle` sets this to have the view closed */
	Rect area;
	int width;  /* when last placed */
	int scroll; /* columns of the labels that are hidden at the left */

	View *panes[VIEW_PANES_MAX]; /* a view with rows of its own is its own only pane */
	uint32_t pane_count;
	uint32_t focus;    /* the pane that has the selection */
	bool focus_chosen; /* by the user */
	bool unfocused;    /* another pane has the selection */
};

/* Makes the panes too, with the same `subject`, which may be NULL. */
View *view_new(const ViewType *type, BrowserModel *model, const Row *subject);
void view_free(View *view);

/* The pane that has the selection. */
View *view_focus(View *view);

Metric view_metric(const View *view);

/* Gives the view and its panes a metric of their own. */
void view_set_metric(View *view, Metric metric);

/* What the rows are made from. */
const Analysis *view_analysis(const View *view);
#define view_selection(view) ((const Selection *)view_analysis(view)->selection)
#define view_cells(view) (&view_analysis(view)->cells)

/* Whether any pane shows what probes counted. */
bool view_shows_counts(const View *view);

bool view_has_caption(const View *view);

/* Returns the part of the view's area that is below the caption. */
Rect view_draw_caption(const View *view);

/* The rest is for a view with rows of its own; panes.h has the same for any view. */

/* The rows of the type's `table`, in the view's order. */
Rows *view_table(View *view);

/* Makes the rows again if they are outdated. */
void view_refresh(View *view);

/* Gives the view its place on the screen, and refreshes it for that width. */
void view_place(View *view, Rect area);
void view_draw(View *view);
void view_draw_list(View *view, Rect area);
ListLayout view_layout(const View *view);

/* Forgets the selection and outdates the rows, for when the view turns to rows of another kind. */
void view_reset_selection(View *view);

typedef struct {
	bool handled;
	const Row *row; /* unless NULL, the caller must fold or unfold this row */
} FoldResult;

/* For a `handle`: the keys that fold rows, or step to a row's parent or first child. */
FoldResult view_fold(View *view, Action action);

/* A `handle` for stalls and spans: ACTION_ZOOM narrows the filter to the selected row's time. */
bool view_handle_narrowing(View *view, Action action);

/* Varies the view, sorts, scrolls or moves the selection. False for any other action. */
bool view_handle_list(View *view, Action action);

/* Selects, sorts or scrolls. Returns true for a click on the row that was selected already. */
bool view_handle_mouse(View *view, MouseEvent mouse);
