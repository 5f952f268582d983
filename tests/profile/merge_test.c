/* Merging random profiles, whose modules and files share names but not always code or text. */
#include "profile/merge/merge.h"

#include <string.h>
#include <unistd.h>

#include "profile/file/reader.h"
#include "profile/file/writer.h"
#include "tests/helpers/random_profile.h"

enum { SEEDS = 15, INPUTS = 5 };

typedef struct {
	int64_t count, wall_ns, cpu_ns;
} Amount;

static GHashTable *texts_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void append_file(GString *text, const Profile *profile, uint32_t file, uint32_t line)
{
	const char *path = profile_file(profile, file)->path;

	g_string_append_printf(text, " %.*s:%u", (int)strcspn(path, " "), path, line);
}

static void append_frame(GString *text, const Profile *profile, const ProfileFrame *frame)
{
	const ProfileFunction *function = profile_function(profile, frame->function);

	g_string_append_printf(text, ";%s %s", function->name,
	                       profile_module(profile, function->module)->name);
	append_file(text, profile, function->file, function->line);
	append_file(text, profile, frame->file, frame->line);
}

/* All that a report can tell about a sample, without ids. */
static char *describe_sample(const Profile *profile, const ProfileSample *sample)
{
	const ProfileWait *wait = profile_wait(profile, sample->wait);
	GString *text = g_string_new(profile_thread(profile, sample->thread)->name);

	g_string_append_printf(text, " %d %s %u", sample->state, wait->call, wait->role);
	for (uint32_t id = sample->stack; id != STACK_EMPTY; id = profile_stack(profile, id)->parent) {
		const ProfileLocation *at = profile_location(profile, profile_stack(profile, id)->location);

		g_string_append_printf(text, "\n%s %lx %d", profile_module(profile, at->module)->name,
		                       at->address, profile_stack(profile, id)->layer);
		if (at->frame_count == 0)
			append_frame(text, profile, &(ProfileFrame){ .function = FUNCTION_UNNAMED });
		for (uint32_t i = 0; i < at->frame_count; i++)
			append_frame(text, profile, profile_frame(profile, at->first_frame + i));
	}
	return g_string_free(text, FALSE);
}

static void tally(GHashTable *amounts, const Profile *profile, int64_t sign)
{
	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		g_autofree char *key = describe_sample(profile, sample);
		Amount *amount = g_hash_table_lookup(amounts, key);

		if (!amount)
			g_hash_table_insert(amounts, g_strdup(key), amount = g_new0(Amount, 1));
		amount->count += sign * sample->count;
		amount->wall_ns += sign * sample->wall_ns;
		amount->cpu_ns += sign * sample->cpu_ns;
	}
}

static void assert_is_sum(const Profile *sum, const GPtrArray *inputs)
{
	g_autoptr(GHashTable) amounts = texts_new();
	GHashTableIter iterator;
	void *left = NULL;

	for (guint i = 0; i < inputs->len; i++)
		tally(amounts, inputs->pdata[i], 1);
	tally(amounts, sum, -1);
	for (g_hash_table_iter_init(&iterator, amounts);
	     g_hash_table_iter_next(&iterator, NULL, &left);)
		g_assert_true(memcmp(left, &(Amount){ 0 }, sizeof(Amount)) == 0);
	g_assert_cmpint(sum->counters.merged, ==, inputs->len);
}

static GPtrArray *inputs_new(GRand *rand)
{
	GPtrArray *inputs = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);

	while (inputs->len < INPUTS) {
		g_autoptr(GRand) run = g_rand_new_with_seed(pick(rand, 12)); /* so that some are equal */
		Profile *input = random_profile_new(run);

		if (pick(rand, 2))
			random_profile_add_layers(input, rand);
		input->counters.started_us = inputs->len;
		g_ptr_array_add(inputs, input);
	}
	return inputs;
}

static void add(Merge *merge, const Profile *input)
{
	g_assert_true(merge_add(merge, input, "input", NULL));
}

static Profile *through_a_file(Merge *merge)
{
	g_autoptr(GError) error = NULL;

	g_assert_true(profile_write(merge_result(merge), "sum.cgp", NULL));
	Profile *loaded = profile_read("sum.cgp", &error);
	g_assert_no_error(error);
	unlink("sum.cgp");
	return loaded;
}

static void test_any_order_and_grouping(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(GPtrArray) inputs = inputs_new(rand);
		g_autoptr(Merge) forward = merge_new();
		g_autoptr(Merge) backward = merge_new();
		g_autoptr(Merge) group = merge_new();

		for (guint i = 0; i < INPUTS; i++) {
			add(forward, inputs->pdata[i]);
			add(i == 0 || pick(rand, 2) ? group : backward, inputs->pdata[INPUTS - 1 - i]);
		}
		g_autoptr(Profile) grouped = through_a_file(group);
		add(backward, grouped);
		g_autoptr(Profile) regrouped = through_a_file(backward);

		assert_is_sum(merge_result(forward), inputs);
		assert_is_sum(regrouped, inputs);
		g_assert_true(memcmp(&regrouped->counters, &merge_result(forward)->counters,
		                     sizeof(ProfileCounters)) == 0);
		g_assert_false(merge_add(forward, grouped, "again", NULL));
		assert_is_sum(merge_result(forward), inputs);
	}
}

