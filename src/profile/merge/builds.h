/* Decides which modules of merged profiles are one build, and which source files are one text. */
#pragma once

#include "profile/merge/sum.h"

typedef struct {
	ProfileSum *sum;
	Profile *profile;      /* the sum's */
	GHashTable *builds;    /* a module's name to its GArray of Build */
	GHashTable *versions;  /* a path as compiled to its GArray of Version */
	GHashTable *file_keys; /* from the input's file and a module to an index in `file_ids` */
	GArray *file_ids;      /* uint32_t: files of the sum */
} Builds;

/* Adds to the sum's `differences` whenever a module or a source turns out to have another form. */
Builds builds_init(ProfileSum *sum);
void builds_clear(Builds *builds);

/* Adds the modules of the sum's input. For each input it comes before the functions below. */
void builds_add_modules(Builds *builds);

/* The sum's id for the input's `file`, as the sum's `module` was built from it. Lines of two inputs
 * share a file only if nothing suggests that they are of different texts. */
uint32_t builds_add_file(Builds *builds, uint32_t file, uint32_t module);

/* The path of the input's `file` without the number of its version, as a string of the sum. */
const char *builds_compiled_path(Builds *builds, uint32_t file);
