#include "symbols/dwarf/line_table.h"

#include <dwarf.h>

#include "module/byte_reader.h"
#include "symbols/base/range_map.h"

struct LineTable {
	GArray *rows;      /* LineRow, in program order */
	GArray *sequences; /* a range map; each value packs the numbers of a first and a last row */
	GArray *files;     /* LineFile */
	char **paths;      /* theirs in full, made on first use */
	const char *directory;
};

/* Whether ".." undoes the last of these parts. /proc/self/cwd is a link, and "/" has no parent. */
static bool can_go_up(const GPtrArray *parts, bool is_absolute)
{
	const char *last = parts->len > 0 ? parts->pdata[parts->len - 1] : NULL;

	if (!last)
		return is_absolute;
	return strcmp(last, "..") != 0 &&
	       !(is_absolute && strcmp(parts->pdata[0], "proc") == 0 && strcmp(last, "cwd") == 0);
}

char *source_path_join(const char *directory, const char *path)
{
	g_autofree char *joined = directory && !g_path_is_absolute(path)
	                              ? g_build_filename(directory, path, NULL)
	                              : g_strdup(path);
	bool is_absolute = g_path_is_absolute(joined);
	g_auto(GStrv) parts = g_strsplit(joined, "/", -1);
	g_autoptr(GPtrArray) kept = g_ptr_array_new();

	for (char **part = parts; *part; part++) {
		if (strcmp(*part, "..") == 0 && can_go_up(kept, is_absolute))
			g_ptr_array_set_size(kept, MAX((int)kept->len - 1, 0));
		else if (**part && strcmp(*part, ".") != 0)
			g_ptr_array_add(kept, *part);
	}
	g_ptr_array_add(kept, NULL);
	g_autofree char *rest = g_strjoinv("/", (char **)kept->pdata);

	return g_strconcat(is_absolute ? "/" : "", rest, NULL);
}

typedef struct {
	ByteReader opcodes;
	ByteReader operand_counts; /* of the standard opcodes, from 1 */
	uint64_t address;          /* the last that an opcode has set outright */
} LineProgram;

static LineProgram line_program_at(GBytes *section, uint64_t offset)
{
	ByteReader reader = byte_reader_from(byte_reader_of(section), offset);
	size_t offset_size = 0;

	ByteReader table = byte_reader_record(&reader, &offset_size);
	uint64_t version = byte_reader_fixed(&table, 2);
	byte_reader_take(&table, version >= 5 ? 2 : 0);
	ByteReader header = byte_reader_take(&table, byte_reader_fixed(&table, offset_size));
	byte_reader_take(&header, version >= 4 ? 5 : 4);
	uint64_t opcode_base = byte_reader_fixed(&header, 1);
	return (LineProgram){ table, byte_reader_take(&header, opcode_base - 1), 0 };
}

typedef enum {
	LINE_OP_OTHER,
	LINE_OP_ROW,
	LINE_OP_LAST_ROW,
	LINE_OP_SET_FILE,
	LINE_OP_SET_ADDRESS
} LineOp;

static LineOp line_program_next(LineProgram *program)
{
	ByteReader *opcodes = &program->opcodes;
	uint64_t opcode = byte_reader_fixed(opcodes, 1);

	if (opcode == 0) {
		ByteReader extended = byte_reader_take(opcodes, byte_reader_leb(opcodes, false));
		uint64_t kind = byte_reader_fixed(&extended, 1);

		if (kind != DW_LNE_set_address)
			return kind == DW_LNE_end_sequence ? LINE_OP_LAST_ROW : LINE_OP_OTHER;
		program->address = byte_reader_fixed(&extended, sizeof program->address);
		return LINE_OP_SET_ADDRESS;
	}
	if (opcode > byte_reader_left(&program->operand_counts) || opcode == DW_LNS_copy)
		return LINE_OP_ROW;
	if (opcode == DW_LNS_fixed_advance_pc)
		byte_reader_take(opcodes, 2);
	else
		for (unsigned left = program->operand_counts.at[opcode - 1]; left > 0; left--)
			byte_reader_leb(opcodes, false);
	return opcode == DW_LNS_set_file ? LINE_OP_SET_FILE : LINE_OP_OTHER;
}

