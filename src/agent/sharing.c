/* What a thread needs from cgattach: answers, memory, and room in a ring. */
#include "agent/call.h"

/* Another thread's request may take the place of ours. */
enum { ASKS_MAX = 8 };

/* False once cgattach has been silent for too long. Of the threads that wait through the same
 * round, only one takes it off the patience. */
static bool wait_a_round(Shm *shm)
{
	uint64_t left = shm->patience;

	if (left == 0 || !(shm->tracer & SHM_TRACER_MASK))
		return false;
	wait_round();
	atomic_compare_exchange_strong(&shm->patience, &left, left - 1);
	return true;
}

static void note_wait(Call *call, uint64_t began)
{
	uint64_t now = read_clock(call);

	call->waited += began && now ? (int64_t)(now - began) : 0;
}

bool sharing_ask(Call *call, uint64_t request)
{
	Shm *shm = call->shm;
	uint64_t began = read_clock(call);

	shm->requests |= request;
	uint64_t ticket = ++shm->asked;
	while (shm->answered < ticket && wait_a_round(shm))
		continue;
	note_wait(call, began);
	if (shm->answered >= ticket)
		return true;
	shm->gave_up |= request;
	return false;
}

char *sharing_reach(Call *call, uint64_t end)
{
	ThreadTable *table = call->table;

	for (int asks = 0; end > table->view_size; asks++) {
		if (asks == ASKS_MAX || table->is_put_off ||
		    (table->size_refused && end >= table->size_refused))
			return NULL;
		table->size_wanted = end;
		if (!sharing_ask(call, REQUEST_VIEW))
			return NULL;
	}
	return (char *)table->view;
}

void *sharing_add_block(Call *call, BlockKind kind, uint64_t number, uint64_t bytes)
{
	BlockTag tag = block_tag(kind, number, bytes);

	for (int i = 0; i < ASKS_MAX && sharing_reach(call, call->shm->used + tag.size); i++) {
		uint64_t view_size = call->table->view_size; /* first, as the view is at least so large */
		Shm *view = call->table->view;
		uint64_t offset = shm_add_block(view, view_size, tag);

		if (offset)
			return (char *)view + offset;
	}
	return NULL;
}

/* The view comes first: a buffer that lay beyond it would be of no use. */
static bool grow(Call *call, Ring *ring, uint64_t index)
{
	BlockTag tag =
	    block_tag(BLOCK_OTHER, 0, ring->buffers[index].size * RING_GROWTH + RING_SPARE_BYTES);
	uint64_t end = call->shm->used + tag.size;

	if (!sharing_reach(call, end)) {
		if (!call->table->size_refused || end < call->table->size_refused)
			return call->table->is_put_off;
		ring->may_grow = false;
		return true;
	}
	if (ring->written >> RING_INDEX_SHIFT != index)
		return true;
	ring->buffers_wanted = index + 2;
	return sharing_ask(call, REQUEST_RING);
}

static bool wait_for_reader(Call *call)
{
	uint64_t began = read_clock(call);
	bool listens = wait_a_round(call->shm);

	note_wait(call, began);
	return listens;
}

RingPlace sharing_reserve(Call *call, Ring *ring, uint64_t length, bool waits)
{
	for (bool goes_on = true; goes_on;) {
		uint64_t read = ring->read, written = ring->written;
		uint64_t index = written >> RING_INDEX_SHIFT, position = written & RING_POSITION_MASK;
		RingBuffer buffer = ring->buffers[index];

		if (position + length - (read > buffer.start ? read : buffer.start) > buffer.size) {
			if (ring->may_grow && !call->table->is_put_off)
				goes_on = grow(call, ring, index);
			else if (ring->written >> RING_INDEX_SHIFT == index) /* else it has just grown */
				goes_on = waits && length <= buffer.size && wait_for_reader(call);
			continue;
		}
		char *view = sharing_reach(call, buffer.offset + buffer.size + RING_SPARE_BYTES);

		if (view && atomic_compare_exchange_weak(&ring->written, &written, written + length))
			return (RingPlace){ (uint8_t *)view + buffer.offset, buffer.size, position };
		goes_on = view;
	}
	return (RingPlace){ 0 };
}
