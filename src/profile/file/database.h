/* Opens a file that claims to be a profile, without changing it or trusting it. */
#pragma once

#include "profile/file/sql.h"

/* A connection inside a read transaction, on which every table of the schema is a plain table.
 * Sets `size` to the file's. */
sqlite3 *database_open(const char *path, int64_t *size, GError **error);

/* Whether the file begins as a profile of any version does. */
bool database_is_profile(const char *path);

/* Whether the file is a profile that opens, and has the counter `unmatched` set. */
bool database_is_unmatched(const char *path);

/* Sets an error that names the file and the fault, and returns false. */
bool database_damaged(GError **error, const char *path, const char *fault);
