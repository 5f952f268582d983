#include "symbols/demangle.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it again, differently */
#include <libiberty/demangle.h>

static bool is_clone_word(const char *word, size_t length)
{
	static const char *const words[] = { "cold",     "isra",   "constprop",  "part",
		                                 "lto_priv", "llvm",   "localalias", "clone",
		                                 "__uniq",   "__part", "specialized" };

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (strlen(words[i]) == length && memcmp(word, words[i], length) == 0)
			return true;
	return false;
}

size_t symbol_base_length(const char *symbol)
{
	size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;

	/* Suffixes pile up, each a word that numbers may follow. A number alone is no such mark. */
	for (size_t end = length;;) {
		const char *dot = memrchr(symbol, '.', end);
		if (!dot || dot == symbol)
			return length;
		size_t start = (size_t)(dot - symbol), size = end - start - 1;
		if (is_clone_word(dot + 1, size))
			length = start;
		else if (size == 0 || strspn(dot + 1, "0123456789") < size)
			return length;
		end = start;
	}
}

/* gfortran calls a module's procedure __module_MOD_procedure, with both names in lower case. */
static char *demangle_fortran(const char *symbol)
{
	static const char mark[] = "_MOD_", letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
	const char *split = g_str_has_prefix(symbol, "__") ? strstr(symbol + 2, mark) : NULL;
	if (!split || !g_ascii_islower(symbol[2]) || symbol + strspn(symbol, letters) != split + 1)
		return NULL;

	return g_strdup_printf("%.*s::%s", (int)(split - symbol - 2), symbol + 2, split + strlen(mark));
}

char *symbol_demangle(const char *symbol)
{
	if (symbol[0] != '_')
		return NULL;
	g_autofree char *base = g_strndup(symbol, symbol_base_length(symbol));
	int style = symbol[1] == 'D' ? DMGL_DLANG : DMGL_AUTO;
	char *name = cplus_demangle(base, style | DMGL_PARAMS | DMGL_ANSI);

	if (name && !*name)
		g_clear_pointer(&name, g_free);
	return name ? name : demangle_fortran(base);
}
