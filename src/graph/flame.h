/* The layout of a flame graph, for the browser and the SVG alike: which calls get a box, in which
 * order, and where each box starts and ends. */
#pragma once

#include "analysis/calltree.h"
#include "compare/change.h"

/* The calls to lay out: those of one selection, or of the two sides of a comparison. */
typedef struct {
	const Selection *sides;
	uint32_t side_count;
	CallTree *tree; /* of the one selection; NULL for a comparison, whose stack nodes are a tree */
	uint32_t top;   /* the node that fills the width; 0 is the root of either tree */
} Flame;

typedef enum {
	BOX_ROOT,
	BOX_CALL,
	BOX_REST, /* stands for all the callees of one box that were left out */
} BoxKind;

typedef struct {
	BoxKind kind;
	uint32_t function, node; /* of a call */
	uint32_t depth;          /* 0 for the top box */
	double start, width;     /* as parts of the top box's width */
	Cost self[SIDE_COUNT], total[SIDE_COUNT];
} FlameBox;

typedef struct {
	uint32_t calls;   /* only so many of the widest get a box */
	uint32_t depth;   /* of the deepest call that gets one */
	uint32_t columns; /* a call narrower than one of so many columns gets none; 0 for no limit */
} FlameLimits;

typedef struct {
	GArray *boxes;         /* in preorder, with the widest sibling first but BOX_REST last */
	double whole;          /* the top box's cost, summed over the sides */
	uint32_t depth;        /* of the deepest box */
	uint32_t calls;        /* boxes of BOX_CALL */
	uint32_t filtered;     /* calls that are wide enough, but under --min-count or --min-percent */
	Cost rest[SIDE_COUNT]; /* the cost of all that was left out */
	bool too_deep, too_many;
} FlameLayout;

#define flame_box_at(layout, index) (&g_array_index((layout)->boxes, FlameBox, index))

/* Unless a limit on calls is exceeded, this unfolds the tree only under the calls that get a box,
 * and so is quick on any profile if `columns` is set. Without any cost there are no boxes. */
FlameLayout *flame_lay_out(const Flame *flame, FlameLimits limits);
void flame_layout_free(FlameLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FlameLayout, flame_layout_free)

/* The column that is nearest to an edge of a box, which is its `start` or `start + width`. Rounding
 * edges, and not widths, keeps a box within its caller's. */
int flame_column(const FlameLayout *layout, double edge, uint32_t columns);

/* How many call paths there are in all. Unfolds the whole tree. */
uint32_t flame_count_calls(const Flame *flame);
