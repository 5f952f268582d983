/* The place in the file system where a new profile goes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Checks that a profile could be created at `path`, changing nothing. Sets `resolved` to an
 * absolute path without links, which SQLite cannot take for a URI; to NULL for the null device. */
bool destination_resolve(const char *path, char **resolved, GError **error);

/* Gives the file at `path` its .old name. */
bool destination_set_aside(const char *path, GError **error);

/* Moves an earlier file aside and creates an empty one. Other recordings stay away until the
 * returned descriptor is closed. -1 on failure. */
int destination_create(const char *resolved, GError **error);

/* Creates an empty file with a new name, `draft`, in the same directory. -1 on failure. */
int destination_create_draft(const char *resolved, char **draft, GError **error);

/* Moves an earlier file aside, and the draft into its place. */
bool destination_replace(const char *resolved, const char *draft, GError **error);
