#include "symbols/base/demangle_cython.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Whether a number that only makes the symbol unique comes before the function's own name. */
typedef enum { SERIAL_NEVER, SERIAL_ALWAYS, SERIAL_UNLESS_FIRST } Serial;

typedef struct {
	const char *prefix, *label;
	Serial serial;
} Kind;

static const Kind kinds[] = {
	{ "__pyx_pw_", "", SERIAL_ALWAYS },
	{ "__pyx_pf_", " [body]", SERIAL_UNLESS_FIRST },
	{ "__pyx_gb_", " [body]", SERIAL_ALWAYS },
	{ "__pyx_f_", " [cdef]", SERIAL_NEVER },
	{ "__pyx_getprop_", " [getter]", SERIAL_NEVER },
	{ "__pyx_setprop_", " [setter]", SERIAL_NEVER },
};

/* Takes the mark of a specialisation for fused types, and appends its numbers. */
static const char *take_fusion(const char *at, GString *numbers)
{
	static const char mark[] = "__pyx_fuse";
	if (!g_str_has_prefix(at, mark) || at[strlen(mark)] != '_')
		return at;

	for (at += strlen(mark); *at == '_' && g_ascii_isdigit(at[1]);) {
		int digits = (int)strspn(++at, G_CSET_DIGITS);

		g_string_append_printf(numbers, "%s%.*s", numbers->len ? ", " : "", digits, at);
		at += digits;
	}
	return at;
}

/* A scope is its length, its name and an underscore. So "4calc_sum" is either `sum` in `calc`, or
 * `calc_sum` with the serial 4. Where both can be, serials are mostly even, and classes have
 * capitals. */
static bool is_scope(const Kind *kind, const char *name, size_t length, bool is_first)
{
	if (length == 0 || length >= strlen(name) || name[length] != '_' || !name[length + 1])
		return false;
	if (kind->serial == SERIAL_NEVER || g_ascii_isdigit(name[length + 1]))
		return true;
	return kind->serial == SERIAL_UNLESS_FIRST &&
	       (is_first || length % 2 || g_ascii_isupper(name[strspn(name, "_")]));
}

static char *demangle_path(const Kind *kind, const char *at, GString *numbers)
{
	g_autoptr(GString) path = g_string_new(NULL);

	while (g_ascii_isdigit(*at)) {
		char *name = NULL;
		size_t length = strtoul(at, &name, 10);

		at = name;
		if (!is_scope(kind, name, length, path->len == 0))
			break;
		g_string_append_c(g_string_append_len(path, name, (gssize)length), '.');
		at += length + 1;
	}
	at = take_fusion(at, numbers);
	if (path->len == 0 || !*at)
		return NULL;
	return numbers->len ? g_strdup_printf("%s%s<%s>%s", path->str, at, numbers->str, kind->label)
	                    : g_strconcat(path->str, at, kind->label, NULL);
}

/* A slot of a type, such as "tp_dealloc", comes before the type's path. */
static char *demangle_slot(const char *symbol, GString *numbers)
{
	const char *slot = symbol + strlen("__pyx_");
	size_t length = strcspn(slot, G_CSET_DIGITS);
	bool is_slot = g_str_has_prefix(slot, "tp_") || g_str_has_prefix(slot, "sq_") ||
	               g_str_has_prefix(slot, "mp_") || g_str_has_prefix(slot, "nb_");
	if (!is_slot || slot[length - 1] != '_')
		return NULL;
	g_autofree char *label = g_strdup_printf(" [%.*s]", (int)length - 1, slot);

	return demangle_path(&(Kind){ .label = label, SERIAL_NEVER }, slot + length, numbers);
}

char *demangle_cython(const char *symbol)
{
	if (!g_str_has_prefix(symbol, "__pyx_"))
		return NULL;
	size_t length = strspn(symbol, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
	if (symbol[length] && (symbol[length] != '(' || strstr(symbol, ")::")))
		return NULL;
	g_autofree char *own = g_strndup(symbol, length);
	g_autoptr(GString) numbers = g_string_new(NULL);
	const char *at = take_fusion(own, numbers);

	for (const Kind *kind = kinds; kind < kinds + G_N_ELEMENTS(kinds); kind++)
		if (g_str_has_prefix(at, kind->prefix))
			return demangle_path(kind, at + strlen(kind->prefix), numbers);
	return demangle_slot(own, numbers);
}
