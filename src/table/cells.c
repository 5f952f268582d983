/* A row's value in a column, as a number and as text. */
#include "table/columns.h"

#include <math.h>

#include "compare/changed_calls.h"
#include "compare/changed_rows.h"
#include "profile/contents.h"
#include "table/calls.h"
#include "table/counted_rows.h"
#include "table/memory.h"
#include "table/sizes.h"
#include "table/waits.h"
#include "text/text.h"

/* Deeper rows start again at the margin with their depth, so that output stays linear in size. */
enum { INDENT_LEVELS = 32 };
enum { SHORT_STACK_BYTES = 250, MOSTLY_STACK_BYTES = 50 };

CellContext cell_context(const Selection *selection, const Names *names, bool unicode)
{
	return (CellContext){ .selection = selection,
		                  .profile = selection->profile,
		                  .whole = selection->total,
		                  .names = names,
		                  .unicode = unicode,
		                  .source_map = selection->filter.source_map };
}

static Cost whole_of(const CellContext *context, const Row *row)
{
	bool waits =
	    row->kind == ROW_WAIT_OBJECT || row->kind == ROW_WAIT_SITE || row->kind == ROW_HOLDER;

	return waits ? waits_total(context->selection) : context->whole;
}

static Metric metric_of(const CellContext *context, ColumnId column)
{
	Metric metric;

	if (column_has_metric(column, &metric))
		return metric;
	return context->comparison ? context->comparison->filter.metric
	                           : context->selection->filter.metric;
}

CellType cell_type(const CellContext *context, ColumnId column)
{
	if (columns[column].type != CELL_COST)
		return columns[column].type;
	MetricUnit unit = metrics[metric_of(context, column)].unit;

	return unit == UNIT_TIME ? CELL_SECONDS : unit == UNIT_BYTES ? CELL_BYTES : CELL_AMOUNT;
}

static double cost_number(const CellContext *context, const Row *row, ColumnId column)
{
	Metric metric = metric_of(context, column);

	if (column == COLUMN_SELF || column == COLUMN_TOTAL)
		return metric_value(metric, column == COLUMN_SELF ? row->self.amount : row->total.amount);
	if (row->kind != ROW_FUNCTION || !column_applies(context->selection, column))
		return NAN;
	const Tally *tally = selection_other_tally(context->selection, metric, row->function);

	return metric_value(metric, column == COLUMN_SELF_IN(metric) ? tally->self.amount
	                                                             : tally->total.amount);
}

/* Samples of unequal weight count as the number of equal ones that would have their variance. */
static double margin(const CellContext *context, Cost cost, const Row *row)
{
	const Selection *selection = context->selection;
	Cost whole = whole_of(context, row);

	if (selection->variance > 0)
		whole.samples =
		    llround(fmin(whole.amount * whole.amount / selection->variance, UINT32_MAX));
	return selection->exact ? 0 : cost_margin(cost, whole);
}

static double sampled_number(const CellContext *context, const Row *row, ColumnId column)
{
	switch (column) {
	case COLUMN_DURATION:
	case COLUMN_SPAN_LENGTH:
		return row->total.amount / 1e9;
	case COLUMN_SELF_PCT:
		return cost_percent(row->self, whole_of(context, row));
	case COLUMN_TOTAL_PCT:
		return cost_percent(row->total, whole_of(context, row));
	case COLUMN_SELF_SAMPLES:
		return (double)row->self.samples;
	case COLUMN_TOTAL_SAMPLES:
		return (double)row->total.samples;
	case COLUMN_SELF_MARGIN:
		return margin(context, row->self, row);
	case COLUMN_TOTAL_MARGIN:
		return margin(context, row->total, row);
	case COLUMN_START:
		return (double)row->start_ns / 1e9;
	case COLUMN_INDEX:
		return row->index;
	case COLUMN_MOSTLY_FOR:
		return row->stack == STACK_EMPTY ? NAN : cost_percent(row->self, row->total);
	case COLUMN_DEPTH:
		return row->depth;
	case COLUMN_LINE:
		return row->line;
	case COLUMN_STALE:
		return profile_file(context->profile, row->file)->stale;
	case COLUMN_PID:
		return profile_process(context->profile, row->process)->pid;
	case COLUMN_THREADS:
		return row->thread_count;
	case COLUMN_TID:
		return profile_thread(context->profile, row->thread)->tid;
	case COLUMN_RUNNING:
	case COLUMN_RUNNABLE:
	case COLUMN_BLOCKED:
		return row->state_ns[column - COLUMN_RUNNING] / 1e9;
	default:
		g_return_val_if_fail(columns[column].type == CELL_CHANGE, 0);
		return change_cell_number(row, column);
	}
}

