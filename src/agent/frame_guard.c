/* Keeps a runtime's shutdown from making the copy of a thread's frames fault. A shutdown frees the
 * frames of threads that still run C code, and the agent has no load that fails safely. Two rules
 * make up for that, and need no living cgattach:
 * - A reader uses a word only if the shutdown flag was still clear after it was loaded. So it never
 *   follows a pointer out of freed memory.
 * - Once the flag is set, hooked calls wait for the readers to leave. So nothing that a reader can
 *   reach is unmapped, and the runtime cannot start again and clear the flag. */
#include "agent/call.h"

/* Seconds, until all readers are gone: a signal handler may never return to the reader that it has
 * interrupted. */
enum { WAIT_ROUNDS_MOST = 1 << 22, STACK_SPACING_BITS = 20 };

static _Atomic uint64_t *reader_count(const HookCall *call)
{
	return &call->table->readers[(call->sp >> STACK_SPACING_BITS) % READER_COUNTS].count;
}

/* The address of the shutdown flag, or 0 if no reading may begin. */
static uint64_t find_flag(const HookCall *call)
{
	const volatile CopyGuide *guide = &call->table->copy_guide;

	return call->shm && call->shm->tracer & SHM_TRACER_MASK &&
	               guide->instance != call->table->ended_instance
	           ? guide->shutdown_flag
	           : 0;
}

uint64_t frame_guard_enter(const HookCall *call)
{
	if (!find_flag(call))
		return 0;
	++*reader_count(call);
	uint64_t flag = find_flag(call);
	if (flag && !read_word(flag))
		return flag;

	/* Threads keep stale pointers to what is being freed, also once the flag is clear again. */
	if (flag)
		call->table->ended_instance = call->table->copy_guide.instance;
	frame_guard_leave(call);
	return 0;
}

void frame_guard_leave(const HookCall *call)
{
	--*reader_count(call);
}

void frame_guard_await_readers(const HookCall *call)
{
	ThreadTable *table = call->table;

	if (frame_guard_enter(call)) {
		frame_guard_leave(call);
		return;
	}
	for (int i = 0; i < READER_COUNTS; i++) {
		for (; table->readers[i].count; spin_round())
			if (table->reader_wait_rounds++ >= WAIT_ROUNDS_MOST)
				return;
	}
	if (table->reader_wait_rounds)
		table->reader_wait_rounds = 0;
}
