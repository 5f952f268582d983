/* The rate of the processor's counter, and what timing a call costs, measured in this process with
 * the same code that targets get. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the units that a Board has. */
typedef struct {
	int64_t scale, inner_cost, outer_cost;
	uint64_t rounds_per_ms; /* of wait_round() */
} Calibration;

/* Takes a few milliseconds. The costs are 0 unless `with_costs`, or if they cannot be measured. */
Calibration calibration_measure(bool with_costs);

/* One moment by both clocks. */
typedef struct {
	int64_t ns; /* CLOCK_MONOTONIC */
	uint64_t ticks;
} Instant;

Instant instant_now(void);

/* The CLOCK_MONOTONIC time at which the counter read `ticks`, but no later than `now`, which is
 * also the time of 0. */
int64_t instant_time_of(Instant now, uint64_t ticks, int64_t scale);
