#include "profile/key_table.h"

#include <string.h>

static guint key_hash(const void *data)
{
	const Key *key = data;
	uint64_t hash = 0;

#pragma GCC unroll 3
	for (size_t i = 0; i < G_N_ELEMENTS(key->part); i++)
		hash = (hash ^ hash >> 29 ^ key->part[i]) * UINT64_C(0x9e3779b97f4a7c15);
	return (guint)(hash >> 32);
}

static gboolean key_equal(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(Key)) == 0;
}

GHashTable *key_table_new(void)
{
	return g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
}

uint32_t key_table_intern(GHashTable *table, Key key, uint32_t next)
{
	void *id = NULL;

	if (g_hash_table_lookup_extended(table, &key, NULL, &id))
		return GPOINTER_TO_UINT(id);
	g_hash_table_insert(table, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(next));
	return next;
}
