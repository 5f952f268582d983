/* What we have put into one process: the runtime, and an area for each module with probes. */
#pragma once

#include "probe/ledger.h"
#include "probe/patching.h"

typedef struct {
	const Plan *plan;
	uint64_t bias;
	AreaExtent area;   /* empty if it could not be placed */
	AreaPatch witness; /* one that went in, and is gone if the module was loaded anew; or size 0 */
	AreaExtent solo_pages;
	GBytes *threaded; /* as in Emitted, until the process has had a second thread */
} Placed;

typedef struct {
	pid_t pid;
	Ledger *ledger;
	Whereabouts where; /* those that are the same for all modules */
	AreaExtent runtime;
	uint64_t board;
	GArray *placed;
	bool is_alone; /* it has had only one thread, and gains by stubs that rely on that */
} Residence;

typedef struct {
	uint32_t cells;
	Calibration calibration;
	int64_t slow_ns;
	Gate gate;
	HeapOptions heap;
} BoardSettings;

/* What it adds to a process's address space. */
uint64_t residence_size(const BoardSettings *settings);

/* Takes out what an earlier cgattach left, and puts in the runtime. */
Residence *residence_install(Hold *hold, const BoardSettings *settings, GError **error);

/* Whether a new process has a copy of this one's memory, and not the very same as after vfork. */
bool residence_is_copied(const Residence *parent, const Hold *child);

/* For such a child: the first if it is to count too, and else the second, to restore its code. */
Residence *residence_inherit(const Residence *parent, const Hold *child);
void residence_clean_child(const Residence *parent, Hold *child);

/* Before a second thread runs: makes the stubs tell threads apart. */
void residence_admit_threads(Residence *residence, const Hold *hold);

/* Leaves the process as it is. */
void residence_free(Residence *residence);

/* Whether the module there has been dealt with, and has not been loaded anew since. `tid` is any of
 * the process's threads. */
bool residence_has(const Residence *residence, const Plan *plan, uint64_t bias, pid_t tid);

/* Puts a plan's probes in, and tells each the outcome. With `is_fresh`, no thread has run the
 * module's code yet. False, with the reason, if none could be tried. */
bool residence_place(Residence *residence, Hold *hold, Plan *plan, uint64_t bias, bool is_fresh,
                     GError **error);

/* Restores the code that any cgattach has changed in a process, and unmaps what that added, where
 * no thread needs it. False if some code still leads to probes. `emptied` tells of the rest. */
bool residence_evict(Hold *hold, bool *emptied);
