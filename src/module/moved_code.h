/* Finds the code that a process has copied out of its files, mostly to have it on huge pages at the
 * same address. One MovedCode follows a program from each reading of its mappings to the next, and
 * only the thread that reads them may use it. */
#pragma once

#include "module/code_copy.h"

typedef struct MovedCode MovedCode;

/* A forked child starts with what is known of its `parent`, which may be NULL. */
MovedCode *moved_code_new(const MovedCode *parent);
MovedCode *moved_code_ref(MovedCode *moved);
void moved_code_unref(MovedCode *moved);

/* An executable mapping, and the ELF file that it maps. */
typedef struct {
	const MapsLine *line;
	Module *module; /* or NULL */
	uint64_t bias;
} ExecutableLine;

typedef struct {
	ModuleSet *modules;
	pid_t tid;
	const GArray *lines;        /* MapsLine */
	const GArray *executable;   /* ExecutableLine, by address */
	const GPtrArray *areas;     /* ProbeArea */
	const GArray *earlier_code; /* CodeMapping, of the last reading; or NULL */
} MapsReading;

/* The CopyPieces of all copies, by address. */
GArray *moved_code_update(MovedCode *moved, const MapsReading *reading);

/* Has the next update compare the code at `address` again, since it may have been rewritten. */
void moved_code_mark(MovedCode *moved, uint64_t address);

/* Grows whenever an update finds a new copy, or a change in one. While it is 0 there was none. */
uint64_t moved_code_changes(const MovedCode *moved);

typedef enum {
	COPY_NONE,
	COPY_IN_PLACE,  /* some of the file's mappings were replaced */
	COPY_ELSEWHERE, /* the file is loaded at another address */
} CopyPlace;

CopyPlace moved_code_place(const MovedCode *moved, const Module *module, uint64_t bias);
