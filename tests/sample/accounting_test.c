/* Replays observations of made-up threads, whose true times are known, through the accounting. */
#include "sample/accounting.h"

#include "os/clock.h"
#include "sample/capture/schedule.h"

#define INTERVAL MILLISECOND
#define WINDOW (500 * MILLISECOND)

enum { THREADS = 6, STACKS = 4, SEEDS = 200 };

typedef struct {
	Accounting *accounting;
	ThreadAccount accounts[THREADS];
	GArray *rows;
	int64_t unsampled_ns;
} Replay;

static Replay replay_init(void)
{
	return (Replay){ accounting_new(INTERVAL),
		             .rows = g_array_new(FALSE, FALSE, sizeof(ProfileSample)) };
}

static void replay_clear(Replay *replay)
{
	accounting_free(replay->accounting);
	g_array_unref(replay->rows);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Replay, replay_clear)

static void observe(Replay *replay, uint32_t thread, uint32_t stack, Observation observation)
{
	accounting_add(replay->accounting, &replay->accounts[thread], &observation,
	               &(ProfileSample){ .thread = thread, .stack = stack });
}

static Observation tick(ObservationKind kind, int64_t end_ns, TimeUsed used)
{
	return (Observation){ kind, 1, end_ns, INTERVAL, INTERVAL, .used = used };
}

static void flush(Replay *replay, bool is_last)
{
	replay->unsampled_ns +=
	    accounting_flush(replay->accounting, replay->rows, is_last).unsampled_ns;
}

static void finish(Replay *replay, int64_t end_ns)
{
	for (size_t i = 0; i < THREADS; i++)
		accounting_end(replay->accounting, &replay->accounts[i], &(Observation){ .end_ns = end_ns },
		               false);
	flush(replay, true);
}

enum { ANY = -1 };

static ProfileSample sum_rows(const Replay *replay, int state, int stack)
{
	ProfileSample sum = { 0 };

	for (guint i = 0; i < replay->rows->len; i++) {
		const ProfileSample *row = &g_array_index(replay->rows, ProfileSample, i);
		if ((state == ANY || (int)row->state == state) &&
		    (stack == ANY || (int)row->stack == stack)) {
			sum.wall_ns += row->wall_ns;
			sum.cpu_ns += row->cpu_ns;
			sum.count += row->count;
		}
	}
	return sum;
}

static void assert_well_formed(const Replay *replay)
{
	int64_t times[THREADS] = { 0 };

	for (guint i = 0; i < replay->rows->len; i++) {
		const ProfileSample *row = &g_array_index(replay->rows, ProfileSample, i);
		g_assert_true(row->wall_ns >= 0 && row->cpu_ns >= 0);
		g_assert_true(row->cpu_ns == 0 || row->state == STATE_RUNNING);
		g_assert_cmpint(row->time_ns, >=, times[row->thread]);
		times[row->thread] = row->time_ns;
	}
}

static void test_counts_are_kept_and_no_sample_changes_its_state(void)
{
	static const ObservationKind kinds[STATE_COUNT] = { OBSERVED_RUNNING, OBSERVED_QUEUED,
		                                                OBSERVED_ASLEEP };

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_auto(Replay) replay = replay_init();
		int64_t steps = g_rand_int_range(random, 0, 300), seen[STATE_COUNT] = { 0 };
		TimeUsed total = { 0 };

		for (int64_t step = 1; step <= steps; step++) {
			int state = g_rand_int_range(random, 0, STATE_COUNT);
			TimeUsed used = { INTERVAL, g_rand_int_range(random, 0, INTERVAL / 2),
				              g_rand_int_range(random, 0, INTERVAL / 2) };

			observe(&replay, (uint32_t)g_rand_int_range(random, 0, THREADS),
			        (uint32_t)g_rand_int_range(random, 0, STACKS),
			        tick(kinds[state], step * INTERVAL, used));
			seen[state]++;
			total.cpu_ns += used.cpu_ns;
			total.queued_ns += used.queued_ns;
			if (g_rand_int_range(random, 0, 20) == 0)
				flush(&replay, false);
		}
		finish(&replay, steps * INTERVAL);
		assert_well_formed(&replay);
		g_assert_cmpint(sum_rows(&replay, ANY, ANY).cpu_ns + replay.unsampled_ns, ==, total.cpu_ns);
		int64_t left_ns = total.queued_ns - sum_rows(&replay, STATE_RUNNABLE, ANY).wall_ns;
		g_assert_true(left_ns >= 0 && left_ns < THREADS * INTERVAL);
		for (int state = 0; state < STATE_COUNT; state++)
			g_assert_cmpint(sum_rows(&replay, state, ANY).count, ==, seen[state]);
	}
}

