/* One run of `compare --cmd`: a child cgattach records a shell command, whose output is kept in
 * temporary files in case the run fails. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
	GError *error; /* if the child could not be started */
	int wait_status;
	int interrupted_by; /* the signal that asked us to end meanwhile, or 0 */
	int outputs[2];     /* files with the end of standard output and error, or -1 */
} ChildRecording;

/* `options` are for the recording. Catches signals from here on. */
ChildRecording child_recording_run(const char *command, const GPtrArray *options,
                                   const char *profile_path);
void child_recording_clear(ChildRecording *child);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChildRecording, child_recording_clear)

bool child_recording_succeeded(const ChildRecording *child);

/* Prints how the command ended, and the last lines of its output. `name` is that of the run. */
void child_recording_say_failure(const ChildRecording *child, const char *command,
                                 const char *name);
