/* Remembers a thread's last stack walk. The next stack mostly has the same outer frames, and
 * checking the few words that led to those is much quicker than finding them again. */
#pragma once

#include "module/snapshot.h"

typedef struct Memo Memo;

Memo *memo_new(void);
void memo_free(Memo *memo);

/* The rest is for the unwinder, in this order. */
void memo_begin(Memo *memo, const Snapshot *snapshot);

/* A word that the current frame's step has used. `address` is 0 for one of the first registers. */
void memo_note_read(Memo *memo, uint64_t address, uint64_t value);

/* Whether the last walk passed through a frame at this place. */
bool memo_has_frame(Memo *memo, uint64_t pc, uint64_t sp);

/* For such a frame, whose frame pointer is `fp`: if all that the last walk used from there on is
 * unchanged, completes the chain and returns true. */
bool memo_complete(Memo *memo, uint64_t fp, CallChain *chain);

/* For each frame that the unwinder finds by itself. `is_caller` unless it was interrupted, or
 * may have its caller on another stack. */
void memo_note_frame(Memo *memo, uint64_t pc, uint64_t sp, bool is_caller, CodeAddress place);

/* Only a whole walk up one stack is remembered. */
void memo_end(Memo *memo, const CallChain *chain);
