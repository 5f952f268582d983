#include "text/line_index.h"

#include <stdbool.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LINE_SEPARATOR "\xe2\x80\xa8"
#define PARAGRAPH_SEPARATOR "\xe2\x80\xa9"

enum { SEPARATOR_BYTES = sizeof LINE_SEPARATOR - 1 };

/* What ends a line. Each convention includes those before it. */
typedef enum { ENDS_AT_LF, ENDS_AT_LONE_CR, ENDS_AT_SEPARATOR } LineEnds;

struct LineIndex {
	GBytes *text;
	GArray *starts; /* the offset of each line and of the text's end, as uint32_t */
};

/* The C preprocessor's convention is the default, since it includes files of any name. It also
 * reads assembly and Fortran whose extension is in capitals. */
static LineEnds line_ends_of(const char *path)
{
	static const char *const only_lf[] = { ".rs",  ".go",  ".zig", ".s",   ".asm", ".f",
		                                   ".for", ".f90", ".f95", ".f03", ".f08", NULL };
	static const char *const unicode[] = { ".js",  ".mjs", ".cjs", ".ts", ".mts",
		                                   ".cts", ".d",   ".di",  NULL };
	const char *extension = strrchr(path, '.');

	if (extension && g_strv_contains(only_lf, extension))
		return ENDS_AT_LF;
	return extension && g_strv_contains(unicode, extension) ? ENDS_AT_SEPARATOR : ENDS_AT_LONE_CR;
}

static bool ends_in_separator(const char *text, size_t length)
{
	return length >= SEPARATOR_BYTES &&
	       (memcmp(text + length - SEPARATOR_BYTES, LINE_SEPARATOR, SEPARATOR_BYTES) == 0 ||
	        memcmp(text + length - SEPARATOR_BYTES, PARAGRAPH_SEPARATOR, SEPARATOR_BYTES) == 0);
}

/* Whether a line ends with the byte before `next`. */
static bool ends_line(LineEnds ends, const char *text, size_t size, size_t next)
{
	if (next == size || text[next - 1] == '\n')
		return true;
	if (text[next - 1] == '\r')
		return ends >= ENDS_AT_LONE_CR && text[next] != '\n';
	return ends >= ENDS_AT_SEPARATOR && ends_in_separator(text, next);
}

LineIndex *line_index_new(GBytes *text, const char *path)
{
	size_t size = 0, mark = strlen(BYTE_ORDER_MARK);
	const char *bytes = text ? g_bytes_get_data(text, &size) : "";
	uint32_t at = size >= mark && memcmp(bytes, BYTE_ORDER_MARK, mark) == 0 ? (uint32_t)mark : 0;
	LineEnds ends = line_ends_of(path);
	LineIndex *index = g_new(LineIndex, 1);

	*index = (LineIndex){ text ? g_bytes_ref(text) : NULL, g_array_new(FALSE, FALSE, sizeof at) };
	g_array_append_val(index->starts, at);
	while (++at <= size)
		if (ends_line(ends, bytes, size, at))
			g_array_append_val(index->starts, at);
	return index;
}

void line_index_free(LineIndex *index)
{
	if (!index)
		return;
	g_bytes_unref(index->text);
	g_array_unref(index->starts);
	g_free(index);
}

uint32_t line_index_count(const LineIndex *index)
{
	return index->starts->len - 1;
}

TextLine line_index_get(const LineIndex *index, uint32_t number)
{
	if (number == 0 || number >= index->starts->len)
		return (TextLine){ NULL, 0 };
	const uint32_t *bounds = &g_array_index(index->starts, uint32_t, number - 1);
	const char *text = g_bytes_get_data(index->text, NULL);
	TextLine line = { text + bounds[0], bounds[1] - bounds[0] };

	if (ends_in_separator(line.start, line.length))
		return (TextLine){ line.start, line.length - SEPARATOR_BYTES };
	line.length -= line.start[line.length - 1] == '\n';
	line.length -= line.length > 0 && line.start[line.length - 1] == '\r';
	return line;
}
