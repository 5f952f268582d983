/* The meter against simulated collectors, and the place of the frame [gc]. */
#include "lang/base/gc_meter.h"

enum { ROUNDS = 400, COLLECTIONS = 60, START_NS = 1000000, READING_NS = 5 };

/* A pause is added to the runtime's time as it ends, and is counted then or after a sweep. */
typedef struct {
	int64_t start_ns, end_ns, counted_ns;
} Collection;

static int64_t random_length(GRand *random, int bits)
{
	return 50 + g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 4, bits));
}

static void plan(Collection *all, GRand *random, bool sweeps)
{
	for (size_t i = 0; i < COLLECTIONS; i++) {
		all[i].start_ns = (i ? all[i - 1].counted_ns : START_NS) + random_length(random, 15);
		all[i].end_ns = all[i].start_ns + random_length(random, 15);
		all[i].counted_ns = all[i].end_ns + (sweeps ? random_length(random, 13) : 0);
	}
}

/* The runtime has collected before, with a pause of `record_ns`. */
static GcReading read_at(const Collection *all, int64_t time_ns, uint64_t record_ns)
{
	GcReading reading = { 7, record_ns, .longest_ns = record_ns };

	for (const Collection *each = all; each < all + COLLECTIONS; each++) {
		uint64_t pause_ns = each->end_ns <= time_ns ? (uint64_t)(each->end_ns - each->start_ns) : 0;

		reading.collections += each->counted_ns <= time_ns;
		reading.paused_ns += pause_ns;
		reading.longest_ns = MAX(reading.longest_ns, pause_ns);
		reading.is_collecting |= each->start_ns <= time_ns && time_ns < each->counted_ns;
	}
	return reading;
}

/* Returns the true sum of the row's pauses. */
static int64_t check_row(const ProfileCollections *row, const Collection *first)
{
	int64_t paused_ns = 0, longest_ns = 0;

	for (const Collection *each = first; each < first + row->count; each++) {
		paused_ns += each->end_ns - each->start_ns;
		longest_ns = MAX(longest_ns, each->end_ns - each->start_ns);
		g_assert_cmpint(each->end_ns, <=, row->time_ns);
		g_assert_cmpint(each->end_ns, >=, row->time_ns - row->window_ns);
	}
	g_assert_cmpint(row->longest_least_ns, <=, longest_ns);
	g_assert_cmpint(row->longest_most_ns, >=, longest_ns);
	if (row->is_timed)
		g_assert_cmpint(row->paused_ns, ==, paused_ns);
	if (row->is_timed && row->count == 1)
		g_assert_cmpint(row->longest_least_ns, ==, row->longest_most_ns);
	return paused_ns;
}

typedef enum { SAMPLED, TIMED, TIMED_WITH_SWEEPS } Kind;

/* Adds the pauses' sum as it was metered, and in truth. */
static void meter_a_run(Kind kind, GRand *random, double sums_ns[2])
{
	Collection all[COLLECTIONS];
	uint64_t record_ns = (uint64_t)random_length(random, 18);
	int64_t count = 0, now_ns = START_NS;

	plan(all, random, kind == TIMED_WITH_SWEEPS);
	GcReading reading = read_at(all, now_ns, record_ns);
	GcMeter meter = gc_meter_init(kind != SAMPLED, &reading, (TimeWindow){ now_ns, now_ns });

	for (bool is_last = false; !is_last;) {
		ProfileCollections row;

		now_ns += random_length(random, 14);
		is_last = now_ns > all[COLLECTIONS - 1].counted_ns;
		reading = read_at(all, now_ns, record_ns);
		reading.is_collecting &= kind != TIMED;
		if (!gc_meter_add(&meter, &reading,
		                  (TimeWindow){ now_ns - READING_NS, now_ns + READING_NS }, is_last, &row))
			continue;
		g_assert_cmpint(count + row.count, <=, COLLECTIONS);
		sums_ns[0] += (double)row.paused_ns;
		sums_ns[1] += (double)check_row(&row, all + count);
		count += row.count;
	}
	g_assert_cmpint(count, ==, COLLECTIONS);
}

static void test_rows_hold_the_truth(const void *kind)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	double sums_ns[2] = { 0 };

	for (int round = 0; round < ROUNDS; round++)
		meter_a_run((Kind)GPOINTER_TO_UINT(kind), random, sums_ns);
	g_assert_cmpfloat_with_epsilon(sums_ns[0] / sums_ns[1], 1, 0.02);
}

static bool add(GcMeter *meter, GcReading reading, int64_t time_ns, ProfileCollections *row)
{
	return gc_meter_add(meter, &reading, (TimeWindow){ time_ns, time_ns }, false, row);
}

