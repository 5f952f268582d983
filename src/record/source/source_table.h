/* The source files of the profile that is being recorded. One path can stand for several files, in
 * different programs, containers or units; each text then becomes a version of its own. */
#pragma once

#include "profile/profile.h"
#include "profile/source_map.h"
#include "symbols/symbolizer.h"

typedef struct SourceTable SourceTable;

/* The code that names a file. */
typedef struct {
	Module *module;
	uint32_t unit;               /* as in its Symbol */
	SourcePlace script_function; /* where its function begins; no column unless in a script */
} SourceUser;

/* The table takes `lock` whenever it touches a profile. All arguments must outlive it. */
SourceTable *source_table_new(Symbolizer *symbolizer, const SourceMap *map, GMutex *lock);
void source_table_free(SourceTable *table);

/* Adds the file, with its text, if it is new. NO_FILE if `path` is NULL. */
uint32_t source_table_id(SourceTable *table, Profile *profile, const SourceUser *user,
                         const char *path);

/* Call this before passing another profile. */
void source_table_forget(SourceTable *table);
