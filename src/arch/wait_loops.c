#include "arch/wait_loops.h"

#include <stdlib.h>
#include <string.h>

#include "arch/instruction.h"

#define PAUSE "\xf3\x90"
#define RDTSC "\x0f\x31"
#define CLEAR_R10 "\x45\x31\xd2"

#define NO_NODE UINT32_MAX

/* An instruction in a function's flow graph. */
typedef struct {
	Instruction instruction;
	uint32_t next[2];
	uint32_t rank; /* in a breadth-first walk from the entry, so a loop's head ranks first in it */
} Node;

typedef struct {
	const Code *code;
	Node *nodes;
	uint32_t count;
	uint32_t *queue;
	bool *seen;
} Graph;

static const uint8_t *bytes_of(const Graph *graph, uint32_t node)
{
	return graph->code->bytes + (graph->nodes[node].instruction.address - graph->code->address);
}

static bool has_bytes(const Graph *graph, uint32_t node, const char *bytes)
{
	return graph->nodes[node].instruction.size == strlen(bytes) &&
	       memcmp(bytes_of(graph, node), bytes, strlen(bytes)) == 0;
}

static bool is_compare_and_swap(const Graph *graph, uint32_t node)
{
	size_t opcode_at = graph->nodes[node].instruction.opcode_at;
	const uint8_t *opcode = bytes_of(graph, node) + opcode_at;

	return opcode_at > 0 && opcode[-1] == 0x0f &&
	       (*opcode == 0xb0 || *opcode == 0xb1 || *opcode == 0xc7);
}

static int compare_with_node(const void *key, const void *node)
{
	uint64_t address = *(const uint64_t *)key;
	const Instruction *instruction = &((const Node *)node)->instruction;

	return address < instruction->address ? -1
	                                      : address - instruction->address >= instruction->size;
}

static uint32_t node_at(const Graph *graph, uint64_t address)
{
	const Node *found = graph->count ? bsearch(&address, graph->nodes, graph->count, sizeof(Node),
	                                           compare_with_node)
	                                 : NULL;

	return found ? (uint32_t)(found - graph->nodes) : NO_NODE;
}

/* What only a jump table or an exception leads to is walked afterwards, by address. */
static void rank_nodes(Graph *graph)
{
	uint32_t walked = 0, queued = 0;

	for (uint32_t root = 0; root < graph->count; root++) {
		if (graph->nodes[root].rank == NO_NODE)
			graph->queue[graph->nodes[root].rank = queued++] = root;
		for (; walked < queued; walked++) {
			for (int i = 0; i < 2; i++) {
				uint32_t next = graph->nodes[graph->queue[walked]].next[i];
				if (next != NO_NODE && graph->nodes[next].rank == NO_NODE)
					graph->queue[graph->nodes[next].rank = queued++] = next;
			}
		}
	}
}

static Graph graph_read(const Code *code)
{
	GArray *nodes = g_array_new(FALSE, FALSE, sizeof(Node));
	Node node = { .next = { NO_NODE, NO_NODE }, .rank = NO_NODE };

	for (size_t at = 0; instruction_decode(code, at, &node.instruction);
	     at += node.instruction.size)
		g_array_append_val(nodes, node);
	Graph graph = { code, .count = nodes->len, g_new(uint32_t, nodes->len),
		            g_new(bool, nodes->len) };

	graph.nodes = (void *)g_array_free(nodes, FALSE);
	for (uint32_t i = 0; i < graph.count; i++) {
		const Instruction *instruction = &graph.nodes[i].instruction;
		if (instruction_goes_on(instruction) && i + 1 < graph.count)
			graph.nodes[i].next[0] = i + 1;
		if (instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP)
			graph.nodes[i].next[1] = node_at(&graph, instruction->target);
	}
	rank_nodes(&graph);
	return graph;
}

