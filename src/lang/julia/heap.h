/* Reads Julia's objects out of a process. An object's type is checked before its fields are used.
 * Strings that come back are interned. */
#pragma once

#include "module/maps.h"

typedef enum { JULIA_1_10, JULIA_1_12 } JuliaVersion;

typedef struct JuliaReadCache JuliaReadCache;

/* For one thread at a time, but any may change `tid`. */
typedef struct {
	_Atomic pid_t tid; /* through which memory is read */
	JuliaVersion version;
	uint64_t registry;     /* the address of the variable that points to the debug registry */
	GHashTable *symbols;   /* a Symbol's address to its text; Julia never frees one */
	GHashTable *kinds;     /* the address of one of Julia's own types to its JuliaKind */
	uint64_t world_age;    /* the address of Julia's count of definitions, or 0 */
	JuliaReadCache *cache; /* NULL until it is first used */
} JuliaHeap;

/* A copy that is never freed, and has the same address for equal texts. For any thread. */
const char *julia_intern(const char *text);

/* The mapping of libjulia-codegen, libjulia-internal or the like, by that name; or NULL. */
const CodeMapping *julia_find_library(const Maps *maps, const char *name);
bool julia_is_library(const Module *module, const char *name);

/* The same, but only of a version that can be read. */
bool julia_is_known_library(const Module *module, const char *name);

/* The address of a variable that libjulia-internal exports, or 0. */
uint64_t julia_find_variable(const Maps *maps, const char *name);

/* NULL if the process has no Julia compiler, or one that cannot be read. In the second case
 * `refusal`, unless it is NULL, gets a static note for the user. */
JuliaHeap *julia_heap_new(const Maps *maps, const char **refusal);

/* For another thread to use. */
JuliaHeap *julia_heap_copy(const JuliaHeap *heap);
void julia_heap_free(JuliaHeap *heap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JuliaHeap, julia_heap_free)

/* While this is on, nearby words are read at once and kept: for one walk over many objects. */
void julia_heap_cache_reads(JuliaHeap *heap, bool is_on);

/* 0 if it cannot be read. */
uint64_t julia_word(const JuliaHeap *heap, uint64_t address);

/* The word at position `index` of an object. */
static inline uint64_t julia_field(const JuliaHeap *heap, uint64_t object, uint64_t index)
{
	return julia_word(heap, object + index * sizeof(uint64_t));
}

typedef enum {
	JULIA_OTHER, /* also what is no object at all */
	JULIA_DATA_TYPE,
	JULIA_UNION_ALL,
	JULIA_SYMBOL,
	JULIA_MODULE,
	JULIA_SIMPLE_VECTOR,
	JULIA_STRING,
	JULIA_ARRAY,
	JULIA_METHOD,
	JULIA_METHOD_INSTANCE,
	JULIA_CODE_INSTANCE,
	JULIA_CODE_INFO,
	JULIA_DEBUG_INFO,
	JULIA_LINE_INFO,
	JULIA_BINDING,
	JULIA_METHOD_TABLE,
	JULIA_TYPE_MAP_LEVEL,
	JULIA_TYPE_MAP_ENTRY,
} JuliaKind;

JuliaKind julia_kind(JuliaHeap *heap, uint64_t object);

/* The body of a type, inside any UnionAlls. */
uint64_t julia_unwrap_type(JuliaHeap *heap, uint64_t type);

/* The text of a Symbol, or NULL if the object is none. */
const char *julia_symbol(JuliaHeap *heap, uint64_t object);

/* A module's name after those of its parents, such as "Random.XoshiroSimd", or NULL. Main is left
 * out as a parent. The modules within Base and Core count as those two, but for "Compiler". */
const char *julia_module_name(JuliaHeap *heap, uint64_t module);

typedef struct {
	const char *name; /* as Julia has it; see julia_shown_name */
	const char *module;
	const char *file; /* as it was compiled */
	uint32_t line;
	uint64_t module_address;
} JuliaMethod;

/* Code that was given no line may have the highest number instead. That becomes 0. */
static inline uint32_t julia_line(int64_t line)
{
	return line > 0 && line < INT32_MAX ? (uint32_t)line : 0;
}

/* `object` is a Method, or a MethodInstance or CodeInstance of one. */
bool julia_read_method(JuliaHeap *heap, uint64_t object, JuliaMethod *method);
