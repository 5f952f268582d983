/* The search for copies of a Rust function. */
#include "text/rust_source.h"

#include <string.h>

static char *copies_of(const char *source, uint32_t line)
{
	g_autoptr(GBytes) text = g_bytes_new(source, strlen(source));
	g_autoptr(GPtrArray) names = rust_source_copies(text, line, "s::");

	g_ptr_array_add(names, NULL);
	return g_strjoinv(" ", (char **)names->pdata);
}

static void test_copies(void)
{
	static const char source[] =
	    "fn a(n: u8) { if n > 0 { go(n) } }\n"
	    "pub fn b(n: u8) { // the same\n if n>0 { go(n) }\n}\n"
	    "fn other_end(n: u8) { if n > 0 { go(n) } stop() }\n"
	    "fn other_type(n: i8) { if n > 0 { go(n) } }\n"
	    "fn unused(n: u8) { if n > 0 { go(n) } }\n"
	    "mod m { fn a(n: u8) { if n > 0 { go(n) } } }\n"
	    "fn main() { a(1); b(1); other_end(1); other_type(1); unused_not() }";
	static const char *const expected[] = { "", "s::b",        "s::a a", "", "", "",
		                                    "", "s::a s::b a", "b",      "", "" };

	for (uint32_t line = 0; line < G_N_ELEMENTS(expected); line++) {
		g_autofree char *found = copies_of(source, line);
		g_assert_cmpstr(found, ==, expected[line]);
	}
}

static void test_renamed_variables(void)
{
	g_autofree char *found =
	    copies_of("fn a(n: u8) { let mut x = 1; for i in 0..n { x += a(i) } }\n"
	              "fn same(m: u8) { let mut y = 1; for j in 0..m { y += same(j) } }\n"
	              "fn mixed(m: u8) { let mut y = 1; for j in 0..m { y += mixed(m) } }\n"
	              "fn calls(n: u8) { let mut x = 1; for i in 0..n { x += go(i) } }\n"
	              "fn main() { calls(1) }",
	              1);

	g_assert_cmpstr(found, ==, "s::same");
}

/* Two functions with random bodies are copies exactly if those are equal. */
static void test_random_bodies(void)
{
	static const char *const statements[] = { "x;", "y;", "{ x; }", "{ { y; } }" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 2000; round++) {
		g_autoptr(GString) source = g_string_new(NULL);
		uint32_t bodies[2] = { 0, 0 };

		for (int function = 0; function < 2; function++) {
			g_string_append_printf(source, "fn f%d() {", function);
			for (int left = g_rand_int_range(random, 0, 3); left > 0; left--) {
				int pick = g_rand_int_range(random, 0, G_N_ELEMENTS(statements));
				bodies[function] = bodies[function] * 8 + (uint32_t)pick + 1;
				g_string_append_printf(source, "%*s%s", left + function, "", statements[pick]);
			}
			g_string_append(source, "}\n");
		}
		g_autofree char *found = copies_of(g_string_append(source, "f1()")->str, 1);
		g_assert_cmpstr(found, ==, bodies[0] == bodies[1] ? "s::f1" : "");
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/rust-source/copies", test_copies);
	g_test_add_func("/rust-source/renamed-variables", test_renamed_variables);
	g_test_add_func("/rust-source/random-bodies", test_random_bodies);
	return g_test_run();
}
