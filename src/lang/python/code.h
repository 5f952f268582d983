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
	bool is_qualified;    /* its whole name is known, or has been sought */
	char *qualified_name; /* NULL if that is `name`, or was not found */
	GHashTable *numbers;  /* from offsets in the bytecode to frames in a FrameTable; or NULL */
} PyCode;

static inline const char *py_code_name(const PyCode *code)
{
	return code->qualified_name ? code->qualified_name : code->name;
}

void py_code_unref(PyCode *code);

/* A code object that a sample needs. */
typedef struct {
	uint64_t address, globals;
	PyCode *code; /* a reference, once it is resolved */
} PyCodeUse;

/* The caller sets its name, file and lines. `length` is in instructions. */
PyCode *py_code_new(const PyLayout *layout, PyCodeUse use, uint32_t first_line, uint64_t length);

/* Only for the tracer's thread. */
typedef struct PyCodeCache PyCodeCache;

PyCodeCache *py_code_cache_new(void);
void py_code_cache_free(PyCodeCache *cache);

/* These resolve an array of PyCodeUse, innermost first, and fail if any is no code object.
 *
 * The first is for while the thread stands still, and takes only code that may not outlive that:
 * what is new, or lies where other code has been. The second takes the rest, just afterwards. It
 * also fails if any of those has changed, since that may have been before the sample or after it.
 */
bool py_code_cache_resolve_urgent(PyCodeCache *cache, PyReader *reader, GArray *uses);
bool py_code_cache_resolve_rest(PyCodeCache *cache, PyReader *reader, GArray *uses);
