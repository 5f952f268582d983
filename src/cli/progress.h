/* How far a recording without the browser has got, on standard error if that is our terminal. */
#pragma once

#include "record/recording.h"

enum { PROGRESS_PERIOD_MS = 250 };

typedef struct {
	const RecordOptions *options; /* NULL shows nothing */
	bool in_title;                /* in a launch, whose command owns the screen */
	bool is_shown;
	int64_t next_ns;
} Progress;

/* Cheap enough to call at every wake-up. */
void progress_show(Progress *progress, const Recording *recording);

/* The same while the recording is starting or busy. A NULL `activity` leaves what is shown. */
void progress_show_activity(Progress *progress, const char *activity);

/* Call this before anything else is written. */
void progress_erase(Progress *progress);

/* Whether standard error is our terminal, and a line can be drawn over on it. */
bool progress_may_draw(void);

/* Replaces the line that the cursor is on with as much of `line` as fits. */
void progress_draw_line(const char *line);

/* Appends a bar such as [###-------]. */
void progress_append_bar(GString *line, double fraction);
