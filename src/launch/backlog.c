#include "launch/backlog.h"

#include <string.h>

/* To begin with a whole line, a read may leave out one part in this many. */
enum { LINE_SEARCH_SHARE = 16 };

struct Backlog {
	GMutex lock;
	char *ring;
	size_t capacity;
	uint64_t total; /* ever added */
};

Backlog *backlog_new(size_t capacity)
{
	Backlog *backlog = g_new0(Backlog, 1);

	g_mutex_init(&backlog->lock);
	backlog->ring = g_malloc(capacity);
	backlog->capacity = capacity;
	return backlog;
}

void backlog_free(Backlog *backlog)
{
	if (!backlog)
		return;
	g_mutex_clear(&backlog->lock);
	g_free(backlog->ring);
	g_free(backlog);
}

void backlog_add(Backlog *backlog, const char *bytes, size_t size)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&backlog->lock);

	for (size_t done = 0; done < size;) {
		size_t at = backlog->total % backlog->capacity;
		size_t piece = MIN(size - done, backlog->capacity - at);
		memcpy(backlog->ring + at, bytes + done, piece);
		backlog->total += piece;
		done += piece;
	}
}

static uint64_t first_line_kept(const Backlog *backlog)
{
	uint64_t oldest = backlog->total - backlog->capacity;

	for (uint64_t at = oldest; at < oldest + backlog->capacity / LINE_SEARCH_SHARE; at++)
		if (backlog->ring[at % backlog->capacity] == '\n')
			return at + 1;
	return oldest;
}

GBytes *backlog_read(Backlog *backlog, uint64_t *offset)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&backlog->lock);
	uint64_t from =
	    backlog->total - *offset > backlog->capacity ? first_line_kept(backlog) : *offset;
	size_t size = backlog->total - from, at = from % backlog->capacity;
	size_t piece = MIN(size, backlog->capacity - at);
	GByteArray *copy = g_byte_array_sized_new((guint)size);

	g_byte_array_append(copy, (const guint8 *)backlog->ring + at, (guint)piece);
	g_byte_array_append(copy, (const guint8 *)backlog->ring, (guint)(size - piece));
	*offset = backlog->total;
	return g_byte_array_free_to_bytes(copy);
}
