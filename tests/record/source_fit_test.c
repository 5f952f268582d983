/* Splitting sources into lines, and telling the compiled text from others. */
#include "record/source/source_fit.h"

#include <string.h>

#include "record/source/source_file.h"

enum { SEED = 1, ROUNDS = 300, LINES = 40 };

#define ANY_OF(random, choices) (choices)[g_rand_int(random) % G_N_ELEMENTS(choices)]

static LineIndex *index_of(const char *text, const char *path)
{
	g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));

	return line_index_new(bytes, path);
}

/* The first `end_count` line ends are the language's. The others stay within a line. */
static void check_split(GRand *random, const char *path, int end_count)
{
	static const char *const ends[] = { "\n", "\r\n", "\r", "\u2028", "\u2029" };
	g_autoptr(GString) text = g_string_new(g_rand_boolean(random) ? "\ufeff" : "");
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

	for (unsigned i = 0; i < LINES; i++) {
		int inner = g_rand_int_range(random, 0, G_N_ELEMENTS(ends));
		/* After a CR, an empty line's LF would belong to it. */
		bool is_empty = g_rand_boolean(random) && !g_str_has_suffix(text->str, "\r");
		char *line = is_empty ? g_strdup("")
		                      : g_strdup_printf("%u%sé", i, inner >= end_count ? ends[inner] : "");

		g_string_append(g_string_append(text, line), ends[g_rand_int_range(random, 0, end_count)]);
		g_ptr_array_add(lines, line);
	}
	g_autoptr(LineIndex) index = index_of(text->str, path);

	g_assert_cmpuint(line_index_count(index), ==, LINES);
	for (uint32_t i = 0; i < LINES; i++) {
		TextLine line = line_index_get(index, i + 1);
		g_autofree char *found = g_strndup(line.start, line.length);
		g_assert_cmpstr(found, ==, lines->pdata[i]);
	}
	g_assert_null(line_index_get(index, LINES + 1).start);
}

static void test_lines_end_as_in_their_language(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (unsigned round = 0; round < ROUNDS; round++) {
		check_split(random, "a.rs", 2);
		check_split(random, "a.f90", 2);
		check_split(random, "a.F90", 3);
		check_split(random, "a.rs/vector", 3);
		check_split(random, "a.mjs", 5);
	}
}

/* Lines of tokens, and the places of some of those. */
static char *random_source(GRand *random, SourceFacts *facts)
{
	static const char *const tokens[] = { "total", "+=", "scan", "(", "next_key", ");", "return" };
	GString *text = g_string_new(NULL);

	for (uint32_t line = 1; line <= LINES; line++) {
		size_t start = text->len;

		g_string_append_printf(text, "%*s", g_rand_int_range(random, 0, 4) * 4, "");
		for (int count = g_rand_int_range(random, 0, 6); count > 0; count--) {
			SourcePlace place = { line, (uint32_t)(text->len - start) + 1 };
			if (g_rand_boolean(random))
				g_array_append_val(facts->places, place);
			g_string_append_printf(text, "%s ", ANY_OF(random, tokens));
		}
		g_string_append_c(text, '\n');
	}
	return g_string_free(text, FALSE);
}

static SourceFit measure(const char *text, const char *path, const SourceFacts *facts)
{
	g_autoptr(LineIndex) lines = index_of(text, path);

	return source_fit_measure(lines, path, facts);
}

static void test_only_the_compiled_text_fits(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (unsigned round = 0; round < ROUNDS; round++) {
		g_autoptr(SourceFacts) facts = source_facts_new();
		g_autoptr(SourceFacts) other_facts = source_facts_new();
		g_autofree char *text = random_source(random, facts);
		g_autofree char *other = random_source(random, other_facts);
		g_autofree char *shifted = g_strconcat("int x;\n", text, NULL);
		SourceFit own = measure(text, "a.c", facts);

		g_assert_true(source_fit_is_close(own) && !source_fit_is_ruled_out(own));
		g_assert_false(source_fit_is_close(measure(shifted, "a.c", facts)));
		g_assert_false(source_fit_is_close(measure(other, "a.c", facts)));
		g_assert_true(source_fit_is_ruled_out(measure(other, "a.c", facts)));
	}
}

