/* Enters the probes' readings in a profile. */
#pragma once

#include "probe/read/readings.h"
#include "record/thread_table.h"

typedef struct ProbeLog ProbeLog;

ProbeLog *probe_log_new(SymbolizerThread *symbolizer_thread, StackTable *stacks,
                        ThreadTable *threads);
void probe_log_free(ProbeLog *log);

/* Directs what follows to a new profile, which gets the known probes without their figures. */
void probe_log_begin(ProbeLog *log, Profile *profile);

/* The profile's times count from `origin_ns`. `has_samples` tells whether the time that the
 * readings cover was sampled. */
void probe_log_add(ProbeLog *log, const Readings *readings, int64_t origin_ns, bool has_samples);
