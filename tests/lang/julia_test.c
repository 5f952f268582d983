/* Julia's names and files, and its registry as this process imitates it. */
#include <unistd.h>

#include "lang/julia/catalog.h"
#include "lang/julia/names.h"
#include "lang/julia/registry.h"
#include "lang/julia/statements.h"

enum { FUNCTIONS = 2000, BLOCKS = 16, BLOCK_BYTES = 1 << 20, SIZE_MOST = 200 };

typedef struct Node {
	uint64_t colour, parent;
	struct Node *higher, *lower;
	uint64_t start, size, instance;
} Node;

typedef struct {
	uint64_t objects[6], compare, colour;
	Node *root;
	uint64_t ends[2], count;
} Registry;

static void insert(Registry *registry, Node *node)
{
	Node **link = &registry->root;

	while (*link)
		link = node->start < (*link)->start ? &(*link)->lower : &(*link)->higher;
	*link = node;
	registry->count++;
}

/* The tree is not balanced, so its keys come at random. */
static void test_each_function_is_found_and_reported_once(void)
{
	g_autofree Node *nodes = g_new0(Node, FUNCTIONS);
	Registry registry = { 0 }, *pointer = &registry;
	JuliaHeap heap = { getpid(), JULIA_1_12, .registry = (uintptr_t)&pointer };
	JuliaCursor cursor = { 0 };
	JuliaFunction found;

	for (uint64_t i = 0, reported = 0; i < FUNCTIONS; i++) {
		nodes[i].start = (uint64_t)g_test_rand_int_range(1, BLOCKS * BLOCK_BYTES) << 20 | i << 8;
		nodes[i].size = (uint64_t)g_test_rand_int_range(1, SIZE_MOST);
		nodes[i].instance = i;
		insert(&registry, &nodes[i]);
		if (g_test_rand_int_range(0, 50) > 0)
			continue;
		g_autoptr(GArray) news = julia_registry_news(&heap, &cursor);

		g_assert_cmpuint(news->len, ==, i + 1 - reported);
		for (guint k = 0; k < news->len; k++)
			g_assert_cmpuint(g_array_index(news, JuliaFunction, k).instance, >=, reported);
		reported = i + 1;
	}
	for (uint64_t i = 0; i < FUNCTIONS; i++) {
		g_assert_true(julia_registry_find(&heap, nodes[i].start + nodes[i].size - 1, &found));
		g_assert_cmpuint(found.instance, ==, i);
		g_assert_false(julia_registry_find(&heap, nodes[i].start + nodes[i].size, &found));
	}
	julia_cursor_clear(&cursor);
}

static void test_shown_names(void)
{
	static const struct {
		const char *name, *module, *shown;
		bool is_body;
	} cases[] = {
		{ "step!", "Main", "step!", false },
		{ "+", "Base", "Base.+", false },
		{ "@time", "Base", "Base.@time", false },
		{ "f1", NULL, "f1", false },
		{ "#solve#12", "A.B", "A.B.solve", true },
		{ "#3", "Main", "{closure}", false },
		{ "#3#4", "A", "A.{closure}", false },
		{ "#solve##0", "A", "A.solve.{closure}", false },
		{ "#4#threadsfor_fun#1", "Main", "threadsfor_fun", true },
		{ "#4#threadsfor_fun", "Main", "threadsfor_fun", false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_assert_cmpstr(julia_shown_name(cases[i].name, cases[i].module), ==, cases[i].shown);
		g_assert_cmpint(julia_is_keyword_body(cases[i].name), ==, cases[i].is_body);
	}
}

static JuliaCatalog *catalog_new(void)
{
	static char path[] = "/nowhere/lib/julia/libjulia-codegen.so.1.12";
	static const Module library = { .path = path, .root_fd = -1 };

	return julia_catalog_new(&library);
}

static void test_files(void)
{
	static const char *const cases[][3] = {
		{ "./array.jl", "/nowhere/share/julia/base/array.jl", "Base" },
		{ "boot.jl", "/nowhere/share/julia/base/boot.jl", "Core" },
		{ "./../usr/share/julia/Compiler/src/a.jl", "/nowhere/share/julia/Compiler/src/a.jl",
		  "Compiler" },
		{ "/build/usr/share/julia/stdlib/v1.12/Dates/src/io.jl",
		  "/nowhere/share/julia/stdlib/v1.12/Dates/src/io.jl", "Dates" },
		{ "/u/.julia/packages/JSON/93Ea8/src/a/b.jl", "/u/.julia/packages/JSON/93Ea8/src/a/b.jl",
		  "JSON" },
		{ "/u/packages/mine/a.jl", "/u/packages/mine/a.jl", NULL },
		{ "./REPL[3]", "REPL[3]", NULL },
	};
	JuliaCatalog *catalog = catalog_new();

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_assert_cmpstr(julia_catalog_file(catalog, cases[i][0]).path, ==, cases[i][1]);
		g_assert_cmpstr(julia_catalog_file(catalog, cases[i][0]).module, ==, cases[i][2]);
	}
	julia_catalog_unref(catalog);
}

