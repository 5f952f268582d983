/* Either view of a profile with layers reads exactly as if the other's frames were never recorded.
 */
#include "export/formats.h"
#include "report/report_data.h"
#include "report/views.h"
#include "tests/helpers/random_profile.h"

enum { SEEDS = 40 };

static Profile *layered_profile(uint32_t seed)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
	Profile *profile = random_profile_new(rand);

	random_profile_grow_tracks(profile, rand);
	random_profile_add_layers(profile, rand);
	return profile;
}

static uint32_t intern_shown(Profile *profile, const ProfileStack *stacks, uint32_t id,
                             Layer hidden)
{
	if (id == STACK_EMPTY)
		return id;
	uint32_t parent = intern_shown(profile, stacks, stacks[id].parent, hidden);

	return stacks[id].layer == hidden ? parent
	                                  : profile_intern_stack(profile, parent, stacks[id].location);
}

static void remove_layer(Profile *profile, Layer hidden)
{
	g_autoptr(GArray) old = g_array_copy(profile->stacks);
	const ProfileStack *stacks = (const void *)old->data;
	g_autofree uint32_t *ids = g_new0(uint32_t, old->len);

	g_array_set_size(profile->stacks, 1);
	g_hash_table_remove_all(profile->ids[TABLE_STACKS]);
	for (uint32_t id = 1; id < old->len; id++)
		ids[id] = intern_shown(profile, stacks, id, hidden)
		              ?: profile_intern_stack(profile, STACK_EMPTY, stacks[id].location);
#define RENUMBER(array, type)                                                                      \
	for (uint32_t i = 0; i < profile->array->len; i++)                                             \
	PROFILE_AT(profile, array, type, i)->stack = ids[PROFILE_AT(profile, array, type, i)->stack]
	RENUMBER(samples, ProfileSample);
	RENUMBER(events, ProfileEvent);
	RENUMBER(allocations, ProfileAllocation);
	RENUMBER(heap_sites, ProfileHeapSite);
}

/* Every report as CSV, and the exports that list whole stacks. */
static char *describe(const Profile *profile, Filter filter)
{
	char all[] = "*", *functions[] = { all, NULL }, *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	g_autoptr(Selection) selection = selection_new(profile, &filter);

	for (const ExportFormat *format = export_formats; format->name; format++)
		if (g_str_equal(format->name, "folded") || g_str_equal(format->name, "speedscope"))
			export_write(out, format, selection, &graph_limits_readable);
	for (const ReportView *view = report_views; view->name; view++) {
		filter.metric = report_view_metric(view, selection->filter.metric);
		g_autoptr(Report) report =
		    report_new(profile, &filter, view, view->rows ? NULL : functions, false);

		report_write_data(out, report, FORMAT_CSV);
	}
	fclose(out);
	return text;
}

static void test_views(void)
{
	static const Metric measured[] = { METRIC_CPU, METRIC_WAIT, METRIC_WALL, METRIC_CYCLES };
	g_auto(GStrv) focus = g_strsplit("f2", ",", 0);
	g_auto(GStrv) ignore = g_strsplit("f3", ",", 0);

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) layered = layered_profile(seed);
		g_autoptr(Profile) plain = layered_profile(seed);
		Filter filter = { .metric = measured[pick(rand, G_N_ELEMENTS(measured))],
			              .native = seed % 2,
			              .mine = pick(rand, 2),
			              .no_inline = pick(rand, 2),
			              .focus = pick(rand, 3) ? NULL : focus,
			              .ignore = pick(rand, 3) ? NULL : ignore };

		remove_layer(plain, hidden_layer(filter.native));
		g_autofree char *found = describe(layered, filter);
		g_autofree char *expected = describe(plain, filter);

		g_test_message("seed %u", seed);
		g_assert_cmpstr(found, ==, expected);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/shown-stacks/views", test_views);
	return g_test_run();
}
