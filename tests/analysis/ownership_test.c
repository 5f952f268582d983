/* Whose code is whose, and which frames only start it. */
#include "analysis/ownership.h"

#include <string.h>

#include "analysis/selection.h"
#include "tests/helpers/random_profile.h"

#define APP "/opt/app"
#define CONDA "/opt/conda/envs/a"
#define SITE CONDA "/lib/python3.12/site-packages"
#define DEPOT "/home/u/.julia"
#define EVAL "_PyEval_EvalFrameDefault"

static uint32_t add_function(Profile *profile, const char *module, const char *file,
                             const char *name)
{
	return profile_intern_function(
	    profile, &(ProfileFunction){ name, profile_add_module(profile, module, ""),
	                                 profile_intern_file(profile, file), 1 });
}

/* Each case is in a profile that also has some of the user's code, and conda's Python. */
static void test_rules(void)
{
	static const struct {
		const char *module, *beside, *file, *name; /* `beside` is another function there */
		bool has_text, own;
	} cases[] = {
		{ "/usr/bin/app", "main", "src/a.c", "f", .own = true },
		{ "/usr/lib/app/server", "main", "", "server+0x40", .own = true },
		{ "/usr/local/lib/libmy.so", "g", "", "f", .own = true },
		{ "/usr/lib/libmy.so", "g", "/home/u/a.c", "f", .has_text = true, .own = true },
		{ "/usr/lib/libz.so.1", "g", "/build/zlib/a.c", "deflate", .own = false },
		{ "/usr/lib64/libz.so.1", "g", "/usr/src/debug/z/a.c", "deflate", .has_text = true },
		{ "/opt/env/lib/libstdc++.so.6", "g", "", "operator new(unsigned long)", .own = false },
		{ "[vdso]", "g", "", "clock_gettime", .own = false },
		{ APP, "main", "/usr/src/app/build/a.pb.cc", "f", .own = true },
		{ APP, "main", "/usr/bin/../include/x.h", "f", .own = false },
		{ APP, "main", "/usr/included/x.h", "f", .own = true },
		{ APP, "main", "", "memcpy@plt", .own = false },
		{ APP, "main", "", "int* std::find<int*>(int*)", .own = false },
		{ APP, "main", "", "std::string label<int>(int)", .own = true },
		{ APP, "main", "", "core::run()", .own = true },
		{ APP, "std::rt::lang_start", "", "<core::Range as Iterator>::next", .own = false },
		{ APP, "main", "/home/u/.cargo/registry/src/x/lib.rs", "x::f", .own = false },
		{ APP, "runtime.goexit", "net/http/server.go", "net/http.(*conn).serve", .own = false },
		{ APP, "runtime.goexit", "", "aeshashbody", .own = false },
		{ APP, "runtime.goexit", "/go/pkg/mod/a.io/b@v1.2.0/b.go", "a.io/b.F", .own = false },
		{ APP, "runtime.goexit", "shop/cart/a.go", "shop/cart.Add", .own = true },
		{ APP, "runtime.goexit", "", "go.shop.io/cart.Add", .own = true },
		{ APP, "runtime.goexit", "a.io/b@v1.2.0/b.go", "a.io/b.F", .own = false },
		{ APP, "runtime.goexit", "/src/shop/vendor/a.io/b/b.go", "a.io/b.F", .own = false },
		{ APP, "runtime.goexit", "/home/me@v2/shop/a.go", "main.f", .own = true },
		{ APP, "runtime.goexit", "_cgo_gotypes.go", "main._Cfunc_f", .own = false },
		{ APP, "runtime.goexit", "/src/shop/fast.c", "fast", .own = true },

		{ "/home/u/.pyenv/versions/3.12.1/bin/python3.12", "", "/tmp/b/x.c", "f",
		  .has_text = true },
		{ "/home/u/cpython/python", "", "/home/u/cpython/Python/ceval.c", "f", .has_text = true },
		{ "/opt/uv/lib/libpython3.13t.so.1.0", "", "", "f", .own = false },
		{ "/home/u/python3.x-ext/my.so", "", "", "f", .own = true },
		{ APP, EVAL, "Objects/listobject.c", "list_sort", .own = false },
		{ APP, EVAL, "", "PyList_Sort", .own = false },
		{ APP, EVAL, "/src/app/embed.c", "main", .own = true },
		{ APP, "main", "/src/game/Objects/ship.c", "fly", .own = true },
		{ "[python]", "", CONDA "/lib/python3.12/json/encoder.py", "encode", .own = false },
		{ "[python]", "", "/home/u/cpython/Lib/json/encoder.py", "encode", .own = false },
		{ "[python]", "", "<frozen importlib._bootstrap>", "_find_and_load", .own = false },
		{ "[python]", "", "<string>", "__create_fn__.<locals>.__init__", .own = false },
		{ "[python]", "", SITE "/numpy/core/fromnumeric.py", "sort", .has_text = true },
		{ "[python]", "", "/usr/lib/python3/dist-packages/yaml/a.py", "load", .own = false },
		{ "[python]", "", "/home/u/venv/src/edited/edited/a.py", "f", .own = true },
		{ "[python]", "", "/home/u/bin/tool", "<module>", .has_text = true, .own = true },
		{ "[python]", "", "job.py", "f", .own = true },
		{ SITE "/numpy/core/_umath.so", "", "", "add", .own = false },
		{ SITE "/mine.so", "", "/home/u/mine.c", "f", .has_text = true, .own = true },
		{ "/home/u/mine.so", "", CONDA "/include/python3.12/object.h", "Py_INCREF", .own = false },
		{ CONDA "/lib/python3.12/lib-dynload/_json.so", "", "", "f", .own = false },
		{ CONDA "/lib/libopenblas.so.0", "", "", "dgemm", .own = false },
		{ CONDA "2/lib/libmine.so", "", "", "f", .own = true },

		{ "/opt/j/lib/julia/libjulia-internal.so.1.12", "", "/b/src/gc.c", "f", .own = false },
		{ "[julia]/Base", "", "/opt/j/share/julia/base/array.jl", "Base.push!", .own = false },
		{ "[julia]/Main", "", "int.jl", "+", .own = false },
		{ "[julia]/Random", "", "/j/share/julia/stdlib/v1.12/Random/src/a.jl", "f", .own = false },
		{ "[julia]/CSV", "", DEPOT "/packages/CSV/aB3xZ/src/a.jl", "CSV.f", .own = false },
		{ "[julia]/CSV", "", DEPOT "/dev/CSV/src/a.jl", "CSV.f", .own = true },
		{ "[julia]/A", "", "/repo/packages/A/tests/a.jl", "A.f", .own = true },
		{ "[julia]/Main", "", "REPL[3]", "f", .own = true },
		{ DEPOT "/artifacts/0af3/lib/libfftw3.so.3", "", "", "fftw_execute", .own = false },

		{ APP, "D main", "/opt/ldc/import/std/range/package.d", "std.range.iota", .own = false },
		{ APP, "D main", "/home/u/.dub/packages/mir/a.d", "mir.f", .own = false },
		{ APP, "D main", "", "rt.lifetime.f()", .own = false },
		{ APP, "D main", "/src/core/engine.d", "core.engine.f()", .own = true },
		{ "/opt/ldc/lib/libdruntime-ldc-shared.so.100", "", "", "f", .own = false },

		{ "/opt/jdk/lib/server/libjvm.so", "", "", "G1CollectedHeap::collect()", .own = false },
		{ "[jit]", "", "", "int java.util.HashMap.hash(java.lang.Object)", .own = false },
		{ "[jit]", "", "", "java.lang.String shop.Cart.name()", .own = true },
		{ "/home/u/.nvm/v20/bin/node", "", "", "v8::internal::Heap::Scavenge()", .own = false },
		{ "[jit]", "", "node:internal/timers", "listOnTimeout", .own = false },
		{ "[jit]", "", "/srv/node_modules/express/a.js", "handle", .own = false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Profile) profile = profile_new();
		uint32_t id = add_function(profile, cases[i].module, cases[i].file, cases[i].name);
		ProfileFunction function = *profile_function(profile, id);

		profile_intern_function(profile,
		                        &(ProfileFunction){ cases[i].beside, function.module, NO_FILE, 0 });
		add_function(profile, "/home/u/other", "/home/u/other.c", "other");
		add_function(profile, CONDA "/bin/python3.12", "", "main");
		if (cases[i].has_text)
			profile_file(profile, function.file)->text = g_bytes_new("x", 1);
		g_autoptr(Ownership) ownership = ownership_new(profile);
		g_test_message("%s in %s", cases[i].name, cases[i].module);
		g_assert_cmpint(ownership->own[id], ==, cases[i].own);
	}
}

