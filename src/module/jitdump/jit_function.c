#include "module/jitdump/jit_function.h"

#include "module/address_search.h"
#include "os/clock.h"

#define SAME_FILE "\xff" /* in place of a line's path */

enum { EH_FRAME_HEADER_VERSION = 1, EH_FRAME_ALIGNMENT = 8, OVERWRITTEN_BYTES = 16 };

/* NULL if it has no end. */
static const char *take_string(ByteReader *reader)
{
	const char *string = (const char *)reader->at;

	byte_reader_take(reader, strnlen(string, byte_reader_left(reader)) + 1);
	return reader->overrun ? NULL : string;
}

/* For the tiers that it marks with ^ and ~, V8 writes offsets into the bytecode as addresses. */
static bool has_bytecode_lines(const char *name)
{
	const char *mark = name + strspn(name, G_CSET_A_2_Z G_CSET_a_2_z);

	return g_str_has_prefix(mark, ":^") || g_str_has_prefix(mark, ":~");
}

/* node 20 frees a script's path before it writes it, so that malloc's two words replace the start.
 * The first is a pointer, whose top bytes are zeros. */
static bool is_overwritten_path(ByteReader entry)
{
	return byte_reader_left(&entry) > OVERWRITTEN_BYTES && byte_reader_fixed(&entry, 8) >> 48 == 0;
}

/* If what is left of such a path ends the one in the function's name, "NAME PATH:LINE:COLUMN",
 * returns that path; otherwise "". Free it. */
static char *restore_path(const char *rest, const char *name)
{
	g_autofree char *ending = g_strconcat(rest, ":", NULL);
	const char *found = strchr(rest, '/') ? g_strrstr(name, ending) : NULL;

	if (!found || found - name <= OVERWRITTEN_BYTES || found[-OVERWRITTEN_BYTES - 1] != ' ')
		return g_strdup("");
	return g_strndup(found - OVERWRITTEN_BYTES, OVERWRITTEN_BYTES + strlen(rest));
}

/* V8 writes a path in Latin-1 if that has all of its characters. Accepts NULL. Free it. */
static char *v8_path_to_utf8(const char *path)
{
	if (!path || strcmp(path, SAME_FILE) == 0 || g_utf8_validate(path, -1, NULL))
		return g_strdup(path);
	GString *converted = g_string_new(NULL);

	for (; *path; path++)
		g_string_append_unichar(converted, (uint8_t)*path);
	return g_string_free(converted, FALSE);
}

/* NULL if it has no end. Free it. */
static char *take_path(ByteReader *entry, const JitFunction *function, bool is_from_v8)
{
	if (!is_from_v8)
		return g_strdup(take_string(entry));
	if (!is_overwritten_path(*entry))
		return v8_path_to_utf8(take_string(entry));
	byte_reader_take(entry, OVERWRITTEN_BYTES);
	const char *rest = take_string(entry);

	return rest ? restore_path(rest, function->name) : NULL;
}

/* `origin` is the address that the entries give to the function's start. */
static bool read_lines(JitFunction *function, ByteReader record, uint64_t origin, bool is_from_v8)
{
	const char *file = "";

	byte_reader_take(&record, sizeof(uint64_t)); /* the function's address */
	for (uint64_t count = byte_reader_fixed(&record, 8); count > 0; count--) {
		uint64_t offset = byte_reader_fixed(&record, 8) - origin;
		uint64_t line = byte_reader_fixed(&record, 4);
		byte_reader_take(&record, sizeof(uint32_t)); /* the column */
		g_autofree char *name = take_path(&record, function, is_from_v8);
		if (!name || offset > function->end - function->start)
			return false;
		if (strcmp(name, SAME_FILE) != 0)
			file = g_string_chunk_insert_const(function->files, name);
		JitLine entry = { function->start + offset, file, (uint32_t)line };

		if (line == 0 || line > INT32_MAX || !*file)
			entry = (JitLine){ .start = entry.start };
		g_array_append_val(function->lines, entry);
	}
	g_array_sort(function->lines, address_search_compare);
	return true;
}