static void graph_clear(Graph *graph)
{
	g_free(graph->nodes);
	g_free(graph->queue);
	g_free(graph->seen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Graph, graph_clear)

/* Whether a path leads there through nodes of at least this rank. No path passes a
 * compare-and-swap: a loop that needs one retries an update, and its first turn is no wait. */
static bool reaches(Graph *graph, uint32_t from, uint32_t to, uint32_t least_rank)
{
	uint32_t queued = 0;

	memset(graph->seen, 0, graph->count * sizeof(bool));
	for (uint32_t walked = 0, node = from;; node = graph->queue[walked++]) {
		for (int i = 0; i < 2; i++) {
			uint32_t next = graph->nodes[node].next[i];
			if (next == NO_NODE || graph->seen[next] || graph->nodes[next].rank < least_rank ||
			    is_compare_and_swap(graph, next))
				continue;
			if (next == to)
				return true;
			graph->seen[next] = true;
			graph->queue[queued++] = next;
		}
		if (walked == queued)
			return false;
	}
}

/* The rank of the head of the innermost loop around a node. Leaving out the nodes that rank first
 * breaks the outer loops first, so this is the highest that leaves the node on a cycle. */
static uint32_t innermost_head(Graph *graph, uint32_t node)
{
	uint32_t head = 0, too_high = graph->nodes[node].rank + 1;

	while (head + 1 < too_high) {
		uint32_t middle = head + (too_high - head) / 2;
		if (reaches(graph, node, node, middle))
			head = middle;
		else
			too_high = middle;
	}
	return head;
}

static bool share_innermost_loop(Graph *graph, uint32_t one, uint32_t other)
{
	uint32_t head = innermost_head(graph, one);

	return reaches(graph, one, other, head) && reaches(graph, other, one, head) &&
	       innermost_head(graph, other) == head;
}

/* Of the futex operations, only a wait has a fourth argument: its timeout. */
static bool is_futex_wait(const Graph *graph, uint32_t node)
{
	if (graph->nodes[node].instruction.flow != FLOW_SYSCALL)
		return false;
	while (node-- > 0 && graph->nodes[node].instruction.flow == FLOW_PLAIN)
		if (has_bytes(graph, node, CLEAR_R10))
			return true;
	return false;
}

static bool only_reads_clock(const Graph *graph)
{
	enum { NODES_MAX = 8 };
	bool reads = false;

	for (uint32_t i = 0; graph->count <= NODES_MAX && i < graph->count; i++) {
		if (graph->nodes[i].instruction.flow != FLOW_PLAIN)
			return reads && graph->nodes[i].instruction.flow == FLOW_RETURN;
		reads |= has_bytes(graph, i, RDTSC);
	}
	return false;
}

WaitCode wait_code_at(const Code *function, uint64_t address, uint64_t *callee)
{
	g_auto(Graph) graph = graph_read(function);
	uint32_t node = node_at(&graph, address);
	if (node == NO_NODE)
		return WAIT_CODE_NONE;
	const Instruction *instruction = &graph.nodes[node].instruction;

	if (only_reads_clock(&graph))
		return WAIT_CODE_READS_CLOCK;
	for (uint32_t pause = 0; pause < graph.count; pause++) {
		if (!has_bytes(&graph, pause, PAUSE))
			continue;
		/* A thread in a system call stands just after it. */
		if (is_futex_wait(&graph, node) || (node > 0 && is_futex_wait(&graph, node - 1)))
			return WAIT_CODE_SLEEPS;
		if (instruction->flow == FLOW_CALL_INDIRECT || !share_innermost_loop(&graph, pause, node))
			continue;
		*callee = instruction->target;
		return instruction->flow == FLOW_CALL ? WAIT_CODE_SPIN_CALL : WAIT_CODE_SPINS;
	}
	return WAIT_CODE_NONE;
}

bool code_is_leaf(const Code *function, uint64_t *tail_callee)
{
	Instruction instruction;

	*tail_callee = 0;
	for (size_t at = 0; at < function->size; at += instruction.size) {
		if (!instruction_decode(function, at, &instruction) || instruction.flow == FLOW_CALL ||
		    instruction.flow == FLOW_CALL_INDIRECT || instruction.flow == FLOW_JUMP_INDIRECT)
			return false;
		if (!instruction_is_direct(&instruction) ||
		    instruction.target - function->address < function->size)
			continue;
		if (*tail_callee)
			return false;
		*tail_callee = instruction.target;
	}
	return function->size > 0;
}
