/* Surveys made-up tasks, whose true waits are known. */
#include "sample/sources/task_survey.h"

#include "os/clock.h"

#define ROUND (10 * MILLISECOND)

enum { SEEDS = 10, IDLE = 1, BUSY = 2, LONE = 3, KINDS = 4 };

/* An idle task waits for good. A busy one waits and runs by turns, for a few milliseconds each. The
 * last one may wait at a place of its own, and then end. */
typedef struct {
	uint32_t slots, busy_every;
	double torn_share;
	int64_t lone_until_ns; /* 0 if the last task is like the others */
	GRand *random;
	TaskSurvey *survey;
	int64_t waited_ns[KINDS], visits[KINDS];
} Trial;

static void read_task(Trial *trial, TaskReading *reading, int64_t now_ns)
{
	bool is_lone = trial->lone_until_ns && reading->slot == trial->slots - 1;
	bool has_ended = is_lone && now_ns > trial->lone_until_ns;
	int kind = is_lone ? LONE : reading->slot % trial->busy_every == 0 ? BUSY : IDLE;
	uint64_t fingerprint = kind == BUSY ? (uint64_t)g_rand_int(trial->random) + 2 : 1u + has_ended;

	trial->visits[kind]++;
	if (kind == BUSY && g_rand_double(trial->random) < trial->torn_share)
		return;
	reading->result = fingerprint == reading->fingerprint ? TASK_UNCHANGED : TASK_READ;
	reading->fingerprint = fingerprint;
	reading->id = reading->slot;
	if (reading->result == TASK_UNCHANGED || has_ended ||
	    (kind == BUSY && g_rand_double(trial->random) >= 0.75))
		return;
	reading->place = g_atomic_rc_box_alloc0(sizeof(TaskPlace));
	reading->place->mutex = (uint64_t)kind;
}

static void visit(Trial *trial, TaskQueue queue, int batches, int64_t now_ns)
{
	TaskReading readings[TASK_READINGS_MOST];

	while (batches-- > 0) {
		size_t count = task_survey_take(trial->survey, queue, now_ns, readings);

		for (size_t i = 0; i < count; i++)
			read_task(trial, &readings[i], now_ns);
		task_survey_give(trial->survey, readings, count, now_ns);
	}
}

static void collect(Trial *trial)
{
	g_autoptr(GArray) samples = task_survey_flush(trial->survey);

	g_assert_true(!samples || samples->len < KINDS);
	for (guint i = 0; samples && i < samples->len; i++) {
		const TaskSample *sample = &g_array_index(samples, TaskSample, i);

		g_assert_cmpint(sample->from_ns, >=, SECOND);
		g_assert_cmpint(sample->from_ns, <, sample->to_ns);
		trial->waited_ns[sample->place->mutex] += sample->waited_ns;
	}
}

/* Ten seconds, from 1 s on, in which a round can afford few visits but the first. */
static void run(Trial *trial, guint32 seed)
{
	trial->random = g_rand_new_with_seed(seed);
	trial->survey = task_survey_new(0, false);
	for (int64_t now_ns = SECOND + ROUND; now_ns <= 11 * SECOND; now_ns += ROUND) {
		task_survey_count(trial->survey, trial->slots, SECOND, now_ns);
		for (TaskQueue queue = 0; queue < TASK_QUEUE_COUNT; queue++)
			visit(trial, queue, queue <= TASKS_NEW ? 40 : 2, now_ns);
		if (g_rand_int_range(trial->random, 0, 25) == 0)
			collect(trial);
	}
	task_survey_extend(trial->survey, 11 * SECOND);
	collect(trial);
	task_survey_free(trial->survey);
	g_rand_free(trial->random);
}

static void test_busy_tasks_among_many_idle_ones(void)
{
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		Trial trial = { 10000, .busy_every = 500 };

		run(&trial, seed);
		g_assert_cmpint(trial.waited_ns[IDLE], ==, 9980 * (10 * SECOND));
		g_assert_cmpint(trial.visits[BUSY], >, 19000);
		g_assert_cmpfloat_with_epsilon((double)trial.waited_ns[BUSY] / SECOND, 20 * 7.5, 3);
	}
}

static void test_a_long_wait_among_many_idle_tasks(void)
{
	Trial trial = { 10000, .busy_every = 500, .lone_until_ns = 4 * SECOND };

	run(&trial, 0);
	g_assert_cmpint(trial.waited_ns[LONE], ==, 3 * SECOND);
}

static void test_more_busy_tasks_than_can_be_visited(void)
{
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		Trial trial = { 5000, .busy_every = 1 };

		run(&trial, seed);
		g_assert_cmpfloat_with_epsilon((double)trial.waited_ns[BUSY] / SECOND, 5000 * 7.5, 750);
	}
}

static void test_a_task_that_changes_while_it_is_read_is_dropped(void)
{
	Trial trial = { 20, .busy_every = 2, .torn_share = 1 };

	run(&trial, 0);
	g_assert_cmpint(trial.waited_ns[BUSY], ==, 0);
	g_assert_cmpint(trial.waited_ns[IDLE], ==, 100 * SECOND);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/task-survey/idle", test_busy_tasks_among_many_idle_ones);
	g_test_add_func("/task-survey/lone", test_a_long_wait_among_many_idle_tasks);
	g_test_add_func("/task-survey/busy", test_more_busy_tasks_than_can_be_visited);
	g_test_add_func("/task-survey/torn", test_a_task_that_changes_while_it_is_read_is_dropped);
	return g_test_run();
}
