#include "analysis/source.h"

#include <string.h>

#include "analysis/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LINES_BEFORE = 2, LINES_MAX = 100000, LINE_BYTES_MAX = 2000, TAB_WIDTH = 4 };

typedef struct {
	const char *start;
	size_t length;
} Line;

struct Source {
	const Profile *profile;
	uint32_t function, file;
	Rows *costs;
	uint32_t first_line;
	GArray *lines; /* from first_line on */
};

static uint32_t dearest_file(const Rows *costs, uint32_t declared)
{
	uint32_t best = declared;
	double best_ns = -1, sum_ns = 0;

	for (uint32_t at = 0; at < costs->array->len; at++) {
		const Row *row = rows_at(costs, at);
		sum_ns = (at > 0 && row[-1].file == row->file ? sum_ns : 0) + row->total.ns;
		if (row->file != NO_FILE && sum_ns > best_ns) {
			best = row->file;
			best_ns = sum_ns;
		}
	}
	return best;
}

/* A profile does not say where a function ends. Stopping at the next one that has samples keeps
 * that one's hot lines from being shown as if they were cold. */
static void find_extent(const Source *source, uint32_t *first, uint32_t *end)
{
	const ProfileFunction *function = profile_function(source->profile, source->function);
	uint32_t last = function->file == source->file ? function->line : 0;

	*first = last ? last : UINT32_MAX;
	*end = UINT32_MAX;
	for (uint32_t at = 0; at < source->costs->array->len; at++) {
		const Row *row = rows_at(source->costs, at);
		if (row->file == source->file && row->line > 0) {
			*first = MIN(*first, row->line);
			last = MAX(last, row->line);
		}
	}
	for (uint32_t id = 0; id < source->profile->functions->len; id++) {
		const ProfileFunction *other = profile_function(source->profile, id);
		if (other->file == source->file && other->line > last)
			*end = MIN(*end, other->line);
	}
	*first = *first > LINES_BEFORE ? *first - LINES_BEFORE : 1;
}

static void split_lines(Source *source, GBytes *text)
{
	size_t left = 0;
	const char *at = g_bytes_get_data(text, &left);
	uint32_t end;

	if (left >= strlen(BYTE_ORDER_MARK) &&
	    memcmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
		at += strlen(BYTE_ORDER_MARK);
		left -= strlen(BYTE_ORDER_MARK);
	}
	find_extent(source, &source->first_line, &end);
	for (uint32_t number = 1; left > 0 && number < end && source->lines->len < LINES_MAX;
	     number++) {
		const char *newline = memchr(at, '\n', left);
		Line line = { at, newline ? (size_t)(newline - at) : left };

		at += line.length + (newline != NULL);
		left -= line.length + (newline != NULL);
		line.length -= line.length > 0 && line.start[line.length - 1] == '\r';
		if (number >= source->first_line)
			g_array_append_val(source->lines, line);
	}
}

Source *source_new(const Selection *selection, uint32_t function)
{
	Source *source = g_new0(Source, 1);

	source->profile = selection->profile;
	source->function = function;
	source->costs = rows_function_lines(selection, function);
	source->file = dearest_file(source->costs, profile_function(source->profile, function)->file);
	source->lines = g_array_new(FALSE, FALSE, sizeof(Line));
	if (profile_file(source->profile, source->file)->text)
		split_lines(source, profile_file(source->profile, source->file)->text);
	return source;
}

void source_free(Source *source)
{
	if (!source)
		return;
	rows_free(source->costs);
	g_array_unref(source->lines);
	g_free(source);
}

uint32_t source_file(const Source *source)
{
	return source->file;
}

static bool has_text(const Source *source, const Row *row)
{
	return row->file == source->file && row->line >= source->first_line &&
	       row->line - source->first_line < source->lines->len;
}

Rows *source_rows(const Source *source)
{
	Rows *rows = rows_new();

	for (uint32_t i = 0; i < source->lines->len; i++) {
		Row row = { .function = source->function,
			        .module = profile_function(source->profile, source->function)->module,
			        .file = source->file,
			        .line = source->first_line + i };
		g_array_append_val(rows->array, row);
	}
	for (uint32_t at = 0; at < source->costs->array->len; at++) {
		const Row *row = rows_at(source->costs, at);
		if (has_text(source, row))
			*rows_at(rows, row->line - source->first_line) = *row;
		else
			g_array_append_vals(rows->array, row, 1);
	}
	for (uint32_t at = 0; at < rows->array->len; at++)
		rows_at(rows, at)->key = (uint64_t)rows_at(rows, at)->file << 32 | rows_at(rows, at)->line;
	return rows;
}

static char *expand_tabs(const Line *line)
{
	g_autofree char *bytes = g_strndup(line->start, MIN(line->length, LINE_BYTES_MAX));
	g_auto(GStrv) parts = g_strsplit(bytes, "\t", -1);
	GString *text = g_string_new(NULL);

	for (char **part = parts; *part; part++) {
		g_autofree char *printable = text_printable(*part);
		g_string_append_printf(text, "%s%*s", printable,
		                       part[1] ? TAB_WIDTH - text_width(printable) % TAB_WIDTH : 0, "");
	}
	return g_string_free(text, FALSE);
}

char *source_text(const Source *source, const Row *row)
{
	if (has_text(source, row))
		return expand_tabs(&g_array_index(source->lines, Line, row->line - source->first_line));
	if (row->line == 0)
		return g_strdup("(code without a line number)");
	g_autofree char *file =
	    text_printable(text_base_name(profile_file(source->profile, row->file)->path));
	return g_strdup_printf("(%s:%u)", file, row->line);
}