static void test_inlined_method_is_found_by_its_line(void)
{
	const char *name = julia_intern("f"), *file = julia_intern("/a.jl");
	const JuliaMethod methods[] = { { name, "B", file, .line = 20 },
		                            { name, "A", file, .line = 10 },
		                            { name, "C", file, .line = 30 },
		                            { name, "D", file, .line = 30 } };
	JuliaCatalog *catalog = catalog_new();

	for (size_t i = 0; i < 2 * G_N_ELEMENTS(methods); i++)
		julia_catalog_add(catalog, &methods[i / 2]);
	for (uint32_t line = 1; line < 40; line++) {
		JuliaMethod found = { 0 };

		julia_catalog_find(catalog, name, file, line, &found);
		g_assert_cmpstr(found.module, ==, line / 10 == 1 ? "A" : line / 10 == 2 ? "B" : NULL);
	}
	julia_catalog_unref(catalog);
}

static void test_macro_call_ends_with_its_indentation(void)
{
	static const char text[] = "f(x) = @m x\nThreads.@threads for i in 1:2\n  f(i)\nend\nf(1)\n";
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp(NULL, &path, NULL);
	JuliaCatalog *catalog = catalog_new();

	g_assert_cmpint(write(fd, text, sizeof text - 1), ==, sizeof text - 1);
	close(fd);
	for (uint32_t line = 1; line < 300; line++) {
		g_assert_false(julia_catalog_is_outside_macro_call(catalog, path, 1, line));
		g_assert_cmpint(julia_catalog_is_outside_macro_call(catalog, path, 2, line), ==,
		                line < 2 || line > 4);
		g_assert_cmpint(julia_catalog_is_outside_macro_call(catalog, "none", 1, line), ==,
		                line > 101);
	}
	unlink(path);
	julia_catalog_unref(catalog);
}

/* Readings come at even times. */
static void test_statement_is_known_between_equal_readings(void)
{
	enum { READINGS = 60 };
	uint64_t file = 1;
	int32_t line = 1, lines[READINGS];
	JuliaStatements *statements = julia_statements_new((uintptr_t)&file, (uintptr_t)&line);

	for (int64_t i = 0; i < READINGS; i++) {
		lines[i] = line += g_test_rand_bit();
		g_assert_cmpint(julia_statements_read(statements, getpid(), 2 * i + 2).line, ==, line);
	}
	for (int64_t i = 0; i < READINGS; i++) {
		g_assert_cmpint(julia_statements_at(statements, 2 * i + 1, false).line, ==,
		                i > 0 && lines[i - 1] == lines[i] ? lines[i] : 0);
		g_assert_cmpint(julia_statements_at(statements, 2 * i + 1, true).line, ==,
		                i > 0 ? lines[i] : 0);
	}
	julia_statements_free(statements);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/julia/registry", test_each_function_is_found_and_reported_once);
	g_test_add_func("/julia/shown_names", test_shown_names);
	g_test_add_func("/julia/files", test_files);
	g_test_add_func("/julia/inlined", test_inlined_method_is_found_by_its_line);
	g_test_add_func("/julia/macro_call", test_macro_call_ends_with_its_indentation);
	g_test_add_func("/julia/statements", test_statement_is_known_between_equal_readings);
	return g_test_run();
}
