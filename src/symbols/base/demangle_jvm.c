#include "symbols/base/demangle_jvm.h"

#include <glib.h>
#include <string.h>

/* Appends the type that starts at `at`. Returns what follows it, or NULL if there is none. */
static const char *append_type(GString *text, const char *at)
{
	static const char letters[] = "BCDFIJSVZ";
	static const char *const primitives[] = { "byte", "char",  "double", "float",  "int",
		                                      "long", "short", "void",   "boolean" };
	size_t dimensions = strspn(at, "[");

	at += dimensions;
	const char *letter = *at ? strchr(letters, *at) : NULL;
	if (letter)
		g_string_append(text, primitives[letter - letters]);
	else if (*at != 'L' || !strchr(at, ';'))
		return NULL;
	while (!letter && *++at != ';')
		g_string_append_c(text, *at == '/' ? '.' : *at);
	while (dimensions-- > 0)
		g_string_append(text, "[]");
	return at + 1;
}

char *demangle_jvm(const char *symbol)
{
	if (*symbol != 'L')
		return NULL;
	g_autoptr(GString) method = g_string_new(NULL), result = g_string_new(NULL);
	const char *name = append_type(method, symbol), *at = name ? strchr(name, '(') : NULL;
	if (!at)
		return NULL;
	const char *parameters = ++at;

	g_string_append_len(g_string_append_c(method, '.'), name, parameters - name);
	while (at && *at != ')')
		at = append_type(g_string_append(method, at == parameters ? "" : ", "), at);
	at = at ? append_type(result, at + 1) : NULL;
	return at && !*at ? g_strdup_printf("%s %s)", result->str, method->str) : NULL;
}
