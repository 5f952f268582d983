#include "lang/julia/types.h"

#include <inttypes.h>
#include <string.h>

#include "lang/julia/heap.h"
#include "os/memory.h"

#define OMITTED "…"
#define ANY_VALUE "<:Any" /* a parameter that a UnionAll leaves free */

enum { DEPTH_MOST = 8, PARTS_MOST = 200, PARAMETERS_MOST = 4096, NAME_MAX_BYTES = 200 };

/* The tags that are numbers, without their four flags. */
enum {
	TAG_BOTTOM = 1,
	TAG_DATA_TYPE,
	TAG_UNION_ALL,
	TAG_UNION,
	TAG_VARARG,
	TAG_VARIABLE,
	TAG_SYMBOL,
	TAG_BOOL = 12,
	TAG_INT64 = 16,
	TAG_FLAG_BITS = 4,
};

static const char *const small_tag_names[] = {
	NULL,       "Core.TypeofBottom",
	"DataType", "UnionAll",
	"Union",    "Core.TypeofVararg",
	"TypeVar",  "Symbol",
	"Module",   "Core.SimpleVector",
	"String",   "Task",
	"Bool",     "Char",
	"Int16",    "Int32",
	"Int64",    "Int8",
	"UInt16",   "UInt32",
	"UInt64",   "UInt8",
};

/* The types that Base and Core export, and which are so printed without their modules. */
static const char exported[] =
    " AbstractArray AbstractChannel AbstractChar AbstractDict AbstractDisplay AbstractFloat"
    " AbstractIrrational AbstractMatch AbstractPattern AbstractRange AbstractSet AbstractSlices"
    " AbstractString AbstractUnitRange Any ArgumentError Array AssertionError BigFloat BigInt"
    " BitArray BitSet Bool BoundsError CapturedException CartesianIndex CartesianIndices Channel"
    " Char Cmd Colon Complex ComposedFunction CompositeException Cstring DataType DenseArray Dict"
    " DimensionMismatch DivideError DomainError EOFError Enum ErrorException Exception Expr"
    " FieldError Float16 Float32 Float64 Function GenericMemory GenericMemoryRef GlobalRef IO"
    " IOContext IOStream IdDict IdSet IndexCartesian IndexLinear InexactError Int128 Int16 Int32"
    " Int64 Int8 Integer InterruptException InvalidStateException Irrational KeyError LazyString"
    " LinRange LineNumberNode LinearIndices LoadError MIME Method MethodError Missing Module"
    " NamedTuple Nothing Number OrdinalRange OverflowError Pair PermutedDimsArray Pipe Ptr"
    " QuoteNode Rational RawFD Real ReentrantLock Ref Regex RegexMatch Returns Set Signed Slices"
    " Some StepRange StepRangeLen String SubArray SubString SubstitutionString Symbol SystemError"
    " Task TaskFailedException Timer Tuple Type TypeError TypeVar UInt128 UInt16 UInt32 UInt64"
    " UInt8 UndefVarError Union UnionAll UnitRange Unsigned Val VecElement VersionNumber"
    " WeakKeyDict WeakRef ";

/* The alias takes the parameters that are "*" here. A Memory's last is always the same. */
static const struct {
	const char *name, *parameters[4], *alias;
} aliases[] = {
	{ "Array", { "*", "1" }, "Vector" },
	{ "Array", { "*", "2" }, "Matrix" },
	{ "AbstractArray", { "*", "1" }, "AbstractVector" },
	{ "AbstractArray", { "*", "2" }, "AbstractMatrix" },
	{ "BitArray", { "1" }, "BitVector" },
	{ "BitArray", { "2" }, "BitMatrix" },
	{ "Complex", { "Float32" }, "ComplexF32" },
	{ "Complex", { "Float64" }, "ComplexF64" },
	{ "GenericMemory", { ":not_atomic", "*", OMITTED }, "Memory" },
	{ "GenericMemory", { ":atomic", "*", OMITTED }, "AtomicMemory" },
	{ "GenericMemoryRef", { ":not_atomic", "*", OMITTED }, "MemoryRef" },
	{ "Base.GenericIOBuffer", { "Memory{UInt8}" }, "IOBuffer" },
	{ "Base.GenericCondition", { "Base.AlwaysLockedST" }, "Condition" },
};

