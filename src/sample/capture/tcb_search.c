#include "sample/capture/tcb_search.h"

#include <glib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/futex.h"
#include "os/memory.h"

bool tcb_search_at(pid_t tid, uint64_t address, Tcb *tcb)
{
	uint64_t words[TCB_BYTES / WORD_BYTES];
	size_t count = address ? memory_read(tid, address, words, sizeof words) / WORD_BYTES : 0;

	return tcb_parse(words, count, address, tcb);
}

/* The lowest TCB that starts in [*at, end), before any page that cannot be read. Moves `*at` past
 * the words that it has looked at. */
static bool scan(pid_t tid, uint64_t *at, uint64_t end, Tcb *tcb)
{
	uint64_t words[PAGE_BYTES / WORD_BYTES];
	bool is_found = false;

	*at -= *at % WORD_BYTES;
	while (*at < end && !is_found) {
		size_t size = MIN(PAGE_BYTES - *at % PAGE_BYTES, end - *at);
		size_t count = memory_read(tid, *at, words, size) / WORD_BYTES;
		if (count == 0)
			break;
		for (size_t i = 0; i < count && !is_found; i++, *at += WORD_BYTES)
			is_found = words[i] == *at && tcb_search_at(tid, *at, tcb);
	}
	return is_found;
}

/* The TCB that has a field at `address`. The page before the field's may be unmapped. */
static bool search_around(pid_t tid, uint64_t address, Tcb *tcb)
{
	uint64_t start = address - MIN(address, TCB_BYTES), page = address - address % PAGE_BYTES;

	return scan(tid, &(uint64_t){ MAX(start, page) }, address, tcb) || scan(tid, &start, page, tcb);
}

bool tcb_search_by_robust_list(pid_t tid, Tcb *tcb)
{
	uint64_t head = 0;

	return syscall(SYS_get_robust_list, tid, &head, &(size_t){ 0 }) == 0 &&
	       search_around(tid, head, tcb);
}

bool tcb_search_above(pid_t tid, pid_t own_tid, uint64_t sp, uint64_t *end, Tcb *tcb)
{
	uint64_t at = sp;
	bool is_found = false;

	while (!is_found && scan(tid, &at, *end, tcb))
		is_found = tcb->own_tid == own_tid && tcb_stack_holds(tcb, sp);
	*end = at;
	return is_found;
}

/* Of glibc's waits within a TCB only a join is shared, since the kernel ends it. */
bool tcb_search_joined(pid_t tid, const Syscall *call, Tcb *tcb)
{
	return futex_may_await_thread(call) && search_around(tid, call->args[0], tcb) &&
	       tcb_is_joined_at(tcb, call->args[0]) && (tcb->is_musl || !futex_is_private(call));
}
