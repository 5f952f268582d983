/* One recording of a shell command, by another cgattach, with the command's output kept aside. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
	GError *error; /* if it could not be started */
	int wait_status;
	int interrupted_by; /* the signal that asked us to end meanwhile, or 0 */
	int outputs[2];     /* files with the end of its standard output and error, or -1 */
} Trial;

/* `options` are for the recording. Catches signals from here on. */
Trial trial_run(const char *command, char **options, const char *profile_path);
void trial_clear(Trial *trial);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trial, trial_clear)

bool trial_succeeded(const Trial *trial);

/* Says how it ended, and its last words. */
void trial_say_failure(const Trial *trial, const char *command, const char *name);
