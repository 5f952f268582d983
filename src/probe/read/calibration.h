/* Measures the TSC's rate, and the cost of timing a call, by running the agent in this process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the units of Shm's fields of the same names. */
typedef struct {
	int64_t scale, inner_cost, outer_cost;
	uint64_t rounds_per_ms; /* of spin_round() */
} Calibration;

/* Takes a few milliseconds. The costs are 0 unless `with_costs`, or if they cannot be measured. */
Calibration calibration_measure(bool with_costs);

/* One moment by both the system's clock and the TSC. */
typedef struct {
	int64_t ns; /* CLOCK_MONOTONIC */
	uint64_t ticks;
} Instant;

Instant instant_now(void);

/* The CLOCK_MONOTONIC time at which the TSC read `ticks`, but no later than `now`. 0 means now. */
int64_t instant_time_of(Instant now, uint64_t ticks, int64_t scale);
