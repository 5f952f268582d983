#include "table/rows.h"

#include <string.h>

#include "analysis/calltree.h"
#include "analysis/mine.h"
#include "analysis/pairs.h"

#define ALL_FUNCTIONS UINT32_MAX

Rows *rows_new(void)
{
	Rows *rows = g_new0(Rows, 1);

	rows->array = g_array_new(FALSE, FALSE, sizeof(Row));
	return rows;
}

void rows_free(Rows *rows)
{
	if (!rows)
		return;
	g_array_unref(rows->array);
	g_free(rows);
}

bool rows_add(Rows *rows, const Selection *selection, const Row *row)
{
	bool shown = filter_shows(&selection->filter, row->total, selection->total);

	if (shown)
		rows_append(rows, *row);
	else
		rows->cut++;
	return shown;
}

static int by_total(const void *left, const void *right)
{
	const Row *a = left, *b = right;
	int order = cost_order(a->total, b->total);

	return order ? order : (a->key > b->key) - (a->key < b->key);
}

static int by_self(const void *left, const void *right)
{
	int order = cost_order(((const Row *)left)->self, ((const Row *)right)->self);

	return order ? order : by_total(left, right);
}

static int by_line(const void *left, const void *right)
{
	const Row *a = left, *b = right;

	if (a->file != b->file)
		return a->file < b->file ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

static Rows *sorted(Rows *rows, GCompareFunc order)
{
	g_array_sort(rows->array, order);
	return rows;
}

Rows *rows_by_total(Rows *rows)
{
	return sorted(rows, by_total);
}

Row row_of_function(const Profile *profile, uint32_t id, Cost self, Cost total)
{
	const ProfileFunction *function = profile_function(profile, id);

	return (Row){ .key = id,
		          .self = self,
		          .total = total,
		          .function = id,
		          .module = function->module,
		          .file = function->file,
		          .line = function->line };
}

void row_set_frame(Row *row, const Profile *profile, const ProfileFrame *frame)
{
	row->function = frame->function;
	row->module = profile_function(profile, frame->function)->module;
	row->file = frame->file;
	row->line = frame->line;
}

Row row_of_line(const Profile *profile, const ProfileFrame *frame, Cost self, Cost total)
{
	uint64_t key =
	    calltree_key(calltree_key(calltree_key(0, frame->function), frame->file), frame->line);
	Row row = { key, self, total, .kind = ROW_LINE };

	row_set_frame(&row, profile, frame);
	return row;
}

const char *row_full_name(const Profile *profile, const Row *row)
{
	return row->kind == ROW_PROBE ? profile_probe(profile, row->item)->name
	                              : profile_function(profile, row->function)->name;
}

/* Under --module, a row from another module is of interest only for its self cost. */
static void add_if_in_modules(Rows *rows, const Selection *selection, const Row *row,
                              uint32_t module)
{
	if (selection->modules[module] || !cost_is_zero(row->self))
		rows_add(rows, selection, row);
}

Rows *rows_flat(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree Tally *tallies = selection_tally_functions(selection);
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < profile->functions->len; id++) {
		Row row = row_of_function(profile, id, tallies[id].self, tallies[id].total);
		if (tallies[id].node)
			add_if_in_modules(rows, selection, &row, row.module);
	}
	return sorted(rows, by_self);
}

/* Numbers the distinct (function, file, line) from 1 up, as keys for selection_tally(). */
typedef struct {
	GHashTable *files, *lines;
	struct {
		ProfileFrame frame;
		uint32_t key;
	} * seen; /* by location, the last frame and its key, which saves most look-ups */
} LineKeys;

static LineKeys line_keys_init(const Profile *profile)
{
	LineKeys known = { pair_numbers_new(), pair_numbers_new(), NULL };

	known.seen = g_malloc0_n(profile->locations->len, sizeof *known.seen);
	return known;
}

static void line_keys_clear(LineKeys *known)
{
	g_hash_table_unref(known->files);
	g_hash_table_unref(known->lines);
	g_free(known->seen);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineKeys, line_keys_clear)

