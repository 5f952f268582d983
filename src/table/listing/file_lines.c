#include "table/listing/file_lines.h"

#include "text/text.h"

enum { LINE_BYTES_MAX = 2000, TAB_WIDTH = 4 };

struct FileLines {
	const Profile *profile;
	GHashTable *indexes; /* a file's id to its LineIndex */
};

FileLines *file_lines_new(const Profile *profile)
{
	FileLines *lines = g_new(FileLines, 1);

	*lines = (FileLines){ profile, g_hash_table_new_full(NULL, NULL, NULL,
		                                                 (GDestroyNotify)line_index_free) };
	return lines;
}

void file_lines_free(FileLines *lines)
{
	if (!lines)
		return;
	g_hash_table_unref(lines->indexes);
	g_free(lines);
}

static const LineIndex *index_of(FileLines *lines, uint32_t id)
{
	LineIndex *index = g_hash_table_lookup(lines->indexes, GUINT_TO_POINTER(id));

	if (!index) {
		const ProfileFile *file = profile_file(lines->profile, id);
		g_autofree char *path = profile_compiled_path(file->path);

		index = line_index_new(file->text, path);
		g_hash_table_insert(lines->indexes, GUINT_TO_POINTER(id), index);
	}
	return index;
}

uint32_t file_lines_count(FileLines *lines, uint32_t file)
{
	return line_index_count(index_of(lines, file));
}

TextLine file_lines_get(FileLines *lines, uint32_t file, uint32_t number)
{
	return line_index_get(index_of(lines, file), number);
}

char *file_lines_show(FileLines *lines, uint32_t file, uint32_t number)
{
	TextLine line = file_lines_get(lines, file, number);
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
