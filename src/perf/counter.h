/* The events that can be asked for, and what this machine offers of them. */
#pragma once

#include <linux/perf_event.h>

#include "profile/metric.h"
#include "text/choices.h"

typedef struct {
	int64_t tracks;                /* the bit of each event that is wanted */
	int64_t periods[METRIC_COUNT]; /* events for each sample; 0 to follow their rate */
} CounterChoice;

extern const Choices event_choices;

/* Adds the events of a list such as "page-faults,cycles/100000". */
bool counter_choice_parse(CounterChoice *choice, const char *list, GError **error);

/* Tries each event on the calling thread. A refusal names its cause. */
bool counter_choice_check(const CounterChoice *choice, GError **error);

typedef struct {
	Metric event;
	bool adapts; /* pace.h chooses the period */
	struct perf_event_attr attributes;
	/* A disabled event on our own thread. The kernel patches its own code as the first event of a
	 * type opens and the last one closes, which no new thread should have to wait for. */
	int anchor_fd;
} Counter;

/* Settles for the most that the kernel allows. After a failure there is nothing to clear. */
bool counter_init(Counter *counter, Metric event, int64_t period, GError **error);
void counter_clear(Counter *counter);

/* For one thread, on any CPU. Returns a descriptor, or -1 with errno set. */
int counter_open(const struct perf_event_attr *attributes, pid_t tid, int group_fd);

/* Why counter_open failed with `reason`, and what to do about it. */
char *counter_explain_refusal(int reason, bool includes_kernel);

/* How much memory all of our rings may lock. */
int64_t counter_lockable_bytes(void);
