/* One unit's mapping from addresses to source lines, and its list of files. */
#pragma once

#include "symbols/base/source_facts.h"
#include "symbols/dwarf/dwarf_reader.h"

typedef struct {
	const char *file; /* NULL, with line 0, if unknown */
	uint32_t line;
} SourceLine;

static inline bool source_line_equal(SourceLine a, SourceLine b)
{
	return a.line == b.line && g_strcmp0(a.file, b.file) == 0;
}

typedef struct LineTable LineTable;

/* Never NULL. `program` is the .debug_line section; `code` is a range map of the module's code. */
LineTable *line_table_new(DwarfReader *reader, const Die *root, GBytes *program, GArray *code);
void line_table_free(LineTable *table);

SourceLine line_table_find(LineTable *table, uint64_t address);

/* The file at an address, also where its line is 0; or NULL. */
const char *line_table_find_file(LineTable *table, uint64_t address);

/* The same for code that several functions share, each with a sequence of its own. It takes that of
 * the function that is declared at `declared`, and starts at `start`. */
SourceLine line_table_find_twin(LineTable *table, uint64_t address, uint64_t start,
                                SourceLine declared);

/* Adds the first address of each sequence of the line program at `offset` to a range map, with
 * `value`. It is far quicker than reading the table. */
void line_program_add_starts(GBytes *section, uint64_t offset, GArray *map, uint64_t value);

/* Appends, as uint64_t, the addresses from `start` to `end` at which the line may change. */
void line_table_add_bounds(const LineTable *table, uint64_t start, uint64_t end, GArray *bounds);

/* The place that an entry's file and line attributes stand for. */
SourceLine line_table_place(LineTable *table, DieValue file, uint64_t line);

/* Fills in what the table says about the file of a SourceLine. */
void line_table_describe(LineTable *table, const char *path, SourceFacts *facts);

/* Joins a path with the directory that it is relative to, which may be NULL, and removes "." and
 * "..". The result stays relative if both are. */
char *source_path_join(const char *directory, const char *path);
