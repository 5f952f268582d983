/* Finds and reads the source files that a module names. A missing text is better than another
 * file's, so each candidate is held against what the compiler said about it. */
#pragma once

#include "module/module.h"
#include "profile/profile.h"
#include "profile/source_map.h"
#include "symbols/base/source_facts.h"

typedef struct {
	GBytes *text;    /* NULL if it cannot be had */
	char *path;      /* where a search found the text, if not at the path as compiled; or NULL */
	char *directory; /* from which that search found it; or NULL */
	bool stale;      /* the file is newer than the code, and no MD5 vouches for it */
	bool differs;    /* there is no text, because the file that was found is not the compiled one */
	char *note; /* for the user, any other reason why a file that exists was not used; or NULL */
} FoundSource;

void found_source_clear(FoundSource *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FoundSource, found_source_clear)

/* Whether `path` starts from the directory of a build, as /proc/self/cwd/... does too. */
bool source_path_is_relative(const char *path);

/* From where `map` puts it, or else from `path`. A relative path is tried in the target's working
 * directory, and in each directory above the module. `unit_directory` is the `directory` of another
 * file of the same unit, or NULL: it vouches for a header with too little code to tell. */
FoundSource source_file_find(const Module *module, const SourceMap *map, const char *path,
                             const SourceFacts *facts, const char *unit_directory);

/* Gives a saved profile's files the text that they lack, from where `map` puts them. Without an
 * MD5, those newer than the recording are stale. Returns how many files the map applies to. */
uint32_t source_file_fill_in(Profile *profile, const SourceMap *map);
