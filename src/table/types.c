#include "table/types.h"

#include <string.h>

#include "profile/heap_figures.h"
#include "table/sizes.h"

static Rows *sum_recorded(const Selection *selection)
{
	const Profile *profile = selection->profile;
	HeapFigures factors = heap_figures_factors(profile);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); /* 1 more, by interned type */
	Rows *rows = rows_new();

	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *allocation = profile_allocation(profile, i);
		void *type = (void *)(uintptr_t)allocation->type;

		if (!allocation->count || !filter_covers(&selection->filter, allocation->time_ns) ||
		    !selection_admits(selection, allocation->thread, allocation->stack))
			continue;
		if (!g_hash_table_contains(places, type)) {
			rows_append(rows, (Row){ g_str_hash(type), .kind = ROW_TYPE, .type = type });
			g_hash_table_insert(places, type, GUINT_TO_POINTER(rows->array->len));
		}
		Row *row = rows_at(rows, GPOINTER_TO_UINT(g_hash_table_lookup(places, type)) - 1);

		row->blocks += allocation->blocks * factors.blocks;
		row->bytes += allocation->bytes * factors.bytes;
	}
	return rows;
}

static int by_bytes(const void *left, const void *right)
{
	const Row *a = left, *b = right;

	return a->bytes == b->bytes ? strcmp(a->type, b->type) : a->bytes < b->bytes ? 1 : -1;
}

Rows *rows_types(const Selection *selection)
{
	Rows *rows = sum_recorded(selection);

	g_array_sort(rows->array, by_bytes);
	return sizes_add_shares(rows);
}

const char *types_accuracy(const Selection *selection)
{
	if (!heap_figures_are_exact(selection->profile))
		return "The counts by type are estimated from sampled allocations.";
	return selection->profile->counters.heap_gaps ? "The counts by type are incomplete."
	                                              : "The counts by type are exact.";
}