/* So a wait in one is listed under the Python line. They also show where its libraries are. */
static void test_pythons_c_modules_are_its_runtime(void)
{
	g_autoptr(Profile) profile = profile_new();
	uint32_t id = add_function(profile, CONDA "/lib/python3.12/lib-dynload/select.so",
	                           "/build/Modules/selectmodule.c", "select_select_impl");
	uint32_t library = add_function(profile, CONDA "/lib/libffi.so.8", "", "ffi_call");
	g_autoptr(Ownership) ownership = ownership_new(profile);

	g_assert_cmpint(ownership->origins[id], ==, ORIGIN_RUNTIME);
	g_assert_cmpint(ownership->origins[library], ==, ORIGIN_LIBRARY);
}

static void test_installed_application(void)
{
	static const char launcher[] = "sys.argv[0] = re.sub()\nsys.exit(main())\n";
	static const char *const files[] = { CONDA "/bin/my-tool", SITE "/my_tool/cli.py",
		                                 SITE "/numpy/a.py",   CONDA "/lib/python3.12/re.py",
		                                 "<string>",           "/srv/site.py" };
	static const struct {
		const char *command, *own; /* a letter for each of the files that the profile has */
	} cases[] = {
		{ "python " CONDA "/bin/my-tool -v", "-y---" },
		{ "python -m my_tool.cli", "-y---" },
		{ "serve my_tool.web:app", "-y---" },
		{ "renamed", "-yy--" },
		{ "python " CONDA "/bin/my-tool site", "-----y" },
		{ "python -c import numpy", "----y" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(Profile) profile = profile_new();
		uint32_t first = profile->functions->len;
		char found[G_N_ELEMENTS(files) + 1] = { 0 };

		profile_add_process(profile, 1, "python", cases[i].command);
		for (size_t at = 0; cases[i].own[at]; at++)
			add_function(profile, "[python]", files[at], "<module>");
		profile_file(profile, NO_FILE + 1)->text = g_bytes_new(launcher, strlen(launcher));
		g_autoptr(Ownership) ownership = ownership_new(profile);

		for (size_t at = 0; cases[i].own[at]; at++)
			found[at] = ownership->own[first + at] ? 'y' : '-';
		g_assert_cmpstr(found, ==, cases[i].own);
	}
}

/* Folding loses no cost, and changes the total of no function but a start-up one. */
static void test_start_up(void)
{
	uint32_t folded = 0;

	for (uint32_t seed = 0; seed < 100; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(Profile) profile = random_profile_new(rand);
		uint32_t runtime = profile_add_module(profile, "/usr/bin/python3", "");

		for (uint32_t id = FUNCTION_INCOMPLETE + 1; id < profile->functions->len; id++)
			if (pick(rand, 3))
				profile_function(profile, id)->module = runtime;
		g_autoptr(Selection) shown = selection_new(profile, &filter_default);
		g_autoptr(Selection) whole = selection_new(profile, &(Filter){ .native = true });
		g_autofree Tally *found = selection_tally_functions(shown);
		g_autofree Tally *expected = selection_tally_functions(whole);

		g_assert_cmpint(cost_order(shown->total, whole->total), ==, 0);
		for (uint32_t id = 0; id < profile->functions->len; id++) {
			g_assert_cmpint(cost_order(found[id].self, expected[id].self), ==, 0);
			if (cost_order(found[id].total, expected[id].total) == 0)
				continue;
			g_assert_true(shown->ownership->start_up[id] && !shown->ownership->own[id]);
			folded++;
		}
	}
	g_assert_cmpuint(folded, >, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/ownership/rules", test_rules);
	g_test_add_func("/ownership/python-modules", test_pythons_c_modules_are_its_runtime);
	g_test_add_func("/ownership/installed-application", test_installed_application);
	g_test_add_func("/ownership/start-up", test_start_up);
	return g_test_run();
}
