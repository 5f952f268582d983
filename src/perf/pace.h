/* Chooses the periods of one software event. Every event is sampled while a credit of samples
 * lasts; then the busy threads share a fixed rate. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PACE_WINDOW_NS INT64_C(10000000) /* over which a thread's rate is measured */

typedef struct {
	double credit;
	bool is_exhausted; /* the credit ran out, and has not recovered */
	int64_t now_ns;    /* of the last refill */
	int thinned;       /* threads whose period is above 1 */
} Pace;

Pace pace_init(int64_t now_ns);
void pace_charge(Pace *pace, int64_t samples, int64_t now_ns);

/* The period for a thread that had `events` in `elapsed_ns`. Above 1 it is a random prime, so that
 * no loop stays in step with it. */
int64_t pace_period(const Pace *pace, int64_t events, int64_t elapsed_ns);
