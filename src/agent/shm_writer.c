/* The target's side of the shared memory: requests to cgattach, new blocks, and room in a ring. */
#include "agent/call.h"

/* A request is repeated, since another thread can overwrite `size_wanted` or take the new room. */
enum { REQUESTS_MAX = 8 };

/* False once cgattach has ended, or the wait budget is spent. Of the threads that spin through the
 * same round, only one takes it off the budget. */
static bool wait_a_round(Shm *shm)
{
	uint64_t left = shm->wait_budget;

	if (left == 0 || !(shm->tracer & SHM_TRACER_MASK))
		return false;
	spin_round();
	atomic_compare_exchange_strong(&shm->wait_budget, &left, left - 1);
	return true;
}

static void note_wait(HookCall *call, uint64_t began)
{
	uint64_t now = read_clock(call);

	call->waited += began && now ? (int64_t)(now - began) : 0;
}

bool shm_writer_request(HookCall *call, uint64_t request)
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
	shm->timed_out |= request;
	return false;
}

char *shm_writer_view(HookCall *call, uint64_t end)
{
	ThreadTable *table = call->table;

	for (int requests = 0; end > table->view_size; requests++) {
		if (requests == REQUESTS_MAX || table->is_growth_deferred ||
		    (table->size_refused && end >= table->size_refused))
			return NULL;
		table->size_wanted = end;
		if (!shm_writer_request(call, SHM_REQUEST_VIEW))
			return NULL;
	}
	return (char *)table->view;
}

void *shm_writer_add_block(HookCall *call, BlockKind kind, uint64_t number, uint64_t bytes)
{
	BlockTag tag = block_tag(kind, number, bytes);

	for (int i = 0; i < REQUESTS_MAX && shm_writer_view(call, call->shm->used + tag.size); i++) {
		uint64_t view_size = call->table->view_size; /* read first: `view` is at least this large */
		Shm *view = call->table->view;
		uint64_t offset = shm_add_block(view, view_size, tag);

		if (offset)
			return (char *)view + offset;
	}
	return NULL;
}

/* Requests the ring's next buffer, after a view that will cover it. Returns whether to retry. */
static bool grow(HookCall *call, ShmRing *ring, uint64_t index)
{
	BlockTag tag =
	    block_tag(BLOCK_OTHER, 0, ring->buffers[index].size * RING_GROWTH + RING_SPARE_BYTES);
	uint64_t end = call->shm->used + tag.size;

	if (!shm_writer_view(call, end)) {
		if (!call->table->size_refused || end < call->table->size_refused)
			return call->table->is_growth_deferred;
		ring->may_grow = false;
		return true;
	}
	if (ring->written >> RING_INDEX_SHIFT != index)
		return true;
	ring->buffers_wanted = index + 2;
	return shm_writer_request(call, SHM_REQUEST_RING);
}

static bool wait_for_reader(HookCall *call)
{
	uint64_t began = read_clock(call);
	bool is_alive = wait_a_round(call->shm);

	note_wait(call, began);
	return is_alive;
}

RingPlace shm_writer_reserve(HookCall *call, ShmRing *ring, uint64_t length, bool waits)
{
	for (bool retries = true; retries;) {
		uint64_t read = ring->read, written = ring->written;
		uint64_t index = written >> RING_INDEX_SHIFT, position = written & RING_POSITION_MASK;
		RingBuffer buffer = ring->buffers[index];

		if (position + length - (read > buffer.start ? read : buffer.start) > buffer.size) {
			if (ring->may_grow && !call->table->is_growth_deferred)
				retries = grow(call, ring, index);
			else if (ring->written >> RING_INDEX_SHIFT == index) /* it has not grown meanwhile */
				retries = waits && length <= buffer.size && wait_for_reader(call);
			continue;
		}
		char *view = shm_writer_view(call, buffer.offset + buffer.size + RING_SPARE_BYTES);

		if (view && atomic_compare_exchange_weak(&ring->written, &written, written + length))
			return (RingPlace){ (uint8_t *)view + buffer.offset, buffer.size, position };
		retries = view;
	}
	return (RingPlace){ 0 };
}
