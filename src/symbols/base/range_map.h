/* Finds which of many address ranges holds an address. Ranges may nest and overlap. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t value;
	uint64_t reach; /* private: the highest end among this range and those sorted before it */
} Range;

/* A map is a GArray of Range: add to it, seal it, then search it. */
GArray *range_map_new(void);

/* Empty ranges are left out. */
void range_map_add(GArray *map, uint64_t start, uint64_t end, uint64_t value);
void range_map_seal(GArray *map);

/* Of the ranges that hold `address`, the one that starts last, then the shortest, then the one
 * with the lowest value. NULL if there is none. */
const Range *range_map_find(GArray *map, uint64_t address);
