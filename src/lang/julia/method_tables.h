/* Julia 1.10 discards what it knew of inlined calls. Their methods are found in its method tables
 * instead, which the bindings of its modules lead to. */
#pragma once

#include "lang/julia/catalog.h"

/* For the thread that uses `heap`. */
typedef struct JuliaTables JuliaTables;

JuliaTables *julia_tables_new(JuliaHeap *heap);
void julia_tables_free(JuliaTables *tables);

/* A compiled function, as far as it is known. */
typedef struct {
	uint64_t instance, module; /* each may be 0 */
	const ElfFile *code;       /* its object or image; NULL if that inlines only Julia's own */
	int64_t seen_ns;           /* a time at which it existed */
} JuliaCompiled;

/* Lists the functions of its module, and the methods that others have under a name in its DWARF,
 * unless those are in Julia's own files. False if that could not be done. */
bool julia_tables_list(JuliaTables *tables, JuliaCatalog *catalog, const JuliaCompiled *function);
