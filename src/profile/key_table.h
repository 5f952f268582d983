/* Hash tables from what identifies an entry to its id, for interning. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Strings are interned, so their addresses stand for them. */
typedef struct {
	uint64_t part[3];
} Key;

GHashTable *key_table_new(void);

/* The id that `key` has; a new key gets `next`. */
uint32_t key_table_intern(GHashTable *table, Key key, uint32_t next);
