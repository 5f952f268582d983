/* For programs whose functions are identical, so that a compiler or a linker folds them. */
#pragma once

#define TWIN __attribute__((noinline))

/* Hidden, so that every unit reaches it by the same instructions. */
extern volatile unsigned long sink __attribute__((visibility("hidden")));

/* Functions with the same `kind` have the same code. Each turn waits for the last one's product,
 * and so takes a nanosecond or more on any processor. */
#define CHURN(kind, rounds)                                                                        \
	for (long turn = 0; turn < (rounds); turn++)                                                   \
	(sink = sink * sink + (kind))

void hot_far(long rounds);
void call_other_namesake(long rounds);
