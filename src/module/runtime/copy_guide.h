/* An interpreter's frames live on the heap, and have moved on by the time that an allocation's
 * record is read. So the agent copies them as it records the allocation. This is what it is told of
 * the runtime. The agent includes this file. */
#pragma once

#include <stdint.h>

enum { COPY_GUIDE_OFFSETS = 32 };

typedef struct {
	/* The address of a word that the runtime sets before it frees any other thread's frames, as it
	 * shuts down. 0 turns copying off. */
	uint64_t shutdown_flag;
	/* When this changes, the agent must describe each function anew. It is never 0. */
	uint64_t epoch;
	uint32_t offsets[COPY_GUIDE_OFFSETS]; /* of the runtime's structures, in a form of its own */
	/* Changes if the runtime is shut down and started again. It is never 0. */
	uint64_t instance;
} CopyGuide;