double cell_number(const CellContext *context, const Row *row, ColumnId column)
{
	if (columns[column].needs != NEEDS_NOTHING)
		return counted_cell_number(context, row, column);
	if (columns[column].type == CELL_COST)
		return cost_number(context, row, column);
	if (row->kind == ROW_SIZE)
		return size_cell_number(row, column);
	if (row->kind == ROW_MEMORY)
		return memory_cell_number(row, column);
	if (CHANGED_CALLS_COLUMN(column))
		return changed_calls_number(&context->comparison->functions[row->function].calls, column);
	if (row->thread == NO_THREAD && (column == COLUMN_PID || column == COLUMN_TID))
		return NAN;
	return sampled_number(context, row, column);
}

/* In the list of holders, neither a mutex nor the waiting without a holder has a site. */
static bool lacks_site(const Row *row)
{
	return row->kind == ROW_WAIT_OBJECT || (row->kind == ROW_HOLDER && row->stack == STACK_EMPTY);
}

static const char *recorded_text(const Profile *profile, const Row *row, ColumnId column)
{
	const ProfileModule *module = profile_module(profile, row->module);

	switch (column) {
	case COLUMN_FUNCTION:
		return lacks_site(row) ? NULL : profile_function(profile, row->function)->name;
	case COLUMN_MODULE:
		return module->name;
	case COLUMN_CALLER:
		return row->depth ? profile_function(profile, row->caller)->name : NULL;
	case COLUMN_CALLER_MODULE:
		return row->depth
		           ? profile_module(profile, profile_function(profile, row->caller)->module)->name
		           : NULL;
	case COLUMN_PATH:
		return module->path;
	case COLUMN_BUILD_ID:
		return module->build_id;
	case COLUMN_SYMBOLS:
		return module->symbols;
	case COLUMN_ADVICE:
		return module->advice;
	case COLUMN_PROCESS:
		return profile_process(profile, row->process)->name;
	case COLUMN_COMMAND:
		return profile_process(profile, row->process)->command;
	case COLUMN_NAME:
		return row->thread == NO_THREAD ? NULL : profile_thread(profile, row->thread)->name;
	case COLUMN_PROBED:
		return profile_probe(profile, profile_span(profile, row->span)->probe)->name;
	case COLUMN_MOSTLY_IN:
		return row->stack == STACK_EMPTY ? NULL : profile_function(profile, row->function)->name;
	case COLUMN_CALL:
		/* An object's row sums all the calls on it. */
		return row->kind == ROW_WAIT_OBJECT && *profile_wait(profile, row->wait)->object
		           ? NULL
		           : profile_wait(profile, row->wait)->call;
	case COLUMN_OBJECT:
		return profile_wait_name(profile_wait(profile, row->wait));
	case COLUMN_HANDLE:
		return profile_wait(profile, row->wait)->object;
	case COLUMN_MUTEX:
		return profile_wait_name(profile_wait(profile, row->mutex));
	case COLUMN_KIND:
		return wait_kind(profile, row);
	case COLUMN_STATE:
		return row->kind == ROW_HOLDER && lacks_site(row) ? NULL : state_name(row->state);
	default:
		g_return_val_if_reached(NULL);
	}
}

static char *tree_name(const Row *row, const char *name)
{
	int indent = (int)(row->depth % INDENT_LEVELS) * 2;

	if (row->depth < INDENT_LEVELS)
		return g_strdup_printf("%*s%s", indent, "", name);
	return g_strdup_printf("%*s[%u] %s", indent, "", row->depth, name);
}

static char *file_path(const CellContext *context, const Row *row)
{
	g_autofree char *path =
	    source_map_show(context->source_map, profile_file(context->profile, row->file)->path);

	return text_printable(path);
}

