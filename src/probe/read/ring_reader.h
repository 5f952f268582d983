/* The reader's side of a ShmRing: makes its buffers, and finds a position in them. */
#pragma once

#include "probe/read/shm_mapping.h"

typedef struct {
	ShmRing *ring;
	ShmMapping *memory;
	RingBuffer buffers[RING_BUFFERS]; /* our own copy, since the target can change the ring's */
	uint32_t count;
	uint64_t full_size;
} RingReader;

/* Gives the ring its first buffer. Its last will have `full_size`. */
RingReader ring_reader_open(ShmMapping *memory, ShmRing *ring, uint64_t full_size);

/* Keeps the ring from growing beyond `size`. */
void ring_reader_limit(RingReader *reader, uint64_t size);

/* Gives the ring its next buffer, if a writer has asked for that. */
void ring_reader_serve(RingReader *reader);

RingPlace ring_reader_place(const RingReader *reader, uint64_t position);
