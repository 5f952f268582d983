/* Holds the views of waits against a count of every nanosecond, over random profiles. */
#include "arch/futex.h"
#include "record/sockets.h"
#include "table/holders.h"
#include "tests/helpers/random_profile.h"

enum { SEEDS = 60, THREADS = 5, LENGTH_NS = 300, STATE_SLOTS = STATE_COUNT + 1 };

/* Threads that overlap in time, and often want what another holds. */
static Profile *contended_profile(GRand *rand)
{
	Profile *profile = random_profile_new(rand);

	g_array_set_size(profile->samples, 0);
	for (int i = 0; i < THREADS; i++) {
		ProfileSample sample = { .thread =
			                         profile_add_thread(profile, 0, i, i % 2 ? "odd" : "even") };
		for (; sample.time_ns < LENGTH_NS; sample.time_ns += sample.wall_ns) {
			sample.wall_ns = sample.count = 1 + pick(rand, 20);
			sample.stack = 1 + pick(rand, profile->stacks->len - 1);
			sample.state = (ThreadState)pick(rand, STATE_COUNT);
			if (pick(rand, 2))
				sample.state = STATE_BLOCKED;
			sample.wait = pick(rand, profile->waits->len);
			sample.holds = pick(rand, 2) ? pick(rand, profile->holds->len) : NO_HOLD;
			g_array_append_val(profile->samples, sample);
		}
	}
	return profile;
}

static Filter random_filter(GRand *rand)
{
	static char odd[] = "odd", function[] = "f3";
	static char *threads[] = { odd, NULL }, *functions[] = { function, NULL };
	Filter filter = { .metric = pick(rand, (METRIC_WALL + 1)) };

	filter.no_inline = pick(rand, 2);
	filter.mine = pick(rand, 2);
	filter.threads = pick(rand, 2) ? threads : NULL;
	filter.ignore = pick(rand, 2) ? functions : NULL;
	filter.from_ns = pick(rand, LENGTH_NS / 2);
	filter.to_ns = LENGTH_NS / 2 + pick(rand, LENGTH_NS / 2);
	return filter;
}

static bool holds(const Profile *profile, const ProfileSample *sample, uint32_t mutex)
{
	for (uint32_t id = sample->holds; id != NO_HOLD; id = profile_hold(profile, id)->rest)
		if (profile_hold(profile, id)->wait == mutex)
			return true;
	return false;
}

/* Adds one nanosecond's waiting to the states of the holders, or to the slot after those. */
static void blame_instant(const Selection *selection, uint32_t mutex, int64_t time_ns,
                          double *blame)
{
	const Profile *profile = selection->profile;
	double waiters = 0, holders = 0, states[STATE_COUNT] = { 0 };

	for (guint i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		if (time_ns < sample->time_ns || time_ns >= sample->time_ns + sample->wall_ns)
			continue;
		waiters += sample->state == STATE_BLOCKED && sample->wait == mutex &&
		           selection_admits(selection, sample->thread, sample->stack);
		holders += holds(profile, sample, mutex);
		states[sample->state] += holds(profile, sample, mutex);
	}
	for (int state = 0; state < STATE_COUNT && holders > 0; state++)
		blame[state] += waiters * states[state] / holders;
	blame[STATE_COUNT] += holders > 0 ? 0 : waiters;
}

static void check_holders(const Selection *selection, const Row *mutex)
{
	g_autoptr(Rows) rows = rows_holders_of(selection, mutex->wait);
	double expected[STATE_SLOTS] = { 0 }, found[STATE_SLOTS] = { 0 }, all = 0;

	for (int64_t ns = selection->filter.from_ns; ns < selection->filter.to_ns; ns++)
		blame_instant(selection, mutex->wait, ns, expected);
	for (guint at = 0; at < rows->array->len; at++) {
		const Row *row = rows_at(rows, at);
		found[row->stack == STACK_EMPTY ? STATE_COUNT : row->state] += row->total.amount;
	}
	for (int slot = 0; slot < STATE_SLOTS; slot++) {
		/* Each holder's part is rounded to a nanosecond. */
		g_assert_cmpfloat_with_epsilon(found[slot], expected[slot], 4);
		all += expected[slot];
	}
	g_assert_cmpfloat_with_epsilon(mutex->total.amount, all, 1e-6);
}

static double sum_and_free(Rows *rows)
{
	double ns = 0;

	for (guint at = 0; at < rows->array->len; at++)
		ns += rows_at(rows, at)->total.amount;
	rows_free(rows);
	return ns;
}

static void test_views(void)
{
	int mutexes = 0;

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = contended_profile(rand);
		Filter filter = random_filter(rand);
		g_autoptr(Selection) selection = selection_new(profile, &filter);
		g_autoptr(Rows) objects = rows_wait_objects(selection);

		g_assert_cmpfloat(sum_and_free(rows_wait_objects(selection)), ==,
		                  waits_total(selection).amount);
		g_assert_cmpfloat(sum_and_free(rows_wait_sites(selection)), ==,
		                  waits_total(selection).amount);
		for (guint at = 0; at < objects->array->len; at++) {
			const Row *row = rows_at(objects, at);
			bool is_mutex = g_str_equal(wait_kind(profile, row), "mutex");

			g_assert_cmpfloat(sum_and_free(rows_wait_sites_of(selection, row)), ==,
			                  row->total.amount);
			if (is_mutex)
				check_holders(selection, row);
			else
				g_assert_cmpfloat(sum_and_free(rows_holders_of(selection, row->wait)), ==, 0);
			mutexes += is_mutex;
		}
	}
	g_assert_cmpint(mutexes, >, SEEDS);
}

static void test_mutex_images(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	MutexImage image;

	g_assert_cmpint(mutex_owner(LAYOUT_GLIBC, &(MutexImage){ { 2, 0, 77, 1 } }), ==, 77);
	g_assert_cmpint(mutex_owner(LAYOUT_GLIBC, &(MutexImage){ { 0, 0, 77, 1 } }), ==, 0);
	g_assert_cmpint(mutex_owner(LAYOUT_GLIBC, &(MutexImage){ { 78, 1, 77, 1, 0x10 } }), ==, 0);
	for (int i = 0; i < 10000; i++) {
		for (size_t k = 0; k < G_N_ELEMENTS(image.word); k++)
			image.word[k] = g_rand_int(rand);
		image.word[0] = 2;
		image.word[2] = 77;
		g_assert_cmpint(mutex_owner(LAYOUT_GLIBC, &image), ==, 0);
		g_assert_cmpint(mutex_owner(LAYOUT_MUSL, &image), ==, 0);
	}
}

static void test_socket_tables(void)
{
	char udp6[] = "headings\n  0: 00000000000000000000000001000000:0035 "
	              "00000000000000000000000000000000:0000 07 0:0 0:0 0 0 0 11 2\n 1: cut short\n";
	char local[] = "headings\n0: 2 0 0 0001 03    12 /run/a b\n0: 2 0 0 0001 03    13\n";
	g_autoptr(Sockets) sockets = sockets_new();

	sockets_parse(sockets, "udp6", udp6);
	sockets_parse(sockets, "unix", local);
	g_assert_cmpstr(sockets_describe(sockets, 0, "socket:[11]"), ==, "udp [::1]:53");
	g_assert_cmpstr(sockets_describe(sockets, 0, "socket:[12]"), ==, "unix /run/a b");
	g_assert_null(sockets_describe(sockets, 0, "socket:[13]"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/waits/views", test_views);
	g_test_add_func("/waits/mutex-images", test_mutex_images);
	g_test_add_func("/waits/socket-tables", test_socket_tables);
	return g_test_run();
}
