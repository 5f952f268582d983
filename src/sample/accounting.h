/* CPU-time attribution: turns observations into weighted samples, a window at a time, without I/O.
 *
 * The kernel's counts say how much time a thread spent in each state, and observations only say
 * where. So its CPU time is shared among the samples that found it on a CPU, its time in the run
 * queue is passed on as counted, and its sleeps get the remainder. No sample changes its state. */
#pragma once

#include "profile/profile.h"
#include "sample/capture/observation.h"

/* A sample whose stack can stand for time that has none of its own. */
typedef struct {
	bool known;
	ProfileSample sample;
} KnownSample;

/* The sums over a thread's samples in one window. */
typedef struct {
	int64_t running_weight_ns, running_span_ns, asleep_span_ns;
	int64_t wake_ups, wake_ups_taken; /* all, and those up to the last running sample */
	int64_t running_wake_ups;         /* what the running samples claim */
	guint last_running_end;           /* the window's rows, up to and with that sample */
} WindowSums;

/* One thread's state. Zeroed at first; it must last until the flush after its last use. */
typedef struct {
	TimeUsed due;     /* counted, and in no row yet; below 0 if rows have run ahead of the counts */
	int64_t taken_ns; /* of that wall time, what a stop or a hypervisor took while it was awake */
	int64_t awake_cpu_ns; /* the CPU time of the spans in which `taken_ns` was measured */
	WindowSums sums;
	bool is_pooled;    /* during a flush, as are these: */
	TimeUsed shares;   /* the running rows' wall and CPU time, */
	int64_t asleep_ns; /* the wall time of the new waits, */
	int64_t waking_ns; /* and the CPU time of its wake-ups */
	KnownSample last, last_running, last_queued;
	int64_t last_row_ns;
	bool listed, ended, exited;
	bool awaits_gil;  /* as of `last` */
	bool has_carried; /* a sample in an earlier window carried CPU time */
} ThreadAccount;

typedef struct Accounting Accounting;

Accounting *accounting_new(int64_t interval_ns);
void accounting_free(Accounting *accounting);

/* `prototype` gives the thread, stack, wait, holds and `woke`. It is NULL for OBSERVED_USAGE. */
void accounting_add(Accounting *accounting, ThreadAccount *account, const Observation *observation,
                    const ProfileSample *prototype);

/* The thread's observations end, for now or, if it `exited`, for good. `last` has only usage. */
void accounting_end(Accounting *accounting, ThreadAccount *account, const Observation *last,
                    bool exited);

/* Reports more of the user and system time of all threads, as the kernel's tick has sampled it. */
void accounting_add_split(Accounting *accounting, int64_t user_ns, int64_t system_ns);

typedef struct {
	int64_t unsampled_ns; /* CPU time that will never be in a row */
	int64_t unseen_ns;    /* CPU time of lost ticks, which the samples around them carry */
} Omissions;

/* Closes the window and appends its rows to `samples`. CPU time that has found no sample waits for
 * a later window, if there can be one. */
Omissions accounting_flush(Accounting *accounting, GArray *samples, bool is_last);

/* For when later rows go to another profile, which has other ids and another origin of time. */
void account_forget_samples(ThreadAccount *account);
