/* Our own mapping of a board's file, and the blocks that have been found in it. */
#pragma once

#include <glib.h>
#include <linux/futex.h>

#include "agent/shm.h"
#include "arch/registers.h"

static inline uint64_t whole_pages(uint64_t bytes)
{
	return (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

/* Has the kernel clear the `tracer` of some boards when our tracing thread ends, also by SIGKILL.
 * It is the thread's list of robust futexes, so that thread must use no robust mutex. All zero at
 * first, it must outlive the thread and the boards. */
typedef struct {
	struct robust_list_head head;
} Lifeline;

typedef struct {
	const volatile uint64_t *counts; /* CELLS_PER_BLOCK of them */
	uint32_t first_cell;
} CellBlock;

typedef struct {
	Shm *shm; /* all SHM_BYTES_MAX of it */
	/* As of the last scan. Their contents are untrusted, and their pointers are not ours. */
	GPtrArray *threads, *timers;
	GArray *cell_blocks;

	/* Private. */
	uint64_t scanned;
	Lifeline *lifeline;
} ShmMapping;

/* Takes over `fd`, an empty memory file that can be sealed. The caller becomes its `tracer`. */
ShmMapping *shm_mapping_new(int fd, Lifeline *lifeline, GError **error);

/* Turns the runtime off, in any process that still has it. */
void shm_mapping_free(ShmMapping *memory);

/* Returns the offset of the new block's contents; 0 if the board is full. */
uint64_t shm_mapping_add(ShmMapping *memory, BlockKind kind, uint64_t number, uint64_t bytes);

/* Lists the blocks that are new. */
void shm_mapping_scan(ShmMapping *memory);
