/* Tells apart the functions that share folded code. Such code first gets one location, with all
 * their names. Where the call before it in a stack says which of them ran, the stack is then given
 * a second location at the same address, which is that function's. For the symbolizer thread. */
#pragma once

#include "profile/profile.h"
#include "symbols/symbolizer.h"

typedef struct TwinStacks TwinStacks;

/* Makes the frames for a symbol at a location's address, without the lock. Free with g_free. */
typedef ProfileFrame *FrameMaker(void *context, Profile *profile, uint32_t location,
                                 CodeAddress place, const Symbol *symbol);

/* `lock` guards the profile. All arguments must outlive the result. */
TwinStacks *twin_stacks_new(Symbolizer *symbolizer, GMutex *lock, FrameMaker *make_frames,
                            void *context);
void twin_stacks_free(TwinStacks *twins);

/* Takes in a location that has just been named. */
void twin_stacks_add(TwinStacks *twins, Profile *profile, uint32_t location, CodeAddress place,
                     Sharing sharing);

/* Both bring the profile up to date: its new stacks, as far as they are named, and its probes. */
void twin_stacks_update(TwinStacks *twins);
void twin_stacks_mark_probes(const TwinStacks *twins);

/* Starts afresh, for another profile. */
void twin_stacks_forget(TwinStacks *twins);
