/* What C libraries ask of the futex call, and how they lay out mutexes and condition variables. */
#pragma once

#include <sys/types.h>

#include "arch/registers.h"

typedef enum { LAYOUT_GLIBC, LAYOUT_MUSL, LAYOUT_COUNT } MutexLayout;

enum { OWNER_UNRECORDED = -1 };

typedef struct {
	uint32_t word[10];
} MutexImage;

typedef struct {
	uint64_t word[6];
} CondImage;

/* Whether this is a wait of the sort that a mutex makes. Other locks make the same. */
bool futex_may_await_mutex(const Syscall *call);

/* The same for the wait of a pthread_join. */
bool futex_may_await_thread(const Syscall *call);

/* Whether only threads of the same process can end this wait. */
bool futex_is_private(const Syscall *call);

/* Where the mutex begins that has its futex at this address. */
uint64_t mutex_start(MutexLayout layout, uint64_t futex);

/* The holder's id in its own pid namespace; 0 unless this looks like a locked mutex.
 * OWNER_UNRECORDED for musl's default type while it has waiters. */
pid_t mutex_owner(MutexLayout layout, const MutexImage *image);

/* glibc's condition variables hold their futexes. musl's list their waiters, each a record on its
 * thread's stack with a futex of its own. These give the record that a futex would be in, or 0; the
 * first record of the list; and where a record points to the next. */
uint64_t musl_waiter_of(uint64_t futex);
uint64_t musl_first_waiter(const CondImage *condition);
uint64_t musl_next_waiter_at(uint64_t waiter);
