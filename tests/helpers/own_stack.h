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
