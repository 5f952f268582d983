#include "table/columns/code_columns.h"

#include <math.h>

#include "table/calls.h"
#include "text/text.h"

/* Deeper rows start again at the margin with their depth, so that output stays linear in size. */
enum { INDENT_LEVELS = 32 };
enum { SHORT_STACK_BYTES = 250, MOSTLY_STACK_BYTES = 50 };

bool row_lacks_site(const Row *row)
{
	return row->kind == ROW_WAIT_OBJECT ||
	       ((row->kind == ROW_HOLDER || row->kind == ROW_WAIT_SITE) && row->stack == STACK_EMPTY);
}

static char *full_name(const Cell *cell)
{
	const Row *row = cell->row;

	return row_lacks_site(row) ? NULL : text_printable(row_full_name(cell->profile, row));
}

static char *short_name(const Cell *cell)
{
	if (cell->row->kind == ROW_PROBE)
		return full_name(cell);
	return g_strdup(names_get(cell->context->names, cell->row->function));
}

static char *tree_name(const Cell *cell)
{
	const char *name = names_get(cell->context->names, cell->row->function);
	uint32_t depth = cell->row->depth;
	int indent = (int)(depth % INDENT_LEVELS) * 2;

	if (depth < INDENT_LEVELS)
		return g_strdup_printf("%*s%s", indent, "", name);
	return g_strdup_printf("%*s[%u] %s", indent, "", depth, name);
}

static char *callers_name(const Cell *cell)
{
	if (cell->row->depth == 0)
		return short_name(cell);
	return g_strconcat(cell->context->unicode ? "  ← " : "  <- ",
	                   names_get(cell->context->names, cell->row->caller), NULL);
}

static char *caller(const Cell *cell)
{
	const Row *row = cell->row;

	return row->depth ? text_printable(profile_function(cell->profile, row->caller)->name) : NULL;
}

static char *caller_module(const Cell *cell)
{
	if (cell->row->depth == 0)
		return NULL;
	uint32_t module = profile_function(cell->profile, cell->row->caller)->module;

	return text_printable(profile_module(cell->profile, module)->name);
}

static char *module_text(const Cell *cell)
{
	return text_printable(
	    G_STRUCT_MEMBER(const char *, profile_module(cell->profile, cell->row->module), cell->arg));
}

static char *module_name(const Cell *cell)
{
	return cell->row->module == NO_MODULE ? g_strdup("(none)") : module_text(cell);
}

static char *file_path(const Cell *cell)
{
	g_autofree char *path = source_map_show(cell->selection->filter.source_map,
	                                        profile_file(cell->profile, cell->row->file));

	return text_printable(path);
}

static char *file_name(const Cell *cell)
{
	return cell->row->file == NO_FILE ? g_strdup("(no source)") : file_path(cell);
}

static double is_stale(const Cell *cell)
{
	return profile_file(cell->profile, cell->row->file)->stale;
}

/* "cache.c:12" */
static char *file_and_line(const Cell *cell)
{
	g_autofree char *path = file_path(cell);
	const char *file = text_base_name(path);

	if (!*file || !cell->row->line)
		return g_strdup(file);
	return g_strdup_printf("%s:%u%s", file, cell->row->line, is_stale(cell) > 0 ? " (newer)" : "");
}

char *cell_site(const Cell *cell)
{
	if (row_lacks_site(cell->row) && cell->row->kind == ROW_WAIT_SITE)
		return g_strdup("(any line)");
	if (row_lacks_site(cell->row))
		return g_strdup(cell->row->kind == ROW_HOLDER ? "(no holder seen)" : "");
	const char *name = names_get(cell->context->names, cell->row->function);
	g_autofree char *where = file_and_line(cell);

	return cell->row->line ? g_strdup_printf("%s (%s)", name, where) : g_strdup(name);
}

static char *full_stack(const Cell *cell)
{
	g_autoptr(Rows) frames = rows_stack(cell->selection, cell->row->stack);
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t at = frames->array->len; at-- > 0;)
		g_string_append_printf(text, "%s%s",
		                       profile_function(cell->profile, rows_at(frames, at)->function)->name,
		                       at ? ";" : "");
	return text_printable(text->str);
}

