/* Properties of the symbolizer's own logic. */
#include "symbols/base/demangle.h"
#include "symbols/base/range_map.h"
#include "symbols/dwarf/line_table.h"
#include "symbols/elf/elf_tables.h"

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
		{ "__pyx_pw_4shop_5store_5Cache_3scan", "shop.store.Cache.scan" },
		{ "__pyx_pw_5store_3get_all", "store.get_all" },
		{ "__pyx_pf_5store_4calc_sum.isra.0", "store.calc_sum [body]" },
		{ "__pyx_pf_5store_6_Cache___init__", "store._Cache.__init__ [body]" },
		{ "__pyx_f_4shop_scan_2d", "shop.scan_2d [cdef]" },
		{ "__pyx_fuse_0_2__pyx_pw_5store_447diff", "store.diff<0, 2>" },
		{ "__pyx_pw_5store_43__pyx_fuse_11count", "store.count<11>" },
		{ "__pyx_gb_5store_4scan_2generator", "store.scan.generator [body]" },
		{ "_ZL21__pyx_pw_5store_1scanP7_objectS0_", "store.scan" },
		{ "__pyx_tp_descr_get_5store_Cache", "store.Cache [tp_descr_get]" },
		{ "__pyx_tp_new_array", NULL },
		{ "__pyx_f_99store_scan", NULL },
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

/* Returns how many of the name's words have keys. A part of a word is a word too, as in a glob. */
static uint32_t check_keys(const char *symbol, GRand *random)
{
	static const char letters[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_";
	g_autofree char *name = symbol_demangle(symbol);
	uint32_t keyed = 0;

	for (const char *at = name; at && *at; at += MAX(strspn(at, letters), 1)) {
		int32_t length = (int32_t)strspn(at, letters);

		for (int part = 0; part < 2 && length > 0; part++) {
			int32_t from = part ? g_rand_int_range(random, 0, length) : 0;
			int32_t to = part ? g_rand_int_range(random, from, length) + 1 : length;
			g_autofree char *word = g_strndup(at + from, (size_t)(to - from));
			g_autofree char *key = symbol_search_key(word);

			if (key && !symbol_may_have_key(symbol, (char *[]){ key, NULL }))
				g_error("%s of %s is not in %s", key, name, symbol);
			keyed += key != NULL;
		}
	}
	return keyed;
}

/* SYMBOLS_FILE names a larger C++ program or library to try. */
static void test_keys_rule_out_no_match(void)
{
	const char *path = g_getenv("SYMBOLS_FILE");
	g_autoptr(ElfFile) file = elf_file_open(path ? path : "/lib/x86_64-linux-gnu/libstdc++.so.6");
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	ElfSymbols symbols = elf_symbols_dynamic(file);
	const char *symbol = NULL;
	uint32_t keyed = 0;
	Elf64_Sym entry;

	for (size_t i = 0; elf_symbols_get(&symbols, i, &entry, &symbol); i++)
		keyed += check_keys(symbol, random);
	elf_symbols_clear(&symbols);
	g_assert_cmpuint(keyed, >, 10000);
	g_autofree char *key = symbol_search_key("lookup2");
	g_assert_false(symbol_may_have_key("_ZN5Cache6insertEi", (char *[]){ key, NULL }));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/symbols/range-map", test_range_map_matches_a_scan);
	g_test_add_func("/symbols/suffixes", test_any_pile_of_suffixes_comes_off);
	g_test_add_func("/symbols/demangling", test_demangling);
	g_test_add_func("/symbols/keys", test_keys_rule_out_no_match);
	g_test_add_func("/symbols/paths", test_normalising_keeps_the_meaning_of_a_path);
	return g_test_run();
}
