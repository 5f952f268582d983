/* Turns successive readings of a collector's counters into the rows of a profile. It does no I/O.
 * Times are of CLOCK_MONOTONIC. */
#pragma once

#include "lang/base/gc.h"
#include "profile/tables.h"

typedef struct {
	int64_t from_ns, to_ns;
} TimeWindow;

typedef struct {
	bool is_timed;
	int64_t start_ns;   /* nothing before this counts */
	GcReading reported; /* as of the last row */
	GcReading last;
	TimeWindow read;  /* in which `last` was read */
	TimeWindow ended; /* timed: in which the last pause that is in no row ended; else from_ns 0 */
	TimeWindow began; /* sampled: in which the collection that is under way began */
	ProfileCollections seen; /* sampled: the lengths of the pauses since the last row */
} GcMeter;

/* A meter that counts what follows `reading`, which was made within `read`. */
GcMeter gc_meter_init(bool is_timed, const GcReading *reading, TimeWindow read);

/* Takes a later reading. Returns true and sets `row`, but for its process, if collections have
 * ended. While the counters may be half updated it holds them back, unless the reading `is_last`.
 */
bool gc_meter_add(GcMeter *meter, const GcReading *reading, TimeWindow read, bool is_last,
                  ProfileCollections *row);
