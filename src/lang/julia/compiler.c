#include "lang/julia/compiler.h"

#include "lang/julia/code.h"
#include "lang/julia/registry.h"
#include "module/address_search.h"

/* A method, with its names as they are shown. */
typedef struct {
	CompiledFunction shown; /* without code; it has no name if the method cannot be read */
	uint64_t address;
	const char *own_name; /* as Julia has it */
	bool is_keyword_body;
} KnownMethod;

typedef struct {
	JuliaHeap *heap;
	JuliaCursor cursor;
	uint64_t dispatcher;  /* the address of the function that makes dynamic calls */
	GHashTable *done;     /* a set of the Modules that have been listed, or are no images */
	GHashTable *methods;  /* KnownMethod, by address */
	GHashTable *by_start; /* the KnownMethod of each listed function */
} Reader;

static CompilerPart part_of(const Module *module)
{
	if (julia_is_known_library(module, "libjulia"))
		return PART_LAUNCHER;
	if (julia_is_known_library(module, "libjulia-codegen"))
		return PART_COMPILER;
	return julia_is_image(module) ? PART_IMAGE : PART_NONE;
}

static void *open_reader(const Maps *maps)
{
	Reader reader = { .heap = julia_heap_new(maps, NULL) };
	if (!reader.heap)
		return NULL;
	const CodeMapping *runtime = julia_find_library(maps, "libjulia-internal");

	if (runtime)
		reader.dispatcher =
		    runtime->bias + elf_file_find_export(runtime->module->elf, "ijl_apply_generic");
	reader.done = g_hash_table_new(NULL, NULL);
	reader.methods = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	reader.by_start = g_hash_table_new(NULL, NULL);
	return g_memdup2(&reader, sizeof reader);
}

static void close_reader(void *data)
{
	Reader *reader = data;

	julia_heap_free(reader->heap);
	julia_cursor_clear(&reader->cursor);
	g_hash_table_unref(reader->done);
	g_hash_table_unref(reader->methods);
	g_hash_table_unref(reader->by_start);
	g_free(reader);
}

/* A method has many instances, and takes a dozen reads. Julia keeps a compiled one for good. */
static KnownMethod *method_of(Reader *reader, uint64_t instance)
{
	JuliaHeap *heap = reader->heap;
	uint64_t address = julia_word(heap, instance);
	JuliaMethod method;

	if (julia_kind(heap, instance) == JULIA_CODE_INSTANCE)
		address = julia_word(heap, address);
	KnownMethod *known = g_hash_table_lookup(reader->methods, GSIZE_TO_POINTER(address));
	if (known || !julia_read_method(heap, address, &method))
		return known;

	known = g_new(KnownMethod, 1);
	*known = (KnownMethod){ { .name = julia_shown_name(method.name, method.module),
		                      julia_module_path(method.module),
		                      method.file,
		                      method.line },
		                    address,
		                    method.name,
		                    julia_is_keyword_body(method.name) };
	g_hash_table_insert(reader->methods, GSIZE_TO_POINTER(address), known);
	return known;
}

static void add_function(Reader *reader, JuliaFunction function, GArray *functions)
{
	KnownMethod *method = method_of(reader, function.instance);
	if (!method || function.end <= function.start)
		return;
	CompiledFunction compiled = method->shown;

	compiled.start = function.start;
	compiled.end = function.end;
	g_array_append_val(functions, compiled);
	g_hash_table_insert(reader->by_start, GSIZE_TO_POINTER(function.start), method);
}

static void list_image(Reader *reader, const CodeMapping *image, GArray *functions)
{
	g_autoptr(GArray) listed = julia_registry_image(reader->heap, image->bias);
	if (!listed)
		return;
	g_autoptr(GArray) symbols = julia_list_symbols(image->module->elf);

	g_hash_table_add(reader->done, image->module);
	for (guint i = 0; i < listed->len; i++) {
		JuliaFunction function = g_array_index(listed, JuliaFunction, i);
		const JuliaSymbol *symbol = address_search_last(symbols, function.start - image->bias);
		if (!symbol || symbol->start + image->bias != function.start || symbol->is_wrapper)
			continue;

		function.end = symbol->end + image->bias;
		add_function(reader, function, functions);
	}
}

static void list_new(void *data, const Maps *maps, GArray *functions)
{
	Reader *reader = data;

	reader->heap->tid = maps->tid;
	for (guint i = 0; i < maps->code->len; i++) {
		const CodeMapping *code = &g_array_index(maps->code, CodeMapping, i);
		if (g_hash_table_contains(reader->done, code->module))
			continue;
		if (julia_is_image(code->module))
			list_image(reader, code, functions);
		else
			g_hash_table_add(reader->done, code->module);
	}
	g_autoptr(GArray) news = julia_registry_news(reader->heap, &reader->cursor);

	for (guint i = 0; i < news->len; i++)
		add_function(reader, g_array_index(news, JuliaFunction, i), functions);
}

