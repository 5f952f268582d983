#include "probe/read/ring_reader.h"

static bool may_grow(const RingReader *reader)
{
	return reader->count > 0 && reader->count < RING_BUFFERS &&
	       reader->buffers[reader->count - 1].size * RING_GROWTH <= reader->full_size;
}

/* Writers switch to the new buffer at the position that they have reached. */
static void add_buffer(RingReader *reader, uint64_t size)
{
	ShmRing *ring = reader->ring;
	uint64_t offset = shm_mapping_add(reader->memory, BLOCK_OTHER, 0, size + RING_SPARE_BYTES);
	uint64_t written = ring->written, index = reader->count;

	while (offset && reader->count == index) {
		uint64_t position = written & RING_POSITION_MASK;

		ring->buffers[index] = reader->buffers[index] = (RingBuffer){ position, offset, size };
		reader->count += atomic_compare_exchange_weak(&ring->written, &written,
		                                              index << RING_INDEX_SHIFT | position);
	}
	ring->may_grow = offset && may_grow(reader);
}

RingReader ring_reader_open(ShmMapping *memory, ShmRing *ring, uint64_t full_size)
{
	RingReader reader = { ring, .memory = memory, .full_size = full_size };

	for (int i = 1; i < RING_BUFFERS; i++)
		full_size /= RING_GROWTH;
	add_buffer(&reader, full_size);
	return reader;
}

void ring_reader_limit(RingReader *reader, uint64_t size)
{
	reader->full_size = MIN(reader->full_size, size);
	if (reader->ring && !may_grow(reader))
		reader->ring->may_grow = false;
}

void ring_reader_serve(RingReader *reader)
{
	if (may_grow(reader) && reader->ring->buffers_wanted > reader->count)
		add_buffer(reader, reader->buffers[reader->count - 1].size * RING_GROWTH);
}

RingPlace ring_reader_place(const RingReader *reader, uint64_t position)
{
	const RingBuffer *buffer = &reader->buffers[reader->count - 1];

	while (buffer > reader->buffers && position < buffer->start)
		buffer--;
	return (RingPlace){ (uint8_t *)reader->memory->shm + buffer->offset, buffer->size, position };
}
