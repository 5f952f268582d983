/* From the names that linkers see to the names that programmers wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The length of `symbol` without its version and the suffixes that compilers give to the parts
 * and copies of a function, such as .cold and .isra.0. */
size_t symbol_base_length(const char *symbol);

/* The C++, Rust, D, Fortran or Cython name behind `symbol`, or NULL if it is not mangled. */
char *symbol_demangle(const char *symbol);

/* The name of a coroutine's body, if `type_name` is what gcc calls its frame's type; else NULL. */
char *symbol_demangle_coroutine_frame(const char *type_name);

/* For finding names without demangling them all. A key is a part of `word` that a C++ symbol
 * contains whenever its demangled name contains the word. NULL if the word has none. Free it. */
char *symbol_search_key(const char *word);

/* False only if the demangled `symbol` cannot contain any of the words that `keys` came from. */
bool symbol_may_have_key(const char *symbol, char *const *keys);
