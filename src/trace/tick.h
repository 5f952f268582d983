/* One tick: which threads to look at, in which order, and with whose CPU taken. */
#pragma once

#include "trace/session.h"

void tick_run(Session *session);

/* An empty Session.round. */
GArray *tick_round_new(void);
