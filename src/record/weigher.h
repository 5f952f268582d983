/* Spreads each thread's measured CPU time over its running samples, a window at a time.
 * A blocked sample gets none: the time was used before the thread came to rest there.
 *
 * Ticks see a thread that keeps its CPU exactly, but misjudge the microseconds around each wait.
 * So samples at either end of an unbroken run are worth the CPU time that such runs get, and the
 * others share the rest. */
#pragma once

#include "profile/profile.h"

/* How a thread has fared since it was last reported. */
typedef struct {
	int64_t unbroken_ns; /* how long ago that was if it has run ever since, and otherwise 0 */
	int64_t turns;       /* how often it has got a CPU */
	bool exiting;        /* so CPU time that has found no sample so far was not used here */
} Run;

/* Running samples, and the CPU time that they are to share. */
typedef struct {
	int64_t cpu_ns;
	int64_t weight;
	int64_t wall_ns;
} CpuPool;

/* What one window has seen of a thread. */
typedef struct {
	CpuPool all;
	CpuPool steady; /* those of them at the ends of unbroken runs */
	int64_t unbroken_ns, unbroken_cpu_ns;
	int64_t turns; /* outside those runs */
	int64_t runnable_ns;
	double demoted_share; /* of the running samples that are not steady */
	guint latest;         /* one more than the place of its latest sample in the window */
} CpuWindow;

/* One thread's state. Zeroed at first; the weigher uses it until its next flush. */
typedef struct {
	CpuWindow window;     /* CPU time that found no sample stays for the next */
	int64_t shortfall_ns; /* of earlier running samples' wall time against their CPU time */
	bool is_process;      /* its first thread; set by the caller */
	bool listed;
	bool ended;
	bool exited;
	bool has_carried; /* a sample in an earlier window carried CPU time */
	bool has_last;
	ProfileSample last; /* its latest running sample */
} CpuAccount;

typedef struct Weigher Weigher;

Weigher *weigher_new(int64_t interval_ns);
void weigher_free(Weigher *weigher);

/* `sample->cpu_ns` is what the thread has used since it was last reported. */
void weigher_add(Weigher *weigher, CpuAccount *account, const ProfileSample *sample, Run run);

/* No more samples follow. `cpu_ns` is what it used after the last one. */
void weigher_end(Weigher *weigher, CpuAccount *account, int64_t cpu_ns, bool exited);

/* Closes the window and appends its samples to the profile. CPU time that still has no sample
 * waits for the next window; after the `last` one it is counted as unsampled. */
void weigher_flush(Weigher *weigher, Profile *profile, bool last);
