/* A queue of records in the shared memory, with many writers and one reader. It starts small. When
 * it is full, cgattach adds a larger buffer; positions keep counting across buffers. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
	RING_BUFFERS = 4,
	RING_GROWTH = 4,       /* from one buffer to the next */
	RING_INDEX_SHIFT = 62, /* the top bits of `written` are the index of the current buffer */
	RING_SPARE_BYTES = 256 /* after a buffer, for the header of a record that starts near its end */
};

#define RING_POSITION_MASK ((UINT64_C(1) << RING_INDEX_SHIFT) - 1)

typedef struct {
	uint64_t start;        /* the position of its first record */
	uint64_t offset, size; /* in the shared memory; the size is a power of two */
} RingBuffer;

typedef struct {
	RingBuffer buffers[RING_BUFFERS];
	_Atomic uint64_t may_grow;
	_Atomic uint64_t buffers_wanted; /* set by a writer that finds no room */

	_Alignas(64) _Atomic uint64_t written;
	_Alignas(64) _Atomic uint64_t read;
} ShmRing;

/* A record's place in one process's view of the shared memory. */
typedef struct {
	uint8_t *buffer;
	uint64_t size, position;
} RingPlace;

static inline void *ring_at(RingPlace place)
{
	return place.buffer + (place.position & (place.size - 1));
}

/* The bytes from the place to the end of its buffer, where a record's body wraps round. */
static inline uint64_t ring_room_before_wrap(RingPlace place)
{
	return place.size - (place.position & (place.size - 1));
}

static inline uint64_t ring_written(const ShmRing *ring)
{
	return ring->written & RING_POSITION_MASK;
}