/* Compiled objects are read only for the functions that get probes; an image's are known. */
static bool is_wrapper(const Reader *reader, uint64_t start)
{
	g_autoptr(ElfFile) object = julia_registry_object(reader->heap, start);
	g_autoptr(GArray) symbols = object ? julia_list_symbols(object) : NULL;
	const JuliaSymbol *symbol = symbols ? address_search_last(symbols, start) : NULL;

	return symbol && symbol->is_wrapper;
}

/* Counts the types in a method's signature, which is the first type among its fields. */
static uint64_t count_arguments(JuliaHeap *heap, uint64_t method)
{
	enum { FIRST_FIELD = 4, LAST_FIELD = 7, PARAMETERS = 2 };

	for (uint64_t i = FIRST_FIELD; i <= LAST_FIELD; i++) {
		uint64_t type = julia_unwrap_type(heap, julia_field(heap, method, i));

		if (julia_kind(heap, type) == JULIA_DATA_TYPE)
			return julia_word(heap, julia_field(heap, type, PARAMETERS));
	}
	return 0;
}

/* One definition with optional or keyword arguments makes several methods. Each fills in some
 * arguments, and calls the next; the last has the body. */
static bool comes_later(const Reader *reader, const KnownMethod *method, uint64_t code)
{
	const KnownMethod *callee = g_hash_table_lookup(reader->by_start, GSIZE_TO_POINTER(code));

	return callee && callee != method && callee->shown.name == method->shown.name &&
	       callee->shown.file == method->shown.file && callee->shown.line == method->shown.line &&
	       (callee->is_keyword_body || count_arguments(reader->heap, callee->address) >
	                                       count_arguments(reader->heap, method->address));
}

/* Only a method that was made to fill in optional arguments calls its first variable, the function
 * itself. The flags of the variables follow the header of the method's compressed source. */
static bool fills_in_defaults(JuliaHeap *heap, uint64_t method)
{
	enum { SOURCE = 11, IS_CALLED = 0x40 };
	static const uint64_t header_bytes[] = { [JULIA_1_10] = 8, [JULIA_1_12] = 10 };
	uint64_t source = julia_field(heap, method, SOURCE), text = source + sizeof(uint64_t);

	return julia_kind(heap, source) == JULIA_STRING &&
	       julia_word(heap, text + header_bytes[heap->version]) & IS_CALLED;
}

/* Whether an object is the function that is to be called next, by dynamic dispatch: the one that
 * has the body, or the method's own. The name of a function's type is its own, after a '#'. */
static bool is_next_function(JuliaHeap *heap, const KnownMethod *method, bool has_defaults,
                             uint64_t object)
{
	uint64_t type = julia_word(heap, object - sizeof type) & ~UINT64_C(15);
	uint64_t type_name = julia_kind(heap, type) == JULIA_DATA_TYPE ? julia_word(heap, type) : 0;
	const char *name = type_name ? julia_symbol(heap, julia_word(heap, type_name)) : NULL;
	if (!name || *name++ != '#')
		return false;

	return (has_defaults && strcmp(name, method->own_name) == 0) ||
	       (julia_is_keyword_body(name) &&
	        julia_shown_name(name, julia_module_name(heap, julia_field(heap, type_name, 1))) ==
	            method->shown.name);
}

/* A constructor or a closure has no function object. But Julia does not inline a body that makes
 * dynamic calls, unless it is told to, so the dispatcher is a sign too. */
static bool leads_on(const Reader *reader, const KnownMethod *method, bool has_defaults,
                     uint64_t address)
{
	return comes_later(reader, method, address) ||
	       (has_defaults && address && address == reader->dispatcher) ||
	       is_next_function(reader->heap, method, has_defaults, address);
}

/* An image finds functions and objects in slots. */
static bool only_forwards(void *data, const CompiledFunction *function, const GArray *references)
{
	const Reader *reader = data;
	const KnownMethod *method =
	    g_hash_table_lookup(reader->by_start, GSIZE_TO_POINTER(function->start));
	if (is_wrapper(reader, function->start))
		return true;
	bool has_defaults = fills_in_defaults(reader->heap, method->address), forwards = false;

	julia_heap_cache_reads(reader->heap, true);
	for (guint i = 0; !forwards && !method->is_keyword_body && i < references->len; i++) {
		uint64_t address = g_array_index(references, uint64_t, i);

		forwards = leads_on(reader, method, has_defaults, address) ||
		           leads_on(reader, method, has_defaults, julia_word(reader->heap, address));
	}
	julia_heap_cache_reads(reader->heap, false);
	return forwards;
}

static const char *const publishers[] = {
	"::RTDyldMemoryManagerJL::finalizeMemory(", /* writes the code of the objects just compiled */
	"jl_register_fptrs_impl",                   /* lists the functions of an image */
	NULL,
};

const Compiler julia_compiler = {
	.part_of = part_of,
	.publishers = publishers,
	.uncounted_note = "Calls that Julia has inlined, or has replaced by their result (constant "
	                  "folding), are not counted. @noinline keeps a function from being inlined.",
	.unmatched_hint = "A Julia function has no code of its own until it is called other than "
	                  "inlined; see @noinline",
	.open = open_reader,
	.close = close_reader,
	.list_new = list_new,
	.only_forwards = only_forwards,
};
