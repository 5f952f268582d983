/* Saves a growing profile to its file, a transaction at a time. docs/format.md has the schema. */
#pragma once

#include "profile/profile.h"

typedef struct ProfileWriter ProfileWriter;

/* Claims `path`, or says why a profile cannot go there. A file at `path` stays until the first save
 * has worked; an earlier profile then becomes `path`.old. The null device keeps nothing. */
ProfileWriter *profile_writer_new(const char *path, GError **error);
void profile_writer_free(ProfileWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileWriter, profile_writer_free)

/* Whether profile_writer_new() would work just now. */
bool profile_writer_check(const char *path, GError **error);

/* Saves what `profile` has gained or changed since the last call, in one transaction; after a
 * failure the file is as the last success left it. A blocked sample that continues its thread's
 * last row extends that row. With `drop_samples`, empties the samples, spans, events, allocations
 * and gauges afterwards, so that memory does not grow with the recording's length. Until
 * counters.finished is set, a reader that locks the file puts the work off to the next call. */
bool profile_writer_save(ProfileWriter *writer, Profile *profile, bool drop_samples,
                         GError **error);

/* Writes a whole profile, in one save. */
bool profile_write(const Profile *profile, const char *path, GError **error);
