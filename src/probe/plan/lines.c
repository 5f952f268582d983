#include "probe/plan/lines.h"

#define OUTSIDE UINT32_MAX

typedef struct {
	uint32_t from, to; /* blocks */
	uint32_t cell;
	uint32_t next_in; /* 1 + the next edge into the same block, or 0 */
} Edge;

typedef struct {
	const char *file;
	uint32_t number;
	GArray *blocks;
} Line;

struct LineGraph {
	GArray *edges;
	GArray *first_in; /* by block: 1 + an edge, or 0 */
	GPtrArray *lines;
	GHashTable *by_place; /* a set of the same Line */
	GStringChunk *files;
	uint32_t cells;
};

static guint line_hash(const void *line)
{
	return g_direct_hash(((const Line *)line)->file) + ((const Line *)line)->number;
}

static gboolean line_equal(const void *left, const void *right)
{
	const Line *a = left, *b = right;

	return a->file == b->file && a->number == b->number;
}

static void line_free(void *line)
{
	g_array_unref(((Line *)line)->blocks);
	g_free(line);
}

LineGraph *line_graph_new(void)
{
	LineGraph *graph = g_new(LineGraph, 1);

	*graph = (LineGraph){ g_array_new(FALSE, FALSE, sizeof(Edge)),
		                  g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		                  g_ptr_array_new_with_free_func(line_free),
		                  g_hash_table_new(line_hash, line_equal),
		                  g_string_chunk_new(256),
		                  0 };
	return graph;
}

void line_graph_free(LineGraph *graph)
{
	if (!graph)
		return;
	g_array_unref(graph->edges);
	g_array_unref(graph->first_in);
	g_hash_table_unref(graph->by_place);
	g_ptr_array_unref(graph->lines);
	g_string_chunk_free(graph->files);
	g_free(graph);
}

uint32_t line_graph_cells(const LineGraph *graph)
{
	return graph->cells;
}

static uint32_t add_block(LineGraph *graph)
{
	return g_array_set_size(graph->first_in, graph->first_in->len + 1)->len - 1;
}

static uint32_t add_edge(LineGraph *graph, uint32_t from, uint32_t to, uint32_t cell)
{
	uint32_t *first = &g_array_index(graph->first_in, uint32_t, to);

	*first = g_array_append_vals(graph->edges, &(Edge){ from, to, cell, *first }, 1)->len;
	return cell;
}

static void add_to_line(LineGraph *graph, const char *file, uint32_t number, uint32_t block)
{
	if (!file || !*file || number == 0)
		return;
	Line key = { g_string_chunk_insert_const(graph->files, file), number, NULL };
	Line *line = g_hash_table_lookup(graph->by_place, &key);

	if (!line) {
		key.blocks = g_array_new(FALSE, FALSE, sizeof block);
		g_ptr_array_add(graph->lines, line = g_memdup2(&key, sizeof key));
		g_hash_table_add(graph->by_place, line);
	}
	if (!line->blocks->len || g_array_index(line->blocks, uint32_t, line->blocks->len - 1) != block)
		g_array_append_val(line->blocks, block);
}

/* Returns the block of each step, having put each block on the function's own lines that it has. */
static uint32_t *add_blocks(LineGraph *graph, const Unit *unit, const Outline *outline)
{
	uint32_t *blocks = g_new(uint32_t, unit->steps->len), next_span = 0;
	uint64_t span_end = unit->range.start;
	OutlineSpan span = { 0 };

	for (uint32_t i = 0; i < unit->steps->len; i++) {
		const Step *step = step_at(unit, i);
		bool leads = i == 0 || step->flags & (STEP_ENTRY | STEP_LEADER) ||
		             step[-1].instruction.flow != FLOW_PLAIN;

		blocks[i] = leads ? add_block(graph) : blocks[i - 1];
		while (span_end <= step->instruction.address && next_span < outline->spans->len) {
			span = g_array_index(outline->spans, OutlineSpan, next_span++);
			span_end += span.size;
		}
		while (span.call) {
			const OutlineCall *call = &g_array_index(outline->calls, OutlineCall, span.call - 1);
			span = (OutlineSpan){ span.size, call->caller, call->file, call->line };
		}
		if (!(step->flags & STEP_DEAD) && step->instruction.address < span_end)
			add_to_line(graph, outline->files->pdata[span.file], span.line, blocks[i]);
	}
	return blocks;
}

