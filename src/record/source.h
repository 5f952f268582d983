/* Reads the source files that a module's debug information names. */
#pragma once

#include "module/module.h"

/* NULL if it cannot be had. Sets `stale` if the file is newer than the module. */
GBytes *source_read(const Module *module, const char *path, bool *stale);
