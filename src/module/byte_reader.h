/* A bounds-checked cursor over little-endian bytes. Reading past the end yields zeros and sets
 * `overrun`, so a parser checks once per record instead of once per field. An all-zero reader is
 * empty. */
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
} ByteReader;

static inline ByteReader byte_reader_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ? bytes : "";

	return (ByteReader){ start, start + size, false };
}

/* Empty for NULL. */
static inline ByteReader byte_reader_of(GBytes *bytes)
{
	return bytes ? byte_reader_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
	             : byte_reader_over(NULL, 0);
}

static inline size_t byte_reader_left(const ByteReader *reader)
{
	return (size_t)(reader->end - reader->at);
}

/* Splits off the next `size` bytes. */
static inline ByteReader byte_reader_take(ByteReader *reader, uint64_t size)
{
	if (size > byte_reader_left(reader)) {
		reader->at = reader->end;
		reader->overrun = true;
		return *reader;
	}
	reader->at += size;
	return (ByteReader){ reader->at - size, reader->at, false };
}

/* The bytes from `offset` on. */
static inline ByteReader byte_reader_from(ByteReader reader, uint64_t offset)
{
	byte_reader_take(&reader, offset);
	return reader;
}

/* An unsigned integer of up to 8 bytes. */
static inline uint64_t byte_reader_fixed(ByteReader *reader, size_t size)
{
	ByteReader field = byte_reader_take(reader, size);
	uint64_t value = 0;

	if (byte_reader_left(&field) > 0)
		memcpy(&value, field.at, byte_reader_left(&field));
	return value;
}

static inline uint64_t byte_reader_leb(ByteReader *reader, bool is_signed)
{
	uint64_t value = 0, byte = 0;
	unsigned shift = 0;

	do {
		byte = byte_reader_fixed(reader, 1);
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
static inline ByteReader byte_reader_record(ByteReader *reader, size_t *offset_size)
{
	uint64_t length = byte_reader_fixed(reader, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return byte_reader_take(reader, length == UINT32_MAX ? byte_reader_fixed(reader, 8) : length);
}

/* All that is left, as text. Free it. */
static inline char *byte_reader_hexadecimal(ByteReader bytes)
{
	GString *text = g_string_new(NULL);

	while (byte_reader_left(&bytes) > 0)
		g_string_append_printf(text, "%02x", (unsigned)byte_reader_fixed(&bytes, 1));
	return g_string_free(text, FALSE);
}
