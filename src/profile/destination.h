/* The place in the file system where a new profile goes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Checks that a profile could be created at `path`, changing nothing. Sets `resolved` to an
 * absolute path without links, which SQLite cannot take for a URI; to NULL for the null device. */
bool destination_resolve(const char *path, char **resolved, GError **error);

/* Moves an earlier file aside and creates an empty one. Other recordings stay away until the
 * returned descriptor is closed. -1 on failure. */
int destination_create(const char *resolved, GError **error);