static char *place(const CellContext *context, const Row *row)
{
	g_autofree char *path = file_path(context, row);
	const char *file = text_base_name(path);

	if (!*file || !row->line)
		return g_strdup(file);
	return g_strdup_printf("%s:%u%s", file, row->line,
	                       profile_file(context->profile, row->file)->stale ? " (newer)" : "");
}

static char *full_stack(const CellContext *context, const Row *row)
{
	g_autoptr(Rows) frames = rows_stack(context->selection, row->stack);
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t at = frames->array->len; at-- > 0;)
		g_string_append_printf(
		    text, "%s%s", recorded_text(context->profile, rows_at(frames, at), COLUMN_FUNCTION),
		    at ? ";" : "");
	return text_printable(text->str);
}

static char *site(const CellContext *context, const Row *row)
{
	if (lacks_site(row))
		return g_strdup(row->kind == ROW_HOLDER ? "(no holder seen)" : "");
	const char *name = names_get(context->names, row->function);
	g_autofree char *where = place(context, row);

	return row->line ? g_strdup_printf("%s (%s)", name, where) : g_strdup(name);
}

static char *object_name(const CellContext *context, const Row *row)
{
	const ProfileWait *wait = profile_wait(context->profile, row->wait);
	if (!*wait->object)
		return cell_text(context, row, COLUMN_WAIT_NAME);
	g_autofree char *name = cell_text(context, row, COLUMN_OBJECT);

	if (wait->pid && context->profile->processes->len > 1)
		return g_strdup_printf("%s (pid %d)", name, wait->pid);
	return g_steal_pointer(&name);
}

static char *activity(const CellContext *context, const Row *row)
{
	const ProfileWait *wait = profile_wait(context->profile, row->wait);
	if (row->state == STATE_RUNNING && row->wait == NO_WAIT)
		return g_strdup(lacks_site(row) ? "" : "running");
	g_autofree char *call = cell_text(context, row, COLUMN_WAIT_NAME);
	g_autofree char *object = *wait->object ? object_name(context, row) : NULL;
	const char *prefix = row->state == STATE_RUNNING ? "running in " : "";

	if (wait->role != ROLE_UNKNOWN && row->state == STATE_BLOCKED)
		return g_strjoin(" ", wait_kind(context->profile, row), object, NULL);
	return g_strconcat(prefix, call, object ? " on " : NULL, object, NULL);
}

static char *holder_name(const CellContext *context, const Row *row)
{
	if (row->kind != ROW_HOLDER)
		return object_name(context, row);
	g_autofree char *where = site(context, row);
	g_autofree char *what = activity(context, row);

	return g_strconcat(row->depth ? "  " : "", where, *what ? ": " : "", what, NULL);
}

/* From the row's function outwards. */
static char *short_stack(const CellContext *context, const Row *row, size_t enough_bytes)
{
	g_autoptr(Rows) frames = rows_stack(context->selection, row->stack);
	g_autofree char *where = site(context, row);
	GString *text = g_string_new(where);
	uint32_t at = 0;

	while (at < frames->array->len && rows_at(frames, at++)->function != row->function)
		continue;
	for (; at < frames->array->len && text->len < enough_bytes; at++)
		g_string_append_printf(text, " %s %s", context->unicode ? "←" : "<-",
		                       names_get(context->names, rows_at(frames, at)->function));
	return g_string_free(g_string_append(text, at < frames->array->len ? " ..." : ""), FALSE);
}

static char *mostly(const CellContext *context, const Row *row)
{
	if (row->stack == STACK_EMPTY)
		return g_strdup("(no samples)");
	g_autofree char *stack = short_stack(context, row, MOSTLY_STACK_BYTES);

	return g_strdup_printf("%3.0f%% %s", cost_percent(row->self, row->total), stack);
}

