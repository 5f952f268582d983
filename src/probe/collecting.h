/* Collects what each process's probes have measured, while it runs and before it exits. */
#pragma once

#include "probe/prober_state.h"

void collecting_read_all(Prober *prober);

/* TracerHooks' `gap`. */
void collecting_mark_gap(void *context, bool begins);

/* Adds an event that concerns a whole process's heap to the readings. */
void collecting_add_heap_event(Prober *prober, HeapKind kind, pid_t pid);

/* TracerHooks' `depart`. Allocation records need their thread and its mappings, so this reads them
 * before those go. */
void collecting_depart(void *context, Session *session, pid_t pid, uint64_t thread_pointer,
                       ThreadEnd end);

/* Takes a process's last figures, and frees its Instrumentation. */
void collecting_forget(Prober *prober, Session *session, pid_t pid);
