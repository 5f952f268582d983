/* A command that waits, forked but not yet executed, until it is being traced. */
#pragma once

#include "launch/pty.h"

/* Failures to execute. The code is the errno. */
#define LAUNCH_ERROR (launch_error_quark())
GQuark launch_error_quark(void);

typedef struct {
	char **argv; /* not owned */
	pid_t pid;
	int channel;
} Launch;

/* Call before starting threads or changing signals and limits: the command inherits those.
 * With a NULL `pty` it shares our terminal. */
bool launch_prepare(Launch *launch, char **argv, Pty *pty, GError **error);

/* Lets the command proceed, and returns once it has been executed or has failed to be. */
bool launch_execute(Launch *launch, GError **error);

/* Ends a command that was never told to proceed, or that failed to execute. */
void launch_abandon(Launch *launch);
