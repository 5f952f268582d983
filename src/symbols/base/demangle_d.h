/* Demangles D symbols, with the forms that libiberty lacks. */
#pragma once

/* NULL if `symbol`, which starts with _D, is not one. */
char *demangle_d(const char *symbol);
