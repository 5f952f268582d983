/* Demangles C++ symbols of any length, and of compilers that are newer than libiberty. */
#pragma once

/* NULL if `symbol` is not one. A name that would have over a megabyte gets checksums in place of
 * its largest types. */
char *demangle_cxx(const char *symbol);
