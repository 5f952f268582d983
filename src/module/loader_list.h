/* The files that a process has loaded, as the kernel and the dynamic loader recorded them. That
 * record outlasts their mappings, which a program may replace with copies. */
#pragma once

#include "module/module_set.h"

typedef struct {
	Module *module;
	uint64_t bias;
} LoadedFile;

/* What stays the same until an exec. Zero it before the first use. */
typedef struct {
	LoadedFile program;
	uint64_t debug_address; /* of the loader's struct r_debug; 0 until that is found */
} LoaderList;

/* Adds a file to an array of LoadedFile, unless it is there or is not ELF. */
void loaded_files_add(GArray *files, LoadedFile file);

/* Adds the program and the libraries of thread `tid`'s process that `files` lacks. `lines` are its
 * MapsLine. The loader's list lies in the process, so it says only where to look. */
void loader_list_read(LoaderList *list, ModuleSet *modules, pid_t tid, const GArray *lines,
                      GArray *files);
