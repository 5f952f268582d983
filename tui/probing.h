/* Starting and stopping a function's probe during a recording. */
#pragma once

#include "tui/widgets/model.h"

/* A request whose outcome is still to be told. */
typedef struct {
	bool waiting;
	uint32_t module;
	uint32_t probe; /* the one that it had, or else the id that the next will get */
} PendingProbe;

/* These return a message for the user. Free it with g_free. `row` may be NULL. */
char *probing_toggle(PendingProbe *probing, BrowserModel *model, const Row *row);

/* After each fetch. NULL until the recorder has answered. */
char *probing_outcome(PendingProbe *probing, const Profile *profile);