/* A server's thread: in each cycle it waits in stack 0 to be woken, waits there for a CPU, and
 * works in stack 1. The cycle is much shorter than an interval. */
static void test_server_thread(void)
{
	enum { SLEEP = 30000, QUEUE = 47000, WORK = 20000, CYCLE = SLEEP + QUEUE + WORK };
	g_auto(Replay) replay = replay_init();
	Schedule schedule = schedule_init(0, INTERVAL, 1, 1);
	TimeUsed used = { 0 };

	while (schedule.now.time_ns < 10 * SECOND) {
		int64_t phase = schedule.next_ns % CYCLE;

		schedule_take(&schedule, schedule.next_ns);
		used = (TimeUsed){ used.wall_ns + INTERVAL, used.cpu_ns + INTERVAL * WORK / CYCLE,
			               used.queued_ns + INTERVAL * QUEUE / CYCLE };
		bool works = phase >= SLEEP + QUEUE, is_polled = schedule.now.ticks % 10 == 0;
		ObservationKind kind = works           ? OBSERVED_RUNNING
		                       : phase < SLEEP ? OBSERVED_ASLEEP
		                                       : OBSERVED_QUEUED;
		Observation seen = tick(kind, schedule.now.time_ns, used);

		seen.span_ns *= works ? 1 : 10;
		if (works || is_polled) {
			observe(&replay, 0, works, seen);
			used = (TimeUsed){ 0 };
		}
		if (schedule.now.time_ns % WINDOW == 0)
			flush(&replay, false);
	}
	finish(&replay, schedule.now.time_ns);
	g_assert_cmpint(sum_rows(&replay, ANY, 0).cpu_ns, ==, 0);
	g_assert_cmpfloat_with_epsilon((double)sum_rows(&replay, STATE_RUNNING, 1).cpu_ns / 1e10,
	                               (double)WORK / CYCLE, 0.001);
	g_assert_cmpfloat_with_epsilon((double)sum_rows(&replay, STATE_RUNNABLE, 0).wall_ns / 1e10,
	                               (double)QUEUE / CYCLE, 0.002);
	g_assert_cmpfloat_with_epsilon((double)sum_rows(&replay, STATE_BLOCKED, 0).wall_ns / 1e10,
	                               (double)SLEEP / CYCLE, 0.002);
	schedule_clear(&schedule);
}

/* Samples of the phase in stack 1 cost so much that the rate falls to about a tenth there. */
static void test_shares_hold_when_the_rate_drops(void)
{
	for (int64_t period = 10 * MILLISECOND; period <= 10 * SECOND; period *= 10) {
		g_auto(Replay) replay = replay_init();
		Schedule schedule = schedule_init(0, INTERVAL / 4, 0.4, 1);

		for (int64_t flushed_ns = 0; schedule.now.time_ns < 40 * SECOND;) {
			bool is_deep = schedule.next_ns % period < period * 24 / 100;

			schedule_take(&schedule, schedule.next_ns);
			schedule_charge(&schedule, is_deep ? MILLISECOND : 20 * MICROSECOND);
			int64_t span_ns = schedule.now.time_ns - schedule.previous.time_ns;
			observe(&replay, 0, is_deep,
			        (Observation){ OBSERVED_RUNNING, 1, schedule.now.time_ns, span_ns,
			                       schedule.weight_ns, .used = { span_ns, span_ns, 0 } });
			if (schedule.now.time_ns - flushed_ns > WINDOW) {
				flush(&replay, false);
				flushed_ns = schedule.now.time_ns;
			}
		}
		finish(&replay, schedule.now.time_ns);
		g_assert_cmpint(schedule.throttled, >, 20000);
		g_assert_cmpfloat_with_epsilon((double)sum_rows(&replay, ANY, 1).cpu_ns /
		                                   (double)sum_rows(&replay, ANY, ANY).cpu_ns,
		                               0.24, 0.005);
		schedule_clear(&schedule);
	}
}

