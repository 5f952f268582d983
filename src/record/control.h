/* What the browser needs from the program around it, for a saved profile or a live recording. */
#pragma once

#include "profile/profile.h"

typedef enum {
	CONTROL_NOTHING,
	CONTROL_SUSPEND, /* restore the terminal, then call suspend() */
	CONTROL_QUIT,    /* restore the terminal and return */
} ControlEvent;

typedef enum { PHASE_SAVED, PHASE_RECORDING, PHASE_PAUSED } ControlPhase;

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
};
