/* What a source saw of one thread. Plain data, so that tests can replay it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Time, as the clock and the kernel's own counts give it. */
typedef struct {
	int64_t wall_ns;
	int64_t cpu_ns;
	int64_t queued_ns; /* waiting for a CPU */
} TimeUsed;

typedef enum {
	OBSERVED_USAGE,   /* only the thread's counts were read */
	OBSERVED_RUNNING, /* on a CPU */
	OBSERVED_QUEUED,  /* waiting for one */
	OBSERVED_ASLEEP,  /* in a wait that began since it was last observed */
	/* The thread has not run since it was last observed, so these spans are exact. */
	OBSERVED_STILL_QUEUED,
	OBSERVED_STILL_ASLEEP,
} ObservationKind;

typedef struct {
	ObservationKind kind;
	uint32_t count; /* of the ticks that saw this */
	int64_t end_ns; /* the observation stands for the `span_ns` that end here */
	int64_t span_ns;
	/* Of a running thread: the inverse of the rate at which its CPU was being sampled. That is the
	 * span, less any long gap of which one sample tells nothing. */
	int64_t weight_ns;
	TimeUsed used;      /* since the thread's counts were last read; zeros if they were not */
	bool stayed_awake;  /* for all of `used` */
	bool in_call;       /* a running thread was in a system call */
	bool awaits_gil;    /* so the thread wakes, and queues for a CPU, as a part of its wait */
	double lost_share;  /* of the ticks on its CPU, of late; the weight allows for them */
	bool was_unwatched; /* no source could have caught the thread running during `used` */
	int64_t timeslices; /* times that the thread got a CPU during `used` */
} Observation;
