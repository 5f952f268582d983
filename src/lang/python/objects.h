/* Reads CPython's basic objects. Any address may be garbage. */
#pragma once

#include "lang/python/reader.h"

/* Where an object keeps its contents. */
typedef struct {
	uint64_t address;
	uint32_t size;
} PySpan;

/* A field of a structure that has been copied; 0 if it lies outside the copy. */
static inline uint64_t py_field(ByteReader copy, uint32_t offset, size_t size)
{
	uint64_t value = 0;

	if (offset + size <= byte_reader_left(&copy))
		memcpy(&value, copy.at + offset, size);
	return value;
}

/* Whether the type at that address has this tp_name, which must be short. */
bool py_type_is_named(PyReader *reader, uint64_t type, const char *name);

/* `length` characters of `width` bytes and then a zero, as UTF-8. NULL unless that is the only
 * zero. */
char *py_encode_utf8(const uint8_t *characters, size_t length, size_t width);

/* A str as UTF-8, to be freed; NULL if it is none, or is very long. Bytes that a file's name could
 * not decode are given back as they were. Sets `*characters`, with the final zero, unless NULL. */
char *py_read_string(PyReader *reader, uint64_t address, PySpan *characters);

/* The contents of a bytes object; NULL if it is none, or is very long. `span` is as above. */
GBytes *py_read_bytes(PyReader *reader, uint64_t address, PySpan *span);
