#include "lang/base/gc_meter.h"

enum { COLLECTION_LEAST_NS = 20 }; /* a count that rises faster is no count of collections */

GcMeter gc_meter_init(bool is_timed, const GcReading *reading, TimeWindow read)
{
	return (GcMeter){ is_timed, read.from_ns, *reading, *reading, read, .began = read };
}

/* Counters go back when a runtime is shut down, and its memory may then hold anything. */
static bool can_follow(const GcMeter *meter, const GcReading *reading, TimeWindow read)
{
	uint64_t most = (uint64_t)(read.to_ns - meter->read.from_ns) / COLLECTION_LEAST_NS;

	return reading->collections >= meter->last.collections &&
	       reading->collections - meter->last.collections <= most &&
	       reading->paused_ns >= meter->last.paused_ns;
}

/* A runtime updates its count and its time one after the other, and D does so a whole sweep apart.
 * A count that rose alone has caught up with the time. */
static bool is_settled(const GcMeter *meter, const GcReading *reading)
{
	bool has_counted = reading->collections != meter->last.collections;

	if (reading->paused_ns == meter->reported.paused_ns)
		return !has_counted;
	return !reading->is_collecting || (has_counted && reading->paused_ns == meter->last.paused_ns);
}

static bool add_timed(GcMeter *meter, const GcReading *reading, TimeWindow read, bool is_last,
                      ProfileCollections *row)
{
	if (reading->paused_ns != meter->last.paused_ns)
		meter->ended =
		    (TimeWindow){ meter->ended.from_ns ? meter->ended.from_ns : meter->read.from_ns,
			              read.to_ns };
	if (row->count == 0 || !(is_last || is_settled(meter, reading)))
		return false;
	TimeWindow ended = meter->ended.from_ns ? meter->ended : read;
	uint64_t paused_ns = MIN(reading->paused_ns - meter->reported.paused_ns,
	                         (uint64_t)(ended.to_ns - meter->start_ns));
	int64_t record_ns = (int64_t)MIN(reading->longest_ns, paused_ns);

	row->time_ns = ended.to_ns;
	row->window_ns = ended.to_ns - ended.from_ns;
	row->paused_ns = (int64_t)paused_ns;
	/* Of several pauses only the sum is known, unless one of them is the runtime's longest yet. */
	row->longest_least_ns = MAX(row->paused_ns / row->count,
	                            reading->longest_ns > meter->reported.longest_ns ? record_ns : 0);
	row->longest_most_ns = MAX(record_ns ? record_ns : row->paused_ns, row->longest_least_ns);
	meter->ended = (TimeWindow){ 0 };
	return true;
}

/* Each reading that finds a collection under way stands for half of the time to either neighbour.
 * A pause that the runtime did not count is counted here if two readings fell within it. One alone
 * may have met the end of a pause that was counted already, so its time joins the next row. */
static bool add_sampled(GcMeter *meter, const GcReading *reading, TimeWindow read,
                        ProfileCollections *row)
{
	ProfileCollections *seen = &meter->seen;
	int64_t half_ns = (read.to_ns - meter->read.to_ns) / 2;
	bool was_collecting = meter->last.is_collecting;
	bool has_ended = row->count > 0 || (was_collecting && !reading->is_collecting);
	TimeWindow since = { meter->read.from_ns, read.to_ns };
	TimeWindow began = was_collecting ? meter->began : since;

	seen->paused_ns += was_collecting ? half_ns : 0;
	if (has_ended) {
		seen->longest_least_ns = MAX(seen->longest_least_ns, since.from_ns - began.to_ns);
		seen->longest_most_ns = MAX(seen->longest_most_ns, since.to_ns - began.from_ns);
	}
	if (has_ended && row->count == 0 && row->is_partial && since.from_ns > began.to_ns)
		row->count = 1;
	if (row->count > 0) {
		seen->is_partial = row->is_partial;
		seen->time_ns = since.to_ns;
		seen->window_ns = since.to_ns - since.from_ns;
		seen->count = row->count;
		*row = *seen;
		*seen = (ProfileCollections){ 0 };
	}
	seen->paused_ns += reading->is_collecting ? half_ns : 0;
	meter->began = has_ended ? since : began;
	return row->count > 0;
}

bool gc_meter_add(GcMeter *meter, const GcReading *reading, TimeWindow read, bool is_last,
                  ProfileCollections *row)
{
	if (!can_follow(meter, reading, read)) {
		*meter = gc_meter_init(meter->is_timed, reading, read);
		return false;
	}
	*row = (ProfileCollections){
		.count = (int64_t)(reading->collections - meter->reported.collections),
		.is_timed = meter->is_timed,
		.is_partial = reading->is_partial,
	};
	bool has_row = meter->is_timed ? add_timed(meter, reading, read, is_last, row)
	                               : add_sampled(meter, reading, read, row);

	if (has_row)
		meter->reported = *reading;
	meter->last = *reading;
	meter->read = read;
	return has_row;
}
