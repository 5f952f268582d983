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
		g_array_append_vals(rows->array, row, 1);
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

Rows *rows_by_self(Rows *rows)
{
	return sorted(rows, by_self);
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

Row row_of_line(const Profile *profile, const ProfileFrame *frame, Cost self, Cost total)
{
	Row row = row_of_function(profile, frame->function, self, total);

	row.kind = ROW_LINE;
	row.file = frame->file;
	row.line = frame->line;
	row.key =
	    calltree_key(calltree_key(calltree_key(0, frame->function), frame->file), frame->line);
	return row;
}

const char *row_full_name(const Profile *profile, const Row *row)
{
	return row->kind == ROW_PROBE ? profile_probe(profile, row->item)->name
	                              : profile_function(profile, row->function)->name;
}

/* Under --module, a row from another module is of interest only for its self cost. */
static void add_if_in_modules(Rows *rows, const Selection *selection, const Row *row)
{
	if (selection->modules[row->module] || !cost_is_zero(row->self))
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
			add_if_in_modules(rows, selection, &row);
	}
	return rows_by_self(rows);
}

/* Gives places the numbers from 1 up. */
typedef struct {
	GHashTable *files, *lines;
	struct {
		ProfileFrame frame;
		uint32_t key;
	} * seen; /* by location, the last that was asked for there: most need no look-up then */
} Places;

static Places places_init(const Profile *profile)
{
	Places places = { pair_numbers_new(), pair_numbers_new(), NULL };

	places.seen = g_malloc0_n(profile->locations->len, sizeof *places.seen);
	return places;
}

static void places_clear(Places *places)
{
	g_hash_table_unref(places->files);
	g_hash_table_unref(places->lines);
	g_free(places->seen);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Places, places_clear)

static uint32_t place_key(Places *places, const StackNode *node, bool by_line)
{
	const ProfileFrame *frame = &node->frame;
	__auto_type seen = &places->seen[node->location];

	if (!seen->key || memcmp(&seen->frame, frame, sizeof *frame) != 0) {
		seen->frame = *frame;
		seen->key =
		    1 + pair_number(places->lines, pair_number(places->files, frame->function, frame->file),
		                    by_line ? frame->line : 0);
	}
	return seen->key;
}

/* A row for each place of `function`, or of all: a line, or else a file. In no order, and without
 * thresholds. */
static Rows *tally_places(const Selection *selection, uint32_t function, bool by_line)
{
	const StackNode *nodes = selection->nodes;
	g_auto(Places) places = places_init(selection->profile);
	g_autofree uint32_t *keys = g_new0(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	/* Key 0 gathers the other functions. */
	for (uint32_t at = 1; at < selection->node_count; at++)
		if (function == ALL_FUNCTIONS || function == nodes[at].frame.function)
			keys[at] = place_key(&places, &nodes[at], by_line);
	uint32_t count = g_hash_table_size(places.lines);
	g_autofree Tally *tallies = selection_tally(selection, keys, 1 + count);
	for (uint32_t key = 1; key <= count; key++) {
		const Tally *tally = &tallies[key];
		Row row =
		    row_of_line(selection->profile, &nodes[tally->node].frame, tally->self, tally->total);
		g_array_append_val(rows->array, row);
	}
	return rows;
}

Rows *rows_own_lines(const Selection *selection, uint32_t most)
{
	g_autofree Cost *costs = mine_line_costs(selection->profile, selection->nodes);
	g_auto(Places) places = places_init(selection->profile);
	g_autoptr(GArray) tallies = g_array_new(FALSE, TRUE, sizeof(Tally));
	Rows *rows = rows_new();

	for (uint32_t at = 1; at < selection->node_count; at++) {
		if (cost_is_zero(costs[at]))
			continue;
		uint32_t key = place_key(&places, &selection->nodes[at], true);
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
		g_array_set_size(rows_by_self(rows)->array, MIN(rows->array->len, most));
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
	Rows *rows = tally_places(selection, function, true);
	if (!counts || counts->lines->len == 0)
		return rows;
	g_autofree bool *sampled = g_new0(bool, counts->lines->len);

	for (uint32_t at = 0; at < rows->array->len; at++) {
		const CountedLine *line = row_counted_line(selection, rows_at(rows, at));
		if (line)
			sampled[line - counts_line_at(counts, 0)] = true;
	}
	for (uint32_t at = 0; at < counts->lines->len; at++) {
		const ProfileFrame *place = &counts_line_at(counts, at)->place;
		Row row = row_of_line(selection->profile, place, (Cost){ 0 }, (Cost){ 0 });
		if (!sampled[at] && (function == ALL_FUNCTIONS || function == place->function))
			g_array_append_val(rows->array, row);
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
		    selection->filter.spares_visited ? row_counted_line(selection, row) : NULL;

		if (line && line->visits > 0 && selection->modules[row->module])
			g_array_append_vals(rows->array, row, 1);
		else
			add_if_in_modules(rows, selection, row);
	}
	return sorted(rows, by_self_then_line);
}

Rows *rows_function_lines(const Selection *selection, uint32_t function)
{
	return sorted(tally_lines(selection, function), by_line);
}

Rows *rows_file_functions(const Selection *selection)
{
	g_autoptr(Rows) places = tally_places(selection, ALL_FUNCTIONS, false);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < places->array->len; at++) {
		const Row *place = rows_at(places, at);
		Row row = row_of_function(selection->profile, place->function, place->self, place->total);

		row.line = row.file == place->file ? row.line : 0;
		row.file = place->file;
		add_if_in_modules(rows, selection, &row);
	}
	return rows_by_self(rows);
}

Rows *rows_files(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree uint32_t *keys = g_new(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < selection->node_count; at++)
		keys[at] = selection->nodes[at].frame.file;
	g_autofree Tally *tallies = selection_tally(selection, keys, profile->files->len);
	for (uint32_t id = 0; id < profile->files->len; id++) {
		const Tally *tally = &tallies[id];
		Row row = {
			.key = id, .self = tally->self, .total = tally->total, .kind = ROW_FILE, .file = id
		};
		uint32_t module = profile_location(profile, selection->nodes[tally->node].location)->module;

		if (tally->node && (selection->modules[module] || !cost_is_zero(row.self)))
			rows_add(rows, selection, &row);
	}
	return rows_by_self(rows);
}

Rows *rows_modules(const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree uint32_t *keys = g_new(uint32_t, selection->node_count);
	Rows *rows = rows_new();

	for (uint32_t at = 0; at < selection->node_count; at++)
		keys[at] = profile_location(profile, selection->nodes[at].location)->module;
	g_autofree Tally *tallies = selection_tally(selection, keys, profile->modules->len);
	for (uint32_t id = 0; id < profile->modules->len; id++) {
		Row row = { .key = id,
			        .self = tallies[id].self,
			        .total = tallies[id].total,
			        .kind = ROW_MODULE,
			        .module = id };
		if (tallies[id].node)
			add_if_in_modules(rows, selection, &row);
	}
	return rows_by_self(rows);
}

static void add_thread(Row *row, const ThreadCost *thread)
{
	for (ThreadState state = 0; state < STATE_COUNT; state++)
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
		for (ThreadState state = 0; state < STATE_COUNT; state++) {
			Cost cost = selection->waits[id][state];
			Row row = { .key = (uint64_t)id * STATE_COUNT + state,
				        .self = cost,
				        .total = cost,
				        .kind = ROW_WAIT,
				        .wait = id,
				        .state = state };
			if (!cost_is_zero(cost))
				rows_add(rows, selection, &row);
		}
	}
	return rows_by_total(rows);
}
