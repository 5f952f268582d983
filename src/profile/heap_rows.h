/* The entries of a profile's tables about the heap. They are apart from tables.h so that metric.c,
 * which that header depends on, can name their members. */
#pragma once

#include <stdint.h>

/* Class 0 is 0 bytes, and class n is from 2^(n-1) up to, but not including, 2^n. */
enum { SIZE_CLASSES = 64 };

/* The types of a garbage collector's blocks that its runtime does not name. */
#define TYPE_BUFFER "[buffer]"
#define TYPE_UNKNOWN "[unknown]"

/* `count` recorded allocations of one stack, class and type, made within some milliseconds. The
 * stack ends at the call of the allocator. Unless every allocation was recorded, the amounts are
 * unbiased estimates, and are to be scaled so that their sums are the exact totals. */
typedef struct {
	int64_t time_ns;
	double bytes, blocks;
	uint32_t count, thread, stack, size_class;
	const char *type; /* "" unless a garbage collector allocated them */
} ProfileAllocation;

/* The exact totals of the allocations in one size class. */
typedef struct {
	int64_t bytes, blocks;
} ProfileSizes;

/* What became of one stack's allocations, as of the last save. The doubles are estimates, as in
 * ProfileAllocation. */
typedef struct {
	uint32_t thread, stack;
	double live_bytes, live_blocks;
	double peak_bytes;  /* when the whole heap was at its peak */
	double short_lived; /* blocks that their thread freed before it allocated another */
	uint32_t live_count, peak_count, short_count; /* the recorded allocations behind each */
} ProfileHeapSite;

/* A number for each of the estimates above, such as its exact total. */
typedef struct {
	double bytes, blocks;
	double live_bytes, live_blocks, peak_bytes, short_lived;
} HeapFigures;
