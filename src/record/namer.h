/* Names a profile's locations on a thread of its own, so that slow debug information delays
 * nothing else. It also keeps their source files and their functions' code in the profile. */
#pragma once

#include "profile/profile.h"
#include "record/options.h"

typedef struct Namer Namer;

/* It takes `lock` whenever it touches a profile. Both arguments must outlive it. */
Namer *namer_new(const RecordOptions *options, GMutex *lock);
void namer_free(Namer *namer);

/* Asks for the names of a new location. Call namer_finish before passing another profile. */
void namer_add(Namer *namer, Profile *profile, uint32_t location, CodeAddress place);

/* The same for a function's entry that no sample has hit, whose code is not worth keeping. */
void namer_add_entry(Namer *namer, Profile *profile, uint32_t location, CodeAddress place);

/* These ask for the symbol of a new wait: a futex in a module, or a socket of a process. */
void namer_add_variable(Namer *namer, Profile *profile, uint32_t wait, CodeAddress place);
void namer_add_socket(Namer *namer, Profile *profile, uint32_t wait, pid_t pid);

/* Asks for the file of an entry of the profile's visits. `path` must last until it is finished. */
void namer_add_visits(Namer *namer, Profile *profile, uint32_t visits, Module *module,
                      const char *path);

/* Asks which of the probes of a module, whose id is `id`, have inlined copies. */
void namer_mark_inlined(Namer *namer, Profile *profile, Module *module, uint32_t id);

/* Asks again for the names of generated code, which may have come late or been replaced. */
void namer_review(Namer *namer);

/* Whether other code has since taken the location's address. The caller must hold the lock. */
bool namer_is_outdated(const Namer *namer, uint32_t location);

/* Waits until every location is named. The caller must not hold the lock. */
void namer_finish(Namer *namer);
