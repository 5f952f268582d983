/* One perf_event and the ring that the kernel writes its records to. A position counts the bytes
 * ever written. The kernel never waits for room: it drops records, and says so in the next one. */
#pragma once

#include "perf/counter.h"

typedef struct {
	int fd;
	struct perf_event_mmap_page *page; /* NULL if it is not open */
	size_t size;
	uint64_t tail; /* what has been read; the kernel learns of it from ring_release */
} Ring;

/* `size` is a power of two. The descriptor polls readable each time that a quarter has filled.
 * False with errno set. */
bool ring_open(Ring *ring, struct perf_event_attr attributes, pid_t tid, int group_fd, size_t size);
void ring_close(Ring *ring);

/* The memory that the ring locks. */
size_t ring_footprint(const Ring *ring);

uint64_t ring_head(const Ring *ring);
bool ring_has_records(const Ring *ring);
void ring_copy(const Ring *ring, uint64_t position, void *to, size_t size);

/* The bytes in place. If they wrap around, `*joined` is set to a copy for the caller to free. */
const uint8_t *ring_view(const Ring *ring, uint64_t position, size_t size, uint8_t **joined);

/* The kernel ends a thread's events as it exits, and at an exec that changes its privileges. */
bool ring_was_revoked(const Ring *ring);

/* False if no whole record lies between `position` and `head`. */
bool ring_peek(const Ring *ring, uint64_t position, uint64_t head,
               struct perf_event_header *header);

/* The bytes that the kernel may yet write. */
size_t ring_room(const Ring *ring);
void ring_release(Ring *ring);
