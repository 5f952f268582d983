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

Rows *sizes_add_shares(Rows *rows)
{
	double blocks = 0, bytes = 0;

	for (uint32_t i = 0; i < rows->array->len; i++) {
		blocks += rows_at(rows, i)->blocks = round(rows_at(rows, i)->blocks);
		bytes += rows_at(rows, i)->bytes = round(rows_at(rows, i)->bytes);
	}
	for (uint32_t i = 0; i < rows->array->len; i++) {
		Row *row = rows_at(rows, i);

		row->blocks_pct = blocks > 0 ? 100 * row->blocks / blocks : 0;
		row->bytes_pct = bytes > 0 ? 100 * row->bytes / bytes : 0;
	}
	return rows;
}

Rows *rows_sizes(const Selection *selection)
{
	Row classes[SIZE_CLASSES] = { 0 };
	bool narrows = filter_narrows(&selection->filter);
	Rows *rows = rows_new();

	if (narrows)
		sum_recorded(selection, classes);
	for (size_t i = 0; i < SIZE_CLASSES; i++) {
		const ProfileSizes *exact = &selection->profile->sizes[i];
		Row row = { i, .kind = ROW_SIZE,
			        .blocks = narrows ? classes[i].blocks : (double)exact->blocks,
			        .bytes = narrows ? classes[i].bytes : (double)exact->bytes };

		if (round(row.blocks) != 0)
			rows_append(rows, row);
	}
	return sizes_add_shares(rows);
}

const char *sizes_accuracy(const Selection *selection)
{
	if (filter_narrows(&selection->filter) && !heap_figures_are_exact(selection->profile))
		return "Under filters, sizes are estimated from the recorded stacks.";
	return selection->profile->counters.heap_gaps ? "The counts by size are incomplete."
	                                              : "The counts by size are exact.";
}
