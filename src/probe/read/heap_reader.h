/* Reads allocations from the shared memory, and tells threads the bounds of their stacks. */
#pragma once

#include "probe/read/readings.h"
#include "probe/read/ring_reader.h"
#include "trace/hooks.h"

typedef struct {
	RingReader ring;
	int64_t scale;
	uint64_t position;
	int64_t stuck_since_ns; /* 0 unless the next record is unfinished */
	pid_t last_tid;

	/* As last seen. */
	HeapTotal totals[HEAP_CLASSES], gc_total;
	uint64_t lost_stacks, unfollowed, reentered, slotless, gc_grown;
} HeapReader;

/* Switches the recording of allocations on. `scale` is as in Shm. Free it with g_free(). */
HeapReader *heap_reader_new(ShmMapping *memory, const HeapOptions *options, int64_t scale);

typedef enum {
	DRAIN_SOME, /* as much as the collector has room for, and not for long */
	DRAIN_ALL,
	DRAIN_LAST, /* nobody writes any more, so go past records that were never finished */
} DrainLimit;

/* Moves records to `readings`, and their stacks to the batch. True if the ring is busy. */
bool heap_reader_drain(HeapReader *reader, Session *session, DrainLimit limit, Readings *readings);

/* Adds what the totals have gained since the last call. */
void heap_reader_collect(HeapReader *reader, Readings *readings);

/* Answers SHM_REQUEST_BOUNDS. */
void heap_reader_give_bounds(HeapReader *reader, Session *session);

/* Call when a thread has exited: the next one with this pointer may have another stack. */
void heap_reader_forget_bounds(HeapReader *reader, pid_t pid, uint64_t thread_pointer);
