/* The lines of /proc/PID/maps. */
#pragma once

#include "os/procfs.h"

typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	bool readable;
	bool writable;
	bool executable;
	bool shared;
	const char *path; /* "" for anonymous memory */
} MapsLine;

#define MAPS_DELETED_MARK " (deleted)"

/* Whether the line's file has no name: it was deleted, or is a memfd or shared memory. */
bool maps_line_is_unlinked(const MapsLine *line);

/* The text of /proc/TID/maps, or NULL. Free it. */
char *maps_text(pid_t tid);

/* Parses `text`, which may be NULL, in place into MapsLine. Malformed lines are skipped. */
GArray *maps_parse(char *text);
