#include "probe/plan/own_heaps.h"

#include <fnmatch.h>
#include <string.h>

#include "lang/d/d.h"
#include "lang/go/go.h"
#include "lang/python/python.h"

#define OPTIONAL .is_optional = true
#define D_GC "core.internal.gc.impl.conservative.gc."
#define D_ALLOCATOR(name) D_GC "Gcx." name "(ulong, ref ulong, uint, const(TypeInfo))"

/* The runtime's own C code inlines the choice of a pool, and calls the `noinline` functions. */
static const HeapFunction julia_1_10[] = {
	{ "ijl_gc_pool_alloc", .role = ROLE_JULIA_POOL },
	{ "jl_gc_pool_alloc_noinline", .role = ROLE_JULIA_POOL },
	{ "ijl_gc_big_alloc", .role = ROLE_JULIA_BIG },
	{ "jl_gc_big_alloc_noinline", .role = ROLE_JULIA_BIG },
	{ "jl_gc_alloc", .role = ROLE_JULIA_OBJECT },
	{ "ijl_gc_new_weakref_th", .role = ROLE_JULIA_WEAK_REFERENCE },
	{ "ijl_gc_managed_malloc", .role = ROLE_JULIA_BUFFER },
	{ "ijl_gc_managed_realloc", .role = ROLE_JULIA_GROW_BUFFER },
	{ "jl_gc_realloc_string", .role = ROLE_JULIA_GROW_STRING },
	{ "ijl_gc_counted_malloc", .role = ROLE_JULIA_MALLOC },
	{ "ijl_gc_counted_realloc_with_old_size", .role = ROLE_JULIA_REALLOC },
	{ "jl_safepoint_end_gc", .role = ROLE_JULIA_COLLECTED },
	{ "ijl_alloc_array_1d", .role = ROLE_JULIA_NEW_ARRAY },
	{ "ijl_alloc_array_2d", .role = ROLE_JULIA_NEW_ARRAY },
	{ "ijl_alloc_array_3d", .role = ROLE_JULIA_NEW_ARRAY },
	{ "_new_array_", .role = ROLE_JULIA_NEW_ARRAY, OPTIONAL },
	{ "array_resize_buffer", .role = ROLE_JULIA_GROW_ARRAY, OPTIONAL },
	{ NULL },
};

static const HeapFunction julia_1_12[] = {
	{ "ijl_gc_small_alloc", .role = ROLE_JULIA_TYPED_POOL },
	{ "ijl_gc_big_alloc", .role = ROLE_JULIA_BIG },
	{ "jl_gc_alloc_", .role = ROLE_JULIA_OBJECT },
	{ "ijl_gc_new_weakref_th", .role = ROLE_JULIA_WEAK_REFERENCE },
	{ "ijl_gc_managed_malloc", .role = ROLE_JULIA_BUFFER },
	{ "ijl_gc_counted_malloc", .role = ROLE_JULIA_MALLOC_USABLE },
	{ "ijl_gc_counted_realloc_with_old_size", .role = ROLE_JULIA_REALLOC_USABLE },
	{ "jl_safepoint_end_gc", .role = ROLE_JULIA_COLLECTED },
	{ "jl_alloc_genericmemory_unchecked", .role = ROLE_JULIA_NEW_MEMORY },
	{ NULL },
};

static const HeapFunction d_collector[] = {
	{ D_ALLOCATOR("smallAlloc"), .role = ROLE_D_BLOCK },
	{ D_ALLOCATOR("bigAlloc"), .role = ROLE_D_BLOCK },
	{ D_GC "ConservativeGC.extendNoSync(void*, ulong, ulong, const(TypeInfo))",
	  .role = ROLE_D_EXTEND, OPTIONAL },
	{ D_GC "ConservativeGC.reallocNoSync(void*, ulong, ref uint, ref ulong, const(TypeInfo))",
	  .role = ROLE_D_REALLOC, OPTIONAL },
	{ NULL },
};

