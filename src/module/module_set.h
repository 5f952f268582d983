/* The modules of a recording: finds the one behind a mapping, and opens each file once. */
#pragma once

#include "module/jit_object.h"
#include "module/module.h"
#include "os/proc_maps.h"

/* Only one thread at a time may add to a set. */
typedef struct ModuleSet ModuleSet;

/* `debug_directories` may be NULL, and must outlive the set. */
ModuleSet *module_set_new(const char *const *debug_directories);
void module_set_free(ModuleSet *set);

/* A static warning for the user once a limit has kept a module from being read, else NULL. */
const char *module_set_shortage(const ModuleSet *set);

/* The module behind lines[index], an executable mapping of thread `tid`'s process, or NULL if
 * that is not an ELF file. A file is used only if it is the very one that is mapped. */
Module *module_set_resolve(ModuleSet *set, pid_t tid, const GArray *lines, size_t index);

/* The module of a file that the process has loaded, though it may no longer be mapped. Takes over
 * `file`, which may be NULL. NULL if it cannot be kept open. */
Module *module_set_adopt(ModuleSet *set, pid_t tid, ElfFile *file);

/* The module of an object that a JIT compiler has registered, or NULL if that is damaged. */
Module *module_set_resolve_jit(ModuleSet *set, pid_t tid, const Module *generated,
                               const JitEntry *entry);

/* The module of an object that the finder of `generated` has read. Takes over `file`. Any thread
 * may do this at any time. */
Module *module_set_add_object(ModuleSet *set, const Module *generated, ElfFile *file);

/* The module of the probes' agent, one for each distinct `image`; NULL if that is damaged. */
Module *module_set_resolve_agent(ModuleSet *set, const void *image, size_t size);

typedef enum {
	TRANSITION_EXEC,
	TRANSITION_EXIT,
	TRANSITION_WAKING,
	TRANSITION_PROBE,
	TRANSITION_GC,
	TRANSITION_COUNT
} Transition;

/* A pseudo-module for work without frames: the kernel's in an exec or an exit, that of a
 * thread that must not be stopped as it wakes, or a probe's; and that of the frame [gc]. */
Module *module_set_transition(ModuleSet *set, Transition which);

/* The one module, [kernel], of all kernel code. This reads none of its symbols. */
Module *module_set_kernel(ModuleSet *set);

/* A new module for the generated code of thread `tid`'s process. */
Module *module_set_add_generated(ModuleSet *set, pid_t tid);

/* The module, called `name`, for the frames that a runtime in that process names itself. Processes
 * with the same root and user share it, so that a function of forked workers has one row. */
Module *module_set_add_named(ModuleSet *set, pid_t tid, const char *name);
