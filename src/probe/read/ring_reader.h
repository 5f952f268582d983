/* The reader's side of a ShmRing: makes its buffers, and finds a position in them. */
#pragma once

#include "probe/read/shm_mapping.h"

typedef struct {
	ShmRing *ring;
	ShmMapping *memory;
	RingBuffer buffers[RING_BUFFERS]; /* as we made them */
	uint32_t count;
	uint64_t full_size;
} RingReader;

/* Gives the ring its first buffer. Its last will have `full_size`. */
RingReader ring_reader_open(ShmMapping *memory, ShmRing *ring, uint64_t full_size);

/* Keeps it from growing beyond that size. */
void ring_reader_limit(RingReader *reader, uint64_t size);

/* Gives it the next, if a writer has asked for that. */
void ring_reader_serve(RingReader *reader);

RingPlace ring_reader_place(const RingReader *reader, uint64_t position);
