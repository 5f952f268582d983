#include "analysis/origin_rules.h"

#include <stdio.h>
#include <string.h>

#define GLOBS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define NO_SOURCE GLOBS("")

/* Functions that give away a runtime that is linked into a program. */
#define IN_GO GLOBS("runtime.goexit*", "runtime.main*", "runtime.mstart*", "runtime.mcall*")
#define IN_D GLOBS("D main", "_d_run_main*")
#define IN_RUST GLOBS("std::rt::*", "std::sys::*")
#define IN_CPYTHON GLOBS("_PyEval_EvalFrame*")

#define TEST(function)                                                                             \
	static bool function(const Profile *profile G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,     \
	                     const ProfileFile *file G_GNUC_UNUSED)

/* `list` has a space before and after each word. */
static bool is_listed(const char *list, const char *word, size_t length)
{
	g_autofree char *spaced = g_strdup_printf(" %.*s ", (int)length, word);

	return strstr(list, spaced);
}

/* The sources of an installed library are not where they were compiled, unless the user built it.
 */
TEST(was_built_elsewhere)
{
	return !file->text || *file->path != '/' || g_str_has_prefix(file->path, "/usr/src/debug/");
}

/* By name, since Go's library may be installed anywhere, and -trimpath hides where. */
TEST(is_go_library)
{
	static const char packages[] =
	    " archive bufio bytes cmp compress container context crypto database debug embed encoding"
	    " errors expvar flag fmt go hash html image index internal io iter log maps math mime net"
	    " os path plugin reflect regexp runtime slices sort strconv strings structs sync syscall"
	    " testing text time type unicode unique unsafe vendor weak ";
	size_t length = strcspn(name, "./:");

	/* The assembly code of Go's runtime has names without a package. */
	if (!name[length])
		return !*file->path || g_str_has_suffix(file->path, ".s");
	/* In "go.uber.org/zap.New" the first word is part of a host's name. */
	if (name[length] == '.' && name[strcspn(name, "/[(")] == '/')
		return false;
	return is_listed(packages, name, length);
}

/* A depot can be anywhere. It has each version of a package in packages/NAME/SLUG. */
TEST(is_in_julia_depot)
{
	const char *package = g_strrstr(file->path, "/packages/");
	char slug[8], folder[8];

	return package && sscanf(package, "/packages/%*[^/]/%7[^/]/%7[^/]", slug, folder) == 2 &&
	       strlen(slug) == 5 && is_listed(" src ext lib deps ", folder, strlen(folder));
}

/* Julia knows the files of Base by their paths within it, and any other by an absolute one. */
TEST(has_relative_path)
{
	return *file->path != '/';
}

/* The few lines that an installer writes to call a package. They tidy the program's name. */
TEST(is_python_launcher)
{
	static const char sign[] = "sys.argv[0] = ";
	size_t size = 0;
	const char *text = file->text ? g_bytes_get_data(file->text, &size) : NULL;

	return text ? size < 1024 && memmem(text, size, sign, strlen(sign))
	            : !g_str_has_suffix(file->path, ".py");
}

/* Python gives one file name to the program of -c and to what dataclasses and the like generate. */
TEST(is_generated_python)
{
	for (uint32_t id = 0; !strstr(name, "__") && id < profile->processes->len; id++)
		if (strstr(profile_process(profile, id)->command, " -c "))
			return false;
	return true;
}

/* The return type and the parameters of the user's methods are often the JDK's classes too. */
TEST(is_jdk_method)
{
	const char *space = memrchr(name, ' ', strcspn(name, "("));
	const char *method = space ? space + 1 : name + (*name == 'L');

	return is_listed(" java javax jdk sun ", method, strcspn(method, "./"));
}

