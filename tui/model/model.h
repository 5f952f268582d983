/* What the views show: the profile, the filter with its history, and the analyses made of the two.
 * The profile is a copy, so a recording waits only while its new rows are copied. */
#pragma once

#include "analysis/summary.h"
#include "record/control.h"
#include "table/columns/cells.h"

/* The profile under one filter and one metric. */
typedef struct {
	uint64_t serial; /* no other analysis has the same */
	Selection *selection;
	Summary *summary;
	CellContext cells;
} Analysis;

typedef struct {
	Control *control;
	Filter filter;     /* as the user set it */
	GArray *earlier;   /* of Filter: `filter` before each change, for undoing */
	int64_t recent_ns; /* unless 0, only this much of the end is shown */
	bool frozen;       /* the user has stopped the display from following the recording */
	ControlPhase phase;

	uint32_t generation;
	Profile *profile;
	Names *names;
	const Comparison *comparison; /* if set, the views show it and its profile */

	/* Each is made when it is first needed. */
	Totals *whole, *part; /* of all time, and of the time range that was last asked for */
	Rows *stalls[2];      /* without and with --native */
	Analysis *analyses[METRIC_COUNT];
	uint64_t serial;
} BrowserModel;

BrowserModel model_init(Control *control, const Filter *filter);
void model_clear(BrowserModel *model);

/* Copies the new rows. Returns true if the recording has begun another profile, in which earlier
 * ids mean nothing. */
bool model_fetch(BrowserModel *model);

/* Valid until the profile or the filter changes. */
const Analysis *model_analysis(BrowserModel *model, Metric metric);

/* An analysis under a filter of the caller's, which must outlive it. */
Analysis *analysis_new(BrowserModel *model, const Filter *filter);
void analysis_free(Analysis *analysis);

/* The stalls of the whole profile, whatever the filter but for --native. */
const Rows *model_stalls(BrowserModel *model);

/* Makes one analysis that a key may ask for later. False if none is left to make. */
bool model_precompute(BrowserModel *model);

/* Drops the analyses. Call it on any change to `recent_ns`, or to `filter` but for its metric. */
void model_invalidate(BrowserModel *model);

/* Saves the filter for model_undo(), and returns it for the caller to change at once. */
Filter *model_edit_filter(BrowserModel *model);

/* False if there was no change to undo. */
bool model_undo(BrowserModel *model);

/* Shows only a part of the recording. `to_ns` is 0 for its end. */
void model_narrow_time(BrowserModel *model, int64_t from_ns, int64_t to_ns);

/* Shows only the time of a stall or a span. */
void model_narrow_to_row(BrowserModel *model, const Row *row);

/* The time at which the samples end. */
int64_t model_latest_ns(BrowserModel *model);

/* Adds a thread to those that the filter picks, or takes it out. `alone` drops the others. */
void model_toggle_thread(BrowserModel *model, uint32_t thread, bool alone);
