/* A view says which rows there are and what keys do to them; the list widget does the rest. */
#pragma once

#include "tui/list.h"
#include "tui/model.h"

enum { VIEW_HINTS_MAX = 8 };
enum { WHOLE_LABEL = G_MAXINT }; /* a width that asks for all of it, to be searched */

typedef struct View View;

typedef struct {
	Request request;
	const char *effect;
} Hint;

/* The members after `label` may be NULL. */
typedef struct {
	const char *name;
	ListColumn columns[LIST_COLUMNS_MAX];
	const char *label_heading;
	bool blank_zeros;
	bool lists_functions;       /* rather than lines of text */
	bool is_prose;              /* its rows stand for no function */
	Hint hints[VIEW_HINTS_MAX]; /* for the footer */

	Rows *(*rows)(View *view);
	/* A row's last column, for `width` columns of screen. Free with g_free. */
	char *(*label)(const View *view, const Row *row, int width);

	/* Where the selection rests until the user moves it; else on the first row. */
	uint32_t (*first_choice)(const View *view);
	/* False leaves the request to the list and the browser. */
	bool (*handle)(View *view, Request request);
	/* The view that Enter leads to from the selected row, or NULL. */
	View *(*open)(const View *view);
	/* Brings hidden rows that match `query` into the list. */
	void (*reveal)(View *view, const char *query);
	/* A line above the rows. Free with g_free. */
	char *(*caption)(const View *view);
	GDestroyNotify free_state;
} ViewType;

struct View {
	const ViewType *type;
	const Model *model;
	List list;
	bool outdated; /* the rows must be made again before they are used */
	int width;     /* of the screen, when last drawn */
	void *state;
};

View *flat_view_new(const Model *model);
View *tree_view_new(const Model *model);
View *source_view_new(const Model *model, uint32_t function);
View *details_view_new(const Model *model, const Row *row);
View *help_view_new(const Model *model);
extern const ViewType help_view_type;

/* Takes `state`. */
View *view_new(const ViewType *type, const Model *model, void *state);
void view_free(View *view);

/* Makes the rows again if they are outdated. */
void view_refresh(View *view);
void view_set_width(View *view, int width);
void view_draw(View *view, Area area);

/* Chooses the first row that contains `query`, looking from `first` by `step` and wrapping. */
bool view_find(View *view, const char *query, int64_t first, int step);

/* Case matters only if the query has a capital. */
bool view_text_matches(const char *text, const char *query);
bool view_function_matches(const Model *model, uint32_t function, const char *query);

/* An `open` for views whose rows are functions. */
View *view_open_source(const View *view);
