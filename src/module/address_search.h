/* Binary search over arrays whose elements begin with a uint64_t start address. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* For g_array_sort. */
static inline int address_search_compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* GLib's function takes no const array. */
static inline size_t address_search_stride(const GArray *array)
{
	return g_array_get_element_size((GArray *)(uintptr_t)array);
}

/* How many elements of a sorted array start at or below `address`. */
static inline size_t address_search_count(const GArray *array, uint64_t address)
{
	size_t size = address_search_stride(array), low = 0, high = array->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (*(const uint64_t *)(const void *)(array->data + middle * size) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The last such element, or NULL. */
static inline void *address_search_last(const GArray *array, uint64_t address)
{
	size_t count = address_search_count(array, address);

	return count > 0 ? array->data + (count - 1) * address_search_stride(array) : NULL;
}

/* The same if its range holds `address`, for elements whose second uint64_t is their end. */
static inline void *address_search_range(const GArray *array, uint64_t address)
{
	uint64_t *range = address_search_last(array, address);

	return range && address < range[1] ? range : NULL;
}

/* In a tree whose keys are such ranges and do not overlap: one that has an address between `first`
 * and `last`, or NULL. */
static inline void *address_search_tree(GTree *tree, uint64_t first, uint64_t last)
{
	GTreeNode *after = g_tree_upper_bound(tree, &last);
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(tree);
	uint64_t *range = node ? g_tree_node_key(node) : NULL;

	return range && range[1] > first ? range : NULL;
}
