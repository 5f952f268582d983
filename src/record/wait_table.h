/* Gives the calls in captures, and the mutexes that they hold, their entries in a profile. */
#pragma once

#include "record/symbolizer_thread.h"
#include "sample/capture/capture.h"

typedef struct {
	SymbolizerThread *symbolizer_thread;
	Profile *profile;
	GHashTable *futexes; /* "process:address:module:link-time address" to id */
} WaitTable;

WaitTable wait_table_init(SymbolizerThread *symbolizer_thread);
void wait_table_clear(WaitTable *table);

/* Directs what follows to `profile`. */
void wait_table_begin(WaitTable *table, Profile *profile);

/* Sets the `wait` and `holds` of a sample that has its thread. `maps` are those of its stack. */
void wait_table_fill(WaitTable *table, const Capture *capture, const MapsSpan *maps,
                     ProfileSample *sample);
