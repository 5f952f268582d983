/* The place in the file system where a new profile goes.
 *
 * The profile starts as a draft, under a hidden name that follows from its own. That file is locked
 * from its creation until its destination is freed, so only one writer at a time has a name.
 * Nothing else changes until the draft is published, and then only profiles and empty files give
 * way. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
	char *name;  /* as it was given, for messages */
	char *path;  /* absolute and without links, as `draft` is, so SQLite cannot take it for a URI */
	char *draft; /* NULL once it is published */
	int fd;
} Destination;

/* Whether `name` leads to the null device, which takes a profile and keeps nothing. */
bool destination_is_null(const char *name);

/* Creates the empty draft, if a profile could go to `name`. A link is followed. This function and
 * the next wait about half a second for another writer to go. */
Destination *destination_claim(const char *name, GError **error);

/* Only keeps other writers from `path`, with a draft that is not to be published. Errors name
 * `name`. */
Destination *destination_reserve(const char *path, const char *name, GError **error);

/* Removes a draft that was never published. */
void destination_free(Destination *destination);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Destination, destination_free)

/* Call it after each commit. The first time, it gives an earlier profile its .old name, and the
 * draft its place. Later, it only checks that the file has not been deleted. */
bool destination_publish(Destination *destination, GError **error);
