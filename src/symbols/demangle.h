/* From the names that linkers see to the names that programmers wrote. */
#pragma once

#include <stddef.h>

/* The length of `symbol` without its version and the suffixes that compilers give to the parts
 * and copies of a function, such as .cold and .isra.0. */
size_t symbol_base_length(const char *symbol);

/* The C++, Rust, D or Fortran name behind `symbol`, or NULL if it is not mangled. */
char *symbol_demangle(const char *symbol);
