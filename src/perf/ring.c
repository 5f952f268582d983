#include "perf/ring.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CONTROL_BYTES = 4096, WAKES_PER_LAP = 4 };

bool ring_open(Ring *ring, struct perf_event_attr attributes, pid_t tid, int group_fd, size_t size)
{
	attributes.wakeup_watermark = (uint32_t)(size / WAKES_PER_LAP);
	int fd = counter_open(&attributes, tid, group_fd);
	if (fd < 0)
		return false;
	void *page = mmap(NULL, CONTROL_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED) {
		close(fd);
		errno = ENOMEM; /* the limit on locked memory gives EPERM */
		return false;
	}
	*ring = (Ring){ .fd = fd, .page = page, .size = size };
	return true;
}

void ring_close(Ring *ring)
{
	if (!ring->page)
		return;
	munmap(ring->page, ring_footprint(ring));
	close(ring->fd);
	ring->page = NULL;
}

size_t ring_footprint(const Ring *ring)
{
	return ring->page ? CONTROL_BYTES + ring->size : 0;
}

uint64_t ring_head(const Ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

bool ring_has_records(const Ring *ring)
{
	return ring_head(ring) != ring->tail;
}

void ring_copy(const Ring *ring, uint64_t position, void *to, size_t size)
{
	const uint8_t *data = (const uint8_t *)ring->page + CONTROL_BYTES;
	size_t offset = position & (ring->size - 1), first = MIN(size, ring->size - offset);

	memcpy(to, data + offset, first);
	memcpy((uint8_t *)to + first, data, size - first);
}

const uint8_t *ring_view(const Ring *ring, uint64_t position, size_t size, uint8_t **joined)
{
	size_t offset = position & (ring->size - 1);

	if (size <= ring->size - offset)
		return (const uint8_t *)ring->page + CONTROL_BYTES + offset;
	*joined = g_malloc(size);
	ring_copy(ring, position, *joined, size);
	return *joined;
}

bool ring_was_revoked(const Ring *ring)
{
	return poll(&(struct pollfd){ .fd = ring->fd }, 1, 0) > 0;
}

bool ring_peek(const Ring *ring, uint64_t position, uint64_t head, struct perf_event_header *header)
{
	if (position + sizeof *header > head)
		return false;
	ring_copy(ring, position, header, sizeof *header);
	return header->size >= sizeof *header && position + header->size <= head;
}

size_t ring_room(const Ring *ring)
{
	return ring->size - (ring_head(ring) - ring->page->data_tail);
}

void ring_release(Ring *ring)
{
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}
