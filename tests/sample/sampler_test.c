/* The tracer's own logic: the schedule, the /proc parsers, the choice of unwinding and the advice
 * for a refusal. */
#include "os/clock.h"
#include "os/procfs.h"
#include "ptrace/refusal.h"
#include "sample/capture/capture.h"
#include "sample/capture/schedule.h"

enum { SEEDS = 50, SLOTS = 2000 };

static void test_every_slot_is_taken_or_missed(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		int64_t interval = g_rand_int_range(random, 10, 100000), origin = g_rand_int(random);
		int64_t now = origin, end = origin + SLOTS * interval, recent[4] = { 0 };
		Schedule schedule = schedule_init(origin, interval, 0.5, seed);

		while (schedule.next_ns < end) {
			bool stalls = g_rand_int_range(random, 0, 100) == 0;
			now = MAX(now, schedule.next_ns) + (stalls ? 30 * interval : 0);
			schedule_take(&schedule, now);
			g_assert_cmpint(schedule.now.time_ns, >, schedule.previous.time_ns);
			/* No burst: any five ticks span more than an interval. */
			int64_t *fourth_last = &recent[schedule.now.ticks % 4];
			g_assert_true(*fourth_last == 0 || now - *fourth_last > interval);
			*fourth_last = now;
		}
		schedule_finish(&schedule, MAX(now, end));
		g_assert_cmpint(schedule.now.ticks + schedule.missed, ==,
		                (MAX(MAX(now, end), schedule.now.time_ns) - origin) / interval);
		g_assert_cmpint(schedule.missed, >, 0);
		g_assert_cmpint(schedule.throttled, ==, 0);
		schedule_clear(&schedule);
	}
}

static void test_ticks_cover_their_slots_evenly(void)
{
	enum { TICKS = 20000, PARTS = 10 };
	Schedule schedule = schedule_init(0, MILLISECOND, 0.5, 1);
	int in_part[PARTS] = { 0 };

	for (int i = 0; i < TICKS; i++) {
		g_assert_cmpint(schedule.next_ns / MILLISECOND, ==, i);
		in_part[schedule.next_ns % MILLISECOND * PARTS / MILLISECOND]++;
		schedule_take(&schedule, schedule.next_ns + 50 * MICROSECOND);
	}
	for (int i = 0; i < PARTS; i++)
		g_assert_cmpfloat_with_epsilon(in_part[i], (double)TICKS / PARTS, 200);
	g_assert_cmpint(schedule.missed, ==, 0);
	schedule_clear(&schedule);
}

static void test_expensive_ticks_lower_the_rate_evenly(void)
{
	Schedule schedule = schedule_init(0, MILLISECOND, 0.4, 1);

	for (int i = 0; i < 1000; i++) {
		schedule_take(&schedule, schedule.next_ns);
		schedule_charge(&schedule, MILLISECOND); /* 2.5 times the budget */
		int64_t gap = (schedule.now.time_ns - schedule.previous.time_ns) / MILLISECOND;
		g_assert_cmpint(schedule.weight_ns, ==, gap * MILLISECOND);
		g_assert_true(i < 100 || gap == 2 || gap == 3);
	}
	schedule_finish(&schedule, schedule.now.time_ns);
	g_assert_cmpfloat_with_epsilon((double)schedule.now.time_ns / MILLISECOND, 2500, 60);
	g_assert_cmpint(schedule.throttled, ==, schedule.missed);
	schedule_clear(&schedule);
}

static void test_one_expensive_tick_lowers_nothing(void)
{
	Schedule schedule = schedule_init(0, MILLISECOND, 0.4, 1);

	for (int i = 0; i < 100; i++) {
		schedule_take(&schedule, schedule.next_ns);
		schedule_charge(&schedule, i == 10 ? SECOND : 50 * MICROSECOND);
	}
	g_assert_cmpint(schedule.throttled, ==, 0);
	schedule_clear(&schedule);
}

static void test_late_tick_is_not_followed_at_once(void)
{
	Schedule schedule = schedule_init(0, MILLISECOND, 0.4, 1);

	for (int64_t late = 0; late < 4 * MILLISECOND; late += 7 * MICROSECOND) {
		int64_t now = schedule.next_ns + late;
		schedule_take(&schedule, now);
		g_assert_true(late <= MILLISECOND / 2 || schedule.next_ns > now);
	}
	schedule_clear(&schedule);
}

static void test_stride_misses_no_ticks(void)
{
	Schedule schedule = schedule_init(0, MILLISECOND, 0.4, 1);

	schedule.stride = 8;
	for (int i = 0; i < 100; i++)
		schedule_take(&schedule, schedule.next_ns);
	g_assert_cmpint(schedule.now.ticks, ==, 1 + 99 * 8);
	g_assert_cmpint(schedule.now.time_ns, ==, schedule.now.ticks * MILLISECOND);
	g_assert_true(schedule.missed == 0 && schedule.throttled == 0);
	schedule_clear(&schedule);
}

static void test_sched_file(void)
{
	SwitchTime time;

	g_assert_true(procfs_parse_switch_time("\nse.exec_start:1.5 (7, #threads: 1)\n---\n"
	                                       "se.exec_start    :   710434.031472\n"
	                                       "se.vruntime      :        1.000000\n"
	                                       "se.sum_exec_runtime :     0.344726\n",
	                                       &time));
	g_assert_true(time.time_ns == 710434031472 && time.cpu_ns == 344726);
	g_assert_false(procfs_parse_switch_time("a (7, #threads: 1)\n", &time));
}

