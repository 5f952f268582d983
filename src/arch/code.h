/* A range of machine code, and the address at which it runs. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
	const uint8_t *bytes;
	size_t size;
	uint64_t address; /* of bytes[0] */
} Code;

/* Empty for NULL. */
static inline Code code_over(GBytes *bytes, uint64_t address)
{
	return bytes ? (Code){ g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), address }
	             : (Code){ NULL, 0, address };
}
