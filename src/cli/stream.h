/* Where a report or an export goes: standard output, or the file named by -o. */
#pragma once

#include <stdio.h>

#include "analysis/summary.h"

/* Whether stream_open() is likely to work. Changes nothing. */
bool stream_check(const char *path, GError **error);

/* `path` is NULL or "-" for standard output. Refuses to overwrite a profile. */
FILE *stream_open(const char *path, GError **error);

/* Returns the exit status, having said so if any write failed. */
int stream_close(FILE *stream, const char *path);

/* For formats with no room for a summary: says on standard error what a reader must know. */
void stream_say_caveats(const Summary *summary);
