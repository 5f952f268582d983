/* Copies of a process's code objects. A code object can be freed, and another made at its address,
 * so a copy is checked against the target in each sample that uses it. */
#pragma once

#include "lang/python/reader.h"

/* Reference-counted. */
typedef struct {
	uint64_t address;
	char *name, *file;
	uint32_t first_line;
	GBytes *lines;
	uint64_t bytecode_size; /* from 3.11 */
	uint64_t globals;       /* of the first frame that ran it; until 3.10 */

	/* Only for the thread that weaves: */
	bool is_qualified;   /* the name needs no more search */
	GHashTable *numbers; /* from offsets in the bytecode to frames in a FrameTable; or NULL */
} PyCode;

void py_code_unref(PyCode *code);

/* A code object that a sample needs. */
typedef struct {
	uint64_t address, globals;
} PyCodeUse;

/* The caller sets its name, file and lines. `length` is in instructions. */
PyCode *py_code_new(const PyLayout *layout, PyCodeUse use, uint32_t first_line, uint64_t length);

/* Only for the tracer's thread. */
typedef struct PyCodeCache PyCodeCache;

PyCodeCache *py_code_cache_new(void);
void py_code_cache_free(PyCodeCache *cache);

/* A reference to the PyCode of each of `uses`, which are distinct and come innermost first. NULL if
 * any is no code object. Those that are known are checked with one system call. */
GPtrArray *py_code_cache_get(PyCodeCache *cache, PyReader *reader, const GArray *uses);
