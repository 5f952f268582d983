/* The dynamic loader of glibc or musl, and the r_debug that it keeps for debuggers. */
#pragma once

#include <sys/types.h>

#include "module/elf_file.h"

typedef struct {
	uint64_t variable; /* the address of glibc's r_debug, or of musl's pointer to its own */
	bool is_musl;
	bool has_begun; /* loader_has_finished has seen it load the program's libraries */
} Loader;

/* Whether a file or a thread has the name of a loader, or the start of one. */
bool loader_has_name(const char *name);

/* False unless `file` is a loader. It is loaded with `bias`. */
bool loader_init(Loader *loader, const ElfFile *file, uint64_t bias);

/* The address of its r_debug; 0 if that is not known yet. */
uint64_t loader_debug_address(const Loader *loader, pid_t tid);

/* Call each time that the loader calls its hook for debuggers. True once a new program and the
 * libraries that it starts with are all mapped. */
bool loader_has_finished(Loader *loader, pid_t tid);

/* Whether dlclose is unmapping libraries, or is about to. */
bool loader_is_unloading(const Loader *loader, pid_t tid);

/* Whether the thread's process was started as `ld.so PROGRAM`, so that the kernel takes the loader
 * for its program. Then sets `*path` to that of the real one, as the mappings show it, or to NULL
 * while that is not mapped yet. */
bool loader_find_program(pid_t tid, char **path);
