/* The main thread's side of a recording: it turns signals into what users mean by them. */
#pragma once

#include "cli/witness.h"
#include "record/recording.h"

typedef struct {
	Control control; /* for the browser */
	Recording *recording;
	pid_t command; /* the launched command, or 0 */
	Witness witness;
	bool ctrl_c_typed;
} Supervisor;

/* Leaves `witness` as it is. */
void supervisor_init(Supervisor *supervisor, Recording *recording, pid_t command);
void supervisor_clear(Supervisor *supervisor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Supervisor, supervisor_clear)

/* Returns when the recording is over, or when a signal asks to end an attach. */
void supervisor_run(Supervisor *supervisor);

/* Waits for the launched command, and returns its exit status as a shell would. */
int supervisor_wait_for_command(Supervisor *supervisor);
