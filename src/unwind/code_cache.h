/* Copies of the pages of generated code that unwinding has needed. They spare most reads of the
 * target, and serve the samples that are still to be unwound when it exits. */
#pragma once

#include "arch/code.h"
#include "module/maps.h"

typedef struct CodeCache CodeCache;

CodeCache *code_cache_new(void);
void code_cache_free(CodeCache *cache);

/* Empties a cache that has grown too large, and returns whether it did. */
bool code_cache_trim(CodeCache *cache);

/* One process's generated code, as one sample needs it. */
typedef struct {
	const MapsSpan *maps;
	pid_t tid;       /* a thread through which to read */
	int64_t time_ns; /* of the sample. A page is read anew if its copy is older */
} CodeSource;

typedef struct {
	Code code;
	int64_t read_ns;    /* of its oldest page */
	int64_t changed_ns; /* when any of its pages was last found overwritten, or 0 */
} CachedCode;

/* The generated code within `reach` bytes of `address`, as far as it can be read without a gap;
 * empty if `address` cannot. It lasts until the next call. */
CachedCode code_cache_read(CodeCache *cache, const CodeSource *source, uint64_t address,
                           size_t reach);

/* A set of structures that start with their key, a CodeAddress. It frees them with g_free. */
GHashTable *code_address_set_new(void);
