/* A harness for source files, and for what debug information says about them. */
#include "harnesses.h"
#include "record/source/source_file.h"
#include "record/source/source_fit.h"
#include "text/rust_source.h"

/* A path and a newline, pairs of bytes for lines and columns, a form feed, and the text. */
void fuzz_source(ByteReader input)
{
	g_autofree char *path = input_text(input_take_until(&input, "\n"));
	ByteReader places = input_take_until(&input, "\f");
	g_autoptr(GBytes) text = g_bytes_new(input.at, byte_reader_left(&input));
	g_autoptr(LineIndex) lines = line_index_new(text, path);
	g_autoptr(SourceFacts) facts = source_facts_new();
	size_t length = 0;

	source_path_is_relative(path);
	g_ptr_array_unref(rust_source_copies(text, 1, ""));
	for (uint32_t number = 1; number <= line_index_count(lines); number++)
		length += line_index_get(lines, number).length;
	g_assert_cmpuint(length, <=, g_bytes_get_size(text));
	while (byte_reader_left(&places) > 0) {
		SourcePlace place = { .line = (uint32_t)byte_reader_fixed(&places, 1) };
		place.column = (uint32_t)byte_reader_fixed(&places, 1);
		g_array_append_val(facts->places, place);
	}
	source_fit_measure(lines, path, facts);
	facts->is_script = true;
	source_fit_measure(lines, path, facts);
}
