/* The main thread's loop during a recording. It turns signals into ending, suspending or passing
 * them on to a launched command, and gives the browser its Control. */
#pragma once

#include "cli/group_signals.h"
#include "cli/progress.h"
#include "record/recording.h"

typedef struct {
	Control control; /* for the browser */
	Recording *recording;
	pid_t command; /* the launched command, or 0 */
	GroupSignals group_signals;
	Progress progress;
	Pty *pty;      /* the command's under --live, or NULL; not owned */
	bool browsing; /* under --live: what is typed is meant for the browser, not for the command */
	bool ctrl_c_typed;
	bool told_to_end; /* by a signal, so the browser is not to outlast the command */
} Supervisor;

/* Leaves `group_signals`, `progress` and `pty` as they are. */
void supervisor_init(Supervisor *supervisor, Recording *recording, pid_t command);
void supervisor_clear(Supervisor *supervisor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Supervisor, supervisor_clear)

/* Shows what recording_start() is waiting for. May be called before supervisor_init(). */
WaitListener supervisor_listener(Supervisor *supervisor);

/* Shows progress until the recording is over, or a signal asks to end an attach. */
void supervisor_run(Supervisor *supervisor);

/* Forgets any further Ctrl-C that was typed at the browser. Later ones go to the command. */
void supervisor_end_browsing(Supervisor *supervisor);

/* Waits for the launched command, and returns its exit status as a shell would. */
int supervisor_wait_for_command(Supervisor *supervisor);
