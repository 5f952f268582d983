/* Follows the resident memory of the traced processes, and adds its changes to the batch. */
#pragma once

#include "trace/session.h"

void resident_add(Session *session, Process *process);
void resident_remove(Session *session, Process *process);

/* Returns when to call again at the latest. */
int64_t resident_service(Session *session, int64_t now_ns);
