/* The latest bytes of a stream. One thread may add while another reads. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Backlog Backlog;

Backlog *backlog_new(size_t capacity);
void backlog_free(Backlog *backlog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backlog, backlog_free)

/* Makes room by forgetting the oldest bytes. */
void backlog_add(Backlog *backlog, const char *bytes, size_t size);

/* Returns the stream from `offset` on, and moves `offset` to its end. If some of that is forgotten,
 * the result is shorter than the move, and begins with a whole line where one is near. */
GBytes *backlog_read(Backlog *backlog, uint64_t *offset);
