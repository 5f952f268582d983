#include "lang/julia/interpreter.h"

#include "os/memory.h"

enum { WORD = sizeof(uint64_t), MACROS_MOST = 32, EXTRA_ROOTS_MOST = 3, ROOT_COUNT_SHIFT = 2 };

/* Positions of words. After the state come a frame address and a frame of the collector's roots: a
 * count, a link, and then the local variables, perhaps after a few others. */
typedef struct {
	size_t locals, statement, state_words;
	size_t slot_flags; /* in a CodeInfo */
	size_t length;     /* in an Array */
} InterpreterLayout;

static const InterpreterLayout layouts[] = {
	[JULIA_1_10] = { 3, 5, 7, 7, 1 },
	[JULIA_1_12] = { 4, 6, 8, 5, 2 },
};

typedef struct {
	uint64_t source, instance; /* a CodeInfo, and a MethodInstance or 0 */
	uint64_t statement;        /* from 0 */
	uint64_t variables;        /* how many it has room for */
} InterpreterState;

/* The state is known by its pointer to the variables just above it. */
static bool find_state(const InterpreterLayout *layout, const JuliaStackPiece *piece,
                       InterpreterState *state)
{
	for (size_t at = 0; at + layout->state_words + 2 < JULIA_STATE_WORDS; at++) {
		const uint64_t *words = piece->words + at;
		uint64_t roots = piece->sp + (at + layout->state_words + 3) * WORD;
		uint64_t extra = (words[layout->locals] - roots) / WORD;
		if (extra > EXTRA_ROOTS_MOST)
			continue;
		*state = (InterpreterState){ words[0], words[1], words[layout->statement],
			                         (words[layout->state_words + 1] >> ROOT_COUNT_SHIFT) - extra };
		return true;
	}
	return false;
}

static uint64_t array_length(JuliaHeap *heap, uint64_t array)
{
	return julia_kind(heap, array) == JULIA_ARRAY
	           ? julia_field(heap, array, layouts[heap->version].length)
	           : 0;
}

static uint64_t read_number(const JuliaHeap *heap, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return memory_read_all(heap->tid, address, &number, size) ? number : 0;
}

static bool add_place(JuliaHeap *heap, JuliaCatalog *catalog, uint64_t file, uint64_t line,
                      GArray *places)
{
	JuliaMethod method;
	const char *name =
	    julia_read_method(heap, file, &method) ? method.file : julia_symbol(heap, file);
	if (!name || line > INT32_MAX)
		return false;
	JuliaPlace place = { julia_catalog_file(catalog, name), (uint32_t)line };

	g_array_append_val(places, place);
	return true;
}

/* In 1.10 a statement has an index into a table of LineInfoNodes, each with that of the place at
 * which it was expanded. Those count from 1, and the first is where the code begins. Returns that
 * line. */
static uint32_t read_line_table(JuliaHeap *heap, JuliaCatalog *catalog,
                                const InterpreterState *state, GArray *places)
{
	enum { INDEXES = 1, TABLE = 5, NODE_FILE = 2, NODE_LINE = 3 };
	uint64_t indexes = julia_field(heap, state->source, INDEXES);
	uint64_t table = julia_field(heap, state->source, TABLE), count = array_length(heap, table);
	uint64_t index = read_number(heap, julia_word(heap, indexes) + state->statement * 4, 4);
	g_autoptr(GArray) inner_first = g_array_new(FALSE, FALSE, sizeof(JuliaPlace));

	while (index > 0) {
		uint64_t node = julia_field(heap, julia_word(heap, table), index - 1);
		uint64_t numbers = julia_field(heap, node, NODE_LINE);

		if (index > count || inner_first->len == MACROS_MOST ||
		    julia_kind(heap, node) != JULIA_LINE_INFO ||
		    !add_place(heap, catalog, julia_field(heap, node, NODE_FILE), (uint32_t)numbers,
		               inner_first))
			return 0;
		index = numbers >> 32;
	}
	for (guint i = inner_first->len; i-- > 0;)
		g_array_append_val(places, g_array_index(inner_first, JuliaPlace, i));
	return (uint32_t)julia_field(heap, julia_word(heap, julia_word(heap, table)), NODE_LINE);
}

