#include "symbols/jit_runtime.h"

#include <fnmatch.h>

struct JitRuntime {
	const char *files;  /* a pattern of fnmatch's extended kind */
	const char *symbol; /* finds it when it is linked into a program of another name; or NULL */
	const char *advice;
	bool is_often_idle; /* being loaded is no sign that it has generated any code */
};

/* If several are loaded, the first is taken: so those that get embedded come before their hosts. */
static const JitRuntime runtimes[] = {
	{ "?(_|lib|_lib)wasmtime?(.so*)", "wasmtime_engine_increment_epoch",
	  .advice = "for names, run wasmtime with --profile=perfmap" },
	{ "libllvmlite.so", NULL, .advice = "for names, run Numba with NUMBA_ENABLE_PROFILING=1" },
	{ "llvmjit.so", NULL, .advice = "for names, set PostgreSQL's jit_profiling_support to on" },
	{ "libjvm.so", NULL,
	  .advice =
	      "for names, start Java with -XX:+PreserveFramePointer, and run jcmd PID Compiler.perfmap "
	      "before the recording ends" },
	{ "libcoreclr.so", "DotNetRuntimeInfo",
	  .advice = "for names, run .NET with DOTNET_PerfMapEnabled=1" },
	{ "@(mono-sgen|libmonosgen*.so*)", NULL, .advice = "for names, run Mono with --jitmap" },
	{ "deno", NULL, .advice = "for names, run Deno with --v8-flags=--perf-basic-prof" },
	{ "@(node|nodejs|libnode.so*)", "_ZN4node5StartEiPPc",
	  .advice = "for names, run node with --perf-basic-prof, or with --perf-prof for lines too" },
	{ "beam?(.*).smp", NULL, .advice = "for names, run Erlang with +JPperf true" },
	{ "?(lib)luajit*", "luaJIT_setmode",
	  .advice = "for names, build LuaJIT with -DLUAJIT_USE_PERFTOOLS" },
	{ "libpypy*.so*", "pypy_main_startup",
	  .advice = "PyPy writes no names for it; its vmprof module can profile such code" },
	{ "libruby*.so*", "ruby_run_node",
	  .advice = "for names, run Ruby 3.3 or later with --yjit-perf" },
	{ "opcache.so", "zend_jit_status",
	  .advice = "for names, run PHP with -d opcache.jit_debug=16" },
	{ "qemu-*", NULL, .advice = "for names, run QEMU 8 or later with -perfmap" },
	{ "libpython3*.so*", "Py_Initialize",
	  .advice = "for names, run Python 3.12 or later with -X perf", .is_often_idle = true },
	{ "libpcre?(2-*).so*", NULL,
	  .advice = "PCRE compiles regular expressions to it, and writes no names; its callers tell "
	            "them apart",
	  .is_often_idle = true },
};

static bool is_part_of(const Module *module, const JitRuntime *runtime)
{
	g_autofree char *name = g_path_get_basename(module->path);

	return fnmatch(runtime->files, name, FNM_EXTMATCH) == 0 ||
	       (runtime->symbol && module->elf && elf_file_exports(module->elf, runtime->symbol));
}

const JitRuntime *jit_runtime_of(const Module *module)
{
	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
		if (is_part_of(module, &runtimes[i]))
			return &runtimes[i];
	return NULL;
}

const char *jit_runtime_advice(const GPtrArray *loaded, const JitRuntime *caller)
{
	const JitRuntime *first = NULL;

	for (guint i = 0; i < loaded->len; i++) {
		const JitRuntime *runtime = loaded->pdata[i];
		if (runtime && !runtime->is_often_idle && (!first || runtime < first))
			first = runtime;
	}
	return caller  ? caller->advice
	       : first ? first->advice
	               : "for names, have what generates it write a perf map or a jitdump file";
}
