/* Reads the source files that a module's debug information names. */
#pragma once

#include "module/module.h"
#include "profile/profile.h"
#include "profile/source_map.h"

/* From where `map` puts it, or else from `path`; NULL if it cannot be had. Sets `stale` if the
 * file is newer than the module. */
GBytes *source_file_read(const Module *module, const SourceMap *map, const char *path, bool *stale);

/* After source_file_read has failed: a note for the user if the file is too large, else NULL. */
char *source_file_explain_missing(const Module *module, const SourceMap *map, const char *path);

/* Gives a saved profile's files the text that they lack, from where `map` puts them. Those newer
 * than the recording are stale. Returns how many of its files the map applies to. */
uint32_t source_file_fill_in(Profile *profile, const SourceMap *map);
