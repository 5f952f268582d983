/* How CPU time is spread over samples. */
#include "record/weigher.h"

enum { INTERVAL = 1000, THREADS = 6 };

static void add_run(Weigher *weigher, CpuAccount *accounts, uint32_t thread, ThreadState state,
                    int64_t cpu_ns, Run run)
{
	ProfileSample sample = {
		.wall_ns = INTERVAL, .cpu_ns = cpu_ns, .count = 1, .thread = thread, .state = state
	};

	weigher_add(weigher, &accounts[thread], &sample, run);
}

static void add(Weigher *weigher, CpuAccount *accounts, uint32_t thread, ThreadState state,
                int64_t cpu_ns)
{
	add_run(weigher, accounts, thread, state, cpu_ns, (Run){ 0 });
}

static void test_cpu_time_is_kept_and_only_running_samples_carry_it(void)
{
	for (uint32_t seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = profile_new();
		Weigher *weigher = weigher_new(INTERVAL);
		CpuAccount accounts[THREADS] = { 0 };
		int64_t measured = 0, samples = g_rand_int_range(random, 0, 100);

		for (int64_t i = 0; i < samples; i++) {
			int64_t cpu_ns = g_rand_int_range(random, 0, 2 * INTERVAL);
			ThreadState state = (ThreadState)g_rand_int_range(random, 0, STATE_COUNT);
			Run run = { .turns = g_rand_int_range(random, 0, 3) };
			if (state == STATE_RUNNING && g_rand_boolean(random))
				run.unbroken_ns = g_rand_int_range(random, 1, 2 * INTERVAL);
			else
				run.exiting = state == STATE_RUNNING && g_rand_int_range(random, 0, 10) == 0;
			add_run(weigher, accounts, (uint32_t)g_rand_int_range(random, 0, THREADS), state,
			        cpu_ns, run);
			measured += cpu_ns;
			if (g_rand_int_range(random, 0, 30) == 0)
				weigher_flush(weigher, profile, false);
		}
		for (size_t i = 0; i < THREADS; i++) {
			int64_t cpu_ns = g_rand_int_range(random, 0, 6 * INTERVAL);
			weigher_end(weigher, &accounts[i], cpu_ns, g_rand_boolean(random));
			measured += cpu_ns;
		}
		weigher_flush(weigher, profile, true);

		for (guint i = 0; i < profile->samples->len; i++) {
			const ProfileSample *sample = profile_sample(profile, i);
			g_assert_true(sample->state == STATE_RUNNING ? sample->cpu_ns >= 0
			                                             : sample->cpu_ns == 0);
			measured -= sample->cpu_ns;
			samples -= sample->count;
		}
		g_assert_cmpint(measured, ==, profile->counters.unsampled_cpu_ns);
		g_assert_cmpint(samples, ==, 0);
		weigher_free(weigher);
	}
}

static void test_a_burst_is_not_charged_to_the_sleep_after_it(void)
{
	g_autoptr(Profile) profile = profile_new();
	Weigher *weigher = weigher_new(INTERVAL);
	CpuAccount account = { 0 };

	add(weigher, &account, 0, STATE_RUNNING, 100);
	add(weigher, &account, 0, STATE_BLOCKED, 900);
	add(weigher, &account, 0, STATE_RUNNING, 600);
	weigher_flush(weigher, profile, true);
	g_assert_cmpint(profile_sample(profile, 0)->cpu_ns, ==, 800);
	g_assert_cmpint(profile_sample(profile, 1)->cpu_ns, ==, 0);
	g_assert_cmpint(profile_sample(profile, 2)->cpu_ns, ==, 800);
	weigher_free(weigher);
}

static void test_a_brief_thread_stands_for_those_that_were_missed(void)
{
	g_autoptr(Profile) profile = profile_new();
	Weigher *weigher = weigher_new(INTERVAL);
	CpuAccount accounts[THREADS] = { 0 };

	add(weigher, accounts, 0, STATE_RUNNING, 0);
	for (size_t i = 0; i < THREADS; i++)
		weigher_end(weigher, &accounts[i], INTERVAL / 4, true);
	weigher_flush(weigher, profile, true);
	g_assert_cmpint(profile_sample(profile, 0)->cpu_ns, ==, INTERVAL);
	g_assert_cmpint(profile->counters.unsampled_cpu_ns, ==, INTERVAL / 2);
	weigher_free(weigher);
}

static int64_t wall_in(const Profile *profile, ThreadState state)
{
	int64_t wall_ns = 0;

	for (guint i = 0; i < profile->samples->len; i++)
		wall_ns +=
		    profile_sample(profile, i)->state == state ? profile_sample(profile, i)->wall_ns : 0;
	return wall_ns;
}

/* Half of the samples find it running, but it had a CPU for a quarter of the time. */
static void test_running_time_is_held_to_cpu_time_only_where_threads_queue(void)
{
	for (ThreadState other = STATE_RUNNABLE; other <= STATE_BLOCKED; other++) {
		g_autoptr(Profile) profile = profile_new();
		Weigher *weigher = weigher_new(INTERVAL);
		CpuAccount account = { 0 };

		for (int i = 0; i < 4000; i++)
			add(weigher, &account, 0, i % 2 ? STATE_RUNNING : other, INTERVAL / 4);
		weigher_flush(weigher, profile, true);
		g_assert_cmpfloat_with_epsilon((double)wall_in(profile, STATE_RUNNING) / INTERVAL,
		                               other == STATE_RUNNABLE ? 1000 : 2000, 80);
		weigher_free(weigher);
	}
}

static void test_steady_work_does_not_carry_the_cost_of_waking(void)
{
	g_autoptr(Profile) profile = profile_new();
	Weigher *weigher = weigher_new(INTERVAL);
	CpuAccount account = { 0 };

	for (int i = 0; i < 10; i++)
		add_run(weigher, &account, 0, i == 5 ? STATE_RUNNING : STATE_BLOCKED, INTERVAL / 2,
		        (Run){ .turns = 5 });
	add_run(weigher, &account, 0, STATE_RUNNING, INTERVAL, (Run){ .turns = 1 });
	for (int i = 0; i < 4; i++)
		add_run(weigher, &account, 0, STATE_RUNNING, INTERVAL, (Run){ .unbroken_ns = INTERVAL });
	weigher_flush(weigher, profile, true);
	g_assert_cmpint(profile_sample(profile, 5)->cpu_ns, ==, 5L * INTERVAL);
	for (guint i = 10; i < 15; i++)
		g_assert_cmpint(profile_sample(profile, i)->cpu_ns, ==, INTERVAL);
	g_assert_cmpint(profile->counters.unseen_cpu_ns, ==, 4L * INTERVAL);
	weigher_free(weigher);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/weigher/conserves", test_cpu_time_is_kept_and_only_running_samples_carry_it);
	g_test_add_func("/weigher/burst", test_a_burst_is_not_charged_to_the_sleep_after_it);
	g_test_add_func("/weigher/brief", test_a_brief_thread_stands_for_those_that_were_missed);
	g_test_add_func("/weigher/queues",
	                test_running_time_is_held_to_cpu_time_only_where_threads_queue);
	g_test_add_func("/weigher/steady", test_steady_work_does_not_carry_the_cost_of_waking);
	return g_test_run();
}