static char *sampled_text(const CellContext *context, const Row *row, ColumnId column)
{
	static const char *const outside_calls[STATE_COUNT] = { "(in no call)", "(waiting for a CPU)",
		                                                    "(unknown)" };

	switch (column) {
	case COLUMN_SHORT_NAME:
		return g_strdup(names_get(context->names, row->function));
	case COLUMN_TREE_NAME:
		return tree_name(row, names_get(context->names, row->function));
	case COLUMN_CALLERS_NAME:
		if (row->depth == 0)
			return g_strdup(names_get(context->names, row->function));
		return g_strconcat(context->unicode ? "  ← " : "  <- ",
		                   names_get(context->names, row->caller), NULL);
	case COLUMN_FILE:
		return file_path(context, row);
	case COLUMN_FILE_NAME:
		return row->file == NO_FILE ? g_strdup("(no source)") : file_path(context, row);
	case COLUMN_STACK:
		return full_stack(context, row);
	case COLUMN_SHORT_STACK:
		return short_stack(context, row, SHORT_STACK_BYTES);
	case COLUMN_PLACE:
		return place(context, row);
	case COLUMN_MODULE_NAME:
		return row->module == NO_MODULE ? g_strdup("(none)")
		                                : cell_text(context, row, COLUMN_MODULE);
	case COLUMN_WAIT_NAME:
		return row->wait == NO_WAIT ? g_strdup(outside_calls[row->state])
		                            : cell_text(context, row, COLUMN_CALL);
	case COLUMN_ADDRESS:
		return row->kind == ROW_INSTRUCTION && row->address
		           ? g_strdup_printf("0x%" G_GINT64_MODIFIER "x", row->address)
		           : NULL;
	case COLUMN_SOURCE:
	case COLUMN_INSTRUCTION:
		return g_strdup(context->texts->pdata[row->item]);
	case COLUMN_OBJECT_NAME:
		return object_name(context, row);
	case COLUMN_ACTIVITY:
		return activity(context, row);
	case COLUMN_SITE:
		return site(context, row);
	case COLUMN_HOLDER_NAME:
		return holder_name(context, row);
	case COLUMN_MOSTLY:
		return mostly(context, row);
	case COLUMN_VERDICT:
	case COLUMN_EACH_SOURCE:
		return change_cell_format(context->comparison, row, column);
	default: {
		const char *text = recorded_text(context->profile, row, column);
		return text ? text_printable(text) : NULL;
	}
	}
}

char *cell_text(const CellContext *context, const Row *row, ColumnId column)
{
	bool is_name = column == COLUMN_FUNCTION || column == COLUMN_SHORT_NAME;

	if (columns[column].needs != NEEDS_NOTHING || (is_name && row->kind == ROW_PROBE))
		return counted_cell_text(context, row, column);
	if (row->kind == ROW_SIZE)
		return size_cell_text(context, row, column);
	return sampled_text(context, row, column);
}

/* That a line was never visited is worth seeing. */
bool cell_is_idle(const CellContext *context, const Row *row, ColumnId column)
{
	return columns[column].type != CELL_TEXT && columns[column].type != CELL_COUNT &&
	       cell_number(context, row, column) == 0;
}

char *cell_format(const CellContext *context, const Row *row, ColumnId column)
{
	if (columns[column].type == CELL_TEXT) {
		char *text = cell_text(context, row, column);
		return text ? text : g_strdup("");
	}
	if (columns[column].type == CELL_CHANGE)
		return change_cell_format(context->comparison, row, column);
	double number = cell_number(context, row, column);
	if (isnan(number))
		return g_strdup("");
	if (columns[column].type == CELL_COUNT)
		return counted_cell_format(context, row, column);
	if (cell_type(context, column) == CELL_BYTES)
		return text_bytes(number);
	if (cell_type(context, column) == CELL_AMOUNT)
		return text_brief_count(number);
	if (columns[column].type == CELL_MARGIN && number == 0)
		return g_strdup("");
	if (columns[column].type == CELL_DURATION)
		return text_time(number * 1e9);
	if ((column == COLUMN_PID || column == COLUMN_TID) && !profile_has(context->profile, HAS_IDS))
		return g_strdup("-");
	if (columns[column].type == CELL_INTEGER)
		return g_strdup_printf("%.0f", number);
	if (columns[column].type == CELL_PERCENT)
		return number > 0 && number < 0.05 ? g_strdup("<0.1%") : g_strdup_printf("%.1f%%", number);
	if (columns[column].type == CELL_MARGIN)
		return g_strdup_printf("%s%.1f", context->unicode ? "±" : "", MAX(number, 0.1));
	if (number > 0 && number < 0.0005)
		return g_strdup("<1 ms");
	return g_strdup_printf("%.*f s", number < 1000 ? 3 : 0, number);
}
