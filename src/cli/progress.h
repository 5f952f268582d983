/* How far a recording without the browser has got, on standard error if that is our terminal. */
#pragma once

#include "record/recording.h"

enum { PROGRESS_PERIOD_MS = 250 };

typedef struct {
	const RecordOptions *options; /* NULL shows nothing */
	bool in_title;                /* since the lines belong to a command that writes to them */
	bool is_shown;
	int64_t next_ns;
} Progress;

/* Cheap enough to call at every wake-up. */
void progress_show(Progress *progress, const Recording *recording);

/* Call it before anything else is written. */
void progress_erase(Progress *progress);

/* Appends a bar such as [###-------]. */
void progress_append_bar(GString *line, double fraction);
