/* The table of functions that Go's runtime needs, and that therefore survives stripping. */
#pragma once

#include "module/byte_reader.h"
#include "module/elf_file.h"

typedef struct {
	GBytes *bytes;
	uint64_t function_count;
	uint64_t text_start;
	ByteReader names, values, functions; /* each runs to the end of the table */
	size_t flags_offset;                 /* in a function's record */
} GoTable;

typedef struct {
	uint64_t start;
	uint64_t end;
	uint32_t name;        /* an offset into `names` */
	uint32_t frame_sizes; /* an offset into `values` */
	bool outermost;       /* the first frame of a goroutine or a thread */
	bool switches_stack;
	bool interrupts; /* the runtime fakes a call to it at any instruction */
} GoFunction;

/* Whether any version of Go built the file, also one whose table cannot be read. */
bool go_has_runtime(const ElfFile *file);

/* NULL unless the file was built by Go 1.18 or later. */
GoTable *go_table_new(const ElfFile *file);
void go_table_free(GoTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GoTable, go_table_free)

/* False if the entry is damaged. */
bool go_table_function(const GoTable *table, uint64_t index, GoFunction *function);
bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function);

/* The bytes from SP up to the return address at `address`, or -1. */
int32_t go_table_frame_size(const GoTable *table, const GoFunction *function, uint64_t address);
