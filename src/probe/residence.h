/* What we have put into one process: the runtime, and an area for each module with probes. */
#pragma once

#include "probe/ledger.h"
#include "probe/patching.h"
#include "probe/space.h"

typedef struct {
	const Plan *plan;
	uint64_t bias;
	AreaExtent area;   /* empty if it could not be placed */
	AreaPatch witness; /* one that went in, and is gone if the module was loaded anew; or size 0 */
	AreaExtent solo_pages;
	uint32_t known_as; /* with an area: the index of its KnownArea */
	GBytes *threaded;  /* as in Emitted, until the process has had a second thread */
} Placed;

typedef struct {
	pid_t pid;
	Ledger *ledger;
	Whereabouts where; /* those that are the same for all modules */
	AreaExtent runtime;
	uint64_t first_view;   /* of the board */
	AreaExtent view;       /* the largest */
	uint64_t size_refused; /* as in ThreadTable */
	bool is_put_off;       /* likewise */
	bool reads_clock;
	bool may_lock; /* the program may call mlockall, which counts all its address space */
	GArray *placed;
	bool is_alone; /* it has had only one thread, and gains by stubs that rely on that */
} Residence;

/* What it adds to a process's address space at first. */
uint64_t residence_size(void);

/* Takes out what an earlier cgattach left, and puts in the runtime. */
Residence *residence_install(Hold *hold, const BoardSettings *settings, GError **error);

/* Whether a new process has a copy of this one's memory, and not the very same as after vfork. */
bool residence_is_copied(const Residence *parent, const Hold *child);

/* For such a child: the first if it is to count too, and else the second, to restore its code. */
Residence *residence_inherit(const Residence *parent, const Hold *child);
void residence_clean_child(const Residence *parent, Hold *child);

/* Sets the word at `offset` in its ThreadTable. `tid` is any of the process's threads. */
bool residence_set_in_table(const Residence *residence, pid_t tid, size_t offset, uint64_t value);

/* Makes the view at least so large. False if the process's limits or its policy forbid that. */
bool residence_make_room(Residence *residence, const Space *space, uint64_t least);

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
