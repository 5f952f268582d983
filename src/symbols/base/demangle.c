#include "symbols/base/demangle.h"

#include <glib.h>
#include <string.h>

#include "symbols/base/coroutine.h"
#include "symbols/base/demangle_cxx.h"
#include "symbols/base/demangle_cython.h"
#include "symbols/base/demangle_d.h"
#include "symbols/base/libiberty.h"

static bool is_clone_word(const char *word, size_t length)
{
	static const char *const words[] = { "cold",     "isra",   "constprop",   "part",
		                                 "lto_priv", "llvm",   "localalias",  "clone",
		                                 "__uniq",   "__part", "specialized", "noalloc" };

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (strlen(words[i]) == length && memcmp(word, words[i], length) == 0)
			return true;
	return false;
}

size_t symbol_base_length(const char *symbol)
{
	size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;

	/* Suffixes pile up, each a known word and perhaps numbers. A number alone is no suffix. */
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

static char *demangle_with_label(const char *symbol, size_t length, const char *label)
{
	g_autofree char *own = g_strndup(symbol, length);

	own[symbol_base_length(own)] = '\0';
	g_autofree char *name = demangle_cxx(own);
	return name ? g_strconcat(name, " ", label, NULL) : NULL;
}

char *symbol_demangle_coroutine_frame(const char *type_name)
{
	size_t length = coroutine_frame_symbol_length(type_name);

	return length ? demangle_with_label(type_name, length, COROUTINE_BODY) : NULL;
}

static char *demangle_coroutine_part(const char *symbol)
{
	size_t length = 0;
	const char *label = symbol[1] == 'Z' ? coroutine_part_label(symbol, &length) : NULL;
	if (!label)
		return NULL;
	const char *own = coroutine_own_symbol(symbol, &length);

	return demangle_with_label(own, length, label);
}

char *symbol_demangle(const char *symbol)
{
	if (symbol[0] != '_')
		return NULL;
	g_autofree char *base = g_strndup(symbol, symbol_base_length(symbol));
	/* Rust's older symbols are valid C++ ones too. */
	char *name = base[1] == 'D' ? demangle_d(base) : rust_demangle(base, DMGL_PARAMS | DMGL_ANSI);

	name = name ? name : demangle_coroutine_part(base);
	name = name ? name : demangle_cxx(base);
	if (name && !*name)
		g_clear_pointer(&name, g_free);
	char *cython = demangle_cython(name ? name : base); /* which can be compiled as C++ */

	if (cython) {
		g_free(name);
		return cython;
	}
	return name ? name : demangle_fortran(base);
}

/* All the words of three letters or more that the C++ demangler, or a label of ours, adds to a
 * name. Any other word is copied from the symbol. symbols_test.c checks the list against libstdc++.
 */
static const char demangler_words[] =
    "Class JArray TLS VTT _Complex _Float _Imaginary __float __int __vector _Accum _Fract _Sat abi "
    "alias alignof allocator anonymous arg auto basic_iostream basic_istream basic_ostream "
    "basic_string bfloat boolean byte char_traits class clone co_await const_cast construction "
    "constructors covariant decimal decltype default delete destructors double dynamic_cast "
    "explicit "
    "false for friend function global guard half hidden initializer java keyed lambda literal long "
    "module namespace new noexcept non nullptr object operator parameter parm reference "
    "reinterpret_cast requires resource restrict return short sizeof static_cast std template "
    "temporary this throw thunk transaction_safe true typeid typeinfo typename ull unnamed "
    "unsigned "
    "variable virtual void volatile vtable wchar_t wrapper "
    "coroutine body destroy suspend OpenMP region task entry reduction helper "
    "cdef getter setter";

char *symbol_search_key(const char *word)
{
	enum { KEY_LEAST_BYTES = 3 };
	/* Numbers are spelt otherwise in a symbol, and join the demangler's words, as in char16_t. */
	g_auto(GStrv) parts = g_strsplit_set(word, G_CSET_DIGITS, -1);
	const char *key = "";

	for (char **part = parts; *part; part++)
		if (strlen(*part) > strlen(key) && !strstr(demangler_words, *part))
			key = *part;
	return strlen(key) >= KEY_LEAST_BYTES ? g_strdup(key) : NULL;
}

bool symbol_may_have_key(const char *symbol, char *const *keys)
{
	if (!g_str_has_prefix(symbol, "_Z"))
		return true;
	for (; *keys; keys++)
		if (strstr(symbol, *keys))
			return true;
	return false;
}