typedef struct {
	JuliaHeap *heap;
	int parts_left;
	int variables; /* how often a UnionAll's variable has been printed */
} TypePrinter;

/* Prints a type or another parameter, and `depth` levels of its own parameters. Never NULL. */
static char *print(TypePrinter *printer, uint64_t object, int depth);

static uint64_t tag_of(const TypePrinter *printer, uint64_t object)
{
	return julia_word(printer->heap, object - sizeof object) >> TAG_FLAG_BITS;
}

/* Such as "Main.Store." or "Base.Iterators.". Base has Main for a parent, which is not shown. */
static char *module_prefix(JuliaHeap *heap, uint64_t module)
{
	g_autoptr(GString) prefix = g_string_new(NULL);

	for (int i = 0; i < DEPTH_MOST && julia_kind(heap, module) == JULIA_MODULE; i++) {
		const char *name = julia_symbol(heap, julia_field(heap, module, 0));
		uint64_t parent = julia_field(heap, module, 1);
		if (!name)
			break;
		g_string_prepend(g_string_prepend_c(prefix, '.'), name);
		if (parent == module || strcmp(name, "Base") == 0 || strcmp(name, "Core") == 0)
			return g_strdup(strcmp(prefix->str, "Main.") == 0 ? "" : prefix->str);
		module = parent;
	}
	return NULL;
}

/* A DataType's name without its parameters, or NULL. A function `f` has the type "#f". */
static char *print_name(JuliaHeap *heap, uint64_t type)
{
	uint64_t type_name = julia_field(heap, type, 0);
	const char *name = julia_symbol(heap, julia_field(heap, type_name, 0));
	g_autofree char *prefix = name ? module_prefix(heap, julia_field(heap, type_name, 1)) : NULL;
	if (!prefix)
		return NULL;
	g_autofree char *word = g_strconcat(" ", name, " ", NULL);
	bool is_built_in = (g_str_has_prefix(prefix, "Base.") || g_str_has_prefix(prefix, "Core.")) &&
	                   !strstr(prefix, "Compiler");

	if (*name == '#' && !strchr(name + 1, '#'))
		return g_strdup_printf("typeof(%s%s)", is_built_in ? "" : prefix, name + 1);
	if (strchr(name, '#'))
		return g_strdup_printf("%svar\"%s\"", prefix, name);
	return g_strconcat(is_built_in && strstr(exported, word) ? "" : prefix, name, NULL);
}

/* The words of a DataType's parameters, or NULL. */
static GArray *read_parameters(JuliaHeap *heap, uint64_t type)
{
	uint64_t vector = julia_field(heap, type, 2), count = julia_word(heap, vector);
	if (julia_kind(heap, vector) != JULIA_SIMPLE_VECTOR || count > PARAMETERS_MOST)
		return NULL;
	g_autoptr(GArray) words = g_array_sized_new(FALSE, FALSE, sizeof count, (guint)count + 1);

	g_array_set_size(words, (guint)count);
	return memory_read_all(heap->tid, vector + sizeof count, words->data, count * sizeof count)
	           ? g_steal_pointer(&words)
	           : NULL;
}

/* Takes over `parts`. */
static char *with_braces(const char *name, GPtrArray *parts)
{
	g_ptr_array_add(parts, NULL);
	g_autofree char *list = g_strjoinv(", ", (char **)parts->pdata);

	g_ptr_array_unref(parts);
	return g_strdup_printf("%s{%s}", name, list);
}