/* A hypervisor takes a tenth of a busy thread's time. It also sleeps once, for 50 intervals. */
static void test_stolen_time_is_no_wait(void)
{
	g_auto(Replay) replay = replay_init();
	Observation busy = tick(OBSERVED_RUNNING, 0, (TimeUsed){ INTERVAL, INTERVAL * 9 / 10, 0 });

	busy.stayed_awake = true;
	for (busy.end_ns = INTERVAL; busy.end_ns <= 400 * INTERVAL; busy.end_ns += INTERVAL)
		observe(&replay, 0, 1, busy);
	observe(&replay, 0, 2, tick(OBSERVED_ASLEEP, 401 * INTERVAL, (TimeUsed){ INTERVAL, 0, 0 }));
	observe(&replay, 0, 2,
	        (Observation){ OBSERVED_STILL_ASLEEP, 49, 450 * INTERVAL, 49 * INTERVAL,
	                       .used.wall_ns = 49 * INTERVAL });
	finish(&replay, 450 * INTERVAL);
	g_assert_cmpint(sum_rows(&replay, STATE_BLOCKED, ANY).wall_ns, ==, 50 * INTERVAL);
	g_assert_cmpint(sum_rows(&replay, STATE_RUNNABLE, ANY).wall_ns, ==, 0);
	g_assert_cmpint(sum_rows(&replay, ANY, ANY).wall_ns, ==, 450 * INTERVAL);
	g_assert_cmpint(g_array_index(replay.rows, ProfileSample, 400).time_ns, ==, 400 * INTERVAL);
}

/* A thread computes for 100 ms. Then each tick stands for twice its weight of CPU time. */
static void test_cost_of_waking_stays_out_of_a_long_computation(void)
{
	for (int64_t timeslices = 0; timeslices <= 50; timeslices += 50) {
		g_auto(Replay) replay = replay_init();
		Observation busy = tick(OBSERVED_RUNNING, 0, (TimeUsed){ INTERVAL, INTERVAL, 0 });
		Observation woken = tick(OBSERVED_RUNNING, 0, (TimeUsed){ 4 * INTERVAL, 2 * INTERVAL, 0 });

		busy.stayed_awake = true;
		woken.timeslices = timeslices;
		for (busy.end_ns = INTERVAL; busy.end_ns <= 100 * INTERVAL; busy.end_ns += INTERVAL)
			observe(&replay, 0, 1, busy);
		for (woken.end_ns = 104 * INTERVAL; woken.end_ns <= WINDOW; woken.end_ns += 4 * INTERVAL)
			observe(&replay, 0, 2, woken);
		finish(&replay, WINDOW);
		g_assert_cmpint(sum_rows(&replay, ANY, 1).cpu_ns / MICROSECOND, ==,
		                timeslices > 0 ? 100000 : 150000);
		g_assert_cmpint(sum_rows(&replay, ANY, ANY).cpu_ns, ==, 300 * INTERVAL);
		g_assert_cmpint(sum_rows(&replay, ANY, ANY).wall_ns, ==, WINDOW);
	}
}

