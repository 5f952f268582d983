/* Properties of the symbolizer's own logic. */
#include "symbols/demangle.h"
#include "symbols/line_table.h"
#include "symbols/range_map.h"

enum { SEED = 1, ROUNDS = 300 };

static bool is_preferred(const Range *a, const Range *b)
{
	if (a->start != b->start)
		return a->start > b->start;
	return a->end != b->end ? a->end < b->end : a->value < b->value;
}

static const Range *find_by_scanning(GArray *map, uint64_t address)
{
	const Range *best = NULL;

	for (guint i = 0; i < map->len; i++) {
		const Range *range = &g_array_index(map, Range, i);
		if (address >= range->start && address < range->end && (!best || is_preferred(range, best)))
			best = range;
	}
	return best;
}

static void test_range_map_matches_a_scan(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (unsigned round = 0; round < ROUNDS; round++) {
		g_autoptr(GArray) map = range_map_new();
		for (uint64_t value = 0; value < round % 20; value++) {
			uint64_t start = g_rand_int(random) % 50;
			range_map_add(map, start, start + g_rand_int(random) % 12, value);
		}
		range_map_seal(map);
		for (uint64_t address = 0; address < 64; address++)
			g_assert_true(range_map_find(map, address) == find_by_scanning(map, address));
	}
}

static void test_any_pile_of_suffixes_comes_off(void)
{
	static const char *const bases[] = { "f", "cold", "_Z4scanv", "main._omp_fn.0", "helper.2" };
	static const char *const suffixes[] = { ".cold",   ".cold.1",     ".isra.0",   ".constprop.12",
		                                    ".part.3", ".lto_priv.0", ".llvm.9876" };
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (unsigned round = 0; round < ROUNDS; round++) {
		const char *base = bases[round % G_N_ELEMENTS(bases)];
		g_autoptr(GString) name = g_string_new(base);
		for (guint count = g_rand_int(random) % 4; count > 0; count--)
			g_string_append(name, suffixes[g_rand_int(random) % G_N_ELEMENTS(suffixes)]);
		g_string_append(name, g_rand_boolean(random) ? "@@LIB_2.2" : "");
		g_assert_cmpuint(symbol_base_length(name->str), ==, strlen(base));
	}
}

static void test_demangling(void)
{
	static const char *const cases[][2] = {
		{ "_ZN5store4scanEi.isra.0.cold", "store::scan(int)" },
		{ "_ZN5store4scan17h0123456789abcdefE.llvm.42", "store::scan" },
		{ "_RNvCs1234_5store4scan", "store::scan" },
		{ "_D5store4scanFiZi", "store.scan(int)" },
		{ "__store_MOD_scan", "store::scan" },
		{ "__BN_MOD_exp", NULL },
		{ "_start", NULL },
		{ "f", NULL },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = symbol_demangle(cases[i][0]);
		g_assert_cmpstr(name, ==, cases[i][1]);
	}
}

/* Seen from any directory, the normalised path leads where the original does. */
static void test_normalising_keeps_the_meaning_of_a_path(void)
{
	static const char *const parts[] = { "a/", "bb/", "./", "../", "c//" };
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (unsigned round = 0; round < ROUNDS; round++) {
		g_autoptr(GString) path = g_string_new("x.c");
		for (guint count = g_rand_int(random) % 6; count > 0; count--)
			g_string_prepend(path, parts[g_rand_int(random) % G_N_ELEMENTS(parts)]);
		g_autofree char *joined = source_path_join("./build", path->str);
		g_autofree char *found = g_canonicalize_filename(joined, "/1/2/3/4/5/6");
		g_autofree char *wanted = g_canonicalize_filename(path->str, "/1/2/3/4/5/6/build");
		g_autofree char *again = source_path_join(NULL, joined);
		g_assert_cmpstr(found, ==, wanted);
		g_assert_cmpstr(again, ==, joined);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/symbols/range-map", test_range_map_matches_a_scan);
	g_test_add_func("/symbols/suffixes", test_any_pile_of_suffixes_comes_off);
	g_test_add_func("/symbols/demangling", test_demangling);
	g_test_add_func("/symbols/paths", test_normalising_keeps_the_meaning_of_a_path);
	return g_test_run();
}
