/* cgattach's own mapping of the shared memory, and the blocks that have been found in it. */
#pragma once

#include <glib.h>
#include <linux/futex.h>

#include "agent/shm.h"
#include "arch/registers.h"

static inline uint64_t whole_pages(uint64_t bytes)
{
	return (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

/* The tracer thread's list of robust futexes, through which the kernel clears each Shm's `tracer`
 * when that thread ends, even by SIGKILL. So the thread must use no robust mutex. It starts all
 * zero, and must outlive the thread and the mappings. */
typedef struct robust_list_head RobustFutexes;

typedef struct {
	const volatile uint64_t *counts; /* CELLS_PER_BLOCK of them */
	uint32_t first_cell;
} CellBlock;

typedef struct {
	Shm *shm; /* all SHM_BYTES_MAX of it */
	/* The blocks as of the last scan. They are untrusted, and their pointers are the target's. */
	GPtrArray *threads, *timers;
	GArray *cell_blocks;

	/* Private. */
	uint64_t scanned;
	RobustFutexes *futexes;
} ShmMapping;

/* Takes over `fd`, an empty memory file that can be sealed. The calling thread becomes `tracer`. */
ShmMapping *shm_mapping_new(int fd, RobustFutexes *futexes, GError **error);

/* Also turns the agent off, in any process that still maps the memory. */
void shm_mapping_free(ShmMapping *memory);

/* Returns the offset of the new block's contents; 0 if the shared memory is full. */
uint64_t shm_mapping_add(ShmMapping *memory, BlockKind kind, uint64_t number, uint64_t bytes);

/* Adds the blocks that are new to the lists. */
void shm_mapping_scan(ShmMapping *memory);
