/* Julia's debug registry, in which it lists what it has compiled and the images that it has loaded.
 * It is read while the process runs, so an entry that is being added can hide others for a moment.
 * Julia never frees compiled code. */
#pragma once

#include "lang/julia/heap.h"

typedef struct {
	uint64_t start, end; /* in the process; the end is 0 in an image */
	uint64_t instance;   /* for julia_read_method */
} JuliaFunction;

/* How many functions of methods have been compiled. This takes two reads. */
uint64_t julia_registry_count(const JuliaHeap *heap);

/* The compiled function of a method that holds `address`. Top-level code is no method. */
bool julia_registry_find(const JuliaHeap *heap, uint64_t address, JuliaFunction *function);

/* The object file that was compiled to the code at `address`, linked there; or NULL. */
ElfFile *julia_registry_object(const JuliaHeap *heap, uint64_t address);

/* Which compiled functions have been seen. Start with zeros. */
typedef struct {
	GHashTable *starts;
	uint64_t newest; /* the lowest start among the latest ones */
} JuliaCursor;

void julia_cursor_clear(JuliaCursor *cursor);

/* The JuliaFunctions that are new since the last call. That mostly takes some 20 reads, and one for
 * each new function. */
GArray *julia_registry_news(const JuliaHeap *heap, JuliaCursor *cursor);

/* Whether the module is a system image, or that of a precompiled package. */
bool julia_is_image(const Module *module);

/* The JuliaFunctions, by address, of the image that is loaded with this bias. NULL until Julia has
 * registered it. Of a function's versions for several CPUs, only those that can run are sure to be
 * listed. */
GArray *julia_registry_image(const JuliaHeap *heap, uint64_t bias);
