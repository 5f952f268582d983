/* The lanes of a timeline: what each thread did in equal slices of a selection's time range. */
#pragma once

#include "analysis/selection.h"

typedef struct {
	int64_t from_ns, to_ns;
	uint32_t count;
} Slicing;

/* Cuts the filter's range, as far as it was recorded, into `count` slices. */
Slicing slicing_of(const Selection *selection, uint32_t count);

/* `slice` may be `count`, for the end. */
int64_t slicing_start(Slicing slicing, uint32_t slice);

/* The slice that holds a time, or else the nearest. */
uint32_t slicing_find(Slicing slicing, int64_t time_ns);

typedef struct {
	double state_ns[STATE_COUNT];
	const ProfileSample *stand_in; /* for a slice in a small gap between samples, the one before */
	double amount;                 /* if lanes_have_amounts() */
} Slice;

/* Whether the metric is of allocations or events, each of which has a time. */
static inline bool lanes_have_amounts(const Selection *selection)
{
	Metric metric = selection->filter.metric;

	return metrics[metric].source->has_times && metrics[metric].source->table != FROM_SAMPLES;
}

/* Adds each sample that passes the filter to its thread's lane. `lanes` is by thread: NULL to skip
 * the thread, or else an array of `slicing.count` slices. */
void lanes_fill(const Selection *selection, Slicing slicing, Slice *const *lanes);

/* Of the samples that pass the filter, one with the stack and state that cover most of a thread's
 * slice; or else the slice's stand-in; or NULL. */
const ProfileSample *lanes_sample_at(const Selection *selection, Slicing slicing, uint32_t thread,
                                     uint32_t slice);

/* A thread's amount in a slice, and the stack that has the most of it; STACK_EMPTY if none. */
StackAmount lanes_amount_at(const Selection *selection, Slicing slicing, uint32_t thread,
                            uint32_t slice);
