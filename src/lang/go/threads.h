/* Finds a thread among those of Go's runtime, and the stacks that it has. */
#pragma once

#include "lang/base/language.h"
#include "lang/go/layout.h"

typedef struct {
	GHashTable *by_tid;   /* the address of each m, as of the last reading of the list */
	int64_t next_read_ns; /* a thread of C code is in no list, so the readings are paced */
} GoThreads;

GoThreads go_threads_init(void);
void go_threads_clear(GoThreads *threads);

/* False if the runtime does not know the thread. */
bool go_threads_find_stacks(GoThreads *threads, const GoLayout *layout, const StillThread *thread,
                            ThreadStacks *stacks);
