/* The harness for Julia's debug registry and heap. */
#include <sys/mman.h>
#include <unistd.h>

#include "harnesses.h"
#include "lang/julia/code.h"
#include "lang/julia/inlined.h"
#include "lang/julia/interpreter.h"
#include "lang/julia/registry.h"

/* Fixed, since what lies there has pointers to itself. */
enum { MEMORY_ADDRESS = 0x10000000, MEMORY_BYTES = 16 << 10, FUNCTIONS_MOST = 4 };

/* The start of the memory. */
typedef struct {
	uint64_t version, registry, image_bias;
	JuliaStackPiece stack;
} Header;

static void name_function(JuliaHeap *heap, JuliaCatalog *catalog, const JuliaFunction *function)
{
	JuliaInlined *inlined = julia_inlined_new(heap);
	g_autoptr(ElfFile) object = julia_registry_object(heap, function->start);
	JuliaMethod method = { 0 }, found;

	if (object)
		g_array_unref(julia_list_symbols(object));
	bool is_read = julia_read_method(heap, function->instance, &method);

	for (int i = 0; i < 2; i++)
		julia_inlined_list(
		    inlined, catalog,
		    &(JuliaCompiled){ function->instance, method.module_address, object, G_MAXINT64 });
	if (is_read) {
		g_assert_true(*julia_shown_name(method.name, method.module));
		if (julia_catalog_find(catalog, method.name, julia_catalog_file(catalog, method.file).path,
		                       method.line, &found))
			julia_catalog_has_keyword_body(catalog, &found);
	}
	julia_inlined_find_top_level(heap, function->start, MEMORY_ADDRESS, NULL);
	julia_inlined_free(inlined);
}

static void name_functions(JuliaHeap *heap, JuliaCatalog *catalog, const GArray *functions)
{
	for (guint i = 0; functions && i < MIN(functions->len, FUNCTIONS_MOST); i++) {
		JuliaFunction function = g_array_index(functions, JuliaFunction, i);

		julia_registry_find(heap, function.start, &function);
		name_function(heap, catalog, &function);
	}
}

void fuzz_julia(ByteReader input)
{
	static char path[] = "/nowhere/lib/libjulia-codegen.so";
	static const Module library = { .path = path, .root_fd = -1 };
	Header *header = mmap((void *)MEMORY_ADDRESS, MEMORY_BYTES, PROT_READ | PROT_WRITE,
	                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	g_assert_true(header != MAP_FAILED);
	memcpy(header, input.at, MIN(byte_reader_left(&input), MEMORY_BYTES));
	g_autoptr(JuliaHeap) heap = julia_heap_copy(
	    &(JuliaHeap){ getpid(), header->version % 2, .registry = (uintptr_t)&header->registry });
	JuliaCatalog *catalog = julia_catalog_new(&library);
	JuliaCursor cursor = { 0 };
	g_autoptr(GArray) compiled = julia_registry_news(heap, &cursor);
	g_autoptr(GArray) precompiled = julia_registry_image(heap, header->image_bias);
	JuliaPlace statement = { julia_catalog_file(catalog, "/a.jl"), header->version / 2 % 2 };
	NamedFrame frame;

	name_functions(heap, catalog, compiled);
	name_functions(heap, catalog, precompiled);
	if (julia_interpreter_frame(heap, catalog, &header->stack, statement, &frame))
		g_assert_true(*frame.function);
	julia_cursor_clear(&cursor);
	julia_catalog_unref(catalog);
	munmap(header, MEMORY_BYTES);
}
