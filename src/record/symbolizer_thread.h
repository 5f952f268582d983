/* Names a profile's locations on a thread of its own, so that slow debug information delays
 * nothing else. It also keeps their source files and their functions' code in the profile. */
#pragma once

#include "module/jitdump/jit_function.h"
#include "profile/profile.h"
#include "record/options.h"

typedef struct SymbolizerThread SymbolizerThread;

/* The thread takes `lock` whenever it touches a profile. Both arguments must outlive it. */
SymbolizerThread *symbolizer_thread_new(const RecordOptions *options, GMutex *lock);
void symbolizer_thread_free(SymbolizerThread *thread);

/* Asks for the names of a new location, and with `keeps_code` for its function's code. Call
 * symbolizer_thread_finish before passing another profile. */
void symbolizer_thread_add(SymbolizerThread *thread, Profile *profile, uint32_t location,
                           CodeAddress place, bool keeps_code);

/* Likewise, for a location in generated code where a jitdump file had `function`; with NULL it gets
 * no name. This may also correct a location that was added before, which is then outdated. */
void symbolizer_thread_add_generated(SymbolizerThread *thread, Profile *profile, uint32_t location,
                                     CodeAddress place, JitFunction *function, bool keeps_code);

/* These ask for the symbol of a new wait: a futex in a module, or a socket of a process. */
void symbolizer_thread_add_variable(SymbolizerThread *thread, Profile *profile, uint32_t wait,
                                    CodeAddress place);
void symbolizer_thread_add_socket(SymbolizerThread *thread, Profile *profile, uint32_t wait,
                                  pid_t pid);

/* Asks for the file of one of the profile's visits. `path` must last until the profile ends. */
void symbolizer_thread_add_visits(SymbolizerThread *thread, Profile *profile, uint32_t visits,
                                  CodeAddress probe, const char *path);

/* Asks which of the probes of a module, whose id is `id`, have inlined copies. */
void symbolizer_thread_mark_inlined(SymbolizerThread *thread, Profile *profile, Module *module,
                                    uint32_t id);

/* Asks again for the names of generated code, which may have come late or been replaced. */
void symbolizer_thread_review(SymbolizerThread *thread);

/* Whether other code has since taken the location's address. The caller must hold the lock. */
bool symbolizer_thread_is_outdated(const SymbolizerThread *thread, uint32_t location);

/* Waits until every location is named. The caller must not hold the lock. */
void symbolizer_thread_finish(SymbolizerThread *thread);
