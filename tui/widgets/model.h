/* The analysis on screen. It works on a copy of the profile, so the recorder waits only while
 * what is new is copied. */
#pragma once

#include "analysis/summary.h"
#include "record/control.h"
#include "table/columns/cells.h"

typedef struct {
	uint64_t serial; /* no other analysis has the same */
	Selection *selection;
	Summary *summary;
	CellContext cells;
} Analysis;

typedef struct {
	Control *control;
	Filter filter;     /* as the user set it */
	GArray *earlier;   /* of Filter: what it was before each change */
	int64_t recent_ns; /* unless 0, only this much of the end is shown */
	bool frozen;
	ControlPhase phase;

	uint32_t generation;
	Profile *profile;
	Names *names;
	const Comparison *comparison; /* unless NULL, the views are of this, and `profile` is its own */

	/* Each is made when it is first needed. */
	Totals *whole, *part; /* of all time, and of the last range */
	Rows *stalls;
	Analysis *analyses[METRIC_COUNT];
	uint64_t serial;
} BrowserModel;

BrowserModel model_init(Control *control, const Filter *filter);
void model_clear(BrowserModel *model);

/* Copies what is new. Returns true if the profile is another one, in which earlier ids mean
 * nothing. */
bool model_fetch(BrowserModel *model);

/* Valid until the profile or the filter changes. */
const Analysis *model_analysis(BrowserModel *model, Metric metric);

/* One under another filter, which it refers to. */
Analysis *analysis_new(BrowserModel *model, const Filter *filter);
void analysis_free(Analysis *analysis);

/* Those of the whole profile. */
const Rows *model_stalls(BrowserModel *model);

/* Does one piece of the work that a key may ask for. False if none is left. */
bool model_precompute(BrowserModel *model);

/* Call it with any change to `filter`, other than its metric, or to `recent_ns`. */
void model_invalidate(BrowserModel *model);

/* Returns the filter, to be changed at once, having noted it for model_undo(). */
Filter *model_edit_filter(BrowserModel *model);

/* False if there was no change to undo. */
bool model_undo(BrowserModel *model);

/* Shows only a part of the recording. `to_ns` is 0 for its end. */
void model_narrow_time(BrowserModel *model, int64_t from_ns, int64_t to_ns);

/* Shows only the time of a stall or a span. */
void model_narrow_to_row(BrowserModel *model, const Row *row);

/* Where the samples end. */
int64_t model_latest_ns(BrowserModel *model);

/* Adds a thread to those that the filter picks, or takes it out. `alone` drops the others. */
void model_toggle_thread(BrowserModel *model, uint32_t thread, bool alone);
