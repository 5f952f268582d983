/* The Timeline's lanes: which there are, and how they are drawn. */
#pragma once

#include "analysis/lanes.h"
#include "tui/widgets/view.h"

enum { NO_MARK = -1 };

typedef struct {
	bool idle_shown;
	Slicing slicing;
	Rect chart;        /* the lanes, as last drawn */
	int memory_height; /* of the charts below the lanes */
	double most;       /* the amount that fills a cell of a lane */
	uint32_t cursor;   /* a slice */
	int64_t mark_ns;   /* the other end of a range, or NO_MARK */
	bool dragging;
	Rows *calls; /* the slow calls that pass the filter */
} Timeline;

/* For the ViewType of the lanes, whose state is a Timeline. */
Rows *timeline_rows(View *view);
char *timeline_label(const View *view, const Row *row, int width);
char *timeline_caption(const View *view);
void timeline_draw(View *view, Rect area);

/* Whether the row is a lane of slow calls, or of its process's garbage collections. */
bool lane_is_of_calls(const Row *row);
bool lane_is_of_gc(const Row *row);

/* For each slice, the thread's longest slow call that touches it, or NULL. Free with g_free. */
const Row **timeline_calls_by_slice(const Timeline *timeline, uint32_t thread);

/* The other end of the range that is being marked, or else the cursor. */
uint32_t timeline_mark_slice(const Timeline *timeline);
