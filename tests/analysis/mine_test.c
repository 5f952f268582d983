/* What --mine makes of stacks, and source maps. */
#include "analysis/selection.h"
#include "tests/helpers/random_profile.h"

/* Maps each stack, spelled out, to its cost. With `own`, it is first reduced by the definition. */
static GHashTable *spell_stacks(const Selection *selection, const bool *own)
{
	GHashTable *costs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	const StackNode *nodes = selection->nodes;

	for (uint32_t leaf = 1; leaf < selection->node_count; leaf++) {
		g_autoptr(GString) stack = g_string_new(NULL);
		bool owned = false;

		for (uint32_t at = leaf; own && at; at = nodes[at].parent)
			owned |= own[nodes[at].frame.function];
		for (uint32_t at = leaf; at; at = nodes[at].parent) {
			const ProfileFrame *frame = &nodes[at].frame;
			g_assert_true(at <= leaf && leaf < nodes[at].end);
			if (!owned || own[frame->function] || frame->function == FUNCTION_INCOMPLETE)
				g_string_append_printf(stack, "%u:%u ", frame->function, frame->line);
		}
		if (cost_is_zero(nodes[leaf].self))
			continue;
		if (!g_hash_table_contains(costs, stack->str))
			g_hash_table_insert(costs, g_strdup(stack->str), g_new0(Cost, 1));
		cost_add(g_hash_table_lookup(costs, stack->str), nodes[leaf].self);
	}
	return costs;
}

static void test_stacks(void)
{
	for (uint32_t seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = random_profile_new(rand);
		Filter filter = { .metric = seed % (METRIC_WALL + 1), .no_inline = pick(rand, 2) };
		GHashTableIter iterator;
		void *stack, *cost;

		for (uint32_t id = 2; id < profile->functions->len; id++)
			if (pick(rand, 2))
				profile_function(profile, id)->name = "stub@plt";
		g_autoptr(Selection) whole = selection_new(profile, &filter);
		filter.mine = true;
		g_autoptr(Selection) mine = selection_new(profile, &filter);
		g_autoptr(GHashTable) expected = spell_stacks(whole, whole->ownership->own);
		g_autoptr(GHashTable) found = spell_stacks(mine, NULL);

		g_assert_cmpint(cost_order(mine->nodes[0].total, whole->total), ==, 0);
		g_assert_cmpuint(g_hash_table_size(found), ==, g_hash_table_size(expected));
		g_hash_table_iter_init(&iterator, expected);
		while (g_hash_table_iter_next(&iterator, &stack, &cost)) {
			const Cost *reduced = g_hash_table_lookup(found, stack);
			g_assert_true(reduced && cost_order(*reduced, *(Cost *)cost) == 0);
		}
	}
}

static void test_source_map(void)
{
	static const char *const rules[] = { "/build/a=/x", "/build/a/sub/=/y/", "./malloc=/m", ".=/r",
		                                 "/one.c=/a=b.c" };
	static const char *const cases[][2] = {
		{ "/build/a/f.c", "/x/f.c" },
		{ "/build//a/./sub/f.c", "/y/f.c" },
		{ "/build/ab/f.c", NULL },
		{ "/malloc/f.c", NULL },
		{ "malloc/f.c", "/m/f.c" },
		{ "./malloc/f.c", "/m/f.c" },
		{ "mallocs/f.c", "/r/mallocs/f.c" },
		{ "/one.c", "/a=b.c" },
		{ "", NULL },
	};
	g_autoptr(SourceMap) map = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
		g_assert_true(source_map_add(&map, rules[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *mapped = source_map_apply(map, cases[i][0]);
		g_assert_cmpstr(mapped, ==, cases[i][1]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/mine/stacks", test_stacks);
	g_test_add_func("/mine/source-map", test_source_map);
	return g_test_run();
}