static void test_columns_count_only_in_some_languages(void)
{
	g_autoptr(SourceFacts) facts = source_facts_new();

	g_array_append_vals(facts->places, &(SourcePlace){ 1, 3 }, 1);
	g_assert_false(source_fit_is_close(measure("total = 1", "a.c", facts)));
	g_assert_true(source_fit_is_close(measure("total = 1", "a.f90", facts)));
	g_assert_true(source_fit_is_close(measure("total = 1", "a.y", facts)));
	g_assert_true(source_fit_is_close(measure(" }", "a.rs", facts)));
}

static bool fits_at(const char *text, const char *path, uint32_t line, uint32_t column)
{
	g_autoptr(SourceFacts) facts = source_facts_new();

	g_array_append_vals(facts->places, &(SourcePlace){ line, column }, 1);
	return source_fit_is_close(measure(text, path, facts));
}

static void test_places_that_are_off_a_token(void)
{
	g_assert_true(fits_at("~A() = default;", "a.cc", 1, 14));
	g_assert_false(fits_at("~A() = default;", "a.cc", 1, 13));
	g_assert_true(fits_at("#pragma omp for", "a.c", 1, 16));
	g_assert_false(fits_at("return 1;", "a.c", 1, 10));
	g_assert_true(fits_at("x return 1;\n\n\n", "a.l", 2, 2));
	g_assert_false(fits_at("x return 1;\n\n\n", "a.l", 3, 2));
	g_assert_false(fits_at("x return 1;\n\n\n", "a.f90", 2, 2));
}

static void test_fields_of_a_script(void)
{
	static const char text[] = "\nclass A { #size = 1; count; }";
	g_autoptr(SourceFacts) facts = source_facts_new();

	facts->is_script = true;
	g_array_set_size(facts->places, 1);
	for (uint32_t column = 1; column < sizeof text; column++) {
		g_array_index(facts->places, SourcePlace, 0) = (SourcePlace){ 2, column };
		g_assert_cmpint(source_fit_is_close(measure(text, "a.js", facts)), ==,
		                column == 1 || column == 11 || column == 12 || column == 19 ||
		                    column == 22);
	}
}

static void test_md5_in_either_order(void)
{
	g_autoptr(GBytes) text = g_bytes_new_static("abc", 3);

	g_assert_true(source_has_md5(text, "900150983cd24fb0d6963f7d28e17f72"));
	g_assert_true(source_has_md5(text, "727fe1287d3f96d6b04fd23c98500190"));
	g_assert_false(source_has_md5(text, "900150983cd24fb0d6963f7d28e17f73"));
}

static void test_links_of_proc(void)
{
	g_assert_true(source_path_is_relative("/proc/self/cwd/a.c"));
	g_assert_true(source_path_is_relative("/proc/self/task/7/root/proc/7/cwd/../a.c"));
	g_assert_false(source_path_is_relative("/proc/thread-self/root/a.c"));
	g_assert_false(source_path_is_relative("/proc/self/cwdx/a.c"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/sources/line-ends", test_lines_end_as_in_their_language);
	g_test_add_func("/sources/fit", test_only_the_compiled_text_fits);
	g_test_add_func("/sources/columns", test_columns_count_only_in_some_languages);
	g_test_add_func("/sources/md5", test_md5_in_either_order);
	g_test_add_func("/sources/proc", test_links_of_proc);
	g_test_add_func("/sources/off-a-token", test_places_that_are_off_a_token);
	g_test_add_func("/sources/fields", test_fields_of_a_script);
	return g_test_run();
}
