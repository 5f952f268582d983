/* Snapshots of the calling program's own stack. */
#pragma once

#include <libunwind.h>
#include <unistd.h>

#include "module/snapshot.h"
#include "os/memory.h"

/* For a context whose frame is still there. The snapshot takes a reference to `maps`. */
static inline Snapshot *snapshot_of(unw_context_t *context, Maps *maps)
{
	Registers registers = { 0 };
	unw_cursor_t cursor;

	unw_init_local(&cursor, context);
	for (int number = 0; number < REGISTER_COUNT; number++) {
		unw_word_t value = 0;
		unw_get_reg(&cursor, number, &value);
		registers_set(&registers, number, value);
	}
	uint64_t sp = registers.value[REGISTER_SP], size = maps_find_data(maps, sp)->end - sp;
	Snapshot *snapshot = g_malloc(sizeof *snapshot + size);

	*snapshot =
	    (Snapshot){ registers, { maps_ref(maps), NULL }, .stack_address = sp, .stack_size = size };
	snapshot->stack_size = memory_read(getpid(), sp, snapshot->stack, size);
	return snapshot;
}

static inline void assert_chain_starts_with(const CallChain *chain, const CallChain *part)
{
	for (guint depth = 0; depth < part->frames->len; depth++) {
		const ChainFrame *frame = call_chain_at(chain, depth), *same = call_chain_at(part, depth);

		g_assert_true(frame->place.module == same->place.module);
		g_assert_cmphex(frame->place.address, ==, same->place.address);
		g_assert_cmphex(frame->sp, ==, same->sp);
	}
}
