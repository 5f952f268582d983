/* Frames and slow calls: the stretches of a thread's time that probes measured. */
#pragma once

#include "table/rows.h"

#define NO_FRAMES "No frames were recorded. Record with --frame FUNC."
#define SLOWEST_FRAME UINT32_MAX

bool spans_exist(const Profile *profile, SpanKind kind);

/* The spans of the filter's threads that touch its time range, in the order in which they ended. A
 * row's total is the span's whole length, and its index counts from 0 among all spans of the kind.
 */
Rows *rows_spans(const Selection *selection, SpanKind kind);

/* Keeps the `most` longest, with the longest first. Returns `rows`. */
Rows *spans_keep_longest(Rows *rows, uint32_t most);

/* Gives each row the function in which its thread's samples mostly were meanwhile, with a stack,
 * and as its self cost the wall time there. A row without samples keeps STACK_EMPTY. */
Rows *spans_explain(Rows *rows, const Selection *selection);

/* "3,600 frames: median 16.7 ms, p99 ...", of at least one row. Free with g_free. */
char *spans_describe(const Rows *rows, const char *noun);

/* Narrows a filter that owns its patterns to a span's time. If several threads have spans of that
 * kind, also narrows it to the span's thread. */
void filter_narrow_to_span(Filter *filter, const Profile *profile, uint32_t id);

/* The span of the frame with this index, or of SLOWEST_FRAME. */
bool spans_find_frame(const Profile *profile, uint32_t index, uint32_t *span, GError **error);
