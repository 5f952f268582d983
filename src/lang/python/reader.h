/* Reads an interpreter's memory with few system calls. Each page is fetched once, and those that a
 * thread's last samples needed are all fetched by one call. For one thread of ours at a time. */
#pragma once

#include "lang/python/layout.h"
#include "module/snapshot.h"

typedef struct PyPages PyPages;

typedef struct {
	const PyLayout *layout;
	pid_t tid;                /* any living thread of the process */
	const Snapshot *snapshot; /* serves the addresses that it holds; may be NULL */
	PyPages *pages;           /* private */
} PyReader;

/* `layout` must outlive the reader. */
PyReader *py_reader_new(const PyLayout *layout);
void py_reader_free(PyReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PyReader, py_reader_free)

/* Forgets all that has been read. Call it before reading, whenever the target may have run. */
void py_reader_begin(PyReader *reader, pid_t tid, const Snapshot *snapshot);

/* The parts of pages that recent readings of one thing have needed. Free it with g_array_unref. */
GArray *py_read_plan_new(void);

/* Straight after py_reader_begin: fetches what the plan lists. */
void py_reader_fetch(PyReader *reader, const GArray *plan);

/* Adds to the plan what has been read since py_reader_begin, and drops what has long been unused.
 */
void py_reader_update_plan(const PyReader *reader, GArray *plan);

bool py_read(PyReader *reader, uint64_t address, void *buffer, size_t size);

/* Like py_read, but the result, which lasts until the next reading, is in `spare` only if it has
 * to be pieced together. NULL if it cannot be read. */
const uint8_t *py_reader_view(PyReader *reader, uint64_t address, uint8_t *spare, size_t size);

/* 0 if it cannot be read. */
uint64_t py_read_word(PyReader *reader, uint64_t address);
