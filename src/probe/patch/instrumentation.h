/* What we have put into one process: the runtime, and an area for each module with probes. */
#pragma once

#include "probe/patch/patching.h"
#include "probe/read/shm_reader.h"

typedef struct {
	const Plan *plan;
	uint64_t bias;
	AreaExtent area;    /* empty if it could not be placed */
	AreaPatch sentinel; /* one that went in, and is gone if the module was loaded anew; or size 0 */
	AreaExtent single_thread_pages;
	uint32_t known_index;      /* with an area: the index of its KnownArea */
	GBytes *multi_thread_code; /* as in Emitted, until the process has had a second thread */
} StubArea;

typedef struct {
	pid_t pid;
	ShmReader *shm_reader;
	LoadAddresses load; /* those that are the same for all modules */
	AreaExtent agent;
	uint64_t first_view;     /* of the board */
	AreaExtent view;         /* the largest */
	uint64_t size_refused;   /* as in ThreadTable */
	bool is_growth_deferred; /* likewise */
	bool reads_clock;
	bool may_lock; /* the program may call mlockall, which counts all its address space */
	GArray *stub_areas;
	bool is_single_threaded; /* it has had only one thread, and gains by stubs that rely on that */
} Instrumentation;

/* What it adds to a process's address space at first. */
uint64_t instrumentation_size(void);

/* Takes out what an earlier cgattach left, and puts in the runtime. */
Instrumentation *instrumentation_install(StopWorld *world, const ShmSettings *settings,
                                         GError **error);

/* Whether a new process has a copy of this one's memory, and not the very same as after vfork. */
bool instrumentation_is_copied(const Instrumentation *parent, const StopWorld *child);

/* For such a child: the first if it is to count too, and else the second, to restore its code. */
Instrumentation *instrumentation_inherit(const Instrumentation *parent, const StopWorld *child);
void instrumentation_clean_child(const Instrumentation *parent, StopWorld *child);

/* Sets the word at `offset` in its ThreadTable. `tid` is any of the process's threads. */
bool instrumentation_set_in_table(const Instrumentation *process, pid_t tid, size_t offset,
                                  uint64_t value);

/* Makes the view at least so large. False if the process's limits or its policy forbid that. */
bool instrumentation_grow_view(Instrumentation *process, const AddressSpace *space, uint64_t least);

/* Before a second thread runs: makes the stubs tell threads apart. */
void instrumentation_allow_threads(Instrumentation *process, const StopWorld *world);

/* Leaves the process as it is. */
void instrumentation_free(Instrumentation *process);