static GPtrArray *print_each(TypePrinter *printer, const GArray *words, guint count, int depth)
{
	GPtrArray *parts = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < count && printer->parts_left >= 0; i++)
		g_ptr_array_add(parts, print(printer, g_array_index(words, uint64_t, i), depth - 1));
	return parts;
}

/* Over three equal elements at the end are written once. */
static char *print_tuple(TypePrinter *printer, const GArray *words, int depth)
{
	const uint64_t *types = (const void *)words->data;
	guint count = words->len, equal = MIN(count, 1);

	while (equal < count && types[count - 1 - equal] == types[count - 1])
		equal++;
	if (equal <= 3)
		return with_braces("Tuple", print_each(printer, words, count, depth));
	g_autofree char *last = print(printer, types[count - 1], depth - 1);

	if (equal == count)
		return g_strdup_printf("NTuple{%u, %s}", count, last);
	GPtrArray *parts = print_each(printer, words, count - equal, depth);

	g_ptr_array_add(parts, g_strdup_printf("Vararg{%s, %u}", last, equal));
	return with_braces("Tuple", parts);
}

/* Its parameters are a tuple of symbols and a tuple type. NULL if they are not. */
static char *print_named_tuple(TypePrinter *printer, const GArray *words, int depth)
{
	JuliaHeap *heap = printer->heap;
	uint64_t names = g_array_index(words, uint64_t, 0), tuple = g_array_index(words, uint64_t, 1);
	g_autoptr(GArray) types =
	    tag_of(printer, tuple) == TAG_DATA_TYPE ? read_parameters(heap, tuple) : NULL;
	g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
	if (!types || tag_of(printer, names) == TAG_VARIABLE)
		return NULL;

	for (guint i = 0; i < types->len; i++) {
		const char *name = julia_symbol(heap, julia_field(heap, names, i));
		g_autofree char *type = print(printer, g_array_index(types, uint64_t, i), depth - 1);
		if (!name || printer->parts_left < 0)
			return NULL;
		g_ptr_array_add(parts, g_strconcat(name, strcmp(type, "Any") ? "::" : NULL, type, NULL));
	}
	return with_braces("@NamedTuple", g_steal_pointer(&parts));
}

static bool fits_alias(const char *const *patterns, const GPtrArray *parts)
{
	for (guint i = 0; i < parts->len; i++)
		if (!patterns[i] || (*patterns[i] != '*' && strcmp(patterns[i], parts->pdata[i]) != 0))
			return false;
	return !patterns[parts->len];
}

/* Returns the name to print, and removes the parameters that it implies. */
static const char *shorten(const char *name, GPtrArray *parts)
{
	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
		if (strcmp(name, aliases[i].name) != 0 || !fits_alias(aliases[i].parameters, parts))
			continue;
		for (guint k = parts->len; k-- > 0;)
			if (*aliases[i].parameters[k] != '*')
				g_ptr_array_remove_index(parts, k);
		name = aliases[i].alias;
	}
	while (parts->len > 0 && strcmp(parts->pdata[parts->len - 1], ANY_VALUE) == 0)
		g_ptr_array_remove_index(parts, parts->len - 1);
	return name;
}

static char *print_data_type(TypePrinter *printer, uint64_t type, int depth)
{
	g_autofree char *name = print_name(printer->heap, type);
	g_autoptr(GArray) words = name ? read_parameters(printer->heap, type) : NULL;
	if (!words)
		return NULL;

	if (words->len > 0 && depth == 0)
		return g_strconcat(name, "{" OMITTED "}", NULL);
	if (strcmp(name, "Tuple") == 0) {
		g_autofree char *tuple = print_tuple(printer, words, depth);
		return g_strdup(strcmp(tuple, "Tuple{Vararg{Any}}") == 0 ? name : tuple);
	}
	char *named = strcmp(name, "NamedTuple") == 0 && words->len == 2
	                  ? print_named_tuple(printer, words, depth)
	                  : NULL;
	if (named)
		return named;
	g_autoptr(GPtrArray) parts = print_each(printer, words, words->len, depth);
	const char *shown = shorten(name, parts);

	return parts->len > 0 ? with_braces(shown, g_steal_pointer(&parts)) : g_strdup(shown);
}

