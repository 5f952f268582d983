/* The names of code that several functions share. */
#include "text/shared_name.h"

#include <string.h>

#include "profile/pattern.h"
#include "text/shorten.h"

static const NameStyle short_style = { .ellipsis = "…" };

static void test_short_forms(void)
{
	static const char *const cases[][2] = {
		{ "[shared] a | b", "[shared] a | b" },
		{ "[shared] A::operator|(A) | int f<int>(int)", "[shared] A::operator| | f<…>" },
		{ "[shared] a | b | c | d | e", "[shared] a | b | c | 2 more" },
		{ "[shared] V<a>::f() | V<b>::f() | V<c>::f() | g()", "[shared] V<…>::f | g | 2 more" },
		{ "RegExp: a | b | c | d | e", "RegExp: a | b | c | d | e" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *shortened = name_shorten(cases[i][0], short_style);
		g_assert_cmpstr(shortened, ==, cases[i][1]);
	}
}

static GPtrArray *random_names(GRand *random)
{
	static const char *const forms[][2] = { { "f", "" },
		                                    { "ns::Box<", ">::get(int) const" },
		                                    { "<T", " as Add>::add" },
		                                    { "op", "|(A)" } };
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for (int left = g_rand_int_range(random, 2, 40); left > 0; left--) {
		const char *const *form = forms[g_rand_int_range(random, 0, G_N_ELEMENTS(forms))];
		g_ptr_array_add(names, g_strdup_printf("%s%d%s", form[0], left, form[1]));
	}
	return names;
}

/* However many names there are, each comes back and is found, and the short form counts them all.
 */
static void test_every_name_is_kept(void)
{
	const ProfileModule module = { .path = "/bin/app", .name = "app" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 100; round++) {
		g_autoptr(GPtrArray) names = random_names(random);
		g_autofree char *name = shared_name_join(names);
		g_auto(GStrv) split = shared_name_split(name);
		g_autofree char *shortened = name_shorten(name, short_style);
		g_auto(GStrv) shown = shared_name_split(shortened);
		guint count = g_strv_length(shown);

		g_assert_cmpuint(g_strv_length(split), ==, names->len);
		for (guint i = 0; i < names->len; i++) {
			g_assert_cmpstr(split[i], ==, names->pdata[i]);
			g_assert_true(shared_name_lists(name, split[i]));
			g_assert_true(pattern_matches_function(split[i], name, &module));
		}
		g_assert_false(shared_name_lists(name, "f"));
		g_assert_false(pattern_matches_function("*shared*", name, &module));
		g_assert_true(pattern_matches_function(shortened, name, &module));
		g_assert_cmpuint(count, <=, 4);
		if (g_str_has_suffix(shortened, " more"))
			count += (guint)g_ascii_strtoull(shown[count - 1], NULL, 10) - 1;
		g_assert_cmpuint(count, ==, names->len);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/shared-name/short-forms", test_short_forms);
	g_test_add_func("/shared-name/every-name", test_every_name_is_kept);
	return g_test_run();
}
