/* Frames and slow calls on screen. */
#pragma once

#include "analysis/lanes.h"
#include "tui/widgets/view.h"

/* A `handle` and an `open` for lists of spans. Both narrow every view to the selected one. */
bool spans_handle(View *view, Action action);
View *spans_open(const View *view);

/* Narrows every view to a span, and returns its tree. */
View *span_view_new(Model *model, const Row *span);

/* The longest slow calls; it takes no room if there are none. */
View *slow_calls_pane_new(Model *model);

/* Sets `covering[slice]` to the longest of a thread's `spans` that touches it, or leaves it NULL.
 */
void spans_cover(const Rows *spans, uint32_t thread, Slicing slicing, const Row **covering);
