/* Where a version of CPython keeps what is read of it. tests/lang/test_python_layout.py holds each
 * figure against the headers. */
#pragma once

#include "module/elf_file.h"

#define PY_LOOP_NAME "_PyEval_EvalFrameDefault"

/* Offsets in bytes, named after CPython's structures. One that a version lacks is 0. */
typedef struct {
	int minor; /* 12 for 3.12 */
	bool is_free_threaded;
	bool has_incremental_gc; /* whose statistics leave out the increments that only mark */
	struct {
		uint32_t interpreters, finalizing;
		uint32_t gil; /* until 3.11 */
	} runtime;
	struct {
		uint32_t next, threads, modules;
		uint32_t gil; /* a pointer, from 3.12 */
	} interpreter;
	struct {
		uint32_t next, interpreter;
		uint32_t pthread;
		uint32_t frame; /* the innermost one; in 3.11 and 3.12, the _PyCFrame that leads to it */
	} thread;
	struct {
		uint32_t frame, previous;
		uint32_t root; /* in a thread state: the one for while it is in no loop */
	} cframe;
	struct {
		uint32_t previous, code;
		uint32_t instruction; /* a pointer; until 3.10, an index */
		uint32_t owner;       /* from 3.12 */
		uint32_t globals;     /* until 3.10 */
		uint32_t copy_index;  /* which of `code.copies` it runs */
	} frame;
	struct {
		uint32_t first_line, file, lines, constants;
		uint32_t name;     /* qualified from 3.11 */
		uint32_t version;  /* from 3.12, a number that no other code object has */
		uint32_t bytecode; /* from 3.11 */
		uint32_t copies;   /* of the bytecode, for each thread, in a free-threaded 3.14 */
		uint32_t flags;    /* until 3.10 */
	} code;
	struct {
		uint32_t type;
		uint32_t length; /* of bytes, a string, a tuple or bytecode */
		uint32_t bytes, items;
		uint32_t type_name, type_flags;
		uint32_t shared_keys; /* of a class's instances, from 3.11 */
	} object;
	struct {
		uint32_t kind_bit; /* in `state` */
		uint32_t state, ascii_text, compact_text;
	} string;
	struct {
		uint32_t state; /* in an interpreter */
		uint32_t collecting;
	} gc;
	/* These are only for the search for qualified names, until 3.10. */
	struct {
		uint32_t code, globals, closure, name;
	} function;
	struct {
		uint32_t instance_size, dict;
	} type;
} PyLayout;

typedef enum {
	PY_BUILD_KNOWN,
	PY_BUILD_UNKNOWN_VERSION,
	PY_BUILD_TRACES_REFERENCES, /* --with-trace-refs, which moves the fields of every object */
} PyBuild;

/* The link-time address of _PyRuntime, or 0 if the file holds no CPython. */
uint64_t py_layout_find_runtime(const ElfFile *file);

/* For a file that holds CPython. `layout` is set only for a known build. */
PyBuild py_layout_find(const ElfFile *file, PyLayout *layout);

/* The layout of a version before 3.13, or NULL. */
const PyLayout *py_layout_of_version(int minor);

/* From 3.13, _PyRuntime begins with a table of offsets. False unless this is a known one. */
bool py_layout_parse(const void *table, size_t size, PyLayout *layout);
