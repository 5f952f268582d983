/* Memory over time. Gauges are of whole processes, so only the allocation rate follows the filter's
 * threads and stacks. */
#pragma once

#include "table/rows.h"

typedef enum {
	SERIES_RESIDENT,
	SERIES_LIVE,
	SERIES_BYTE_RATE,
	SERIES_BLOCK_RATE,
	SERIES_COUNT
} MemorySeries;

bool memory_has(const Profile *profile, MemorySeries series);

/* A row for each of `count` equal steps of a time range. A row has each gauge's highest value in
 * its step, or NAN before the first reading, and the mean rates. */
Rows *memory_slice(const Selection *selection, int64_t from_ns, int64_t to_ns, uint32_t count);

/* The same for the filter's time range, in steps of a round length. */
Rows *rows_memory(const Selection *selection);

/* A sentence on what those rows hold. */
const char *memory_accuracy(const Selection *selection);
