/* Enters the probes' readings in a profile. */
#pragma once

#include "probe/read/readings.h"
#include "record/thread_table.h"

typedef struct {
	StackTable *stacks;
	ThreadTable *threads;
	GArray *known;   /* ProbeReading without figures, by the id that it has in every profile */
	GHashTable *ids; /* a key table of those */
	GHashTable *inspected; /* the modules whose inlined functions have been asked for */
	Profile *profile;
} ProbeLog;

ProbeLog probe_log_init(StackTable *stacks, ThreadTable *threads);
void probe_log_clear(ProbeLog *log);

/* Directs what follows to a new profile, which gets the known probes without their figures. */
void probe_log_begin(ProbeLog *log, Profile *profile);

/* The profile's times count from `origin_ns`. `has_samples` tells whether the time that the
 * readings cover was sampled. */
void probe_log_add(ProbeLog *log, const Readings *readings, int64_t origin_ns, bool has_samples);
