/* The runtimes that generate code: how to recognise each, and how to get names from it. */
#pragma once

#include "module/module.h"

typedef struct JitRuntime JitRuntime;

/* The runtime that a module is part of, by its file's name or what it exports; or NULL. */
const JitRuntime *jit_runtime_of(const Module *module);

/* How to get names for a process's generated code. `loaded` has the JitRuntime of each of its
 * modules, and `caller` is that of the module that calls the code. Any of them may be NULL. */
const char *jit_runtime_advice(const GPtrArray *loaded, const JitRuntime *caller);
