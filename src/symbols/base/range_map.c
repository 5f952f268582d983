#include "symbols/base/range_map.h"

#include "module/address_search.h"

GArray *range_map_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(Range));
}

void range_map_add(GArray *map, uint64_t start, uint64_t end, uint64_t value)
{
	Range range = { .start = start, .end = end, .value = value };

	if (start < end)
		g_array_append_val(map, range);
}

/* The search runs backwards, so the preferred range sorts last. */
static int compare_ranges(const void *left, const void *right)
{
	const Range *a = left, *b = right;

	if (a->start != b->start)
		return address_search_compare(a, b);
	if (a->end != b->end)
		return a->end < b->end ? 1 : -1;
	return (a->value < b->value) - (a->value > b->value);
}

void range_map_seal(GArray *map)
{
	uint64_t reach = 0;

	g_array_sort(map, compare_ranges);
	for (guint i = 0; i < map->len; i++) {
		Range *range = &g_array_index(map, Range, i);
		reach = MAX(reach, range->end);
		range->reach = reach;
	}
}

const Range *range_map_find(GArray *map, uint64_t address)
{
	const Range *range = address_search_last(map, address);

	/* The first range reaches no further than its own end, so this stops within the array. */
	for (; range && range->reach > address; range--)
		if (address < range->end)
			return range;
	return NULL;
}