static void test_only_the_recorded_part_of_a_pause_counts(void)
{
	GcMeter meter = gc_meter_init(true, &(GcReading){ 0 }, (TimeWindow){ 9000, 9000 });
	ProfileCollections row;

	g_assert_true(add(&meter, (GcReading){ 1, 5000, .longest_ns = 5000 }, 9500, &row));
	g_assert_true(row.paused_ns == 500 && row.longest_least_ns == 500 &&
	              row.longest_most_ns == 500);
}

static void test_impossible_counts_are_skipped(void)
{
	GcMeter meter = gc_meter_init(false, &(GcReading){ .collections = 9 }, (TimeWindow){ 1, 1 });
	ProfileCollections row;

	g_assert_false(add(&meter, (GcReading){ .collections = 1000000 }, 1000, &row));
	g_assert_false(add(&meter, (GcReading){ .collections = 0 }, 2000, &row));
	g_assert_true(add(&meter, (GcReading){ .collections = 2 }, 3000, &row));
	g_assert_cmpint(row.count, ==, 2);
}

static void test_a_long_pause_that_the_runtime_misses_is_counted(void)
{
	GcReading idle = { .is_partial = true }, busy = { .is_collecting = true, .is_partial = true };
	GcMeter meter = gc_meter_init(false, &idle, (TimeWindow){ 1000, 1000 });
	ProfileCollections row;

	g_assert_false(add(&meter, busy, 2000, &row) || add(&meter, idle, 3000, &row));
	g_assert_false(add(&meter, busy, 4000, &row) || add(&meter, busy, 5000, &row));
	g_assert_true(add(&meter, idle, 6000, &row));
	g_assert_true(row.count == 1 && row.is_partial && row.time_ns == 6000 && row.paused_ns == 3000);
	g_assert_true(row.longest_least_ns == 1000 && row.longest_most_ns == 3000);
}

/* A frame is a letter, innermost first: the roles' initials, or . for other code. * is [gc]. */
static void assert_marked(const char *frames, bool is_asleep, const char *expected)
{
	static const GcSymbol symbols[] = {
		{ "c", NULL, GC_COLLECTS }, { "h", "elp", GC_HELPS }, { "l", NULL, GC_LEAVES }, { 0 }
	};
	static const GcOperations operations = { 0 };
	Module runtime = { 0 }, marker = { 0 };
	g_autoptr(Gc) gc = gc_new(&operations, &(CodeMapping){ .module = &runtime }, &marker);
	g_autoptr(GString) found = g_string_new(NULL);
	CallChain *chain = call_chain_new();

	gc_offer(gc, symbols, "c.cold", 'c', 1);
	gc_offer(gc, symbols, "cx", '.', 1);
	gc_offer(gc, symbols, "h_helper", 'h', 1);
	gc_offer(gc, symbols, "l", 'l', 1);
	for (; *frames; frames++)
		g_array_append_vals(chain->frames, &(ChainFrame){ .place = { &runtime, (uint8_t)*frames } },
		                    1);
	gc_mark_chain(gc, chain, is_asleep);
	for (guint depth = 0; depth < chain->frames->len; depth++) {
		CodeAddress place = call_chain_at(chain, depth)->place;
		g_string_append_c(found, place.module == &marker ? '*' : (char)place.address);
	}
	g_assert_cmpstr(found->str, ==, expected);
	call_chain_free(chain);
}

static void test_marking(void)
{
	assert_marked("...", false, "...");
	assert_marked(".c.c.", true, ".c.c*.");
	assert_marked(".h", false, ".h*");
	assert_marked(".h", true, ".h");
	assert_marked(".lc.", false, ".lc.");
	assert_marked(".c.lc.", false, ".c*.lc.");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/gc/sampled", GUINT_TO_POINTER(SAMPLED), test_rows_hold_the_truth);
	g_test_add_data_func("/gc/timed", GUINT_TO_POINTER(TIMED), test_rows_hold_the_truth);
	g_test_add_data_func("/gc/timed-with-sweeps", GUINT_TO_POINTER(TIMED_WITH_SWEEPS),
	                     test_rows_hold_the_truth);
	g_test_add_func("/gc/recorded-part", test_only_the_recorded_part_of_a_pause_counts);
	g_test_add_func("/gc/impossible-counts", test_impossible_counts_are_skipped);
	g_test_add_func("/gc/missed-pause", test_a_long_pause_that_the_runtime_misses_is_counted);
	g_test_add_func("/gc/marking", test_marking);
	return g_test_run();
}