static uint32_t line_key(LineKeys *known, const StackNode *node, bool by_line)
{
	const ProfileFrame *frame = &node->frame;
	__auto_type seen = &known->seen[node->location];

	if (!seen->key || memcmp(&seen->frame, frame, sizeof *frame) != 0) {
		seen->frame = *frame;
		seen->key =
		    1 + pair_number(known->lines, pair_number(known->files, frame->function, frame->file),
		                    by_line ? frame->line : 0);
	}
	return seen->key;
}

/* A row for each line of `function`, or of ALL_FUNCTIONS; or, unless `by_line`, for each file of
 * it. In no order, and without thresholds. */
static Rows *tally_frames(const Selection *selection, uint32_t function, bool by_line)
{
	const StackNode *nodes = selection->nodes;
	g_auto(LineKeys) known = line_keys_init(selection->profile);
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	/* Key 0 gathers the other functions. */
	for (uint32_t at = 1; at < selection->node_count; at++)
		if (function == ALL_FUNCTIONS || function == nodes[at].frame.function)
			keys[at] = line_key(&known, &nodes[at], by_line);
	uint32_t count = g_hash_table_size(known.lines);
	g_autofree Tally *tallies = selection_tally(selection, keys, 1 + count);
	for (uint32_t key = 1; key <= count; key++) {
		const Tally *tally = &tallies[key];
		rows_append(rows, row_of_line(selection->profile, &nodes[tally->node].frame, tally->self,
		                              tally->total));
	}
	return rows;
}

Rows *rows_own_lines(const Selection *selection, uint32_t most)
{
	g_autofree Cost *costs = mine_line_costs(selection->ownership, selection->nodes);
	g_auto(LineKeys) known = line_keys_init(selection->profile);
	g_autoptr(GArray) tallies = g_array_new(FALSE, TRUE, sizeof(Tally));
	Rows *rows = rows_new();

	for (uint32_t at = 1; at < selection->node_count; at++) {
		if (cost_is_zero(costs[at]))
			continue;
		uint32_t key = line_key(&known, &selection->nodes[at], true);
		Tally *tally =
		    &g_array_index(g_array_set_size(tallies, MAX(tallies->len, key)), Tally, key - 1);
		cost_add(&tally->self, costs[at]);
		tally->node = at;
	}
	for (uint32_t i = 0; i < tallies->len; i++) {
		const Tally *tally = &g_array_index(tallies, Tally, i);
		if (rows->array->len == most && cost_order(tally->self, rows_at(rows, most - 1)->self) >= 0)
			continue;
		Row row = row_of_line(selection->profile, &selection->nodes[tally->node].frame, tally->self,
		                      tally->self);
		rows_add(rows, selection, &row);
		g_array_set_size(sorted(rows, by_self)->array, MIN(rows->array->len, most));
	}
	return rows;
}

const CountedLine *row_counted_line(const Selection *selection, const Row *row)
{
	if (row->kind != ROW_LINE)
		return NULL;
	return counts_of_line(selection->counts, (ProfileFrame){ row->function, row->file, row->line });
}

/* The lines of `function`, or of all, that have samples or are counted. */
static Rows *tally_lines(const Selection *selection, uint32_t function)
{
	const Counts *counts = selection->counts;
	Rows *rows = tally_frames(selection, function, true);
	if (!counts || counts->lines->len == 0)
		return rows;
	g_autofree bool *sampled = g_new0(bool, counts->lines->len);

	for (uint32_t at = 0; at < rows->array->len; at++) {
		const CountedLine *line = row_counted_line(selection, rows_at(rows, at));
		if (line)
			sampled[line - counts_line_at(counts, 0)] = true;
	}
	for (uint32_t at = 0; at < counts->lines->len; at++) {
		const ProfileFrame *frame = &counts_line_at(counts, at)->place;
		if (!sampled[at] && (function == ALL_FUNCTIONS || function == frame->function))
			rows_append(rows, row_of_line(selection->profile, frame, (Cost){ 0 }, (Cost){ 0 }));
	}
	return rows;
}

/* Lines without samples come in the order of the source. */
static int by_self_then_line(const void *left, const void *right)
{
	const Row *a = left, *b = right;

	return cost_is_zero(a->total) && cost_is_zero(b->total) ? by_line(a, b) : by_self(a, b);
}

