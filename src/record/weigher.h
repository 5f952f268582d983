/* Spreads each thread's measured CPU time evenly over its running samples, a window at a time.
 * A blocked sample gets none: the time was used before the thread came to rest there. */
#pragma once

#include "profile/profile.h"

/* One thread's state. Zeroed at first; the weigher uses it until its next flush. */
typedef struct {
	int64_t cpu_ns;  /* measured, and not yet spread */
	int64_t running; /* the weight of its running samples in this window */
	int64_t running_wall_ns;
	bool is_process; /* its first thread; set by the caller */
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
void weigher_add(Weigher *weigher, CpuAccount *account, const ProfileSample *sample);

/* No more samples follow. `cpu_ns` is what it used after the last one. */
void weigher_end(Weigher *weigher, CpuAccount *account, int64_t cpu_ns, bool exited);

/* Closes the window and appends its samples to the profile. CPU time that still has no sample
 * waits for the next window; after the `last` one it is counted as unsampled. */
void weigher_flush(Weigher *weigher, Profile *profile, bool last);
