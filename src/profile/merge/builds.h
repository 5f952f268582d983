/* Decides which modules of merged profiles are one build, and which source files one text. */
#pragma once

#include "profile/profile.h"

typedef struct Builds Builds;

/* Adds a sentence to `differences` for each module or source that turns out to have another form.
 */
Builds *builds_new(Profile *sum, GPtrArray *differences);
void builds_free(Builds *builds);

/* Returns the sum's id for each of the input's modules. Free with g_free. */
uint32_t *builds_add_modules(Builds *builds, const Profile *input, const char *name);

/* The sum's id for a file of the input called `name`, as the sum's `module` was built from it.
 * Lines of two inputs share a file only if nothing suggests that they are of different texts. */
uint32_t builds_add_file(Builds *builds, const ProfileFile *file, uint32_t module,
                         const char *name);

/* A file's path as compiled, without the number of its version. It belongs to the sum. */
const char *builds_compiled_path(Builds *builds, const char *path);
