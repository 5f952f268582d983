/* Gives distinct pairs of ids the numbers from 0 up, as keys for selection_tally(). */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline guint pair_hash(const void *pair)
{
	return (guint)((uintptr_t)pair * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* Its size is the number of pairs. */
static inline GHashTable *pair_numbers_new(void)
{
	return g_hash_table_new(pair_hash, NULL);
}

static inline uint32_t pair_number(GHashTable *numbers, uint32_t high, uint32_t low)
{
	void *pair = (void *)((uintptr_t)high << 32 | low), *number = NULL;

	if (!g_hash_table_lookup_extended(numbers, pair, NULL, &number))
		g_hash_table_insert(numbers, pair, number = GUINT_TO_POINTER(g_hash_table_size(numbers)));
	return GPOINTER_TO_UINT(number);
}
