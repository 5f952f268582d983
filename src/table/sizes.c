#include "table/sizes.h"

#include <math.h>

#include "profile/heap_figures.h"

enum { BAR_COLUMNS = 20 };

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
		g_array_append_vals(rows->array, row, 1);
	}
	return rows;
}

const char *sizes_accuracy(const Selection *selection)
{
	if (filter_narrows(&selection->filter) && !heap_is_fully_recorded(selection->profile))
		return "Under filters, sizes are estimated from the recorded stacks.";
	return selection->profile->counters.heap_gaps ? "The counts by size are incomplete."
	                                              : "The counts by size are exact.";
}

double size_cell_number(const Row *row, ColumnId column)
{
	switch (column) {
	case COLUMN_SIZE_MIN:
		return floor(ldexp(0.5, (int)row->key));
	case COLUMN_SIZE_MAX:
		return ldexp(1, (int)row->key) - 1;
	case COLUMN_SIZE_BLOCKS:
		return row->blocks;
	case COLUMN_SIZE_BYTES:
		return row->bytes;
	case COLUMN_SIZE_BLOCKS_PCT:
		return row->blocks_pct;
	case COLUMN_SIZE_BYTES_PCT:
		return row->bytes_pct;
	default:
		return NAN;
	}
}

/* "16-31 B", "4-8 KiB". */
static char *describe_range(uint32_t size_class)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };

	if (size_class <= 1)
		return g_strdup_printf("%u B", size_class);
	uint32_t unit = (size_class - 1) / 10, low = 1U << (size_class - 1) % 10;

	return g_strdup_printf("%u-%u %s", low, 2 * low - (unit == 0), units[unit]);
}

char *size_cell_text(const CellContext *context, const Row *row, ColumnId column)
{
	if (column != COLUMN_SIZE_BAR)
		return describe_range((uint32_t)row->key);
	bool by_bytes = metrics[context->selection->filter.metric].unit == UNIT_BYTES;
	long length = lround((by_bytes ? row->bytes_pct : row->blocks_pct) * BAR_COLUMNS / 100);
	GString *bar = g_string_new(NULL);

	while (length-- > 0)
		g_string_append(bar, context->unicode ? "█" : "#");
	return g_string_free(bar, FALSE);
}
