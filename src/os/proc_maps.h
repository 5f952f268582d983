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
	const char *path; /* "" for anonymous memory */
} MapsLine;

/* The text of /proc/TID/maps, or NULL. Free it. */
char *maps_text(pid_t tid);

/* Parses `text`, which may be NULL, in place into MapsLine. Malformed lines are skipped. */
GArray *maps_parse(char *text);
