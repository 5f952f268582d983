#include "probe/plan/lines.h"

#define OUTSIDE UINT32_MAX

typedef struct {
	uint32_t from, to; /* blocks */
	uint32_t cell;
	uint32_t next_in; /* 1 + the next edge into the same block, or 0 */
} BlockEdge;

typedef struct {
	const char *file;
	uint32_t number;
	GArray *blocks;
} GraphLine;

struct LineGraph {
	GArray *edges;
	GArray *first_in; /* by block: 1 + an edge, or 0 */
	GPtrArray *lines;
	GHashTable *by_place; /* a set of the same GraphLines */
	GStringChunk *files;
	uint32_t cells;
};

static guint line_hash(const void *line)
{
	return g_direct_hash(((const GraphLine *)line)->file) + ((const GraphLine *)line)->number;
}

static gboolean line_equal(const void *left, const void *right)
{
	const GraphLine *a = left, *b = right;

	return a->file == b->file && a->number == b->number;
}

static void line_free(void *line)
{
	g_array_unref(((GraphLine *)line)->blocks);
	g_free(line);
}

LineGraph *line_graph_new(void)
{
	LineGraph *graph = g_new(LineGraph, 1);

	*graph = (LineGraph){ g_array_new(FALSE, FALSE, sizeof(BlockEdge)),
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

static uint32_t add_block(LineGraph *graph)
{
	return g_array_set_size(graph->first_in, graph->first_in->len + 1)->len - 1;
}

static uint32_t add_edge(LineGraph *graph, uint32_t from, uint32_t to, uint32_t cell)
{
	uint32_t *first = &g_array_index(graph->first_in, uint32_t, to);

	*first = g_array_append_vals(graph->edges, &(BlockEdge){ from, to, cell, *first }, 1)->len;
	return cell;
}

static void add_to_line(LineGraph *graph, const char *file, uint32_t number, uint32_t block)
{
	if (!file || !*file || number == 0)
		return;
	GraphLine key = { g_string_chunk_insert_const(graph->files, file), number, NULL };
	GraphLine *line = g_hash_table_lookup(graph->by_place, &key);

	if (!line) {
		key.blocks = g_array_new(FALSE, FALSE, sizeof block);
		g_ptr_array_add(graph->lines, line = g_memdup2(&key, sizeof key));
		g_hash_table_add(graph->by_place, line);
	}
	if (!line->blocks->len || g_array_index(line->blocks, uint32_t, line->blocks->len - 1) != block)
		g_array_append_val(line->blocks, block);
}

/* Returns the basic block of each instruction, and lists each block under its source lines. Inlined
 * code counts on the line of its call. */
static uint32_t *add_blocks(LineGraph *graph, const PatchUnit *unit, const Outline *outline)
{
	uint32_t *blocks = g_new(uint32_t, unit->insns->len), next_span = 0;
	uint64_t span_end = unit->range.start;
	OutlineSpan span = { 0 };

	for (uint32_t i = 0; i < unit->insns->len; i++) {
		const PatchInsn *insn = insn_at(unit, i);
		bool leads = i == 0 || insn->flags & (INSN_ENTRY | INSN_LEADER) ||
		             insn[-1].decoded.flow != FLOW_PLAIN;

		blocks[i] = leads ? add_block(graph) : blocks[i - 1];
		while (span_end <= insn->decoded.address && next_span < outline->spans->len) {
			span = g_array_index(outline->spans, OutlineSpan, next_span++);
			span_end += span.size;
		}
		while (span.call) {
			const OutlineCall *call = &g_array_index(outline->calls, OutlineCall, span.call - 1);
			span = (OutlineSpan){ span.size, call->caller, call->file, call->line };
		}
		if (!(insn->flags & INSN_PADDING) && insn->decoded.address < span_end)
			add_to_line(graph, outline->files->pdata[span.file], span.line, blocks[i]);
	}
	return blocks;
}

uint32_t line_graph_add(LineGraph *graph, PatchUnit *unit, const Outline *outline,
                        const SymbolFrame *declared, uint32_t first_cell)
{
	uint32_t head = declared ? add_block(graph) : OUTSIDE;
	g_autofree uint32_t *blocks = add_blocks(graph, unit, outline);

	if (declared) {
		add_to_line(graph, declared->declared_file, declared->declared_line, head);
		add_edge(graph, OUTSIDE, head, graph->cells);
	}
	for (uint32_t i = 0; i < unit->insns->len; i++) {
		PatchInsn *insn = insn_at(unit, i);
		const Instruction *instruction = &insn->decoded;
		bool returns_here = i > 0 && instruction_comes_back(&insn[-1].decoded);
		const PatchInsn *target = insn->flags & INSN_JUMPS_WITHIN
		                              ? patch_unit_find_insn(unit, instruction->target)
		                              : NULL;
		uint32_t source = i == 0 ? head : returns_here ? blocks[i - 1] : OUTSIDE;

		if (insn->flags & INSN_ENTRY)
			insn->entry_cell = first_cell + add_edge(graph, source, blocks[i], graph->cells++);
		if (i > 0 && blocks[i] != blocks[i - 1] && !returns_here &&
		    !(insn[-1].flags & INSN_PADDING) && instruction_goes_on(&insn[-1].decoded))
			insn->fall_cell =
			    first_cell + add_edge(graph, blocks[i - 1], blocks[i], graph->cells++);
		if (target)
			insn->jump_cell =
			    first_cell +
			    add_edge(graph, blocks[i], blocks[target - insn_at(unit, 0)], graph->cells++);
	}
	return graph->cells;
}

/* The search for loops within one line. */
typedef struct {
	const LineGraph *graph;
	int64_t *left;   /* by edge: its count less that of the loops found; 0 if from another line */
	uint32_t *stamp; /* by block: 1 + the last line that had it */
	uint32_t *seen;  /* by block: the last search that came to it */
	uint32_t search;
} LoopSearch;

/* Searches backwards from `block` to `goal` along edges with a count left. Subtracts the path's
 * least count, at most `most`, from each of its edges and returns it; 0 if there is no path. */
static int64_t cancel_loop(LoopSearch *loops, uint32_t block, uint32_t goal, int64_t most)
{
	loops->seen[block] = loops->search;
	for (uint32_t at = g_array_index(loops->graph->first_in, uint32_t, block); at;) {
		const BlockEdge *edge = &g_array_index(loops->graph->edges, BlockEdge, at - 1);
		int64_t *left = &loops->left[at - 1], taken = MIN(most, *left);

		at = edge->next_in;
		if (taken > 0 && edge->from != goal)
			taken = loops->seen[edge->from] == loops->search
			            ? 0
			            : cancel_loop(loops, edge->from, goal, taken);
		if (taken > 0) {
			*left -= taken;
			return taken;
		}
	}
	return 0;
}

static int64_t count_visits(LoopSearch *loops, uint32_t index, const int64_t *counts)
{
	const LineGraph *graph = loops->graph;
	const GArray *list = ((const GraphLine *)graph->lines->pdata[index])->blocks;
	const uint32_t *blocks = &g_array_index(list, uint32_t, 0);
	int64_t visits = 0;

	for (uint32_t i = 0; i < list->len; i++)
		loops->stamp[blocks[i]] = index + 1;
	for (uint32_t i = 0; i < list->len; i++) {
		for (uint32_t at = g_array_index(graph->first_in, uint32_t, blocks[i]); at;) {
			const BlockEdge *edge = &g_array_index(graph->edges, BlockEdge, at - 1);
			bool within = edge->from != OUTSIDE && loops->stamp[edge->from] == index + 1;

			loops->left[at - 1] = within ? counts[edge->cell] : 0;
			visits += within ? 0 : counts[edge->cell];
			at = edge->next_in;
		}
	}
	for (uint32_t i = 0; i < list->len; i++) {
		for (int64_t iterations = 1; iterations > 0; visits += iterations) {
			loops->search++;
			iterations = cancel_loop(loops, blocks[i], blocks[i], INT64_MAX);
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
	LoopSearch loops = { graph, left, stamp, seen, 0 };

	for (uint32_t i = 0; i < graph->lines->len; i++) {
		const GraphLine *line = graph->lines->pdata[i];
		LineVisits found = { line->file, line->number, count_visits(&loops, i, counts) };
		g_array_append_val(visits, found);
	}
	return visits;
}