void line_program_add_starts(GBytes *section, uint64_t offset, GArray *map, uint64_t value)
{
	LineProgram program = line_program_at(section, offset);
	bool in_sequence = false;

	while (byte_reader_left(&program.opcodes) > 0) {
		LineOp op = line_program_next(&program);

		if (op == LINE_OP_SET_ADDRESS && !in_sequence)
			range_map_add(map, program.address, program.address + 1, value);
		in_sequence = op == LINE_OP_SET_ADDRESS || (in_sequence && op != LINE_OP_LAST_ROW);
	}
}

/* Skims the program for two things that libdwarf gets wrong:
 * - A sequence starts in file 1, but in DWARF 5 version 20210528 starts it in file 0. clang also
 *   selects file 0 on purpose, and only the program tells the two apart.
 * - It takes the start of an epilogue, which LLVM marks, for the end of a sequence. */
static void mend_rows(GArray *rows, LineProgram program)
{
	bool file_was_set = false;

	for (guint row = 0; row < rows->len && byte_reader_left(&program.opcodes) > 0;) {
		LineOp op = line_program_next(&program);
		if (op == LINE_OP_ROW || op == LINE_OP_LAST_ROW) {
			LineRow *mended = &g_array_index(rows, LineRow, row++);
			mended->file = file_was_set ? mended->file : 1;
			mended->ends_sequence = op == LINE_OP_LAST_ROW;
		}
		file_was_set = op == LINE_OP_SET_FILE || (file_was_set && op != LINE_OP_LAST_ROW);
	}
}

/* The linker leaves the sequences of discarded functions in, at addresses that are not code. */
static void index_sequences(LineTable *table, GArray *code)
{
	const LineRow *rows = (const void *)table->rows->data;
	uint64_t first = 0;

	for (uint64_t last = 0; last < table->rows->len; last++) {
		if (!rows[last].ends_sequence)
			continue;
		if (range_map_find(code, rows[first].address))
			range_map_add(table->sequences, rows[first].address, rows[last].address,
			              first << 32 | last);
		first = last + 1;
	}
	range_map_seal(table->sequences);
}

LineTable *line_table_new(DwarfReader *reader, const Die *root, GBytes *program, GArray *code)
{
	LineTable *table = g_new0(LineTable, 1);

	table->rows = g_array_new(FALSE, FALSE, sizeof(LineRow));
	table->sequences = range_map_new();
	table->files = g_array_new(FALSE, FALSE, sizeof(LineFile));
	table->directory = root->comp_dir;
	if (root->stmt_list.kind != VALUE_ABSENT) {
		dwarf_reader_lines(reader, root->offset, table->rows, table->files);
		mend_rows(table->rows, line_program_at(program, root->stmt_list.number));
		index_sequences(table, code);
	}
	table->paths = g_new0(char *, table->files->len);
	return table;
}

void line_table_free(LineTable *table)
{
	if (!table)
		return;
	for (guint i = 0; i < table->files->len; i++) {
		g_free(g_array_index(table->files, LineFile, i).path);
		g_free(g_array_index(table->files, LineFile, i).md5);
		g_free(table->paths[i]);
	}
	g_free(table->paths);
	g_array_unref(table->files);
	g_array_unref(table->sequences);
	g_array_unref(table->rows);
	g_free(table);
}

/* NULL if no file has that number. */
static const char *full_path(LineTable *table, uint64_t number)
{
	const char *listed =
	    number < table->files->len ? g_array_index(table->files, LineFile, number).path : NULL;

	if (listed && !table->paths[number])
		table->paths[number] = source_path_join(table->directory, listed);
	return listed ? table->paths[number] : NULL;
}

SourceLine line_table_place(LineTable *table, DieValue file, uint64_t line)
{
	const char *path = file.kind != VALUE_ABSENT && line > 0 && line <= INT32_MAX
	                       ? full_path(table, file.number)
	                       : NULL;

	return (SourceLine){ path, path ? (uint32_t)line : 0 };
}

