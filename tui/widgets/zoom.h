/* What Tree and Flame share: a call tree, top-down or bottom-up, that can be zoomed into. */
#pragma once

#include "table/calls.h"
#include "tui/widgets/view.h"

typedef struct {
	TreeShape shape;
	GArray *path;    /* uint32_t: the functions down to the top row */
	GArray *lengths; /* uint32_t: the length of `path` before each zoom */
	CallTree *tree;
	uint64_t serial; /* of the tree's analysis */
} Zoom;

Zoom zoom_init(void);
void zoom_clear(Zoom *zoom);

/* Brings `tree` up to date, and returns the node at the top. */
uint32_t zoom_top(Zoom *zoom, const View *view);

/* The functions from the root down to the selected row. Free it. */
GArray *zoom_path_to_selection(const Zoom *zoom, const List *list);

/* For a view's `handle`: the keys that zoom in and out, or change the tree's shape. */
bool zoom_handle(Zoom *zoom, View *view, Action action);

/* The shape and the path in words. Free with g_free. */
char *zoom_caption(const Zoom *zoom, const View *view);
