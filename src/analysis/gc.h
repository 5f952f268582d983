/* Garbage collection in a selection: its share of the CPU time, which is sampled, and its pauses,
 * which come from the runtimes' counters. Pauses belong to a process, so of the filters on threads
 * and stacks they follow only as far as a process has a thread that passes. */
#pragma once

#include "analysis/selection.h"

/* A sum of rows of `collections`. */
typedef struct {
	double count, paused_ns;
	double longest_least_ns, longest_most_ns;
	bool has_timed, has_sampled;
	bool is_count_unsure; /* some may have ended just across an end of the time range */
	bool is_partial;      /* a runtime did not count them all */
} GcPauses;

typedef struct {
	Cost cost, whole; /* CPU time: under the frame [gc], and in all */
	GcPauses pauses;  /* that ended in the time range */
} GcFigures;

/* All 0 if the profile does not have `has_gc`. */
GcFigures gc_figures_of(const Selection *selection);
void gc_figures_add(GcFigures *sum, const GcFigures *added);

static inline bool gc_figures_exist(const GcFigures *figures)
{
	return !cost_is_zero(figures->cost) || figures->pauses.count > 0;
}

/* By process, whether it passes the filter. Free with g_free. */
bool *gc_mark_processes(const Selection *selection);

/* When a row's pauses would have begun, had they run back to back. */
static inline int64_t collections_start_ns(const ProfileCollections *row)
{
	return row->time_ns - MAX(row->paused_ns, 1);
}

GcPauses gc_pauses_of(const Selection *selection);
GcPauses gc_pauses_of_row(const ProfileCollections *row);
void gc_pauses_add(GcPauses *sum, GcPauses added);

/* What goes before their count: "about ", "at least ", or "" if it is exact. */
const char *gc_qualify_count(const GcPauses *pauses);

/* "45.1 ms", "44.0 ms to 46.1 ms" or "at most 1.90 ms". Free this and the next with g_free. */
char *gc_describe_longest(const GcPauses *pauses);

/* "57 pauses, longest 45.1 ms, 1.20 s in all", of at least one. */
char *gc_describe_pauses(const GcPauses *pauses);

/* The finder of the kind "gc". */
void gc_find(const Selection *selection, GPtrArray *texts);
