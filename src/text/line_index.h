/* Splits a source file into lines, numbered as the compiler of its language numbers them. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct LineIndex LineIndex;

/* A line without its line ending, and not NUL-terminated. */
typedef struct {
	const char *start;
	size_t length;
} TextLine;

/* Takes a reference to `text`, which may be NULL. The extension of `path` gives the language. */
LineIndex *line_index_new(GBytes *text, const char *path);
void line_index_free(LineIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineIndex, line_index_free)

uint32_t line_index_count(const LineIndex *index);

/* Numbers start at 1. `start` is NULL for a line that is not there. */
TextLine line_index_get(const LineIndex *index, uint32_t number);
