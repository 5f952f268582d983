/* The locations of a profile's generated code. One address can hold several functions in turn, and
 * each of those gets a location of its own. For the collector's thread, with the profile locked. */
#pragma once

#include "record/symbolizer_thread.h"

typedef struct JitLocations JitLocations;

JitLocations *jit_locations_new(SymbolizerThread *symbolizer_thread);
void jit_locations_free(JitLocations *locations);

/* Directs what follows to a new profile. */
void jit_locations_begin(JitLocations *locations, Profile *profile);

/* The location of a place in a MODULE_GENERATED, whose id is `module`, at the time of a sample. */
uint32_t jit_locations_id(JitLocations *locations, uint32_t module, CodeAddress place,
                          int64_t time_ns);

/* Corrects the names of locations by the records that have reached a jitdump file late. */
void jit_locations_review(JitLocations *locations);