/* As above, but stops take a fifth of the computation's time by the clock. */
static void test_time_taken_by_stops_is_not_made_up_from_wake_ups(void)
{
	g_auto(Replay) replay = replay_init();
	Observation busy = tick(OBSERVED_RUNNING, 0, (TimeUsed){ INTERVAL, 4 * INTERVAL / 5, 0 });
	Observation woken = tick(OBSERVED_RUNNING, 0, (TimeUsed){ 4 * INTERVAL, 2 * INTERVAL, 0 });

	busy.stayed_awake = true;
	woken.timeslices = 50;
	for (busy.end_ns = INTERVAL; busy.end_ns <= 100 * INTERVAL; busy.end_ns += INTERVAL)
		observe(&replay, 0, 1, busy);
	for (woken.end_ns = 104 * INTERVAL; woken.end_ns <= WINDOW; woken.end_ns += 4 * INTERVAL)
		observe(&replay, 0, 2, woken);
	finish(&replay, WINDOW);
	g_assert_cmpint(sum_rows(&replay, ANY, 1).cpu_ns / MICROSECOND, ==, 80000);
	g_assert_cmpint(sum_rows(&replay, ANY, ANY).cpu_ns, ==, 280 * INTERVAL);
	g_assert_cmpint(sum_rows(&replay, ANY, ANY).wall_ns, ==, WINDOW);
}

/* Half of the samples are in a call, where the kernel counts a quarter of the time. */
static void test_calls_are_held_to_the_system_time_only_if_ticks_were_lost(void)
{
	for (int lost = 0; lost <= 1; lost++) {
		g_auto(Replay) replay = replay_init();
		Observation seen = tick(OBSERVED_RUNNING, 0, (TimeUsed){ INTERVAL, INTERVAL, 0 });

		seen.lost_share = 0.75 * lost;
		for (seen.end_ns = INTERVAL; seen.end_ns <= 50 * SECOND; seen.end_ns += INTERVAL) {
			seen.in_call = !seen.in_call;
			observe(&replay, 0, seen.in_call, seen);
			accounting_add_split(replay.accounting, 3 * INTERVAL / 4, INTERVAL / 4);
			if (seen.end_ns % WINDOW == 0)
				flush(&replay, false);
		}
		g_assert_cmpfloat_with_epsilon((double)sum_rows(&replay, ANY, 1).cpu_ns / 50e9,
		                               lost ? 0.25 : 0.5, 0.005);
	}
}

/* One in four is caught. */
static void test_brief_threads_stand_for_each_other(void)
{
	enum { BRIEF = 400 };
	g_auto(Replay) replay = replay_init();
	g_autofree ThreadAccount *accounts = g_new0(ThreadAccount, BRIEF);
	TimeUsed half_a_life = { INTERVAL / 8, INTERVAL / 8, 0 };

	for (int i = 0; i < BRIEF; i++) {
		Observation seen = tick(i % 4 ? OBSERVED_USAGE : OBSERVED_RUNNING, 0, half_a_life);

		accounting_add(replay.accounting, &accounts[i], &seen, &(ProfileSample){ .stack = 1 });
		accounting_end(replay.accounting, &accounts[i], &(Observation){ .used = half_a_life },
		               true);
	}
	flush(&replay, true);
	g_assert_cmpint(sum_rows(&replay, ANY, 1).cpu_ns, ==, BRIEF * INTERVAL / 4);
	g_assert_cmpint(replay.unsampled_ns, ==, 0);
}

/* Each uses a tenth of an interval in a window, and they are caught in turn. */
static void test_many_light_threads_stand_for_each_other(void)
{
	enum { LIGHT = 500, WINDOWS = 3 };
	g_auto(Replay) replay = replay_init();
	g_autofree ThreadAccount *accounts = g_new0(ThreadAccount, LIGHT);

	for (int window = 1; window <= WINDOWS; window++) {
		for (int i = 0; i < LIGHT; i++) {
			Observation seen = tick(i % 10 == window ? OBSERVED_RUNNING : OBSERVED_USAGE,
			                        window * WINDOW, (TimeUsed){ WINDOW, INTERVAL / 10, 0 });
			accounting_add(replay.accounting, &accounts[i], &seen, &(ProfileSample){ .stack = 1 });
		}
		flush(&replay, window == WINDOWS);
		g_assert_cmpint(sum_rows(&replay, ANY, 1).cpu_ns, ==, INTERVAL * window * LIGHT / 10);
	}
}

