/* A process that shares our memory and descriptors, as a thread does, and yet outlives us.
 *
 * SIGKILL ends all threads of a process at once. Work that must not be left half done runs in a
 * survivor instead, and learns that it is time to wind up. It has its own process group, and blocks
 * all signals but those of a crash, which then ends us too. Once we are gone, any lock may be held
 * for ever, so a timer ends it a moment later. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SURVIVOR_NAME "cg-tracer"

typedef struct Survivor Survivor;

typedef struct {
	void (*run)(void *data);     /* the threads that it starts belong to the survivor */
	void (*wind_up)(void *data); /* called from a signal handler once we have died */
	void (*escape)(void *data);  /* likewise, on a stuck thread; it may exec */
	void *data;
} SurvivorWork;

/* Unless `is_apart`, or if no process can be made, the work gets an ordinary thread. There can be
 * one survivor at a time. */
Survivor *survivor_start(SurvivorWork work, bool is_apart);

/* For `run`, once it has been told to wind up: has a thread that is stuck call `escape`. The
 * survivor ends if that returns. */
void survivor_break_in(pid_t tid);

/* Waits until `run` has returned, and frees it. */
void survivor_join(Survivor *survivor);

/* The process that `pid` works for, if it is a survivor; else `pid`. */
pid_t survivor_owner(pid_t pid);
