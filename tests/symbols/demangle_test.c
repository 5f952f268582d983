/* Symbols that libiberty does not demangle by itself. */
#include "symbols/base/cxx_rewrite.h"
#include "symbols/base/demangle.h"
#include "symbols/base/demangle_jvm.h"
#include "symbols/base/libiberty.h"
#include "symbols/elf/elf_tables.h"

enum { SEED = 1 };

static const char *const cases[][2] = {
	/* Coroutines: gcc 12, gcc 16, clang, and clang 19. */
	{ "_ZN3app3tplEPZNS_3tplIiEE3JobT_E27_ZN3app3tplIiEE3JobT_.Frame.actor.cold",
	  "Job app::tpl<int>(int) [coroutine body]" },
	{ "_Z2f1P12_Z2f1i.Frame.destroy", "f1(int) [coroutine destroy]" },
	{ "_ZN3app5parseEPNS_21_ZN3app5parseEi.FrameE.actor", "app::parse(int) [coroutine body]" },
	{ "_ZL1fi.__uniq.12.resume.llvm.3", "f(int) [coroutine resume]" },
	{ "_Z1fi.cleanup", "f(int) [coroutine destroy]" },
	{ "_Z1fi.__await_suspend_wrapper__await.2", "f(int) [coroutine suspend]" },
	{ "_Z1fi.resumed", "f(int) [clone .resumed]" },
	/* C++20: constraints, of which later substitutions count the types. */
	{ "_Z5twiceIiQ8integralIT_EES0_S0_", "int twice<int>(int)" },
	{ "_Z1fITk4sameI1AE1BEvS1_S2_", "void f<B>(A, B)" },
	{ "_ZN1AIiE1fEvQrqXcl1gfp_ENR1CITL0__EE", "A<int>::f()" },
	{ "_Z1fITnN1AIiE4typeELi3EEvS1_", "void f<3>(A<int>)" },
	{ "_ZN1AIiEFeqERKS0_S2_Q1CIT_E", "A<int>::operator==(A<int> const&, A<int> const&)" },
	{ "_Z1fIiQsr3stdE1CIT_EEvS0_", "void f<int>({type})" },
	/* D: the thunks of gdc and ldc, `return scope`, and a function's type by reference. */
	{ "_DTi16_D5store5Cache4scanMFiZi", "non-virtual thunk to store.Cache.scan(int)" },
	{ "_DThn16_5store5Cache4scanMFiZi", "non-virtual thunk to store.Cache.scan(int)" },
	{ "_DTi16", NULL },
	{ "_D5store4nextFNkMPiZQd", "store.next(scope return int*)" },
	{ "_D5store5NkMapFNkMPiZQd", NULL },
	{ "_D5store3runFDFZvZ4wrapMQk", "store.run(void() delegate).wrap" },
};

static void test_known_answers(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = symbol_demangle(cases[i][0]);
		g_assert_cmpstr(name, ==, cases[i][1]);
	}
}

static void add_random_type(GRand *random, int depth, GString *symbol, GString *name)
{
	int number = g_rand_int_range(random, 100, 1000);

	g_string_append_printf(symbol, "4T%d", number);
	g_string_append_printf(name, "T%d", number);
	if (depth == 0)
		return;
	g_string_append_c(symbol, 'I');
	g_string_append_c(name, '<');
	for (int count = g_rand_int_range(random, 1, 4); count > 0; count--) {
		add_random_type(random, depth - 1, symbol, name);
		g_string_append(name, ", ");
	}
	g_string_append(symbol, "iE");
	g_string_append(name, "int>");
}

static void test_long_symbols(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	size_t longest = 0;

	for (int round = 0; round < 120; round++) {
		g_autoptr(GString) symbol = g_string_new("_Z1f");
		g_autoptr(GString) wanted = g_string_new("f(");
		add_random_type(random, round % 12, symbol, wanted);
		g_autofree char *name = symbol_demangle(symbol->str);
		g_assert_cmpstr(name, ==, g_string_append_c(wanted, ')')->str);
		longest = MAX(longest, symbol->len);
	}
	g_assert_cmpuint(longest, >, 30000);
}

/* Each parameter is a pair of the one before. */
static char *demangle_doubling(char innermost)
{
	g_autoptr(GString) symbol = g_string_new(NULL);

	g_string_printf(symbol, "_Z1f1PI%ciE", innermost);
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWX"; *digit; digit++)
		g_string_append_printf(symbol, "S_IS%c_S%c_E", *digit, *digit);
	return symbol_demangle(symbol->str);
}

static void test_huge_names_are_abridged_and_stay_distinct(void)
{
	g_autofree char *one = demangle_doubling('i'), *other = demangle_doubling('l');

	g_assert_true(g_str_has_prefix(one, "f(P<int, int>, P<P<int, int>, P<int, int> >, "));
	g_assert_cmpuint(strlen(one), <, 1 << 20);
	g_assert_cmpstr(strrchr(one, '{'), !=, strrchr(other, '{'));
}

static void test_deep_nesting_is_refused(void)
{
	for (const char *const *unit = (const char *const[]){ "P", "1AI", "Z", "DTng", NULL }; *unit;
	     unit++) {
		g_autoptr(GString) symbol = g_string_new("_Z1f");
		while (symbol->len < 200000)
			g_string_append(symbol, *unit);
		g_assert_null(symbol_demangle(symbol->str));
	}
}

static void test_rewriting_keeps_the_name(void)
{
	g_autoptr(ElfFile) file = elf_file_open("/lib/x86_64-linux-gnu/libstdc++.so.6");
	g_auto(ElfSymbols) symbols = elf_symbols_dynamic(file);
	unsigned compared = 0;

	while (elf_symbols_next(&symbols)) {
		g_autofree char *rewritten = cxx_rewrite(symbols.name);
		if (!rewritten)
			continue;
		g_autofree char *wanted = cplus_demangle_v3(symbols.name, DMGL_PARAMS | DMGL_ANSI);
		g_autofree char *found = cplus_demangle_v3(rewritten, DMGL_PARAMS | DMGL_ANSI);
		if (wanted)
			g_assert_cmpstr(found, ==, wanted);
		compared++;
	}
	g_assert_cmpuint(compared, >, 4000);
}

static void test_java_methods(void)
{
	static const char whole[] = "La/b/C$D;<init>(I[[JLjava/lang/String;)[La/E;";
	g_autofree char *name = demangle_jvm(whole), *plain = demangle_jvm("LA;f()V");

	g_assert_cmpstr(name, ==, "a.E[] a.b.C$D.<init>(int, long[][], java.lang.String)");
	g_assert_cmpstr(plain, ==, "void A.f()");
	g_assert_null(demangle_jvm("LA;f()VV"));
	g_assert_null(demangle_jvm("LazyCompile:*f(x) a.js:1"));
	for (size_t length = 0; length < strlen(whole); length++) {
		g_autofree char *start = g_strndup(whole, length);
		g_assert_null(demangle_jvm(start));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/demangle/known", test_known_answers);
	g_test_add_func("/demangle/long", test_long_symbols);
	g_test_add_func("/demangle/huge", test_huge_names_are_abridged_and_stay_distinct);
	g_test_add_func("/demangle/deep", test_deep_nesting_is_refused);
	g_test_add_func("/demangle/rewriting", test_rewriting_keeps_the_name);
	g_test_add_func("/demangle/java", test_java_methods);
	return g_test_run();
}