Rows *rows_lines(const Selection *selection)
{
	g_autoptr(Rows) lines = tally_lines(selection, ALL_FUNCTIONS);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < lines->array->len; at++) {
		const Row *row = rows_at(lines, at);
		const CountedLine *line =
		    selection->filter.keeps_visited_lines ? row_counted_line(selection, row) : NULL;

		if (line && line->visits > 0 && selection->modules[row->module])
			rows_append(rows, *row);
		else
			add_if_in_modules(rows, selection, row, row->module);
	}
	return sorted(rows, by_self_then_line);
}

Rows *rows_function_lines(const Selection *selection, uint32_t function)
{
	return sorted(tally_lines(selection, function), by_line);
}

Rows *rows_file_functions(const Selection *selection)
{
	g_autoptr(Rows) parts = tally_frames(selection, ALL_FUNCTIONS, false);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < parts->array->len; at++) {
		const Row *part = rows_at(parts, at);
		Row row = row_of_function(selection->profile, part->function, part->self, part->total);

		row.line = row.file == part->file ? row.line : 0;
		row.file = part->file;
		add_if_in_modules(rows, selection, &row, row.module);
	}
	return sorted(rows, by_self);
}

/* A row for each of `count` files or modules, by `kind`. */
static Rows *tally_units(const Selection *selection, RowKind kind, uint32_t count)
{
	const Profile *profile = selection->profile;
	const StackNode *nodes = selection->nodes;
	g_autofree uint32_t *keys = g_new(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < selection->node_count; at++)
		keys[at] = kind == ROW_FILE
		               ? nodes[at].frame.file
		               : profile_frame_module(profile, nodes[at].location, &nodes[at].frame);
	g_autofree Tally *tallies = selection_tally(selection, keys, count);
	for (uint32_t id = 0; id < count; id++) {
		const Tally *tally = &tallies[id];
		Row row = { id, tally->self, tally->total, .kind = kind };

		*(kind == ROW_FILE ? &row.file : &row.module) = id;
		if (tally->node)
			add_if_in_modules(rows, selection, &row,
			                  profile_frame_module(profile, nodes[tally->node].location,
			                                       &nodes[tally->node].frame));
	}
	return sorted(rows, by_self);
}

Rows *rows_files(const Selection *selection)
{
	return tally_units(selection, ROW_FILE, selection->profile->files->len);
}

Rows *rows_modules(const Selection *selection)
{
	return tally_units(selection, ROW_MODULE, selection->profile->modules->len);
}

static void add_thread(Row *row, const ThreadCost *thread)
{
	for (size_t state = 0; state < STATE_COUNT; state++)
		row->state_ns[state] += thread->states[state].amount;
	cost_add(&row->self, thread->cost);
	row->total = row->self;
	row->thread_count += thread_cost_exists(thread);
}

Rows *rows_threads(const Selection *selection)
{
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < selection->profile->threads->len; id++) {
		Row row = { .key = id,
			        .kind = ROW_THREAD,
			        .thread = id,
			        .process = profile_thread(selection->profile, id)->process };
		add_thread(&row, &selection->threads[id]);
		if (row.thread_count > 0)
			rows_add(rows, selection, &row);
	}
	return rows_by_total(rows);
}

Rows *rows_processes(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree Row *sums = g_new0(Row, profile->processes->len);
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < profile->threads->len; id++)
		add_thread(&sums[profile_thread(profile, id)->process], &selection->threads[id]);
	for (uint32_t id = 0; id < profile->processes->len; id++) {
		sums[id].key = sums[id].process = id;
		sums[id].kind = ROW_OTHER;
		if (sums[id].thread_count > 0)
			rows_add(rows, selection, &sums[id]);
	}
	return rows_by_total(rows);
}

Rows *rows_waits(const Selection *selection)
{
	Rows *rows = rows_new();

	for (uint32_t id = 0; id < selection->profile->waits->len; id++) {
		for (size_t state = 0; state < STATE_COUNT; state++) {
			Cost cost = selection->waits[id][state];
			Row row = { .key = (uint64_t)id * STATE_COUNT + state,
				        .self = cost,
				        .total = cost,
				        .kind = ROW_WAIT,
				        .wait = id,
				        .state = (ThreadState)state };
			if (!cost_is_zero(cost))
				rows_add(rows, selection, &row);
		}
	}
	return rows_by_total(rows);
}