/* From the row's function outwards, until the text has `arg` bytes. */
static char *short_stack(const Cell *cell)
{
	const CellContext *context = cell->context;
	g_autoptr(Rows) frames = rows_stack(context->selection, cell->row->stack);
	g_autofree char *where = cell_site(cell);
	GString *text = g_string_new(where);
	uint32_t at = 0;

	while (at < frames->array->len && rows_at(frames, at++)->function != cell->row->function)
		continue;
	for (; at < frames->array->len && text->len < cell->arg; at++)
		g_string_append_printf(text, " %s %s", context->unicode ? "←" : "<-",
		                       names_get(context->names, rows_at(frames, at)->function));
	return g_string_free(g_string_append(text, at < frames->array->len ? " ..." : ""), FALSE);
}

/* These three show what spans_explain() found. */
static char *mostly_in(const Cell *cell)
{
	return cell->row->stack == STACK_EMPTY ? NULL : full_name(cell);
}

static double mostly_pct(const Cell *cell)
{
	return cell->row->stack == STACK_EMPTY ? NAN : cost_percent(cell->row->self, cell->row->total);
}

/* "92% fsync ← save ← main" */
static char *mostly(const Cell *cell)
{
	if (cell->row->stack == STACK_EMPTY)
		return g_strdup("(no samples)");
	g_autofree char *stack = short_stack(cell);

	return g_strdup_printf("%3.0f%% %s", mostly_pct(cell), stack);
}

static char *address(const Cell *cell)
{
	if (cell->row->kind != ROW_INSTRUCTION || !cell->row->address)
		return NULL;
	return g_strdup_printf("0x%" G_GINT64_MODIFIER "x", cell->row->address);
}

static char *listing_text(const Cell *cell)
{
	return g_strdup(cell->context->texts->pdata[cell->row->item]);
}

#define OF_MODULE(member) .arg = offsetof(ProfileModule, member)

const Column code_columns[] = {
	{ COLUMN_FUNCTION, "function", "Function", .text = full_name },
	{ COLUMN_SHORT_NAME, NULL, "Function", .text = short_name },
	{ COLUMN_TREE_NAME, NULL, "Function", .text = tree_name },
	{ COLUMN_CALLERS_NAME, NULL, "Function and its callers", .text = callers_name },
	{ COLUMN_DEPTH, "depth", "Depth", ROW_INTEGER(depth) },
	{ COLUMN_CALLER, "caller", "Caller", .text = caller },
	{ COLUMN_CALLER_MODULE, "caller_module", "Module", .text = caller_module },
	{ COLUMN_MODULE, "module", "Module", .text = module_text, OF_MODULE(name) },
	{ COLUMN_MODULE_NAME, NULL, "Module", .text = module_name, OF_MODULE(name) },
	{ COLUMN_PATH, "path", "Path", .text = module_text, OF_MODULE(path) },
	{ COLUMN_BUILD_ID, "build_id", "Build id", .text = module_text, OF_MODULE(build_id) },
	{ COLUMN_SYMBOLS, "symbols", "Symbols", .text = module_text, OF_MODULE(symbols) },
	{ COLUMN_ADVICE, "advice", "Advice", .text = module_text, OF_MODULE(advice) },
	{ COLUMN_FILE, "file", "File", .text = file_path },
	{ COLUMN_FILE_NAME, NULL, "File", .text = file_name },
	{ COLUMN_LINE, "line", "Line", ROW_INTEGER(line) },
	{ COLUMN_STALE, "stale", "Newer", CELL_INTEGER, .number = is_stale },
	{ COLUMN_PLACE, NULL, "Source", .text = file_and_line },
	{ COLUMN_SITE, NULL, "Site", .text = cell_site },
	{ COLUMN_STACK, "stack", "Stack", .text = full_stack },
	{ COLUMN_SHORT_STACK, NULL, "Stack", .text = short_stack, .arg = SHORT_STACK_BYTES },
	{ COLUMN_MOSTLY_IN, "mostly_in", "Mostly in", .text = mostly_in },
	{ COLUMN_MOSTLY_FOR, "mostly_pct", "Share", CELL_PERCENT, .number = mostly_pct },
	{ COLUMN_MOSTLY, NULL, "Mostly in", .text = mostly, .arg = MOSTLY_STACK_BYTES },
	{ COLUMN_ADDRESS, "address", "Address", .text = address },
	{ COLUMN_SOURCE, "source", "Source", .text = listing_text },
	{ COLUMN_INSTRUCTION, "instruction", "Instruction", .text = listing_text },
	{ 0 },
};
