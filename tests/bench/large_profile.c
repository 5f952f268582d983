/* Writes a million samples over 50,000 stacks: large_profile OUT.
 * Prints the milliseconds that it took to save another second of 10,000 sleeping threads. */
#include <stdio.h>

#include "profile/file/writer.h"

enum { SAMPLES = 1000000, STACKS = 50000, FUNCTIONS = 5000, LOCATIONS = 40000, THREADS = 10000 };
enum { SHARED_DEPTH = 20, OWN_DEPTH = 4, SAMPLE_NS = 1000000 };

static uint32_t pick(GRand *rand, uint32_t count)
{
	return (uint32_t)g_rand_int_range(rand, 0, (int32_t)count);
}

static void add_symbols(Profile *profile)
{
	uint32_t module = profile_add_module(profile, "/opt/app", "");
	uint32_t file = profile_intern_file(profile, "/src/app.cpp");

	for (uint32_t i = 0; i < LOCATIONS; i++) {
		g_autofree char *name = g_strdup_printf(
		    "app::Table<int, std::vector<long> >::step%u(int) const", i % FUNCTIONS);
		ProfileFrame frame = {
			profile_intern_function(profile, &(ProfileFunction){ name, module, file, 1 }), file, i
		};
		profile_name_location(profile, profile_intern_location(profile, module, i), &frame, 1);
	}
	for (int32_t tid = 1; tid <= THREADS; tid++)
		profile_add_thread(profile, tid == 1 ? profile_add_process(profile, 1, "app", "app") : 0,
		                   tid, "worker");
}

static void add_samples(Profile *profile)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autofree uint32_t *leaves = g_new0(uint32_t, STACKS);

	for (uint32_t i = 0; i < STACKS; i++)
		for (uint32_t depth = 0; depth < SHARED_DEPTH + OWN_DEPTH; depth++)
			leaves[i] = profile_intern_stack(
			    profile, leaves[i],
			    1 + (depth < SHARED_DEPTH ? depth + pick(rand, 1 + (depth % 2)) * FUNCTIONS / 2
			                              : pick(rand, LOCATIONS)));
	for (int64_t i = 0; i < SAMPLES; i++) {
		ProfileSample sample = { i * SAMPLE_NS, SAMPLE_NS, SAMPLE_NS, 1,
			                     .stack = leaves[pick(rand, STACKS)] };
		g_array_append_val(profile->samples, sample);
	}
}

static void add_sleep(Profile *profile, int64_t second)
{
	for (uint32_t thread = 1; thread < THREADS; thread++) {
		ProfileSample sample = {
			second * 1000 * SAMPLE_NS, INT64_C(1000) * SAMPLE_NS, 0, 1000, thread, .stack = 1,
			.state = STATE_BLOCKED
		};
		g_array_append_val(profile->samples, sample);
	}
}

static double lap_ms(int64_t *since_us)
{
	int64_t start_us = *since_us;

	*since_us = g_get_monotonic_time();
	return (double)(*since_us - start_us) / 1000;
}

/* Returns the time of a save in which every thread but one has slept for another second. */
static double write_profile(const char *path)
{
	g_autoptr(Profile) profile = profile_new();
	ProfileWriter *writer = profile_writer_new(path, NULL);
	int64_t clock_us = 0;

	g_assert(writer);
	add_symbols(profile);
	add_samples(profile);
	for (int64_t second = 0; second < 3; second++) {
		add_sleep(profile, second);
		lap_ms(&clock_us);
		if (!profile_writer_save(writer, profile, true, NULL))
			g_error("cannot save %s", path);
	}
	double save_ms = lap_ms(&clock_us);
	profile_writer_free(writer);
	return save_ms;
}

int main(int argc, char **argv)
{
	g_assert(argc == 2);
	printf("%.1f\n", write_profile(argv[1]));
	return 0;
}
