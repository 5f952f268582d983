#include "symbols/elf/go_lines.h"

enum {
	PC_DATA_INLINED_CALL = 2,
	FUNC_DATA_INLINED_CALLS = 3,
	FIRST_FUNC_DATA_WORD =
	    38, /* of the moduledata, in Go 1.18; later versions have it further on */
	TRIAL_CALLS = 32,
	INLINED_DEPTH_MOST = 256,
};

typedef struct {
	const char *callee;
	uint32_t declared_line; /* the callee's */
	uint64_t site;          /* an instruction whose line and frames are those of the call */
} InlinedCall;

static uint32_t entry_of(ByteReader entries, uint64_t index, uint32_t otherwise)
{
	ByteReader entry = byte_reader_from(entries, index * 4);
	uint32_t value = (uint32_t)byte_reader_fixed(&entry, 4);

	return entry.overrun ? otherwise : value;
}

/* The offset in `values` of the table that gives each instruction's innermost inlined call. */
static uint32_t call_indexes(const GoFunction *function)
{
	return entry_of(function->pc_data, PC_DATA_INLINED_CALL, 0);
}

static bool read_call(const GoLines *lines, const GoFunction *function, int32_t index,
                      InlinedCall *call)
{
	bool is_old = lines->table->is_before_1_20;
	uint64_t size = is_old ? 20 : 16, name_index = is_old ? 3 : 1;
	uint64_t calls = lines->func_data + entry_of(function->func_data, FUNC_DATA_INLINED_CALLS, 0);
	g_autoptr(GBytes) bytes = elf_file_image(lines->file, calls + (uint64_t)index * size, size);
	ByteReader fields = byte_reader_of(bytes);
	uint32_t name = entry_of(fields, name_index, 0);

	*call = (InlinedCall){ go_table_string(lines->table->names, name),
		                   is_old ? 0 : entry_of(fields, name_index + 2, 0),
		                   function->start + entry_of(fields, name_index + 1, UINT32_MAX) };
	return *call->callee && call->site < function->end;
}

static bool finds_inlined_calls(const GoLines *lines)
{
	const GoTable *table = lines->table;
	GoFunction function;
	InlinedCall call;
	int tried = 0;
	bool has_site = false; /* zeros would pass for calls of the first function */

	for (uint64_t i = 0;
	     tried < TRIAL_CALLS && i < table->function_count && go_table_function(table, i, &function);
	     i++) {
		GoValues indexes = go_values_begin(table, &function, call_indexes(&function));

		while (indexes.value < 0 && go_values_next(&indexes))
			continue;
		if (indexes.value < 0)
			continue;
		if (!read_call(lines, &function, indexes.value, &call))
			return false;
		tried++;
		has_site |= call.site != function.start;
	}
	return has_site;
}

/* The moduledata gains fields from version to version, so each is tried. */
GoLines go_lines_init(const GoTable *table, const ElfFile *file)
{
	for (size_t i = FIRST_FUNC_DATA_WORD; table && i < GO_MODULE_WORDS; i++) {
		GoLines lines = { table, file, table->module_data[i] };
		if (lines.func_data && finds_inlined_calls(&lines))
			return lines;
	}
	return (GoLines){ table, file, 0 };
}

static const char *file_at(const GoTable *table, const GoFunction *function, uint64_t address)
{
	int32_t number = go_table_value(table, function, function->files, address);
	uint32_t offset =
	    entry_of(table->units, (uint64_t)function->unit + (uint32_t)number, UINT32_MAX);
	const char *path = go_table_string(table->files, offset);

	return number >= 0 && *path ? path : NULL;
}

bool go_lines_find(const GoLines *lines, uint64_t address, GArray *frames, GoFunction *function)
{
	const GoTable *table = lines->table;
	if (!table || !go_table_find(table, address, function) || !function->lines)
		return false;
	const char *name = go_table_string(table->names, function->name);
	if (!*name)
		return false;

	g_array_set_size(frames, 0);
	for (;;) {
		int32_t index = go_table_value(table, function, call_indexes(function), address);
		int32_t line = go_table_value(table, function, function->lines, address);
		const char *file = file_at(table, function, address);
		SymbolFrame frame = { name, file, function->declared_line, file,
			                  .line = file ? (uint32_t)MAX(line, 0) : 0 };
		InlinedCall call;

		if (index < 0) {
			/* The padding after a function has no file. */
			frame.declared_file = file ? file : file_at(table, function, function->start);
			g_array_append_val(frames, frame);
			return true;
		}
		if (frames->len == INLINED_DEPTH_MOST || !read_call(lines, function, index, &call))
			return g_array_append_vals(g_array_set_size(frames, 0),
			                           &(SymbolFrame){ .function = name }, 1);
		frame.function = call.callee;
		frame.declared_line = call.declared_line;
		g_array_append_val(frames, frame);
		address = call.site;
	}
}

void go_lines_add_bounds(const GoLines *lines, uint64_t start, GArray *bounds)
{
	GoFunction function;
	if (!lines->table || !go_table_find(lines->table, start, &function))
		return;
	const uint32_t tables[] = { function.files, function.lines, call_indexes(&function) };

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		for (GoValues values = go_values_begin(lines->table, &function, tables[i]);
		     go_values_next(&values) && values.end < function.end;)
			g_array_append_val(bounds, values.end);
}
