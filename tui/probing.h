/* Starting and stopping a function's probe during a recording. */
#pragma once

#include "tui/model/model.h"

/* A probe that the user asked for, and whose outcome the footer has yet to report. */
typedef struct {
	bool waiting;
	uint32_t module;
	const char *compiled; /* as in ProbeTarget, and interned; then the module does not matter */
	uint32_t probe;       /* the function's probe, or the id that the next new probe will get */
} PendingProbe;

/* These return a message for the user. Free it with g_free. `row` may be NULL. */
char *probing_toggle(PendingProbe *pending, BrowserModel *model, const Row *row);

/* Call it after each fetch. NULL until the recording has placed the probe or given up. */
char *probing_outcome(PendingProbe *pending, const Profile *profile);
