/* A module is one ELF file that some process has mapped, one process's generated or
 * interpreted code, or the kernel. Modules belong to a ModuleSet and live as long as it does; any
 * thread may use them. */
#pragma once

#include <sys/types.h>

#include "module/cfi.h"
#include "module/kallsyms.h"
#include "module/runtime/frame_table.h"
#include "os/credentials.h"

typedef enum {
	MODULE_FILE,
	MODULE_MEMORY,     /* copied out of the process: the vDSO, a JIT object, a file that is gone */
	MODULE_UNREADABLE, /* addresses are file offsets */
	MODULE_GENERATED,  /* code with no ELF file behind it; addresses are the process's own */
	MODULE_NAMED,      /* a runtime's frames; addresses are numbers in its FrameTable */
	MODULE_KERNEL,     /* addresses are run-time ones; see module/kernel.h */
} ModuleKind;

/* What it takes to find a process's perf map, and to know that such a file is really its own. */
typedef struct {
	pid_t own_pid; /* in its own namespace; 0 if unknown */
	uid_t user;
	time_t start_s;        /* by the calendar; never later than the truth */
	int64_t started_by_ns; /* likewise, but never earlier, and within a tick of the clock */
} ModuleProcess;

typedef struct Jitdump Jitdump;

typedef struct Module Module;

/* A runtime's way to the object file of a piece of generated code, which is never replaced. For any
 * thread, but the tracer's should not have it read one that is not yet loaded. */
typedef struct ObjectFinder ObjectFinder;
struct ObjectFinder {
	Module *(*find)(ObjectFinder *finder, uint64_t address, bool may_read); /* NULL for none */
	void (*free)(ObjectFinder *finder);
};

/* A runtime's way to turn what a module's symbols and DWARF say of an address into its language's
 * names. `frames` are SymbolFrames, and their new strings last as long as the namer. */
typedef struct CodeNamer CodeNamer;
struct CodeNamer {
	void (*rename)(CodeNamer *namer, uint64_t address, GArray *frames);
	void (*free)(CodeNamer *namer);
	Module *process; /* a MODULE_NAMED: source files are sought as for its frames */
};

struct Module {
	uint32_t index; /* dense, for tables kept by other layers */
	ModuleKind kind;
	char *path;              /* as the target sees it */
	int root_fd;             /* the target's root directory if it is not ours, else -1; not owned */
	char *working_directory; /* of the first process with it, when it was found; may be NULL */
	Credentials *credentials;             /* likewise */
	ElfFile *elf;                         /* only for the first two kinds */
	bool lacks_descriptor;                /* we ran out of them, so it is unreadable */
	const char *const *debug_directories; /* for unwind tables; may be NULL */
	CfiIndex *cfi;                        /* private: use module_cfi */
	struct GoTable *go_table;             /* private: use module_go_table */
	gsize has_sought_go_table;
	Kallsyms *kallsyms;      /* private: use kernel_symbols */
	const Module *generated; /* of a registered object: the rest of its process's generated code */
	uint32_t plane; /* likewise: tells it from others at its address; 0 if there can be none */
	CodeNamer *_Atomic namer; /* owned; may be NULL */
	FrameTable *named;        /* only for MODULE_NAMED */
	bool languages_searched;
	uint32_t languages; /* once searched for: those whose runtime it holds; see lang/runtimes.c */
	bool jit_searched;
	uint64_t jit_descriptor;      /* once searched for; 0 if it has none */
	ModuleProcess process;        /* only for generated code */
	Jitdump *_Atomic jitdump;     /* likewise; NULL until the process maps such a file */
	ObjectFinder *_Atomic finder; /* likewise; owned, and may be NULL */
};

/* A place in a module, at its link-time address. The module is NULL if none is known. */
typedef struct {
	Module *module;
	uint64_t address;
} CodeAddress;

/* A range of a process's memory that holds a module's code. */
typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t bias; /* run-time address less link-time address */
	Module *module;
	uint64_t inode;
} CodeMapping;

/* Whether it is an ELF file with its section headers, which a copy of loaded segments lacks. */
static inline bool module_has_text(const Module *module)
{
	return module->elf && elf_file_section(module->elf, ".text");
}

/* As ObjectFinder.find, for any module. */
static inline Module *module_find_object(const Module *module, uint64_t address, bool may_read)
{
	ObjectFinder *finder = module->finder;

	return finder ? finder->find(finder, address, may_read) : NULL;
}

/* Only for the ModuleSet that owns the module. */
void module_free(Module *module);

/* Opens a regular file for reading by the path that the target would use; -1 on failure. */
int module_open_path(const Module *module, const char *path);

/* Why a perf map or a jitdump file cannot be the process's, such as "is older than the process";
 * or NULL. */
const char *module_process_refusal(const ModuleProcess *process, const struct stat *file);

/* Whether a new descriptor can be kept. Were the last ones taken, no profile could be saved. */
bool module_may_keep_open(int fd);
