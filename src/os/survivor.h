/* A process that shares our memory and descriptors, as a thread does, and yet outlives us.
 *
 * SIGKILL ends all threads of a process at once. Work that must not be left half done runs in a
 * survivor instead, and is told when cgattach has died. The survivor has its own process group, and
 * blocks all signals but those of a crash, which then ends us too. Once we are gone, any lock may
 * be held for ever, so a timer ends the survivor a moment later. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SURVIVOR_NAME "cg-tracer"

typedef struct Survivor Survivor;

typedef struct {
	void (*run)(void *data);             /* its new threads belong to the survivor */
	void (*on_owner_died)(void *data);   /* called from a signal handler */
	void (*on_stuck_thread)(void *data); /* likewise, on a stuck thread; it may exec */
	void *data;
} SurvivorWork;

/* Unless `as_process`, or if no process can be made, the work gets an ordinary thread. There can be
 * one survivor at a time. */
Survivor *survivor_start(SurvivorWork work, bool as_process);

/* For `run`, after `on_owner_died`: has a thread that is stuck call `on_stuck_thread`. The survivor
 * ends if that returns. */
void survivor_interrupt_stuck(pid_t tid);

/* Waits until `run` has returned, and frees the survivor. */
void survivor_join(Survivor *survivor);

/* The process that `pid` works for, if it is a survivor; else `pid`. */
pid_t survivor_owner(pid_t pid);
