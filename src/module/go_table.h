/* The table of functions that Go's runtime needs, and that therefore survives stripping. Its
 * addresses are link-time ones. */
#pragma once

#include "module/byte_reader.h"
#include "module/elf_file.h"

enum { GO_MODULE_WORDS = 64 };

typedef struct GoTable {
	GBytes *bytes;
	uint64_t function_count;
	uint64_t text_start;
	ByteReader names, units, files, values, functions; /* each runs to the end of the table */
	bool is_before_1_20;
	uint64_t module_data[GO_MODULE_WORDS]; /* the runtime's moduledata; zeros if it was not found */
} GoTable;

typedef struct {
	uint64_t start;
	uint64_t end;
	uint32_t name;                      /* an offset into `names` */
	uint32_t frame_sizes, files, lines; /* offsets into `values` */
	uint32_t unit;                      /* the index in `units` of its compilation unit's file 0 */
	uint32_t declared_line;             /* 0 before Go 1.20 */
	bool outermost;                     /* the first frame of a goroutine or a thread */
	bool switches_stack;
	ByteReader pc_data, func_data; /* 32-bit offsets, which Go calls PCDATA and FUNCDATA */
} GoFunction;

/* Whether any version of Go built the file, also one whose table cannot be read. */
bool go_has_runtime(const ElfFile *file);

/* NULL unless the file was built by Go 1.18 or later. */
GoTable *go_table_new(const ElfFile *file);
void go_table_free(GoTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GoTable, go_table_free)

/* False if the entry is damaged, or there is none. */
bool go_table_function(const GoTable *table, uint64_t index, GoFunction *function);
bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function);
bool go_table_find_named(const GoTable *table, const char *name, GoFunction *function);

/* The string that starts at an offset into `names` or `files`; "" if none does. */
const char *go_table_string(ByteReader strings, uint32_t offset);

/* Whether the runtime fakes calls to a function, from any instruction. Its return address is then
 * that of the instruction itself. */
static inline bool go_interrupts(const char *name)
{
	return strcmp(name, "runtime.asyncPreempt") == 0 || strcmp(name, "runtime.sigpanic") == 0;
}

/* A cursor over one of a function's tables in `values`, which give each instruction a number. */
typedef struct {
	ByteReader pairs;
	int32_t value; /* of the code from the previous `end`, at first the function's start, */
	uint64_t end;  /* up to here */
	bool has_begun;
} GoValues;

GoValues go_values_begin(const GoTable *table, const GoFunction *function, uint32_t offset);
bool go_values_next(GoValues *values);

/* The value at `address`, or -1. That of `frame_sizes` is the bytes from SP up to the return
 * address. */
int32_t go_table_value(const GoTable *table, const GoFunction *function, uint32_t offset,
                       uint64_t address);
