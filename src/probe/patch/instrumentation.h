/* A process's instrumentation: the agent, its shared memory, and an area for each probed module. */
#pragma once

#include "module/loader.h"
#include "probe/patch/patching.h"
#include "probe/read/shm_reader.h"

typedef struct {
	const Plan *plan;
	uint64_t bias;
	AreaExtent area;   /* empty if it could not be placed */
	GArray *patches;   /* AreaPatch, by address: those that were written */
	bool was_unloaded; /* the loader has unmapped the module, so its jumps are not merely lost */
	AreaExtent single_thread_pages;
	uint32_t known_index;      /* of its KnownArea in the agent */
	uint32_t publishers;       /* how many of a compiler's are hooked */
	GBytes *multi_thread_code; /* as in EmittedArea, until a second thread starts */
} StubArea;

typedef struct {
	pid_t pid;
	ShmReader *shm_reader;
	LoadAddresses load; /* only the fields that are the same for all modules */
	AreaExtent agent;
	uint64_t first_view;     /* the address of the shared memory's first view */
	AreaExtent view;         /* the largest view */
	uint64_t size_refused;   /* as in ThreadTable */
	bool is_growth_deferred; /* likewise */
	CopyGuide copy_guide;    /* likewise */
	bool reads_clock;
	bool has_missed_code; /* a compiler ran unhooked, and its code is yet to be probed */
	bool follows_tasks;   /* ThreadTable's `tasks` is set */
	bool may_lock;        /* it may call mlockall, whose limit counts all its address space */
	bool is_loading;      /* `loader` is still mapping what the program starts with */
	Loader loader;
	GArray *stub_areas;
	Maps *first_maps;        /* from when the agent went in; may be NULL */
	uint64_t moves_seen;     /* moved_code_changes(), when the jumps were last checked */
	bool lacks_jumps;        /* some that were lost could not be put back then */
	bool is_single_threaded; /* so far, and has enough probes to gain by single-thread counts */
} Instrumentation;

/* The address space that instrumentation takes at first. */
uint64_t instrumentation_size(void);

/* Removes what an earlier cgattach left, and installs the agent. */
Instrumentation *instrumentation_install(StopWorld *world, const ShmSettings *settings,
                                         GError **error);

/* Whether `child` has a copy of the parent's memory, rather than sharing it as after vfork. */
bool instrumentation_is_copied(const Instrumentation *parent, const StopWorld *child);

/* For such a child: the first makes it count too, and the second restores its code instead. */
Instrumentation *instrumentation_inherit(const Instrumentation *parent, const StopWorld *child);
void instrumentation_clean_child(const Instrumentation *parent, StopWorld *child);

/* Sets the word at `offset` in the agent's ThreadTable. `tid` is any of the process's threads. */
bool instrumentation_set_in_table(const Instrumentation *process, pid_t tid, size_t offset,
                                  uint64_t value);

/* Tells the agent how to find the running task, once the process's runtime knows that. */
void instrumentation_follow_tasks(Instrumentation *process, const Session *session);

/* Tells the agent how to copy an interpreter's frames, if that has changed. */
void instrumentation_guide_copies(Instrumentation *process, const Session *session);

/* Grows the view to `least` bytes or more. False if the process's limits or policy forbid that. */
bool instrumentation_grow_view(Instrumentation *process, const AddressSpace *space, uint64_t least);

/* Call before a second thread runs: replaces single-thread counts with per-thread ones. */
void instrumentation_allow_threads(Instrumentation *process, const StopWorld *world);

/* Frees our side only, and leaves the process as it is. */
void instrumentation_free(Instrumentation *process);