/* A Union has two members, of which the second may be a Union again. */
static char *print_union(TypePrinter *printer, uint64_t type, int depth)
{
	GPtrArray *parts = g_ptr_array_new_with_free_func(g_free);

	for (; tag_of(printer, type) == TAG_UNION && printer->parts_left > 0;
	     type = julia_field(printer->heap, type, 1))
		g_ptr_array_add(parts, print(printer, julia_field(printer->heap, type, 0), depth - 1));
	g_ptr_array_add(parts, print(printer, type, depth - 1));
	return with_braces("Union", parts);
}

/* A variable is printed as its upper bound, which says all only if it occurs once. */
static char *print_union_all(TypePrinter *printer, uint64_t type, int depth)
{
	int outer = printer->variables, expected = outer;

	for (; tag_of(printer, type) == TAG_UNION_ALL && printer->parts_left-- > 0; expected++)
		type = julia_field(printer->heap, type, 1);
	g_autofree char *body = print(printer, type, depth);
	bool is_plain = printer->variables == expected;

	printer->variables = outer;
	return is_plain ? g_steal_pointer(&body) : NULL;
}

static char *print_known(TypePrinter *printer, uint64_t object, int depth)
{
	JuliaHeap *heap = printer->heap;
	uint64_t first = julia_field(heap, object, 0);
	g_autofree char *part = NULL;

	switch (tag_of(printer, object)) {
	case TAG_BOTTOM:
		return g_strdup("Union{}");
	case TAG_DATA_TYPE:
		return print_data_type(printer, object, depth);
	case TAG_UNION_ALL:
		return print_union_all(printer, object, depth);
	case TAG_UNION:
		return print_union(printer, object, depth);
	case TAG_VARARG:
		if (julia_field(heap, object, 1))
			return NULL;
		part = first ? print(printer, first, depth - 1) : g_strdup("Any");
		return g_strdup_printf("Vararg{%s}", part);
	case TAG_VARIABLE:
		printer->variables++;
		if (tag_of(printer, julia_field(heap, object, 1)) != TAG_BOTTOM)
			return NULL;
		part = print(printer, julia_field(heap, object, 2), depth);
		return g_strconcat("<:", part, NULL);
	case TAG_SYMBOL:
		return julia_symbol(heap, object) ? g_strconcat(":", julia_symbol(heap, object), NULL)
		                                  : NULL;
	case TAG_BOOL:
		return g_strdup(first & 1 ? "true" : "false");
	case TAG_INT64:
		return g_strdup_printf("%" PRId64, (int64_t)first);
	default:
		return NULL;
	}
}

static char *print(TypePrinter *printer, uint64_t object, int depth)
{
	char *text =
	    depth >= 0 && printer->parts_left-- > 0 ? print_known(printer, object, depth) : NULL;

	return text ? text : g_strdup(OMITTED);
}

char *julia_name_type(pid_t tid, uint64_t tag)
{
	if (tag % (1 << TAG_FLAG_BITS))
		return NULL;
	if (tag >> TAG_FLAG_BITS < G_N_ELEMENTS(small_tag_names))
		return g_strdup(small_tag_names[tag >> TAG_FLAG_BITS]);
	g_autoptr(JuliaHeap) heap = julia_heap_copy(&(JuliaHeap){ .tid = tid });

	for (int depth = DEPTH_MOST; depth >= 0 && julia_kind(heap, tag) == JULIA_DATA_TYPE; depth--) {
		TypePrinter printer = { heap, .parts_left = PARTS_MOST };
		g_autofree char *name = print_data_type(&printer, tag, depth);

		if (!name || depth == 0 || (printer.parts_left >= 0 && strlen(name) <= NAME_MAX_BYTES))
			return g_steal_pointer(&name);
	}
	return NULL;
}
