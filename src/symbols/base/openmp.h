/* The symbols of the functions into which compilers move, or outline, the bodies of OpenMP's
 * constructs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
	const char *role; /* "region", "task", "reduction" or "helper"; NULL for any other symbol */
	size_t
	    parent_length; /* of the symbol of the function that it came from; 0 if that is not given */
	bool is_debug_twin; /* with -g, clang puts a region's body here, and the region calls it */
} OpenMpSymbol;

OpenMpSymbol openmp_symbol_parse(const char *symbol);
