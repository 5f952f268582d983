/* Where a report or an export goes: standard output, or the file named by -o. */
#pragma once

#include <stdio.h>

#include "analysis/summary.h"

/* Whether output_open() is likely to work. Changes nothing. */
bool output_check(const char *path, GError **error);

/* `path` is NULL or "-" for standard output. Refuses to overwrite a profile. */
FILE *output_open(const char *path, GError **error);

/* Returns the exit status, having printed an error if any write failed. */
int output_close(FILE *stream, const char *path);

/* For formats with no room for a summary: says on standard error what a reader must know. */
void output_say_caveats(const Summary *summary);
