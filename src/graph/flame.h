/* The boxes of a flame graph: paths of calls, merged by function and bounded in number. */
#pragma once

#include "analysis/selection.h"
#include "compare/change.h"

typedef enum {
	BOX_ROOT,
	BOX_CALL,
	BOX_REST, /* all the callees of a box that were left out */
} BoxKind;

typedef struct {
	BoxKind kind;
	uint32_t function;   /* of a call */
	uint32_t node;       /* of a call in a comparison: its stack node */
	uint32_t depth;      /* 0 for the root */
	double start, width; /* as parts of the root's width, which is the sum of the sides' costs */
	Cost self[SIDE_COUNT], total[SIDE_COUNT];
} FlameBox;

typedef struct {
	uint32_t calls, depth;
	double least_width;
} FlameLimits;

typedef struct {
	GArray *boxes;         /* in preorder, the widest sibling first but the rest last */
	uint32_t depth;        /* of the deepest */
	uint32_t paths_cut;    /* by the limits and by the filter's thresholds */
	Cost rest[SIDE_COUNT]; /* their cost */
	bool too_deep, too_many;
} FlameLayout;

typedef struct Flame Flame;

/* `sides` is one selection, or the two of a comparison. Refers to them. */
Flame *flame_new(const Selection *sides, uint32_t side_count);
void flame_free(Flame *flame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flame, flame_free)

/* Keeps the widest calls. Without any cost there are no boxes. */
FlameLayout *flame_lay_out(const Flame *flame, FlameLimits limits);
void flame_layout_free(FlameLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FlameLayout, flame_layout_free)
