/* The wire format of protocol buffers. A message is its bytes in a GString. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Appends a bare number, as an element of a packed field is. */
static inline void protobuf_add_varint(GString *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(message, (char)(value | 0x80));
	g_string_append_c(message, (char)value);
}

/* Appends an integer or boolean field, unless it has the default value of 0. */
static inline void protobuf_add_number(GString *message, uint32_t field, uint64_t value)
{
	if (value == 0)
		return;
	protobuf_add_varint(message, field << 3);
	protobuf_add_varint(message, value);
}

/* Appends `part`, a message, a string or a packed field, and empties it for its next use. */
static inline void protobuf_move(GString *message, uint32_t field, GString *part)
{
	protobuf_add_varint(message, field << 3 | 2);
	protobuf_add_varint(message, part->len);
	g_string_append_len(message, part->str, (gssize)part->len);
	g_string_truncate(part, 0);
}