static size_t bytes_for(uint32_t greatest)
{
	return greatest < UINT8_MAX ? 1 : greatest < UINT16_MAX ? 2 : 4;
}

/* In 1.12 a DebugInfo has a packed string: a header, the first line, and then for each statement
 * its line, the number of the DebugInfo that it expands, and its statement in there. Returns the
 * outermost one's first line. */
static uint32_t read_debug_info(JuliaHeap *heap, JuliaCatalog *catalog,
                                const InterpreterState *state, GArray *places)
{
	enum { DEBUG_INFO = 1, EDGES = 2, PACKED = 3 };
	uint64_t info = julia_field(heap, state->source, DEBUG_INFO), statement = state->statement + 1;
	struct __attribute__((packed)) {
		uint64_t size;
		uint32_t least_line, line_range, greatest_number;
	} header;
	uint32_t first = 0;

	while (statement > 0 && places->len < MACROS_MOST &&
	       julia_kind(heap, info) == JULIA_DEBUG_INFO) {
		uint64_t packed = julia_field(heap, info, PACKED), edges = julia_field(heap, info, EDGES);
		if (julia_kind(heap, packed) != JULIA_STRING ||
		    !memory_read_all(heap->tid, packed, &header, sizeof header))
			break;
		size_t line_size = bytes_for(header.line_range);
		size_t size = header.greatest_number ? bytes_for(header.greatest_number) : 0;
		uint64_t at = packed + sizeof header + line_size + (statement - 1) * (line_size + 2 * size);
		uint64_t line = read_number(heap, at, line_size);
		uint64_t edge = read_number(heap, at + line_size, size);

		if (at + line_size + 2 * size > packed + WORD + header.size ||
		    !add_place(heap, catalog, julia_word(heap, info),
		               line ? line + header.least_line - 1 : 0, places))
			break;
		if (places->len == 1 && (line = read_number(heap, packed + sizeof header, line_size)) > 0)
			first = (uint32_t)line + header.least_line - 1;
		statement = read_number(heap, at + line_size + size, size);
		info = edge > 0 && edge <= julia_word(heap, edges) ? julia_field(heap, edges, edge) : 0;
	}
	return first;
}

/* The heap is read some time after the stack, so the code must still fit the frame. */
static bool is_its_source(JuliaHeap *heap, const InterpreterState *state)
{
	uint64_t statements = array_length(heap, julia_word(heap, state->source));
	uint64_t flags = julia_field(heap, state->source, layouts[heap->version].slot_flags);

	return julia_kind(heap, state->source) == JULIA_CODE_INFO && state->statement < statements &&
	       statements + array_length(heap, flags) == state->variables;
}

bool julia_interpreter_frame(JuliaHeap *heap, JuliaCatalog *catalog, const JuliaStackPiece *piece,
                             JuliaPlace statement, NamedFrame *frame)
{
	InterpreterState state;
	if (!find_state(&layouts[heap->version], piece, &state) || !is_its_source(heap, &state))
		return false;
	JuliaMethod method = { JULIA_TOP_LEVEL, .file = "" };
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(JuliaPlace));

	if (state.instance && !julia_read_method(heap, state.instance, &method))
		return false;
	uint32_t first = (heap->version == JULIA_1_10 ? read_line_table
	                                              : read_debug_info)(heap, catalog, &state, places);

	method.file = julia_catalog_file(catalog, method.file).path;
	if (!state.instance && places->len > 0)
		method.file = julia_correct_top_level(
		    catalog, statement, (JuliaPlace){ g_array_index(places, JuliaPlace, 0).file, first },
		    places);
	SymbolFrame shown = julia_shown_frame(catalog, &method, places);

	*frame = (NamedFrame){ shown.function, shown.declared_file, shown.declared_line, shown.line,
		                   shown.module };
	return true;
}
