#include "lang/go/gc.h"

#include "os/clock.h"
#include "os/memory_pieces.h"

enum { PAUSED, COLLECTIONS, PAUSES };
enum { RING_LENGTH = GO_GC_RING_LENGTH };

#define FORCED_PERIOD (120 * SECOND) /* the runtime collects at least this often */

/* The part of runtime.memstats that has kept its shape since before Go 1.18. */
typedef struct {
	uint64_t last_gc_unix, pause_total_ns;
	uint64_t pause_ns[RING_LENGTH], pause_end[RING_LENGTH];
	uint32_t numgc;
} PauseStats;

static bool has_address(const GArray *addresses, uint64_t address)
{
	for (guint i = 0; i < addresses->len; i++)
		if (g_array_index(addresses, uint64_t, i) == address)
			return true;
	return false;
}

/* The end of a cycle writes every one of those fields, and no other five lie so far apart. */
static uint64_t find_stats(const GoProgram *program)
{
	g_autoptr(GArray) used = go_program_references(program, "runtime.gcMarkTermination");

	for (guint i = 0; i < used->len; i++) {
		uint64_t start = g_array_index(used, uint64_t, i);

		if (has_address(used, start + offsetof(PauseStats, pause_total_ns)) &&
		    has_address(used, start + offsetof(PauseStats, pause_ns)) &&
		    has_address(used, start + offsetof(PauseStats, pause_end)) &&
		    has_address(used, start + offsetof(PauseStats, numgc)))
			return start;
	}
	return 0;
}

static bool find_gc(Gc *gc, void *state G_GNUC_UNUSED, const Maps *maps G_GNUC_UNUSED)
{
	/* Sweeping on the way to an allocation counts as allocating. */
	static const GcSymbol symbols[] = {
		{ "runtime.gcBgMarkWorker", NULL, GC_COLLECTS },
		{ "runtime.gcAssistAlloc", NULL, GC_COLLECTS },
		{ "runtime.gcStart", NULL, GC_COLLECTS },
		{ "runtime.bgsweep", NULL, GC_COLLECTS },
		{ "runtime.GC", NULL, GC_COLLECTS },
		{ 0 },
	};
	GoProgram program;
	GoFunction function;
	uint64_t stats = go_program_init(&program, &gc->code) ? find_stats(&program) : 0;
	if (!stats)
		return false;

	for (uint64_t i = 0; go_table_function(program.table, i, &function); i++)
		gc_offer(gc, symbols, go_table_string(program.table->names, function.name), function.start,
		         function.end - function.start);
	gc->variables[PAUSED] = stats + offsetof(PauseStats, pause_total_ns);
	gc->variables[COLLECTIONS] = stats + offsetof(PauseStats, numgc);
	gc->variables[PAUSES] = stats + offsetof(PauseStats, pause_ns);
	return gc->functions->len > 0;
}

/* The count is written after the time, and read both before and after it. */
static bool read_gc(const Gc *gc, pid_t tid, GcReading *reading)
{
	const uint64_t addresses[] = { gc->variables[COLLECTIONS], gc->variables[PAUSED],
		                           gc->variables[COLLECTIONS] };
	uint64_t words[G_N_ELEMENTS(addresses)];
	if (!memory_gather_words(tid, addresses, words, G_N_ELEMENTS(words)))
		return false;

	*reading = (GcReading){ (uint32_t)words[0], words[1], .is_collecting = words[0] != words[2] };
	return true;
}

static uint64_t read_longest(const Gc *gc, pid_t tid, uint64_t before, uint64_t until)
{
	uint64_t ring[RING_LENGTH], longest_ns = 0;
	/* The program goes on filling the ring, so its oldest entries may be new ones by now. */
	if (until - before > RING_LENGTH / 2 ||
	    !memory_read_all(tid, gc->variables[PAUSES], ring, sizeof ring))
		return 0;

	for (uint64_t cycle = before; cycle != until; cycle++)
		longest_ns = MAX(longest_ns, ring[cycle % RING_LENGTH]);
	return longest_ns;
}

void go_gc_read_history(GoGcHistory *history, const GoProgram *program, pid_t tid)
{
	uint64_t address = find_stats(program);
	int64_t unix_offset_ns = clock_read(CLOCK_REALTIME) - clock_now();
	PauseStats stats;

	*history = (GoGcHistory){ 0 };
	if (!address || !memory_read_all(tid, address, &stats, sizeof stats))
		return;
	history->count = MIN(stats.numgc, RING_LENGTH);
	history->is_whole = stats.numgc <= RING_LENGTH;
	for (uint32_t i = 0; i < history->count; i++)
		history->ends_ns[i] =
		    (int64_t)(stats.pause_end[(stats.numgc - history->count + i) % RING_LENGTH] -
		              (uint64_t)unix_offset_ns);
}

/* The time in a goroutine is from the end of the collection before the one that found it waiting.
 */
int64_t go_gc_bound_wait(const GoGcHistory *history, int64_t noted_ns)
{
	uint32_t before = 0;

	while (before < history->count && history->ends_ns[before] < noted_ns)
		before++;
	if (noted_ns <= 0 || before + 1 >= history->count)
		return 0;
	int64_t found_ns = history->ends_ns[before + 1];

	return before > 0 || history->is_whole || noted_ns > INT64_MAX - FORCED_PERIOD
	           ? found_ns
	           : MIN(found_ns, noted_ns + FORCED_PERIOD);
}

const GcOperations go_gc_operations = {
	.is_timed = true,
	.if_unknown = "Garbage collection is not measured: Go's counters were not found.",
	.find = find_gc,
	.read = read_gc,
	.read_longest = read_longest,
};