/* The specification puts .eh_frame_hdr first. perf and the writers that it reads put it last. */
static ByteReader take_eh_frame(ByteReader record)
{
	uint64_t size = byte_reader_fixed(&record, 8), header_size = byte_reader_fixed(&record, 8);

	byte_reader_take(&record, sizeof(uint64_t)); /* how much of it is mapped */
	if (byte_reader_left(&record) > 0 && *record.at == EH_FRAME_HEADER_VERSION)
		byte_reader_take(&record, header_size);
	return byte_reader_take(&record, size - header_size);
}

/* The table's addresses are as if it followed the code, which was loaded at `origin`. Writers get
 * that wrong, so a sole range of the function's size is taken for the function anyway. */
static CfiIndex *read_unwinding(const JitFunction *function, ByteReader record, uint64_t origin)
{
	ByteReader table = take_eh_frame(record);
	if (byte_reader_left(&table) == 0)
		return NULL;
	uint64_t size = function->end - function->start, padding = -size % EH_FRAME_ALIGNMENT;
	CfiIndex *index = cfi_index_of_eh_frame(g_bytes_new(table.at, byte_reader_left(&table)),
	                                        origin + size + padding);

	for (guint i = 0; i < index->ranges->len; i++) {
		CfiRange *range = &g_array_index(index->ranges, CfiRange, i);
		uint64_t length = range->end - range->start;
		uint64_t offset = index->ranges->len == 1 && length == size ? 0 : range->start - origin;
		if (offset >= size || length > size + padding - offset) {
			cfi_index_free(index);
			return NULL;
		}
		range->start = function->start + offset;
		range->end = range->start + length;
	}
	return index;
}

/* In a record with padding, there is no telling on which side of the code that is. Julia writes the
 * record before the code is in place, and so has zeros. */
static bool is_the_code(ByteReader rest, uint64_t size)
{
	return byte_reader_left(&rest) == size &&
	       (*rest.at != 0 || memcmp(rest.at, rest.at + 1, size - 1) != 0);
}

JitFunction *jit_function_parse(const JitRecords *records)
{
	ByteReader load = byte_reader_from(records->load, 16); /* past the pid, the tid and the vma */
	uint64_t origin = byte_reader_fixed(&load, 8), size = byte_reader_fixed(&load, 8);
	byte_reader_take(&load, sizeof(uint64_t)); /* its index */
	const char *name = take_string(&load);
	if (!name || size != records->end - records->start)
		return NULL;
	JitFunction *function = g_atomic_rc_box_new(JitFunction);

	*function = (JitFunction){
		.start = records->start,
		.end = records->end,
		.name = g_strdup(name),
		.lines = g_array_new(FALSE, FALSE, sizeof(JitLine)),
		.files = g_string_chunk_new(1),
		.until_ns = NEVER,
	};
	if (is_the_code(load, size))
		function->code = g_bytes_new(load.at, size);
	if (has_bytecode_lines(name) ||
	    !read_lines(function, records->lines, origin + records->line_bias, records->is_from_v8))
		g_array_set_size(function->lines, 0);
	function->cfi = read_unwinding(function, records->unwinding, origin);
	return function;
}

JitFunction *jit_function_ref(JitFunction *function)
{
	return function ? g_atomic_rc_box_acquire(function) : NULL;
}

static void function_clear(void *data)
{
	JitFunction *function = data;

	g_free(function->name);
	g_bytes_unref(function->code);
	g_array_unref(function->lines);
	cfi_index_free(function->cfi);
	g_string_chunk_free(function->files);
}

void jit_function_unref(JitFunction *function)
{
	if (function)
		g_atomic_rc_box_release_full(function, function_clear);
}
