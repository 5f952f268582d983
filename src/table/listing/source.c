#include "table/listing/source.h"

#include "profile/line_map.h"
#include "table/listing/extent.h"

enum { LINES_MAX = 100000 };

static uint32_t costliest_file(const Rows *costs, uint32_t declared)
{
	uint32_t best = declared;
	double best_cost = -1, file_cost = 0;

	for (uint32_t at = 0; at < costs->array->len; at++) {
		const Row *row = rows_at(costs, at);
		file_cost = (at > 0 && row[-1].file == row->file ? file_cost : 0) + row->total.amount;
		if (row->file != NO_FILE && file_cost > best_cost) {
			best = row->file;
			best_cost = file_cost;
		}
	}
	return best;
}

/* The last line of the function itself in the code that was saved, or 0. */
static uint32_t last_line_with_code(const Source *source)
{
	uint32_t last = 0;

	for (guint id = 0; id < source->profile->code->len; id++) {
		const ProfileCode *code = profile_code(source->profile, id);
		g_autoptr(LineMap) map =
		    code->function == source->function ? line_map_decode(source->profile, code) : NULL;

		for (guint i = 0; map && i < map->spans->len; i++) {
			const LineSpan *span = &g_array_index(map->spans, LineSpan, i);
			if (span->call == 0 && span->file == source->file)
				last = MAX(last, span->line);
		}
	}
	return last;
}

/* For a function whose closing brace was not found. Stopping before the next function that has
 * samples keeps the hot lines of that function from being shown as if they were cold. */
static uint32_t guess_last_line(const Source *source, uint32_t reached)
{
	uint32_t with_code = last_line_with_code(source);
	uint32_t last = with_code ? MAX(with_code, reached) : UINT32_MAX;

	for (uint32_t id = 0; id < source->profile->functions->len; id++) {
		const ProfileFunction *other = profile_function(source->profile, id);
		if (other->file == source->file && other->line > reached)
			last = MIN(last, other->line - 1);
	}
	return last;
}

/* A merged function is declared at the same line in every version of its file. */
static bool is_one_path(const Profile *profile, uint32_t left, uint32_t right)
{
	g_autofree char *a = profile_compiled_path(profile_file(profile, left)->path);
	g_autofree char *b = profile_compiled_path(profile_file(profile, right)->path);

	return g_str_equal(a, b);
}

static void find_extent(Source *source)
{
	const ProfileFunction *function = profile_function(source->profile, source->function);
	uint32_t declared =
	    is_one_path(source->profile, function->file, source->file) ? function->line : 0;
	uint32_t first = declared, reached = declared,
	         count = file_lines_count(source->lines, source->file);

	for (uint32_t at = 0; at < source->costs->array->len; at++) {
		const Row *row = rows_at(source->costs, at);
		if (row->file == source->file) {
			first = first ? first : row->line;
			reached = MAX(reached, row->line);
		}
	}
	if (first == 0 || first > count)
		return;
	uint32_t last = declared ? extent_last_line(source->lines, source->file, declared, reached) : 0;

	if (last == 0)
		last = guess_last_line(source, reached);
	source->first_line = extent_first_line(source->lines, source->file, first);
	source->line_count = MIN(MIN(last, count) - source->first_line + 1, LINES_MAX);
}

Source *source_new(const Selection *selection, uint32_t function)
{
	Source *source = g_new0(Source, 1);

	source->profile = selection->profile;
	source->function = function;
	source->costs = rows_function_lines(selection, function);
	source->file = costliest_file(source->costs, profile_function(source->profile, function)->file);
	source->lines = file_lines_new(source->profile);
	find_extent(source);
	return source;
}

void source_free(Source *source)
{
	if (!source)
		return;
	rows_free(source->costs);
	file_lines_free(source->lines);
	g_free(source);
}

static bool is_in_extent(const Source *source, const Row *row)
{
	return row->file == source->file && row->line >= source->first_line &&
	       row->line - source->first_line < source->line_count;
}

Rows *source_rows(const Source *source)
{
	Rows *rows = rows_new();

	for (uint32_t i = 0; i < source->line_count; i++) {
		ProfileFrame frame = { source->function, source->file, source->first_line + i };
		rows_append(rows, row_of_line(source->profile, &frame, (Cost){ 0 }, (Cost){ 0 }));
	}
	for (uint32_t at = 0; at < source->costs->array->len; at++) {
		const Row *row = rows_at(source->costs, at);
		if (is_in_extent(source, row))
			*rows_at(rows, row->line - source->first_line) = *row;
		else
			rows_append(rows, *row);
	}
	for (uint32_t at = 0; at < rows->array->len; at++)
		rows_at(rows, at)->key = (uint64_t)rows_at(rows, at)->file << 32 | rows_at(rows, at)->line;
	return rows;
}

const char *source_explain_missing(const ProfileFile *file)
{
	if (!file->differs)
		return "text was not found; try --source-map";
	return *file->md5 ? "text differs from what was compiled, by its MD5; try --source-map"
	                  : "text differs from what was compiled, by its lines; try --source-map";
}

char *source_text(const Source *source, const Row *row)
{
	if (is_in_extent(source, row))
		return file_lines_show(source->lines, row->file, row->line);
	if (row->line == 0)
		return g_strdup("(code without a line number)");
	g_autofree char *quoted = file_lines_quote(source->lines, row->file, row->line);

	return g_strdup_printf("(%s)", quoted);
}
