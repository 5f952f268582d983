/* A module is one ELF file that some process has mapped, one process's generated code, or the
 * kernel. Modules belong to a ModuleSet and live as long as it does; any thread may use them. */
#pragma once

#include <sys/types.h>

#include "module/cfi.h"
#include "module/elf_file.h"
#include "module/go_table.h"
#include "module/jit_object.h"
#include "module/kallsyms.h"

typedef enum {
	MODULE_FILE,
	MODULE_MEMORY,     /* copied out of the process: the vDSO, a JIT object, a file that is gone */
	MODULE_UNREADABLE, /* addresses are file offsets */
	MODULE_GENERATED,  /* code with no ELF file behind it; addresses are the process's own */
	MODULE_KERNEL,     /* addresses are run-time ones; see module/kernel.h */
} ModuleKind;

/* What it takes to find a process's perf map, and to know that the map is really its own. */
typedef struct {
	pid_t own_pid; /* in its own namespace; 0 if unknown */
	uid_t user;
	time_t start_s; /* by the calendar; never later than the truth */
} ModuleProcess;

typedef struct Module Module;
struct Module {
	uint32_t index; /* dense, for tables kept by other layers */
	ModuleKind kind;
	char *path;            /* as the target sees it */
	int root_fd;           /* the target's root directory if it is not ours, else -1; not owned */
	ElfFile *elf;          /* NULL for the last three kinds */
	bool lacks_descriptor; /* which is why it is unreadable */
	const char *const *debug_directories; /* for unwind tables; may be NULL */
	CfiIndex *cfi;                        /* private: use module_cfi */
	GoTable *go_table;                    /* private: use module_go_table */
	Kallsyms *kallsyms;                   /* private: use kernel_symbols */
	const Module *generated; /* of a registered object: the rest of its process's generated code */
	bool jit_searched;
	uint64_t jit_descriptor; /* once searched for; 0 if it has none */
	ModuleProcess process;   /* only for generated code */
};

/* A place in a module, at its link-time address. The module is NULL if none is known. */
typedef struct {
	Module *module;
	uint64_t address;
} CodeAddress;

/* Built on first use. Never NULL. */
const CfiIndex *module_cfi(Module *module);

/* NULL unless it is a Go program. */
const GoTable *module_go_table(Module *module);

/* Opens a regular file for reading by the path that the target would use; -1 on failure. */
int module_open_path(const Module *module, const char *path);

/* One line of /proc/PID/maps. */
typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	bool readable;
	bool writable;
	bool executable;
	const char *path; /* "" for anonymous memory */
} MapsLine;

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

/* The module of an object that a JIT compiler has registered, or NULL if that is damaged. */
Module *module_set_resolve_jit(ModuleSet *set, pid_t tid, const Module *generated,
                               const JitEntry *entry);

/* The module of the probes' runtime, one for each distinct `image`; NULL if that is damaged. */
Module *module_set_resolve_runtime(ModuleSet *set, const void *image, size_t size);

typedef enum { TRANSITION_EXEC, TRANSITION_EXIT, TRANSITION_PROBE, TRANSITION_COUNT } Transition;

/* Stands for work that has no frames of its own: the kernel's in an exec or an exit, or a probe's.
 */
Module *module_set_transition(ModuleSet *set, Transition which);

/* The one module, [kernel], of all kernel code. This reads none of its symbols. */
Module *module_set_kernel(ModuleSet *set);

/* A new module for the generated code of thread `tid`'s process. */
Module *module_set_add_generated(ModuleSet *set, pid_t tid);