static int compare_places(const void *left, const void *right)
{
	const SourcePlace *a = left, *b = right;

	if (a->line != b->line)
		return a->line < b->line ? -1 : 1;
	return (a->column > b->column) - (a->column < b->column);
}

static void add_places(const LineTable *table, const bool *is_wanted, GArray *places)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < table->rows->len; i++) {
		const LineRow *row = &g_array_index(table->rows, LineRow, i);
		/* A hash of the key takes its low half. */
		uintptr_t key = (uintptr_t)row->column << 32 | (row->line ^ row->column << 20);

		if (row->file < table->files->len && is_wanted[row->file] && row->line > 0 &&
		    !row->ends_sequence && g_hash_table_add(seen, (void *)key))
			g_array_append_vals(places, &(SourcePlace){ row->line, row->column }, 1);
	}
	g_array_sort(places, compare_places);
}

/* A table can list one file several times. */
void line_table_describe(LineTable *table, const char *path, SourceFacts *facts)
{
	g_autofree bool *is_wanted = g_new0(bool, table->files->len);

	for (guint number = 0; number < table->files->len; number++) {
		const LineFile *file = &g_array_index(table->files, LineFile, number);

		is_wanted[number] = g_strcmp0(full_path(table, number), path) == 0;
		if (is_wanted[number] && !facts->md5)
			facts->md5 = g_strdup(file->md5);
		if (is_wanted[number] && !facts->listed_path)
			facts->listed_path = g_strdup(file->path);
	}
	if (!facts->md5)
		add_places(table, is_wanted, facts->places);
}

/* The sequence's last row that starts by `address`, or else its first. */
static const LineRow *row_at(const LineTable *table, const Range *sequence, uint64_t address)
{
	const LineRow *rows = (const void *)table->rows->data;
	uint64_t low = sequence->value >> 32, high = sequence->value & UINT32_MAX;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		if (rows[middle].address <= address)
			low = middle;
		else
			high = middle;
	}
	return &rows[low];
}

static SourceLine place_of(LineTable *table, const LineRow *row)
{
	return line_table_place(table, (DieValue){ VALUE_NUMBER, row->file }, row->line);
}

const char *line_table_find_file(LineTable *table, uint64_t address)
{
	const Range *sequence = range_map_find(table->sequences, address);

	return sequence ? full_path(table, row_at(table, sequence, address)->file) : NULL;
}

SourceLine line_table_find(LineTable *table, uint64_t address)
{
	const Range *sequence = range_map_find(table->sequences, address);

	return sequence ? place_of(table, row_at(table, sequence, address)) : (SourceLine){ NULL, 0 };
}

/* Nothing ties a sequence to its function. But a function's first row is at its opening, so its
 * sequence is the one that opens soonest after the declaration. */
SourceLine line_table_find_twin(LineTable *table, uint64_t address, uint64_t start,
                                SourceLine declared)
{
	SourceLine found = { NULL, 0 };
	uint32_t soonest = UINT32_MAX, count = 0;

	for (guint i = 0; i < table->sequences->len; i++) {
		const Range *sequence = &g_array_index(table->sequences, Range, i);
		if (address < sequence->start || address >= sequence->end)
			continue;
		SourceLine first =
		    place_of(table, &g_array_index(table->rows, LineRow, sequence->value >> 32));
		SourceLine place = place_of(table, row_at(table, sequence, address));

		count++;
		if (sequence->start != start || g_strcmp0(first.file, declared.file) != 0 ||
		    first.line < declared.line || first.line > soonest)
			continue;
		found = first.line < soonest || source_line_equal(found, place) ? place : (SourceLine){ 0 };
		soonest = first.line;
	}
	return count == 1 ? line_table_find(table, address) : found;
}

void line_table_add_bounds(const LineTable *table, uint64_t start, uint64_t end, GArray *bounds)
{
	for (guint i = 0; i < table->sequences->len; i++) {
		const Range *sequence = &g_array_index(table->sequences, Range, i);
		if (sequence->end <= start || sequence->start >= end)
			continue;
		for (const LineRow *row = row_at(table, sequence, start); row->address < end; row++) {
			g_array_append_vals(bounds, &row->address, 1);
			if (row->ends_sequence)
				break;
		}
	}
}