static char *describe_code(const Profile *profile, const ProfileCode *code)
{
	g_autoptr(LineMap) map = line_map_decode(profile, code);
	GString *text = g_string_new(profile_function(profile, code->function)->name);

	g_string_append_printf(text, " %lx %u", code->address, g_bytes_hash(code->bytes));
	for (guint i = 0; i < map->calls->len; i++) {
		const LineCall *call = &g_array_index(map->calls, LineCall, i);
		append_file(text, profile, call->file, call->line);
		append_file(text, profile, call->declared_file, call->declared_line);
	}
	for (guint i = 0; i < map->spans->len; i++) {
		const LineSpan *span = &g_array_index(map->spans, LineSpan, i);
		append_file(text, profile, span->file, span->line);
	}
	return g_string_free(text, FALSE);
}

/* Each piece of code with its lines, and each frame with the source text behind it. */
static GHashTable *list_facts(const Profile *profile)
{
	GHashTable *facts = texts_new();

	for (uint32_t id = 0; id < profile->code->len; id++)
		g_hash_table_insert(facts, describe_code(profile, profile_code(profile, id)), NULL);
	for (uint32_t id = 0; id < profile->frames->len; id++) {
		const ProfileFrame *frame = profile_frame(profile, id);
		GBytes *source = profile_file(profile, frame->file)->text;
		if (!source)
			continue;
		GString *text = g_string_new(NULL);

		append_frame(text, profile, frame);
		g_string_append_printf(text, " %u", g_bytes_hash(source));
		g_hash_table_insert(facts, g_string_free(text, FALSE), NULL);
	}
	return facts;
}

static void test_code_and_text_stay_their_own(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(GPtrArray) inputs = inputs_new(rand);
		g_autoptr(Merge) merge = merge_new();

		for (guint i = 0; i < INPUTS; i++)
			add(merge, inputs->pdata[i]);
		g_autoptr(Profile) sum = through_a_file(merge);
		g_autoptr(GHashTable) kept = list_facts(sum);

		for (guint i = 0; i < INPUTS; i++) {
			g_autoptr(GHashTable) facts = list_facts(inputs->pdata[i]);
			g_autofree void **texts = g_hash_table_get_keys_as_array(facts, NULL);
			for (void **text = texts; *text; text++)
				g_assert_true(g_hash_table_contains(kept, *text));
		}
	}
}

static guint count_entries(const Profile *sum)
{
	return sum->notes->len + sum->modules->len + sum->files->len + sum->functions->len +
	       sum->code->len + sum->labels->len + sum->frames->len + sum->locations->len +
	       sum->stacks->len + sum->processes->len + sum->threads->len + sum->waits->len +
	       sum->samples->len;
}

static void test_equal_runs_add_no_entries(void)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) input = random_profile_new(rand);
		g_autoptr(Merge) merge = merge_new();

		add(merge, input);
		guint entries = count_entries(merge_result(merge));
		while (++input->counters.started_us < INPUTS)
			add(merge, input);
		g_assert_cmpuint(count_entries(merge_result(merge)), ==, entries);
	}
}

static void test_full_rows_and_counters(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autoptr(GPtrArray) inputs = g_ptr_array_new();
	g_autoptr(Profile) input = random_profile_new(rand);
	g_autoptr(Merge) merge = merge_new();
	g_autoptr(GError) error = NULL;

	profile_sample(input, 0)->count = UINT32_MAX - 1000;
	profile_sample(input, 1)->wall_ns = PROFILE_AMOUNT_MAX / 3 * 2;
	input->counters.duration_ns = PROFILE_AMOUNT_MAX / 3;
	for (; inputs->len < 3; input->counters.started_us++) {
		add(merge, input);
		g_ptr_array_add(inputs, input);
	}
	g_assert_false(merge_add(merge, input, "last", &error));
	g_assert_nonnull(strstr(error->message, "with last the recordings last over 73 years"));
	g_autoptr(Profile) sum = through_a_file(merge);
	assert_is_sum(sum, inputs);
}

static void test_new_paths_in_every_run(void)
{
	enum { RUNS = 12, PATHS = 1000 };
	g_autoptr(Merge) merge = merge_new();

	for (int run = 0; run < RUNS; run++) {
		g_autoptr(Profile) input = profile_new();

		input->counters.started_us = run;
		for (int i = 0; i < PATHS; i++) {
			g_autofree char *path = g_strdup_printf("/tmp/%d-%d", run, i);
			profile_intern_wait(input, "fsync", path);
		}
		add(merge, input);
	}
	const Profile *sum = merge_result(merge);
	g_assert_cmpuint(sum->waits->len, ==, 1 + 10000 + 1);
	g_assert_cmpstr(profile_wait(sum, sum->waits->len - 1)->object, ==, "(others)");
}

int main(int argc, char **argv)
{
	g_autofree char *directory = g_dir_make_tmp("merge-XXXXXX", NULL);

	g_test_init(&argc, &argv, NULL);
	if (!directory || chdir(directory) != 0)
		return 1;
	g_test_add_func("/merge/any-order-and-grouping", test_any_order_and_grouping);
	g_test_add_func("/merge/code-and-text-stay-their-own", test_code_and_text_stay_their_own);
	g_test_add_func("/merge/equal-runs-add-no-entries", test_equal_runs_add_no_entries);
	g_test_add_func("/merge/full-rows-and-counters", test_full_rows_and_counters);
	g_test_add_func("/merge/new-paths-in-every-run", test_new_paths_in_every_run);
	int status = g_test_run();
	rmdir(directory);
	return status;
}
