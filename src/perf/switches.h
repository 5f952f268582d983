/* Tells the context switches that ptrace stops cause from a thread's own. A stop is one switch, and
 * if it broke into a wait, going back to sleep is another. */
#pragma once

#include <glib.h>

#include "arch/registers.h"

typedef struct {
	GArray *stops;      /* by their positions in the ring */
	int64_t sleep_ns;   /* when the thread's last sleep began; 0 before the first */
	bool was_broken;    /* a stop has interrupted that sleep, */
	uint64_t broken_sp; /* at this stack pointer */
} Switches;

Switches switches_init(void);
void switches_clear(Switches *switches);

/* The thread is stopped, and its ring's head is at `position`. A sleep that began after
 * `sleeping_from_ns` may have been broken into. */
void switches_note_stop(Switches *switches, uint64_t position, int64_t sleeping_from_ns);

/* For each sampled switch that was no preemption, in order. Its records end at `position`.
 * `follows_last` if no switch can have gone unsampled since the one before. */
bool switches_is_ours(Switches *switches, uint64_t position, const Registers *registers,
                      int64_t time_ns, bool follows_last);

/* The ring has been read up to `position`. */
void switches_forget(Switches *switches, uint64_t position);
