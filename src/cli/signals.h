/* The signals that end or suspend cgattach, delivered through a descriptor. */
#pragma once

#include <stdbool.h>

typedef enum { SIGNAL_NONE, SIGNAL_END, SIGNAL_SUSPEND } SignalKind;

typedef struct {
	SignalKind kind;
	int number;
	bool from_process; /* by kill, so perhaps to us alone; a terminal signals the whole job */
} CaughtSignal;

/* Starts catching, once. Returns a descriptor that is readable while a signal is waiting. */
int signals_catch(void);

/* Does not block: gives SIGNAL_NONE if no signal is waiting. */
CaughtSignal signals_next(void);

/* Stops this process as a job-control signal would, and returns when it is continued. */
void signals_suspend(void);