void line_graph_add(LineGraph *graph, Unit *unit, const Outline *outline,
                    const SymbolFrame *declared, uint32_t first_cell)
{
	uint32_t head = declared ? add_block(graph) : OUTSIDE;
	g_autofree uint32_t *blocks = add_blocks(graph, unit, outline);

	if (declared) {
		add_to_line(graph, declared->declared_file, declared->declared_line, head);
		add_edge(graph, OUTSIDE, head, graph->cells);
	}
	for (uint32_t i = 0; i < unit->steps->len; i++) {
		Step *step = step_at(unit, i);
		const Instruction *instruction = &step->instruction;
		bool returns_here = i > 0 && instruction_comes_back(&step[-1].instruction);
		const Step *target =
		    step->flags & STEP_WITHIN ? unit_find_step(unit, instruction->target) : NULL;
		uint32_t source = i == 0 ? head : returns_here ? blocks[i - 1] : OUTSIDE;

		if (step->flags & STEP_ENTRY)
			step->entry_cell = first_cell + add_edge(graph, source, blocks[i], graph->cells++);
		if (i > 0 && blocks[i] != blocks[i - 1] && !returns_here && !(step[-1].flags & STEP_DEAD) &&
		    instruction_goes_on(&step[-1].instruction))
			step->fall_cell =
			    first_cell + add_edge(graph, blocks[i - 1], blocks[i], graph->cells++);
		if (target)
			step->jump_cell =
			    first_cell +
			    add_edge(graph, blocks[i], blocks[target - step_at(unit, 0)], graph->cells++);
	}
}

/* One line's part of the graph. */
typedef struct {
	const LineGraph *graph;
	int64_t *left;   /* by edge: what no loop has accounted for; 0 if it is from another line */
	uint32_t *stamp; /* by block: 1 + the last line that had it */
	uint32_t *seen;  /* by block: the last search that came to it */
	uint32_t search;
} Flows;

/* Goes back from `block` to `goal` along edges with a count left, and takes the least count, at
 * most `most`, off each of them. Returns that, or 0 if there is no such way. */
static int64_t cancel_loop(Flows *flows, uint32_t block, uint32_t goal, int64_t most)
{
	flows->seen[block] = flows->search;
	for (uint32_t at = g_array_index(flows->graph->first_in, uint32_t, block); at;) {
		const Edge *edge = &g_array_index(flows->graph->edges, Edge, at - 1);
		int64_t *left = &flows->left[at - 1], taken = MIN(most, *left);

		at = edge->next_in;
		if (taken > 0 && edge->from != goal)
			taken = flows->seen[edge->from] == flows->search
			            ? 0
			            : cancel_loop(flows, edge->from, goal, taken);
		if (taken > 0) {
			*left -= taken;
			return taken;
		}
	}
	return 0;
}

static int64_t count_visits(Flows *flows, uint32_t index, const int64_t *counts)
{
	const LineGraph *graph = flows->graph;
	const GArray *list = ((const Line *)graph->lines->pdata[index])->blocks;
	const uint32_t *blocks = &g_array_index(list, uint32_t, 0);
	int64_t visits = 0;

	for (uint32_t i = 0; i < list->len; i++)
		flows->stamp[blocks[i]] = index + 1;
	for (uint32_t i = 0; i < list->len; i++) {
		for (uint32_t at = g_array_index(graph->first_in, uint32_t, blocks[i]); at;) {
			const Edge *edge = &g_array_index(graph->edges, Edge, at - 1);
			bool within = edge->from != OUTSIDE && flows->stamp[edge->from] == index + 1;

			flows->left[at - 1] = within ? counts[edge->cell] : 0;
			visits += within ? 0 : counts[edge->cell];
			at = edge->next_in;
		}
	}
	for (uint32_t i = 0; i < list->len; i++) {
		for (int64_t turns = 1; turns > 0; visits += turns) {
			flows->search++;
			turns = cancel_loop(flows, blocks[i], blocks[i], INT64_MAX);
		}
	}
	return visits;
}

GArray *line_graph_visits(const LineGraph *graph, const int64_t *counts)
{
	GArray *visits = g_array_new(FALSE, FALSE, sizeof(LineVisits));
	g_autofree int64_t *left = g_new0(int64_t, graph->edges->len);
	g_autofree uint32_t *stamp = g_new0(uint32_t, graph->first_in->len);
	g_autofree uint32_t *seen = g_new0(uint32_t, graph->first_in->len);
	Flows flows = { graph, left, stamp, seen, 0 };

	for (uint32_t i = 0; i < graph->lines->len; i++) {
		const Line *line = graph->lines->pdata[i];
		LineVisits found = { line->file, line->number, count_visits(&flows, i, counts) };
		g_array_append_val(visits, found);
	}
	return visits;
}
