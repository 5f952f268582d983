#include "launch/backlog.h"

#include <string.h>

/* To begin with a whole line, a read may leave out one part in this many. */
enum { LINE_SEARCH_SHARE = 16 };

struct Backlog {
	GMutex lock;
	GString *latest; /* up to twice the capacity, so that it is seldom moved */
	size_t capacity;
	uint64_t total; /* ever added */
};

Backlog *backlog_new(size_t capacity)
{
	Backlog *backlog = g_new0(Backlog, 1);

	g_mutex_init(&backlog->lock);
	backlog->latest = g_string_new(NULL);
	backlog->capacity = capacity;
	return backlog;
}

void backlog_free(Backlog *backlog)
{
	if (!backlog)
		return;
	g_mutex_clear(&backlog->lock);
	g_string_free(backlog->latest, TRUE);
	g_free(backlog);
}

void backlog_add(Backlog *backlog, const char *bytes, size_t size)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&backlog->lock);

	g_string_append_len(backlog->latest, bytes, (gssize)size);
	backlog->total += size;
	if (backlog->latest->len > 2 * backlog->capacity)
		g_string_erase(backlog->latest, 0, (gssize)(backlog->latest->len - backlog->capacity));
}

GBytes *backlog_read(Backlog *backlog, uint64_t *offset)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&backlog->lock);
	uint64_t unread = backlog->total - *offset;
	const char *end = backlog->latest->str + backlog->latest->len;
	const char *start = end - MIN(unread, backlog->capacity);

	if (unread > backlog->capacity) {
		const char *newline = memchr(start, '\n', backlog->capacity / LINE_SEARCH_SHARE);
		start = newline ? newline + 1 : start;
	}
	*offset = backlog->total;
	return g_bytes_new(start, (size_t)(end - start));
}
