#include "arch/futex.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

enum {
	COMMAND_LOCK_PI2 = 13, /* newer than some systems' headers */
	LOCKED_WITH_WAITERS = 2,
	THREADS_MOST = 1 << 22,
};

enum { GLIBC_LOCK, GLIBC_COUNT, GLIBC_OWNER, GLIBC_USERS, GLIBC_KIND, GLIBC_LIST = 6 };
enum {
	GLIBC_TYPE_BITS = 0x3,
	GLIBC_RECURSIVE = 0x1,
	GLIBC_ROBUST_OR_INHERITING = 0x30,
	GLIBC_KIND_BITS = 0x3b3, /* those, shared, and two for lock elision */
};

enum { MUSL_TYPE, MUSL_LOCK, MUSL_WAITERS, MUSL_UNUSED };
enum { MUSL_SHARED = 0x80, MUSL_TYPE_BITS = 0x8f, MUSL_JOINABLE = 2 };
enum { MUSL_COND_HEAD = 1, MUSL_WAITER_NEXT_AT = 8, MUSL_WAITER_FUTEX_AT = 20 };

static int command_of(const Syscall *call)
{
	return call->number == SYS_futex ? (int)call->args[1] & FUTEX_CMD_MASK : -1;
}

static bool is_wait(const Syscall *call)
{
	return command_of(call) == FUTEX_WAIT || command_of(call) == FUTEX_WAIT_BITSET;
}

bool futex_may_await_mutex(const Syscall *call)
{
	uint32_t expected = (uint32_t)call->args[2];

	if (is_wait(call))
		return expected == LOCKED_WITH_WAITERS || (expected & FUTEX_WAITERS);
	return command_of(call) == FUTEX_LOCK_PI || command_of(call) == COMMAND_LOCK_PI2;
}

bool futex_is_private(const Syscall *call)
{
	return call->args[1] & FUTEX_PRIVATE_FLAG;
}

/* A join waits for a thread's id, or for its state, to become 0. Only musl's is private. */
bool futex_may_await_thread(const Syscall *call)
{
	uint32_t expected = (uint32_t)call->args[2];

	return is_wait(call) && expected > 0 &&
	       expected <= (futex_is_private(call) ? MUSL_JOINABLE : THREADS_MOST);
}

uint64_t mutex_start(MutexLayout layout, uint64_t futex)
{
	return futex - sizeof(uint32_t) * (layout == LAYOUT_MUSL ? MUSL_LOCK : GLIBC_LOCK);
}

static bool is_count(uint32_t word)
{
	return word >= 1 && word <= THREADS_MOST;
}

static pid_t glibc_owner(const uint32_t *word)
{
	const uint32_t *list = &word[GLIBC_LIST];
	uint32_t kind = word[GLIBC_KIND], owner = word[GLIBC_OWNER];

	if ((kind & ~(uint32_t)GLIBC_KIND_BITS) || !is_count(owner) || !is_count(word[GLIBC_USERS]))
		return 0;
	if (kind & GLIBC_ROBUST_OR_INHERITING)
		return (word[GLIBC_LOCK] & FUTEX_TID_MASK) == owner ? (pid_t)owner : 0;
	bool locked = word[GLIBC_LOCK] >= 1 && word[GLIBC_LOCK] <= LOCKED_WITH_WAITERS;
	bool counts = (kind & GLIBC_TYPE_BITS) == GLIBC_RECURSIVE;

	return locked && (counts || word[GLIBC_COUNT] == 0) && !(list[0] | list[1] | list[2] | list[3])
	           ? (pid_t)owner
	           : 0;
}

static pid_t musl_owner(const uint32_t *word)
{
	uint32_t type = word[MUSL_TYPE], owner = word[MUSL_LOCK] & FUTEX_TID_MASK;

	if ((type & ~(uint32_t)MUSL_TYPE_BITS) || word[MUSL_UNUSED] || word[MUSL_UNUSED + 1] ||
	    word[MUSL_WAITERS] > THREADS_MOST)
		return 0;
	if (type & ~(uint32_t)MUSL_SHARED)
		return is_count(owner) ? (pid_t)owner : 0;
	return owner == EBUSY && word[MUSL_WAITERS] > 0 ? OWNER_UNRECORDED : 0;
}

pid_t mutex_owner(MutexLayout layout, const MutexImage *image)
{
	return layout == LAYOUT_MUSL ? musl_owner(image->word) : glibc_owner(image->word);
}

uint64_t musl_waiter_of(uint64_t futex)
{
	uint64_t waiter = futex - MUSL_WAITER_FUTEX_AT;

	return waiter % WORD_BYTES == 0 ? waiter : 0;
}

uint64_t musl_first_waiter(const CondImage *condition)
{
	return condition->word[MUSL_COND_HEAD];
}

uint64_t musl_next_waiter_at(uint64_t waiter)
{
	return waiter + MUSL_WAITER_NEXT_AT;
}
