/* Short names, telling them apart, and patterns. */
#include "analysis/names.h"

#include <string.h>

#include "profile/pattern.h"
#include "text/shorten.h"

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

static const NameStyle short_style = { .ellipsis = "…" };

static void test_shorten(void)
{
	static const struct {
		const char *full, *shortened, *own;
	} cases[] = {
		{ "main", "main", "main" },
		{ "Cache<int, Pair<a, b> >::scan(int) const &", "Cache<…>::scan", "scan" },
		{ STRING "::append(char const*)", "std::string::append", "append" },
		{ "std::pair<int, int> const* ns::find<int>(int)", "ns::find<…>", "find<…>" },
		{ "(anonymous namespace)::work[abi:cxx11](void (*)(int))", "work", "work" },
		{ "Less<int>::operator()(int, int) const", "Less<…>::operator()", "operator()" },
		{ "A::operator<(A const&)", "A::operator<", "operator<" },
		{ "A::operator->()", "A::operator->", "operator->" },
		{ "bool std::operator==<char>(A, B)", "std::operator==<…>", "operator==<…>" },
		{ "Out& std::operator<< <char>(Out&, char)", "std::operator<< <…>", "operator<< <…>" },
		{ "operator new[](unsigned long)", "operator new[]", "operator new[]" },
		{ "A::operator std::vector<int>() const", "A::operator std::vector<…>",
		  "operator std::vector<…>" },
		{ "run(int)::{lambda(int)#2}::operator()(int) const", "run::{lambda#2}::operator()",
		  "operator()" },
		{ "If<((1)>(2)), int>::get()", "If<…>::get", "get" },
		{ "<alloc::vec::Vec<T> as core::ops::Drop>::drop::h0123456789abcdef",
		  "<Vec<…> as Drop>::drop", "drop" },
		{ "btree::<impl alloc::Node<K>>::find", "btree::<impl Node<…>>::find", "find" },
		{ "<alloc::Node<u32>>::find::<u32>", "<Node<…>>::find::<…>", "find::<…>" },
		{ "app::search::{{closure}}", "app::search::{{closure}}", "search::{{closure}}" },
		{ "main.Map[go.shape.[]int].func1", "main.Map[…].func1", "Map[…].func1" },
		{ "std.Tree!(int, \"a < b\").Tree.find(int) inout", "std.Tree!(…).find", "find" },
		{ "app.search!(int).search(int)", "app.search!(…)", "search!(…)" },
		{ "main.(*T[go.shape.int]).get", "main.(*T[…]).get", "get" },
		{ "A::operator!() const", "A::operator!", "operator!" },
		{ "net/http.(*conn).serve", "net/http.(*conn).serve", "serve" },
		{ "JS:*<anonymous> /app/a.js:1:2", "JS:*<anonymous> /app/a.js:1:2",
		  "JS:*<anonymous> /app/a.js:1:2" },
		{ "py::<module>:/app/a.py", "py::<module>:/app/a.py", "py::<module>:/app/a.py" },
		{ "libz.so.1+0x1f40", "libz.so.1+0x1f40", "libz.so.1+0x1f40" },
		{ "f(int)@plt", "f@plt", "f@plt" },
		{ "unclosed<int(", "unclosed<int(", "unclosed<int(" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *shortened = name_shorten(cases[i].full, short_style);
		g_assert_cmpstr(shortened, ==, cases[i].shortened);
		g_assert_cmpstr(shortened + name_own_part(shortened), ==, cases[i].own);
	}
}

static void test_collisions(void)
{
	static const struct {
		const char *full;
		uint32_t module, file, line;
		const char *shown;
	} cases[] = {
		{ "put(int)", 1, 1, 1, "put(int)" },
		{ "put(" STRING " const&)", 1, 1, 2, "put(std::string const&)" },
		{ "Box<int>::get()", 1, 1, 3, "Box<int>::get" },
		{ "Box<Box<int> >::get()", 1, 1, 3, "Box<Box<…>>::get" },
		{ "Map<int, Less<int> >::find()", 1, 1, 5, "Map<int, …>::find" },
		{ "Map<" STRING ", Less<" STRING " > >::find()", 1, 1, 5, "Map<std::string, …>::find" },
		{ "init", 1, 1, 4, "init [a.c]" },
		{ "init", 1, 2, 4, "init [b.c]" },
		{ "crc", 1, 0, 0, "crc [app]" },
		{ "crc", 2, 0, 0, "crc [libz.so]" },
		{ "main", 1, 1, 9, "main [app]" },
		{ "main", 3, 3, 9, "main" },
		{ "<module>", 3, 3, 1, "<module> [job.py]" },
		{ "<module>", 3, 4, 1, "<module> [json/__init__.py]" },
		{ "<module>", 3, 5, 1, "<module> [/py/a/core/__init__.py]" },
		{ "<module>", 3, 6, 1, "<module> [/py/b/core/__init__.py]" },
		{ "run", 3, 3, 2, "run" },
		{ "run", 3, 7, 2, "run [runners.py]" },
		{ "<lambda>", 3, 3, 4, "<lambda> [job.py:4]" },
		{ "<lambda>", 3, 3, 7, "<lambda> [job.py:7]" },
		{ "alone(int)", 1, 0, 0, "alone" },
	};
	static const char *const files[] = { "/src/a.c",
		                                 "/src/b.c",
		                                 "/src/job.py",
		                                 "/py/json/__init__.py",
		                                 "/py/a/core/__init__.py",
		                                 "/py/b/core/__init__.py",
		                                 "/lib/python3.9/asyncio/runners.py" };
	g_autoptr(Profile) profile = profile_new();
	g_autoptr(Names) names = names_new(true);
	uint32_t first = profile->functions->len;

	profile_add_module(profile, "/bin/app", "");
	profile_add_module(profile, "/lib/libz.so", "");
	profile_append(profile, TABLE_MODULES,
	               &(ProfileModule){ "[python]", .symbols = SYMBOLS_OF_RUNTIME }, 1);
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		profile_intern_file(profile, files[i]);
	for (uint32_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		profile_intern_function(profile, &(ProfileFunction){ cases[i].full, cases[i].module,
		                                                     cases[i].file, cases[i].line });
		names_update(names, profile);
	}
	for (uint32_t i = 0; i < G_N_ELEMENTS(cases); i++)
		g_assert_cmpstr(names_get(names, first + i), ==, cases[i].shown);
}

static void test_any_text(void)
{
	static const char *const pieces[] = { "<",    ">",     "(",  ")",   "::",    " ", "operator",
		                                  "a",    ",",     ".",  "-",   "[abi:", "]", " const",
		                                  "\xff", "\\xff", "\n", " #1", "!",     "[" };
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	g_autoptr(Profile) profile = profile_new();
	g_autoptr(Names) names = names_new(false);

	for (int i = 0; i < 20000; i++) {
		g_autoptr(GString) name = g_string_new(NULL);
		for (int count = g_rand_int_range(rand, 1, 9); count > 0; count--)
			g_string_append(name, pieces[g_rand_int_range(rand, 0, G_N_ELEMENTS(pieces))]);
		g_assert_cmpuint(name_own_part(name->str), <, name->len);
		profile_intern_function(profile, &(ProfileFunction){ .name = name->str });
	}
	names_update(names, profile);
	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const char *shown = names_get(names, id);
		g_assert_true(*shown && g_utf8_validate(shown, -1, NULL) && !strchr(shown, '\n'));
	}
}