static void test_syscall_file(void)
{
	SleepPoint point;

	g_assert_cmpint(procfs_parse_syscall("running\n", &point), ==, POLLED_RUNNABLE);
	g_assert_cmpint(procfs_parse_syscall("-1 0x0 0x0\n", &point), ==, POLLED_GONE);
	g_assert_cmpint(procfs_parse_syscall("7 0x1\n", &point), ==, POLLED_UNREADABLE);
	g_assert_cmpint(procfs_parse_syscall("-1 0x7ff0 0x401000\n", &point), ==, POLLED_ASLEEP);
	g_assert_true(point.call.number == -1 && point.sp == 0x7ff0 && point.pc == 0x401000);
	g_assert_cmpint(
	    procfs_parse_syscall("232 0x3 0x10 0x1 0xffffffff 0x0 0x6 0x7ff0 0x4010\n", &point), ==,
	    POLLED_ASLEEP);
	g_assert_true(point.call.number == 232 && point.call.args[3] == UINT32_MAX &&
	              point.call.args[5] == 6 && point.sp == 0x7ff0 && point.pc == 0x4010);
}

static void test_stat_file_with_any_name(void)
{
	static const char letters[] = "() \nR1-";
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 1000; round++) {
		char name[16] = { 0 };
		for (int i = g_rand_int_range(random, 0, sizeof name); i-- > 0;)
			name[i] = letters[g_rand_int_range(random, 0, sizeof letters - 1)];
		g_autoptr(GString) text = g_string_new(NULL);
		g_string_printf(text, "77 (%s) S", name);
		for (int field = 4; field <= 52; field++)
			g_string_append_printf(text, " %d", field == 8 ? -1 : field);
		ThreadStat stat;

		g_assert_true(procfs_parse_stat(text->str, &stat));
		g_assert_cmpstr(stat.name, ==, name);
		g_assert_true(stat.state == 'S' && stat.faults == 10 + 12 &&
		              stat.times.user_ns == 140 * MILLISECOND &&
		              stat.times.system_ns == 150 * MILLISECOND && stat.start_ticks == 22 &&
		              stat.stack_top == 28 && stat.cpu == 39 && stat.is_real_time);
		g_string_truncate(text, (gsize)g_rand_int_range(random, 0, 60));
		g_assert_false(procfs_parse_stat(text->str, &stat));
	}
}

static void test_each_refusal_has_its_own_advice(void)
{
	static const struct {
		RefusalFacts facts;
		const char *advice;
	} cases[] = {
		{ { .own_uid = 5, .uid = 5, .dumpable = true, .yama_scope = 1 }, "cgattach -- COMMAND" },
		{ { .own_uid = 5, .uid = 5, .dumpable = true, .yama_scope = 2 }, "only root" },
		{ { .privileged = true, .yama_scope = 3 }, "forbids all tracing" },
		{ { .own_uid = 5, .uid = 6, .yama_scope = 1 }, "another user (uid 6)" },
		{ { .tracer = 9, .tracer_name = "gdb", .yama_scope = 1 }, "gdb (pid 9)" },
		{ { .privileged = true, .yama_scope = 1 }, "security policy" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *advice = refusal_advice(&cases[i].facts);
		g_assert_nonnull(strstr(advice, cases[i].advice));
	}
}

/* Returns whether the thread is unwound live after these snapshots. */
static bool unwind_snapshots(TracedThread *thread, int count, ChainEnd end, uint32_t wait_serial)
{
	CallChain chain = { .end = end };

	for (int i = 0; i < count; i++)
		capture_note_unwound(
		    &(Capture){ CAPTURE_OBSERVATION, thread, .chain = &chain, .wait_serial = wait_serial });
	return thread->overruns_snapshots;
}

static void test_only_repeated_strays_lead_to_live_unwinding(void)
{
	TracedThread busy = { 0 }, sleeper = { 0 };

	g_assert_false(unwind_snapshots(&busy, 1, CHAIN_LEFT_SNAPSHOT, 0));
	g_assert_false(unwind_snapshots(&busy, 1000, CHAIN_WHOLE, 0));
	g_assert_false(unwind_snapshots(&busy, 1, CHAIN_LEFT_SNAPSHOT, 0));
	g_assert_false(unwind_snapshots(&busy, 100, CHAIN_WHOLE, 0));
	g_assert_true(unwind_snapshots(&busy, 1, CHAIN_LEFT_SNAPSHOT, 0));

	g_assert_true(unwind_snapshots(&sleeper, 1, CHAIN_LEFT_SNAPSHOT, 7));
	g_assert_cmpuint(sleeper.wait_needing_stop, ==, 7);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/schedule/accounts", test_every_slot_is_taken_or_missed);
	g_test_add_func("/schedule/jitter", test_ticks_cover_their_slots_evenly);
	g_test_add_func("/schedule/lowered", test_expensive_ticks_lower_the_rate_evenly);
	g_test_add_func("/schedule/spike", test_one_expensive_tick_lowers_nothing);
	g_test_add_func("/schedule/late", test_late_tick_is_not_followed_at_once);
	g_test_add_func("/schedule/stride", test_stride_misses_no_ticks);
	g_test_add_func("/procfs/sched", test_sched_file);
	g_test_add_func("/procfs/syscall", test_syscall_file);
	g_test_add_func("/procfs/stat", test_stat_file_with_any_name);
	g_test_add_func("/capture/strays", test_only_repeated_strays_lead_to_live_unwinding);
	g_test_add_func("/refusal/advice", test_each_refusal_has_its_own_advice);
	return g_test_run();
}
