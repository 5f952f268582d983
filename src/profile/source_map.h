/* Where source files are now, given the paths under which they were compiled. */
#pragma once

#include "profile/tables.h"

typedef struct SourceMap SourceMap; /* NULL has no rules */

void source_map_free(SourceMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceMap, source_map_free)

/* Adds OLD=NEW; false if `rule` is not of that form. NEW starts from the current directory. */
bool source_map_add(SourceMap **map, const char *rule);

/* The path by the longest OLD that matches whole components, or NULL if none does. An OLD of "."
 * matches every relative path. Free with g_free. */
char *source_map_apply(const SourceMap *map, const char *path);

/* Likewise, for the path at which a file was found, or else for the one as compiled. */
char *source_map_apply_to_file(const SourceMap *map, const ProfileFile *file);

/* A file's path for users: by the map, or else where it was found, or else as compiled. */
char *source_map_show(const SourceMap *map, const ProfileFile *file);
