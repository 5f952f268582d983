/* What surrounds a view. Each takes its lines from `area`, and fewer on a small screen. */
#pragma once

#include "tui/search.h"

/* The tabs, the command, the summary and the first warning. */
void frame_draw_header(Area *area, const Model *model, View *const *tabs, size_t tab_count,
                       size_t current);

/* The selected row in full; then the keys that apply, or the search. */
void frame_draw_footer(Area *area, const View *view, const Search *search);
