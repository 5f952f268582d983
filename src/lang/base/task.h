/* Tasks: what a runtime schedules on its threads by itself, such as goroutines. They are read while
 * the process runs. */
#pragma once

#include "module/maps.h"
#include "profile/tables.h"

/* Where a task stands, and in what state. A g_atomic_rc_box that never changes, so that equal tasks
 * can share one. Its strings are never freed. */
typedef struct {
	const char *noun;  /* "goroutine" */
	const char *state; /* in the runtime's words */
	const char *call;  /* NULL unless it is parked in a wait that is recorded */
	WaitRole role;
	uint64_t mutex; /* its address, or 0 */
	Module *module; /* of all its code; the addresses below are link-time ones */
	uint64_t creator;
	bool is_system; /* the runtime started it for its own work */
	bool is_whole;
	uint32_t depth; /* 0 if its stack cannot be read, as while it runs */
	uint64_t frames[];
} TaskPlace;

/* Its padding is zeroed, so places can be compared as bytes. */
static inline size_t task_place_size(const TaskPlace *place)
{
	return sizeof *place + place->depth * sizeof *place->frames;
}

static inline void task_place_unref(TaskPlace *place)
{
	if (place)
		g_atomic_rc_box_release(place);
}

typedef enum {
	TASK_UNREADABLE, /* or it changed while it was read */
	TASK_UNCHANGED,
	TASK_READ,
} TaskResult;

enum { TASK_READINGS_MOST = 16 }; /* at once */

typedef struct {
	uint32_t slot;        /* in the runtime's list, which only grows. Slots are reused. */
	uint64_t fingerprint; /* given: that of an earlier reading which may still hold, or 0 */

	bool is_busy;      /* it runs or is ready to, so it can change at any moment */
	TaskResult result; /* the rest, and a new fingerprint, are set for TASK_READ */
	TaskPlace *place;  /* NULL if the slot is free, or its task was not asked for */
	uint64_t id;
	int64_t since_ns; /* CLOCK_MONOTONIC, by when its wait had begun; or 0 */
	pid_t tid;        /* of the thread that has it, in that thread's namespace; or 0 */
} TaskReading;

/* On the tracer's thread. Memory is read through thread `tid`. */
typedef struct {
	/* Sets `trouble` to a warning that is never freed, while the runtime cannot be read. */
	uint32_t (*count_slots)(void *state, pid_t tid, const char **trouble);
	/* Unless it `wants_all`, gives places only to tasks in waits that are recorded. */
	void (*read)(void *state, pid_t tid, bool wants_all, TaskReading *readings, size_t count);
} TaskReader;
