/* Lists in a catalog the methods that compiled code may have inlined. DWARF has only their names
 * and files, and neither their modules nor their first lines. */
#pragma once

#include "lang/julia/method_tables.h"
#include "module/snapshot.h"

/* For the thread that uses `heap`. */
typedef struct JuliaInlined JuliaInlined;

JuliaInlined *julia_inlined_new(JuliaHeap *heap);
void julia_inlined_free(JuliaInlined *inlined);

/* The registry has no instance for top-level code. This finds that of the function at `start`
 * from its frame at `sp`, in `snapshot` if that is not NULL. 0 if it is gone, or none is needed. */
uint64_t julia_inlined_find_top_level(JuliaHeap *heap, uint64_t start, uint64_t sp,
                                      const Snapshot *snapshot);

/* Returns whether the catalog can be searched for what the function has inlined. */
bool julia_inlined_list(JuliaInlined *inlined, JuliaCatalog *catalog,
                        const JuliaCompiled *function);