/* The first that fits is taken, but symbols are tried last. */
static const OwnHeap heaps[] = {
	{ "Julia's heap", "libjulia-internal.so.1.10?(.*)", .functions = julia_1_10 },
	{ "Julia's heap", "libjulia-internal.so.1.12?(.*)", .functions = julia_1_12 },
	{ "Julia's heap", "libjulia-internal*", .symbol = "jl_gc_alloc" },
	{ "D's heap", .language = &d_language, .functions = d_collector },
	{ "Go's heap", .language = &go_language },
	{ "free-threaded Python's objects", .symbol = "_Py_DecRefShared" },
	{ "Python's pools of objects up to 512 bytes", .symbol = "PyObject_Malloc",
	  .language = &python_language },
	{ "PyPy's heap", .symbol = "pypy_main_startup" },
	{ "the JVM's heap", "@(libjvm|libj9vm*).so", .symbol = "graal_create_isolate" },
	{ "V8's heap", "@(deno|node|nodejs|libnode.so*)", .symbol = "_ZN2v87Isolate10GetCurrentEv" },
	{ "JavaScriptCore's heap", "bun", .symbol = "JSGlobalContextCreate" },
	{ ".NET's heap", "libcoreclr.so", .symbol = "DotNetRuntimeInfo" },
	{ ".NET's heap", .symbol = "DotNetRuntimeDebugHeader" },
	{ "Mono's heap", .symbol = "mono_gc_collect" },
	{ "Erlang's heaps", .files = "beam?(.*).smp" },
	{ "LuaJIT's heap", "?(lib)luajit*", .symbol = "luaJIT_setmode" },
	{ "Ruby's heap", .symbol = "ruby_run_node" },
	{ "PHP's heap", .symbol = "_emalloc" },
	{ "R's pools of small objects", .symbol = "Rf_allocVector" },
	{ "OCaml's heap", .symbol = "caml_alloc" },
	{ "Haskell's heap", "libHSrts*", .symbol = "hs_init" },
	{ "SBCL's heap", .files = "sbcl" },
	{ "the Boehm collector's heap", .symbol = "GC_malloc" },
};

static bool find_exporter(void *found, const char *name, const Elf64_Sym *symbol)
{
	for (const OwnHeap *heap = heaps; heap < heaps + G_N_ELEMENTS(heaps); heap++) {
		if (symbol->st_shndx != SHN_UNDEF && heap->symbol && strcmp(name, heap->symbol) == 0) {
			*(const OwnHeap **)found = heap;
			return true;
		}
	}
	return false;
}

const OwnHeap *own_heap_of(Module *module)
{
	g_autofree char *name = g_path_get_basename(module->path);
	const OwnHeap *found = NULL;

	for (const OwnHeap *heap = heaps; heap < heaps + G_N_ELEMENTS(heaps); heap++)
		if ((heap->files && fnmatch(heap->files, name, FNM_EXTMATCH) == 0) ||
		    (heap->language && heap->language->is_in(module)))
			return heap;
	elf_file_search_symbols(module->elf, ".dynsym", find_exporter, &found);
	return found;
}

/* A clone, such as f.isra.0, may take other arguments. */
static bool is_named(const ListedFunction *function, const char *name)
{
	return function->kind == LISTED_WHOLE && !*function->suffix &&
	       strcmp(function->name, name) == 0;
}

bool own_heap_can_be_counted(const OwnHeap *heap, const FunctionList *list)
{
	for (const HeapFunction *wanted = heap->functions; wanted && wanted->name; wanted++) {
		bool is_settled = wanted->is_optional;

		for (uint32_t i = 0; !is_settled && i < list->functions->len; i++)
			is_settled = is_named(&g_array_index(list->functions, ListedFunction, i), wanted->name);
		if (!is_settled)
			return false;
	}
	return heap->functions;
}

Role own_heap_role(const OwnHeap *heap, const ListedFunction *function)
{
	const HeapFunction *known = heap->functions;

	while (known->name && !is_named(function, known->name))
		known++;
	return known->role;
}
