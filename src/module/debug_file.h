/* Finds the files that hold a module's debug information. A path is tried as the target sees it
 * and as we do. A file is returned only if its build id or checksum shows that it belongs. */
#pragma once

#include "module/module.h"

typedef struct {
	const Module *module;           /* one that has an ELF file */
	const char *const *directories; /* searched before /usr/lib/debug; may be NULL */
	bool download;                  /* ask the servers in DEBUGINFOD_URLS last; can take minutes */
} DebugSearch;

typedef struct {
	ElfFile *elf;   /* NULL if none was found */
	char *path;     /* where it was found */
	char *rejected; /* the first candidate that is damaged or from another build, or NULL */
} DebugFile;

/* The separate debug file, by build id or .gnu_debuglink. */
DebugFile debug_file_find(const DebugSearch *search);
void debug_file_clear(DebugFile *file);

/* The file into which dwz moved what `file`, found at `path`, shares with others; or NULL.
 * `wanted` tells whether `file` refers to one. */
ElfFile *debug_file_find_supplement(const DebugSearch *search, const ElfFile *file,
                                    const char *path, bool *wanted);

/* The symbols that MiniDebugInfo keeps compressed within `file`, or NULL. */
ElfFile *debug_file_unpack_mini(const ElfFile *file);

/* Shows `accept` each file that may be the .dwo or .dwp built as `path`, until it returns true.
 * Such files have no build id, so `accept` must check them. */
typedef bool DebugFileCheck(const ElfFile *file, void *context);
void debug_file_try_split(const DebugSearch *search, const char *path, DebugFileCheck *accept,
                          void *context);
