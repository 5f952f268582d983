/* Turns a snapshot into a call chain, with libunwind. An unwinder caches what it learns, and is for
 * one thread. */
#pragma once

#include "module/snapshot.h"
#include "unwind/memo.h"

enum { UNWIND_MAX_FRAMES = 1 << 16 };

typedef struct Unwinder Unwinder;

Unwinder *unwinder_new(void);
void unwinder_free(Unwinder *unwinder);

/* Both replace the contents of `chain`. It holds only frames that were established, each inside a
 * known mapping, so it is empty if even the first address is in none. `memo` may be NULL. */
void unwinder_walk_snapshot(Unwinder *unwinder, const Snapshot *snapshot, Memo *memo,
                            CallChain *chain);

/* Reads through libunwind-ptrace, so the caller must be the tracer, with `tid` stopped. */
void unwinder_walk_live(Unwinder *unwinder, pid_t tid, const MapsSpan *maps, CallChain *chain);
