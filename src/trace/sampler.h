/* Samples one thread. A sleeper is read through /proc and left asleep. A runnable thread is
 * interrupted, and sampled at its next stop, whatever the reason for that stop turns out to be. */
#pragma once

#include "trace/session.h"

typedef struct {
	Takeover takeover; /* of the CPU that it last ran on */
	Turn turn;
	bool at_stop;    /* it waits for us to handle an event */
	bool would_skid; /* so if it is running, its next sample is to stand for this tick too */
} Look;

/* Looks at the tracee for the current tick. */
void sampler_look(Session *session, Tracee *tracee, Look look);

/* The cheaper look for a dormant tracee. Moves it to the awake queue if it has run. */
void sampler_poll(Session *session, Tracee *tracee);

/* Before an exit is consumed. A thread that was asked for a sample and never stopped was exiting.
 */
void sampler_catch_exit(Session *session, Tracee *tracee);

/* A sample in the making. Only the copying is done while the thread is held. */
typedef struct {
	Capture capture;
	Registers registers;
	SchedStats stats;
	int64_t stopped_ns;
	bool just_resumed; /* the tick came before it had moved on from its last stop */
} StopSample;

/* For a requested tracee: the first while it is stopped, the second once it runs again. */
void sampler_take(Session *session, Tracee *tracee, const KernelRegisters *registers, bool at_exec,
                  StopSample *sample);
void sampler_finish(Session *session, Tracee *tracee, const KernelRegisters *registers,
                    StopSample *sample);
