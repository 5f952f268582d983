/* A bounds-checked cursor over little-endian bytes. Reading past the end yields zeros and sets
 * `overrun`, so a parser checks once per record instead of once per field. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
	const uint8_t *at;
	const uint8_t *end;
	bool overrun;
} Reader;

static inline Reader reader_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ? bytes : "";

	return (Reader){ start, start + size, false };
}

/* Empty for NULL. */
static inline Reader reader_of(GBytes *bytes)
{
	return bytes ? reader_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
	             : reader_over(NULL, 0);
}

static inline size_t reader_left(const Reader *reader)
{
	return (size_t)(reader->end - reader->at);
}

/* Splits off the next `size` bytes. */
static inline Reader reader_take(Reader *reader, uint64_t size)
{
	if (size > reader_left(reader)) {
		reader->at = reader->end;
		reader->overrun = true;
		return *reader;
	}
	reader->at += size;
	return (Reader){ reader->at - size, reader->at, false };
}

/* The bytes from `offset` on. */
static inline Reader byte_reader_from(Reader reader, uint64_t offset)
{
	reader_take(&reader, offset);
	return reader;
}

/* An unsigned integer of up to 8 bytes. */
static inline uint64_t reader_fixed(Reader *reader, size_t size)
{
	Reader field = reader_take(reader, size);
	uint64_t value = 0;

	memcpy(&value, field.at, reader_left(&field));
	return value;
}

static inline uint64_t reader_leb(Reader *reader, bool is_signed)
{
	uint64_t value = 0, byte = 0;
	unsigned shift = 0;

	do {
		byte = reader_fixed(reader, 1);
		if (shift < 64) {
			value |= (byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	if (is_signed && shift < 64 && (byte & 0x40))
		value |= UINT64_MAX << shift;
	return value;
}

/* Splits off a DWARF record, which starts with its length. Sets the size of offsets within it. */
static inline Reader reader_record(Reader *reader, size_t *offset_size)
{
	uint64_t length = reader_fixed(reader, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return reader_take(reader, length == UINT32_MAX ? reader_fixed(reader, 8) : length);
}

/* All that is left, as text. Free it. */
static inline char *reader_hexadecimal(Reader bytes)
{
	GString *text = g_string_new(NULL);

	while (reader_left(&bytes) > 0)
		g_string_append_printf(text, "%02x", (unsigned)reader_fixed(&bytes, 1));
	return g_string_free(text, FALSE);
}