/* At this size, quadratic time would outlast the test runner's patience. */
static void test_huge_names(void)
{
	static const char *const shapes[][2] = { { "f(", ")" }, { "a<", ">" },  { "[abi:", "" },
		                                     { "a[", "]" }, { "a!(", ")" }, { "a<b>()", "" } };

	for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
		g_autoptr(GString) name = g_string_new(NULL);
		for (int part = 0; part < 2; part++)
			for (int count = 0; count < 200000; count++)
				g_string_append(name, shapes[i][part]);
		g_string_append(name, "::own");
		g_autofree char *shortened =
		    name_shorten(name->str, (NameStyle){ .ellipsis = "…", .parameters = true });
		g_assert_true(g_str_has_suffix(shortened, "::own"));
	}
}

static void test_patterns(void)
{
	const ProfileModule module = { .path = "/lib/libx.so.1", .name = "libx.so.1" };
	const char *name = "int ns::Box<long>::operator[]<int>(int) const";
	const char *matching[] = { name,
		                       "ns::Box<long>::operator[]<int>",
		                       "ns::Box<…>::operator[]<…>",
		                       "*Box*",
		                       "libx*:ns::*",
		                       "/lib/*:*" };
	const char *others[] = { "Box", "ns", "liby*:ns::*", "libx*:Box", "" };

	for (size_t i = 0; i < G_N_ELEMENTS(matching); i++) {
		g_autofree char *word = pattern_needed_word(matching[i]);

		g_assert_true(pattern_matches_function(matching[i], name, &module));
		g_assert_nonnull(strstr(name, word));
	}
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		g_assert_false(pattern_matches_function(others[i], name, &module));
	g_assert_true(
	    pattern_matches_thread("pool-[0-9]", &(ProfileThread){ .tid = 42, .name = "pool-3" }));
	g_assert_true(pattern_matches_function("[gc]", "[gc]", &module));
	g_assert_false(pattern_matches_function("[gc]", "g", &module));
	g_assert_true(pattern_matches_function("[f-h]", "g", &module));
	g_assert_true(pattern_matches_thread("42", &(ProfileThread){ .tid = 42, .name = "pool-3" }));
	g_assert_false(pattern_matches_thread("4", &(ProfileThread){ .tid = 42, .name = "pool-3" }));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/names/shorten", test_shorten);
	g_test_add_func("/names/collisions", test_collisions);
	g_test_add_func("/names/any-text", test_any_text);
	g_test_add_func("/names/huge", test_huge_names);
	g_test_add_func("/names/patterns", test_patterns);
	return g_test_run();
}
