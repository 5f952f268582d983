#include "lang/d/types.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "os/memory.h"
#include "symbols/base/demangle_d.h"

#define CLASS_PREFIX "TypeInfo_"

enum { DEPTH_MOST = 6, STRING_MAX_BYTES = 4096 };

/* The words of a TypeInfo. A string takes two: its length, and then its address. */
enum { WORD_VTABLE = 0, WORD_FIRST = 2, WORD_SECOND = 3, WORD_CLASS_NAME = 4 };

/* The kinds whose first member is another TypeInfo, and what is written around its name. */
static const struct {
	const char *kind, *before, *after;
} wrappers[] = {
	{ "Array", "", "[]" },        { "Pointer", "", "*" },
	{ "Const", "const(", ")" },   { "Invariant", "immutable(", ")" },
	{ "Shared", "shared(", ")" }, { "Interface", "", "" },
};

static uint64_t word_of(pid_t tid, uint64_t object, uint64_t index)
{
	return memory_read_word(tid, object + index * sizeof object);
}

static char *string_of(pid_t tid, uint64_t object, uint64_t index)
{
	uint64_t length = word_of(tid, object, index);
	g_autofree char *text = length > 0 && length <= STRING_MAX_BYTES ? g_malloc0(length + 1) : NULL;

	return text && memory_read_all(tid, word_of(tid, object, index + 1), text, length) &&
	               g_utf8_validate(text, (gssize)length, NULL)
	           ? g_steal_pointer(&text)
	           : NULL;
}

/* What follows TypeInfo_ in the name of the object's class, which its vtable begins with. */
static char *kind_of(pid_t tid, uint64_t info)
{
	uint64_t class_info = word_of(tid, word_of(tid, info, WORD_VTABLE), 0);
	g_autofree char *name = string_of(tid, class_info, WORD_CLASS_NAME);
	const char *last = name && strrchr(name, '.') ? strrchr(name, '.') + 1 : name;

	return last && g_str_has_prefix(last, CLASS_PREFIX) ? g_strdup(last + strlen(CLASS_PREFIX))
	                                                    : NULL;
}

/* The demangler prints a type only as a parameter, so it is made one. */
static char *demangle_type(const char *mangled)
{
	g_autofree char *symbol = mangled ? g_strconcat("_D1fF", mangled, "Zv", NULL) : NULL;
	g_autofree char *name = symbol ? demangle_d(symbol) : NULL;

	return name && g_str_has_prefix(name, "f(") && g_str_has_suffix(name, ")")
	           ? g_strndup(name + strlen("f("), strlen(name) - strlen("f()"))
	           : NULL;
}

static char *name_of(pid_t tid, uint64_t info, int depth)
{
	g_autofree char *kind = depth > 0 ? kind_of(tid, info) : NULL;
	if (!kind)
		return NULL;

	if (strcmp(kind, "Class") == 0)
		return string_of(tid, info, WORD_CLASS_NAME);
	if (strcmp(kind, "Enum") == 0)
		return string_of(tid, info, WORD_SECOND);
	if (strcmp(kind, "Struct") == 0) {
		g_autofree char *mangled = string_of(tid, info, WORD_FIRST);
		return demangle_type(mangled);
	}
	if (strlen(kind) <= strlen("Aya")) /* a basic type or an array of one, by its mangled name */
		return demangle_type(kind);
	g_autofree char *inner = name_of(tid, word_of(tid, info, WORD_FIRST), depth - 1);

	for (size_t i = 0; inner && i < G_N_ELEMENTS(wrappers); i++)
		if (strcmp(kind, wrappers[i].kind) == 0)
			return g_strconcat(wrappers[i].before, inner, wrappers[i].after, NULL);
	if (inner && strcmp(kind, "StaticArray") == 0)
		return g_strdup_printf("%s[%" PRIu64 "]", inner, word_of(tid, info, WORD_SECOND));
	return NULL;
}

char *d_name_type(pid_t tid, uint64_t type)
{
	g_autofree char *name = name_of(tid, type & ~UINT64_C(1), DEPTH_MOST);

	return name ? g_strconcat(name, type & 1 ? "[]" : "", NULL) : NULL;
}
