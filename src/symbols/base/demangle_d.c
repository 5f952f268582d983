#include "symbols/base/demangle_d.h"

#include <glib.h>
#include <string.h>

#include "symbols/base/libiberty.h"

/* The length of the back reference at `at` if it leads to the type of a function, else 0. It is a Q
 * and a distance in base 26, whose last digit is in lower case. */
static size_t function_reference_length(const char *symbol, const char *at)
{
	enum { BASE = 26, DIGITS_MAX = 4 };
	size_t capitals = *at == 'Q' ? strspn(at + 1, G_CSET_A_2_Z) : DIGITS_MAX;
	ptrdiff_t distance = 0;
	if (capitals >= DIGITS_MAX || !g_ascii_islower(at[1 + capitals]))
		return 0;

	for (size_t i = 0; i <= capitals; i++)
		distance = distance * BASE + g_ascii_tolower(at[1 + i]) - 'a';
	return distance <= at - symbol && at[-distance] == 'F' ? capitals + 2 : 0;
}

/* Replaces two forms that libiberty refuses. The length stays, as back references count bytes.
 * - A `return scope` parameter, NkM, becomes `scope return`.
 * - A nested function whose type is a back reference, MQ..., becomes a variable: its name stays. */
static char *demangle_rewritten(const char *symbol)
{
	g_autofree char *copy = g_strdup(symbol);

	for (char *at = copy; *at; at++) {
		size_t length = *at == 'M' ? function_reference_length(copy, at + 1) : 0;
		if (length > 0) {
			memset(at, 'P', length);
			at[length] = 'v';
		} else if (strncmp(at, "NkM", 3) == 0) {
			memcpy(at, (char[]){ 'M', 'N', 'k' }, 3);
		}
	}
	char *name = dlang_demangle(copy, DMGL_DLANG);

	/* If the new letters show, the old ones were part of an identifier. */
	if (name && (strstr(name, "MNk") || strstr(name, "PPv")))
		g_clear_pointer(&name, g_free);
	return name;
}

static char *demangle_function(const char *symbol)
{
	char *name = dlang_demangle(symbol, DMGL_DLANG);

	return name ? name : demangle_rewritten(symbol);
}

/* A thunk adjusts `this` for a method of an interface. With an offset of 16, gdc and dmd write
 * _DTi16 before the method's symbol, and ldc writes _DThn16_ in place of its _D. */
static char *thunk_target(const char *symbol)
{
	const char *offset = symbol + strlen(symbol[3] == 'i' ? "_DTi" : "_DThn");
	const char *rest = offset + strspn(offset, G_CSET_DIGITS);

	if (*rest != '_')
		return NULL;
	return rest[1] == 'D' ? g_strdup(rest) : g_strconcat("_D", rest + 1, NULL);
}

char *demangle_d(const char *symbol)
{
	if (!g_str_has_prefix(symbol, "_DTi") && !g_str_has_prefix(symbol, "_DThn"))
		return demangle_function(symbol);
	g_autofree char *target = thunk_target(symbol);
	g_autofree char *name = target ? demangle_function(target) : NULL;

	return name ? g_strconcat("non-virtual thunk to ", name, NULL) : NULL;
}
