#include "table/listing/file_lines.h"

#include <string.h>

#include "text/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LINE_BYTES_MAX = 2000, TAB_WIDTH = 4 };

struct FileLines {
	const Profile *profile;
	GHashTable *starts; /* by file, the offset of each line and of the text's end, as uint32_t */
};

FileLines *file_lines_new(const Profile *profile)
{
	FileLines *lines = g_new(FileLines, 1);

	*lines = (FileLines){ profile,
		                  g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref) };
	return lines;
}

void file_lines_free(FileLines *lines)
{
	if (!lines)
		return;
	g_hash_table_unref(lines->starts);
	g_free(lines);
}

static GArray *split(GBytes *bytes)
{
	size_t size = 0, mark = strlen(BYTE_ORDER_MARK);
	const char *text = bytes ? g_bytes_get_data(bytes, &size) : "";
	uint32_t at = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? (uint32_t)mark : 0;
	GArray *starts = g_array_new(FALSE, FALSE, sizeof at);

	g_array_append_val(starts, at);
	while (at < size) {
		const char *newline = memchr(text + at, '\n', size - at);
		at = (uint32_t)(newline ? (size_t)(newline + 1 - text) : size);
		g_array_append_val(starts, at);
	}
	return starts;
}

static const GArray *starts_of(FileLines *lines, uint32_t file)
{
	GArray *starts = g_hash_table_lookup(lines->starts, GUINT_TO_POINTER(file));

	if (!starts) {
		starts = split(profile_file(lines->profile, file)->text);
		g_hash_table_insert(lines->starts, GUINT_TO_POINTER(file), starts);
	}
	return starts;
}

uint32_t file_lines_count(FileLines *lines, uint32_t file)
{
	return starts_of(lines, file)->len - 1;
}

SourceLine file_lines_get(FileLines *lines, uint32_t file, uint32_t number)
{
	const GArray *starts = starts_of(lines, file);
	if (number == 0 || number >= starts->len)
		return (SourceLine){ NULL, 0 };
	const uint32_t *bounds = &g_array_index(starts, uint32_t, number - 1);
	const char *text = g_bytes_get_data(profile_file(lines->profile, file)->text, NULL);
	SourceLine line = { text + bounds[0], bounds[1] - bounds[0] };

	line.length -= line.start[line.length - 1] == '\n';
	line.length -= line.length > 0 && line.start[line.length - 1] == '\r';
	return line;
}

char *file_lines_show(FileLines *lines, uint32_t file, uint32_t number)
{
	SourceLine line = file_lines_get(lines, file, number);
	if (!line.start)
		return NULL;
	g_autofree char *bytes = g_strndup(line.start, MIN(line.length, LINE_BYTES_MAX));
	g_auto(GStrv) parts = g_strsplit(bytes, "\t", -1);
	GString *text = g_string_new(NULL);

	for (char **part = parts; *part; part++) {
		g_autofree char *printable = text_printable(*part);
		g_string_append_printf(text, "%s%*s", printable,
		                       part[1] ? TAB_WIDTH - text_width(printable) % TAB_WIDTH : 0, "");
	}
	return g_string_free(text, FALSE);
}

char *file_lines_quote(FileLines *lines, uint32_t file, uint32_t number)
{
	g_autofree char *name =
	    text_printable(text_base_name(profile_file(lines->profile, file)->path));
	g_autofree char *text = file_lines_show(lines, file, number);

	if (!text || !*g_strstrip(text))
		return g_strdup_printf("%s:%u", name, number);
	return g_strdup_printf("%s:%u  %s", name, number, text);
}
