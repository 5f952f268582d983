/* The names that Cython gives to the C functions that it generates. */
#pragma once

/* Such as "pkg.mod.Class.method [cdef]", or NULL if `symbol` is none of them. It may be followed by
 * C++ parameters. Cython makes up to three C functions of one of its own, which call each other, so
 * all but the one that Python calls have a label. */
char *demangle_cython(const char *symbol);
