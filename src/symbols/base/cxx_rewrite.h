/* Rewrites a C++ symbol that libiberty cannot demangle into one that it can. */
#pragma once

/* The same function's symbol, without what C++20 added to the mangling: constraints, and the
 * declarations of template parameters. A type of many kilobytes becomes {type CHECKSUM}, and one
 * that compilers would read differently becomes {type}. NULL if `symbol` does not parse. */
char *cxx_rewrite(const char *symbol);