static void test_cpu_time_without_a_sample_is_in_no_row(void)
{
	g_auto(Replay) replay = replay_init();
	Observation unwatched = { .used = { SECOND, SECOND, 0 }, .was_unwatched = true };

	observe(&replay, 0, 1, tick(OBSERVED_ASLEEP, SECOND, (TimeUsed){ SECOND, SECOND / 2, 0 }));
	observe(&replay, 1, 2, unwatched);
	observe(&replay, 1, 2, tick(OBSERVED_RUNNING, SECOND, (TimeUsed){ INTERVAL, INTERVAL, 0 }));
	observe(&replay, 2, 3, tick(OBSERVED_RUNNING, SECOND, (TimeUsed){ SECOND, SECOND, 0 }));
	finish(&replay, SECOND);
	g_assert_cmpint(sum_rows(&replay, ANY, 1).cpu_ns, ==, 0);
	g_assert_cmpint(sum_rows(&replay, ANY, 2).cpu_ns, ==, INTERVAL);
	g_assert_cmpint(sum_rows(&replay, ANY, 3).cpu_ns, ==, 16 * INTERVAL);
	g_assert_cmpint(replay.unsampled_ns, ==, SECOND / 2 + 2 * SECOND - 16 * INTERVAL);
}

static void test_cpu_time_waits_for_a_later_window(void)
{
	g_auto(Replay) replay = replay_init();
	TimeUsed little = { WINDOW, INTERVAL / 2, 0 };

	observe(&replay, 0, 1, tick(OBSERVED_ASLEEP, WINDOW, little));
	flush(&replay, false);
	observe(&replay, 0, 2, tick(OBSERVED_RUNNING, 2 * WINDOW, little));
	finish(&replay, 2 * WINDOW);
	g_assert_cmpint(sum_rows(&replay, ANY, 2).cpu_ns, ==, INTERVAL);
	g_assert_cmpint(replay.unsampled_ns, ==, 0);
}

/* Stack 1 waits for the GIL, and stack 2 holds it. Each queues for 4 intervals at a time. */
static void test_the_gils_holder_queues_on_its_own_account(void)
{
	g_auto(Replay) replay = replay_init();
	TimeUsed queued = { 4 * INTERVAL, 0, 4 * INTERVAL };
	Observation waiter = tick(OBSERVED_QUEUED, 4 * INTERVAL, queued);

	waiter.awaits_gil = true;
	observe(&replay, 0, 1, waiter);
	observe(&replay, 0, 2,
	        tick(OBSERVED_RUNNING, 5 * INTERVAL, (TimeUsed){ INTERVAL, INTERVAL, 0 }));
	observe(&replay, 0, 2, tick(OBSERVED_USAGE, 9 * INTERVAL, queued));
	waiter.end_ns = 13 * INTERVAL;
	observe(&replay, 0, 1, waiter);
	observe(&replay, 0, 2, tick(OBSERVED_QUEUED, 17 * INTERVAL, queued));
	finish(&replay, 17 * INTERVAL);
	g_assert_cmpint(sum_rows(&replay, STATE_RUNNABLE, 1).wall_ns, ==, 8 * INTERVAL);
	g_assert_cmpint(sum_rows(&replay, STATE_RUNNABLE, 2).wall_ns, ==, 8 * INTERVAL);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/accounting/kept", test_counts_are_kept_and_no_sample_changes_its_state);
	g_test_add_func("/accounting/gil", test_the_gils_holder_queues_on_its_own_account);
	g_test_add_func("/accounting/server", test_server_thread);
	g_test_add_func("/accounting/rate-drop", test_shares_hold_when_the_rate_drops);
	g_test_add_func("/accounting/stolen", test_stolen_time_is_no_wait);
	g_test_add_func("/accounting/waking", test_cost_of_waking_stays_out_of_a_long_computation);
	g_test_add_func("/accounting/split",
	                test_calls_are_held_to_the_system_time_only_if_ticks_were_lost);
	g_test_add_func("/accounting/brief", test_brief_threads_stand_for_each_other);
	g_test_add_func("/accounting/light", test_many_light_threads_stand_for_each_other);
	g_test_add_func("/accounting/unsampled", test_cpu_time_without_a_sample_is_in_no_row);
	g_test_add_func("/accounting/carried", test_cpu_time_waits_for_a_later_window);
	g_test_add_func("/accounting/stops", test_time_taken_by_stops_is_not_made_up_from_wake_ups);
	return g_test_run();
}
