#include "table/sizes.h"

#include <math.h>

#include "profile/heap_figures.h"

static void sum_recorded(const Selection *selection, Row *classes)
{
	const Profile *profile = selection->profile;
	HeapFigures factors = heap_figures_factors(profile);

	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *allocation = profile_allocation(profile, i);
		Row *row = &classes[allocation->size_class];

		if (!filter_covers(&selection->filter, allocation->time_ns) ||
		    !selection_admits(selection, allocation->thread, allocation->stack))
			continue;
		row->blocks += allocation->blocks * factors.blocks;
		row->bytes += allocation->bytes * factors.bytes;
	}
}

Rows *rows_sizes(const Selection *selection)
{
	Row classes[SIZE_CLASSES] = { 0 };
	bool narrows = filter_narrows(&selection->filter);
	double blocks = 0, bytes = 0;
	Rows *rows = rows_new();

	if (narrows)
		sum_recorded(selection, classes);
	for (size_t i = 0; i < SIZE_CLASSES; i++) {
		const ProfileSizes *exact = &selection->profile->sizes[i];

		blocks += classes[i].blocks = narrows ? round(classes[i].blocks) : (double)exact->blocks;
		bytes += classes[i].bytes = narrows ? round(classes[i].bytes) : (double)exact->bytes;
	}
	for (size_t i = 0; i < SIZE_CLASSES; i++) {
		Row *row = &classes[i];

		if (row->blocks == 0)
			continue;
		row->key = i;
		row->kind = ROW_SIZE;
		row->blocks_pct = 100 * row->blocks / blocks;
		row->bytes_pct = bytes > 0 ? 100 * row->bytes / bytes : 0;
		rows_append(rows, *row);
	}
	return rows;
}

const char *sizes_accuracy(const Selection *selection)
{
	if (filter_narrows(&selection->filter) && !heap_figures_are_exact(selection->profile))
		return "Under filters, sizes are estimated from the recorded stacks.";
	return selection->profile->counters.heap_gaps ? "The counts by size are incomplete."
	                                              : "The counts by size are exact.";
}
