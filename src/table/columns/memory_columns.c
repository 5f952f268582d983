/* The columns of the allocations' size classes and types, and of memory over time. */
#include <math.h>

#include "table/columns/column.h"
#include "table/memory.h"
#include "text/text.h"

enum { BAR_COLUMNS = 20 };

static double size_min(const Cell *cell)
{
	return floor(ldexp(0.5, (int)cell->row->key));
}

static double size_max(const Cell *cell)
{
	return ldexp(1, (int)cell->row->key) - 1;
}

/* "16-31 B", "4-8 KiB". */
static char *size_range(const Cell *cell)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	uint32_t size_class = (uint32_t)cell->row->key;

	if (size_class <= 1)
		return g_strdup_printf("%u B", size_class);
	uint32_t unit = (size_class - 1) / 10, low = 1U << (size_class - 1) % 10;

	return g_strdup_printf("%u-%u %s", low, 2 * low - (unit == 0), units[unit]);
}

static double size_figure(const Cell *cell)
{
	return G_STRUCT_MEMBER(double, cell->row, cell->arg);
}

static char *size_bar(const Cell *cell)
{
	const Row *row = cell->row;
	bool by_bytes = metrics[cell->selection->filter.metric].unit == UNIT_BYTES;
	long length = lround((by_bytes ? row->bytes_pct : row->blocks_pct) * BAR_COLUMNS / 100);
	GString *bar = g_string_new(NULL);

	while (length-- > 0)
		g_string_append(bar, cell->context->unicode ? "█" : "#");
	return g_string_free(bar, FALSE);
}

static char *type_name(const Cell *cell)
{
	return text_printable(*cell->row->type ? cell->row->type : "[malloc]");
}

static double series_value(const Cell *cell)
{
	return round(cell->row->series[cell->arg]);
}

static bool has_series(const Selection *selection, size_t series)
{
	return memory_has(selection->profile, (MemorySeries)series);
}

#define FIGURE(member) size_figure, .arg = offsetof(Row, member)
#define SERIES(series) series_value, .arg = (series), .applies = has_series

const Column memory_columns[] = {
	{ COLUMN_SIZE_MIN, "min_bytes", "From", CELL_BYTES, .number = size_min },
	{ COLUMN_SIZE_MAX, "max_bytes", "To", CELL_BYTES, .number = size_max },
	{ COLUMN_SIZE_RANGE, NULL, "Size", .text = size_range },
	{ COLUMN_SIZE_BLOCKS, "allocations", "Allocs", CELL_AMOUNT, FIGURE(blocks) },
	{ COLUMN_SIZE_BYTES, "bytes", "Bytes", CELL_BYTES, FIGURE(bytes) },
	{ COLUMN_SIZE_BLOCKS_PCT, "allocations_pct", "Allocs%", CELL_PERCENT, FIGURE(blocks_pct) },
	{ COLUMN_SIZE_BYTES_PCT, "bytes_pct", "Bytes%", CELL_PERCENT, FIGURE(bytes_pct) },
	{ COLUMN_SIZE_BAR, NULL, "", .text = size_bar },
	{ COLUMN_TYPE, "type", "Type", .text = type_name },
	{ COLUMN_RESIDENT, "resident_bytes", "Resident", CELL_BYTES, SERIES(SERIES_RESIDENT) },
	{ COLUMN_LIVE, "live_bytes", "Live", CELL_BYTES, SERIES(SERIES_LIVE) },
	{ COLUMN_BYTE_RATE, "alloc_bytes_per_s", "Allocated/s", CELL_BYTES, SERIES(SERIES_BYTE_RATE) },
	{ COLUMN_BLOCK_RATE, "allocs_per_s", "Allocs/s", CELL_AMOUNT, SERIES(SERIES_BLOCK_RATE) },
	{ 0 },
};
