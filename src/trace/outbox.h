/* Gathers captures into batches. Before a batch leaves, the mappings are read again, so that each
 * snapshot lies between two readings. Batching also spares the target our other threads' wake-ups.
 */
#pragma once

#include "trace/session.h"

/* Adds a sample for the tracee's time up to `until`, taking over what `sample` points to. */
void outbox_add_sample(Session *session, Tracee *tracee, Capture sample, Mark until);

/* Adds a CAPTURE_STACK, taking over its snapshot, which gets its mappings here. Returns its index
 * in the batch. */
uint32_t outbox_add_stack(Session *session, Tracee *tracee, Capture stack);

/* The same for a stack that may be older than a new reading of the mappings, so none is made. */
void outbox_add_past_stack(Session *session, Tracee *tracee, Capture stack);

/* Reports a sleeper's time up to the last tick that saw it asleep. */
void outbox_add_sleep(Session *session, Tracee *tracee);

void outbox_add_end(Session *session, Tracee *tracee, CaptureKind how);

/* Reads the mappings of the tracee's process now, unless that has taken too much time of late. */
bool outbox_refresh_maps(Session *session, const Tracee *tracee);

/* The same, whatever it takes. */
void outbox_read_maps(Session *session, Process *process);

/* Delivers the batch if it is due. Returns when to call again. */
int64_t outbox_service(Session *session, int64_t now_ns);

/* Delivers the last batch. */
void outbox_finish(Session *session, int64_t end_ns);

/* Whether libraries come and go, and no tick has led to a reading for a while. Another library may
 * then be in place, and be gone again by the time that the batch is checked. */
bool outbox_maps_are_overdue(const Session *session);