const OriginRule origin_rules[] = {
	/* The system. */
	{ ORIGIN_SYSTEM,
	  .modules = GLOBS("[vdso]*", "[vsyscall]*", "[probe]*", "[kernel]", "libc.so*", "libc-2.*.so*",
	                   "libm.so*", "libpthread.so*", "ld-linux*.so*", "ld-musl*.so*",
	                   "libstdc++.so*", "libc++.so*", "libc++abi.so*", "libgcc_s.so*") },
	{ ORIGIN_SYSTEM, .files = NO_SOURCE, .names = GLOBS("_start") },
	{ ORIGIN_LIBRARY,
	  .modules = GLOBS("libgomp.so*", "libomp.so*", "libgfortran.so*", "libstd-*.so*") },
	{ ORIGIN_LIBRARY, .names = GLOBS("*@plt") },
	{ ORIGIN_LIBRARY, .modules = GLOBS("[gc]") },

	/* Python. Its packages lie inside its library's directory, so they come first. */
	{ ORIGIN_RUNTIME, .modules = GLOBS("python", "python2", "python3", "python2.*", "python3.*",
	                                   "libpython*.so*") },
	/* Other builds compile these modules into the interpreter. */
	{ ORIGIN_RUNTIME,
	  .modules = GLOBS("*/lib-dynload/*", "*/cpython*/build/lib.*", "*/Python-3.*/build/lib.*") },
	{ ORIGIN_RUNTIME, .beside = IN_CPYTHON,
	  .files = GLOBS("*Python/*", "*Objects/*", "*Modules/*", "*Parser/*", "*Include/*") },
	{ ORIGIN_RUNTIME, .beside = IN_CPYTHON, .files = NO_SOURCE, .names = GLOBS("Py*", "_Py*") },
	{ ORIGIN_PACKAGE, .modules = GLOBS("*/site-packages/*", "*/dist-packages/*"),
	  .test = was_built_elsewhere },
	{ ORIGIN_PACKAGE, .files = GLOBS("*/site-packages/*", "*/dist-packages/*") },
	{ ORIGIN_RUNTIME,
	  .files = GLOBS("<frozen *", "*/python3.*/runpy.py", "*/python3.*/threading.py") },
	{ ORIGIN_RUNTIME, .files = GLOBS("*/bin/*"), .names = GLOBS("<module>"),
	  .test = is_python_launcher },
	{ ORIGIN_LIBRARY,
	  .files = GLOBS("<string>", "<attrs *", "<decorator-gen*", "<__array_function*"),
	  .test = is_generated_python },
	{ ORIGIN_LIBRARY,
	  .files = GLOBS("*/lib/python3.*/*.py", "*/lib64/python3.*/*.py", "*/python3*.zip/*",
	                 "*/include/python3.*/*", "*/cpython*/Lib/*", "*/cpython*/Include/*",
	                 "*/Python-3.*/Lib/*", "*/Python-3.*/Include/*") },
	{ ORIGIN_PACKAGE, .files = GLOBS("/usr/lib/*.py") },

	/* Julia. */
	{ ORIGIN_RUNTIME, .modules = GLOBS("julia", "julia-debug", "libjulia*.so*") },
	{ ORIGIN_RUNTIME, .modules = GLOBS("[julia]*"), .files = NO_SOURCE },
	{ ORIGIN_PACKAGE, .files = GLOBS("*/packages/*.jl"), .test = is_in_julia_depot },
	{ ORIGIN_LIBRARY, .files = GLOBS("*/julia/stdlib/*", "*/stdlib/v1.*.jl") },
	{ ORIGIN_RUNTIME, .files = GLOBS("*/share/julia/base/*", "*/share/julia/Compiler/*") },
	{ ORIGIN_RUNTIME, .files = GLOBS("*.jl"), .test = has_relative_path },
	{ ORIGIN_RUNTIME, .modules = GLOBS("*/lib/julia/sys*.so*") },
	{ ORIGIN_LIBRARY, .modules = GLOBS("*/lib/julia/*", "*/artifacts/*/lib/*.so*"),
	  .test = was_built_elsewhere },
	{ ORIGIN_LIBRARY, .modules = GLOBS("*/compiled/v1.*"), .files = NO_SOURCE },

	/* Go. The directory of a fetched module ends in its version, also under -trimpath. The
	 * package sync counts as the runtime, so that a wait is listed under its caller. */
	{ ORIGIN_RUNTIME, .beside = IN_GO,
	  .names = GLOBS("runtime.*", "internal/*", "sync.*", "*.runtime_*"), .test = is_go_library },
	{ ORIGIN_LIBRARY, .beside = IN_GO, .test = is_go_library },
	{ ORIGIN_RUNTIME, .files = GLOBS("*runtime/cgo/*", "gcc_*.c"), .beside = IN_GO },
	{ ORIGIN_LIBRARY,
	  .files = GLOBS("/usr/share/go*", "/usr/local/go/*", "*<autogenerated>*", "_cgo_gotypes.go",
	                 "_cgo_export.c", "cgo-gcc-prolog", "_testmain.go") },
	{ ORIGIN_PACKAGE, .files = GLOBS("*@v*.*.*/*.go", "*@v*.*.*/*.s", "*/pkg/mod/*@v*",
	                                 "*/vendor/*.go", "vendor/*.go") },

	/* D, from gdc, ldc or dmd. */
	{ ORIGIN_RUNTIME, .modules = GLOBS("libgphobos.so*", "libgdruntime.so*", "libphobos2*.so*",
	                                   "libdruntime*.so*") },
	{ ORIGIN_RUNTIME, .files = GLOBS("*/druntime/*", "*/libdruntime/*", "*/core/internal/*.d",
	                                 "*/core/thread/*.d") },
	{ ORIGIN_RUNTIME, .beside = IN_D, .files = NO_SOURCE,
	  .short_names = GLOBS("core.*", "rt.*", "gc.*", "gcc.*", "object.*", "_d_*", "gc_*") },
	{ ORIGIN_LIBRARY, .beside = IN_D, .files = NO_SOURCE, .short_names = GLOBS("std.*") },
	{ ORIGIN_LIBRARY,
	  .files = GLOBS("*/include/d/*.d", "*/phobos/*.d", "*/libphobos/*", "*/import/std/*.d",
	                 "*/import/core/*.d", "*/import/object.d", "*/.dub/packages/*") },

	/* The JVM and Node. */
	{ ORIGIN_RUNTIME, .modules = GLOBS("*/bin/java", "libjvm.so*", "libjli.so*", "libjava.so*",
	                                   "*/bin/node", "*/bin/nodejs", "libnode.so*") },
	{ ORIGIN_RUNTIME, .files = GLOBS("node:*") },
	{ ORIGIN_RUNTIME, .modules = GLOBS("[jit]"),
	  .names = GLOBS("Interpreter", "StubRoutines*", "call_stub", "I2C/C2I *", "*table chunks",
	                 "*table stub", "Builtin:*", "BytecodeHandler:*", "Stub:*") },
	{ ORIGIN_LIBRARY, .modules = GLOBS("[jit]"), .test = is_jdk_method },
	{ ORIGIN_PACKAGE, .files = GLOBS("*/node_modules/*") },

	/* C, C++ and Rust. */
	{ ORIGIN_LIBRARY,
	  .modules =
	      GLOBS("/lib/*.so*", "/lib32/*.so*", "/lib64/*.so*", "/usr/lib/*.so*", "/usr/lib32/*.so*",
	            "/usr/lib64/*.so*", "/nix/store/*.so*", (RUNTIME_PREFIX "/lib/*.so*")),
	  .test = was_built_elsewhere },
	{ ORIGIN_LIBRARY,
	  .files = GLOBS("/usr/include/*", "/usr/lib/*", "/usr/lib32/*", "/usr/lib64/*",
	                 "/usr/local/include/*", "/nix/store/*", "*/include/c++/*", "*/lib/gcc/*",
	                 "*/lib/clang/*", "*sysroot/usr/include/*", "*<built-in>*", "*/.conan/*",
	                 "*/.conan2/*", "*/vcpkg_installed/*") },
	{ ORIGIN_LIBRARY,
	  .files = GLOBS("/usr/share/cargo/*", "/usr/src/rustc-*", "/rustc/*", "/rust/deps/*",
	                 "*/lib/rustlib/*", "*cargo/registry/*", "*cargo/git/*") },
	{ ORIGIN_SYSTEM, .files = NO_SOURCE, .short_names = GLOBS("__libc_*") },
	{ ORIGIN_LIBRARY, .files = NO_SOURCE,
	  .short_names = GLOBS("std::*", "__gnu_cxx::*", "__cxxabiv1::*") },
	{ ORIGIN_LIBRARY, .beside = IN_RUST, .files = NO_SOURCE,
	  .short_names = GLOBS("core::*", "alloc::*", "hashbrown::*", "__rust*") },
};

const size_t origin_rule_count = G_N_ELEMENTS(origin_rules);

G_STATIC_ASSERT(G_N_ELEMENTS(origin_rules) <= ORIGIN_RULES_MOST);
