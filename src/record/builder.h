/* Turns captures into the entries of a profile: unwinds, interns and accounts for them. */
#pragma once

#include "record/symbolizer_thread.h"
#include "sample/capture/capture.h"

typedef struct ProfileBuilder ProfileBuilder;

ProfileBuilder *builder_new(const RecordOptions *options, ModuleSet *modules,
                            SymbolizerThread *symbolizer_thread);
void builder_free(ProfileBuilder *builder);

/* Gives the batch's snapshots their chains. Touches no profile. */
void builder_unwind(ProfileBuilder *builder, CaptureBatch *batch);

/* Directs what follows to a new profile. */
void builder_begin(ProfileBuilder *builder, Profile *profile);

/* The profile's times count from here on CLOCK_MONOTONIC. */
void builder_set_origin(ProfileBuilder *builder, int64_t origin_ns);

/* Adds an unwound batch, whose `extra` is Readings or NULL. Samples reach the profile when a batch
 * is complete. */
void builder_add(ProfileBuilder *builder, const CaptureBatch *batch);

/* Adds the samples that the accounting still has. */
void builder_end(ProfileBuilder *builder);

/* After builder_end, once all locations are named: adds advice on those that have no name. */
void builder_advise(ProfileBuilder *builder);
