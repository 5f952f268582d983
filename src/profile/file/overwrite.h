/* Decides whether the files at a path may give way to a new profile, and moves them away. Only
 * profiles and empty files do, and an earlier profile becomes PATH.old.
 *
 * Here `path` is where a file is, and `name` is the output as the user gave it, for messages. */
#pragma once

#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>

/* Marks a recording in progress. SQLite locks bytes from 1 GiB on, so the first is free for it. */
extern const struct flock recording_lock;

typedef enum {
	FOUND_NOTHING,
	FOUND_EMPTY, /* a regular file, as mktemp makes */
	FOUND_PROFILE,
	FOUND_RECORDING, /* a file that a writer has locked */
	FOUND_OTHER,
	FOUND_UNKNOWN, /* errno says why */
} FoundFile;

/* Checks every file that a new profile at `path` would move or replace, and says what is there. */
bool overwrite_check(const char *path, const char *name, FoundFile *found, GError **error);

/* Whether what was found at `path` may be replaced. */
bool overwrite_check_found(FoundFile found, const char *path, const char *name, GError **error);

/* Does overwrite_check(), and gives an earlier profile its .old name. */
bool overwrite_prepare(const char *path, const char *name, GError **error);

typedef enum { FATE_UNTOUCHED, FATE_SET_ASIDE, FATE_REPLACED } OverwriteFate;

/* What a new profile at `name` would do to `file`: nothing, move it to .old, or replace it there.
 */
OverwriteFate overwrite_fate(const char *name, const char *file);

/* These set the error "cannot write NAME: ...", and return false. The second has the code
 * G_FILE_ERROR_AGAIN, and blames another recording. */
G_GNUC_PRINTF(3, 4)
bool overwrite_refuse(GError **error, const char *name, const char *format, ...);
bool overwrite_refuse_in_use(GError **error, const char *name);
