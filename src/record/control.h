/* What the browser needs from the program around it, for a saved profile or a live recording. */
#pragma once

#include "profile/profile.h"

typedef enum {
	CONTROL_NOTHING,
	CONTROL_NEWS,    /* the profile has gained samples */
	CONTROL_SUSPEND, /* restore the terminal, then call suspend() */
	CONTROL_QUIT,    /* restore the terminal and return */
} ControlEvent;

typedef enum { PHASE_SAVED, PHASE_RECORDING, PHASE_PAUSED } ControlPhase;

typedef enum {
	COMMAND_RUNS,
	COMMAND_HIDES_INPUT, /* it reads a line without echo, as for a password */
	COMMAND_ENDED,
} CommandState;

/* The function around a link-time address of the module with this path; or, if `compiled` is not
 * NULL, all that a runtime compiles under that name. */
typedef struct {
	const char *module;
	uint64_t address;
	const char *compiled;
} ProbeTarget;

typedef struct Control Control;
struct Control {
	/* Call service() whenever this is readable, and at least ten times a second. SIGINT, SIGTERM,
	 * SIGHUP, SIGQUIT and the job-control signals arrive this way, so do not handle them. */
	int wake_fd;
	ControlEvent (*service)(Control *control);

	/* Returns once the program is continued, perhaps in the background. */
	void (*suspend)(Control *control);

	/* Goes to PHASE_SAVED when a live recording ends; the profile stays available. */
	ControlPhase (*phase)(Control *control);

	/* The recorder waits while the profile is locked, and may move its arrays once it is not.
	 * Ids and strings stay valid while `generation` stays the same; --rotate changes it. */
	const Profile *(*lock)(Control *control, uint32_t *generation);
	void (*unlock)(Control *control);

	/* As `cgattach ctl pause` and `resume`. NULL for a saved profile. */
	void (*set_paused)(Control *control, bool paused);

	/* Starts or stops counting and timing a function. Its probe tells the outcome with the next
	 * news. NULL for a saved profile. */
	bool (*set_probed)(Control *control, const ProbeTarget *target, bool probed, GError **error);

	/* What sampling is waiting for, or NULL. Free it. NULL for a saved profile. */
	char *(*activity)(Control *control);

	/* The browser sets these for as long as it can draw during set_paused() and set_probed(), which
	 * then often call the function with the activity. */
	void (*show_activity)(void *viewer, const char *activity);
	void *viewer;

	/* The rest is NULL except for a command under --live. */
	CommandState (*command_state)(Control *control);

	/* Its output from `offset` on, which moves to the end. A result that is shorter than that move
	 * lacks the beginning, which was not kept. */
	GBytes *(*read_output)(Control *control, uint64_t *offset);

	/* Types on its terminal. False if there was no room for all of it. */
	bool (*write_input)(Control *control, const char *text);
};
