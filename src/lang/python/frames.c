#include "lang/python/frames.h"

#include "lang/python/objects.h"
#include "module/runtime/python_copy.h"

enum {
	FRAMES_MOST = 1 << 16,
	FRAME_MOST_BYTES = 128,
	USUAL_DEPTH = 32,
	SLOT_BITS = 9,
	SLOTS = 1 << SLOT_BITS,
};

struct PyRawStack {
	PyRawFrame *frames;
	guint count, capacity;
	GArray *uses; /* PyCodeUse */
	bool has_several_states;
};

typedef struct {
	PyReader *reader;
	PyRawStack *raw;
	guint anchored; /* the frames before this one have their anchors */
	/* A hash table from code objects' addresses to their places in `uses`, plus one. */
	uint16_t slots[SLOTS];
} Walk;

/* Once the table is half full, further code objects get a place for each of their frames. */
static uint32_t index_code(Walk *walk, PyCodeUse use)
{
	GArray *uses = walk->raw->uses;
	uint64_t slot = use.address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);

	for (; walk->slots[slot]; slot = (slot + 1) % SLOTS)
		if (g_array_index(uses, PyCodeUse, walk->slots[slot] - 1).address == use.address)
			return walk->slots[slot] - 1U;
	g_array_append_val(uses, use);
	if (uses->len < SLOTS / 2)
		walk->slots[slot] = (uint16_t)uses->len;
	return uses->len - 1;
}

static void add_frame(Walk *walk, ByteReader copy)
{
	const PyLayout *layout = walk->reader->layout;
	PyRawStack *raw = walk->raw;
	PyCodeUse use = { py_field(copy, layout->frame.code, WORD_BYTES) & ~(uint64_t)PY_REFERENCE_TAG,
		              .globals = py_field(copy, layout->frame.globals, WORD_BYTES) };
	PyRawFrame frame = { index_code(walk, use),
		                 .instruction = py_field(copy, layout->frame.instruction, WORD_BYTES) };

	if (layout->frame.copy_index)
		frame.copy_index = (uint32_t)py_field(copy, layout->frame.copy_index, sizeof(uint32_t));
	if (raw->count == raw->capacity) {
		raw->capacity *= 4;
		raw->frames = g_renew(PyRawFrame, raw->frames, raw->capacity);
	}
	raw->frames[raw->count++] = frame;
}

static void anchor_frames(Walk *walk, uint64_t anchor)
{
	for (; walk->anchored < walk->raw->count; walk->anchored++)
		walk->raw->frames[walk->anchored].anchor = anchor;
}

/* Adds the frames from `address` up to, but not including, `end`. */
static bool walk_frames(Walk *walk, uint64_t address, uint64_t end)
{
	const PyLayout *layout = walk->reader->layout;
	uint32_t last = MAX(layout->frame.instruction, layout->frame.owner / WORD_BYTES * WORD_BYTES);
	size_t size = MIN(last + WORD_BYTES, FRAME_MOST_BYTES);
	uint8_t spare[FRAME_MOST_BYTES];

	for (guint steps = walk->raw->count; address != end; steps++) {
		const uint8_t *bytes = py_reader_view(walk->reader, address, spare, size);
		if (!bytes || steps >= FRAMES_MOST)
			return false;
		ByteReader copy = byte_reader_over(bytes, size);

		if (layout->frame.owner && py_field(copy, layout->frame.owner, 1) >= PY_OWNED_BY_C)
			anchor_frames(walk, address);
		else
			add_frame(walk, copy);
		address = py_field(copy, layout->frame.previous, WORD_BYTES);
	}
	return true;
}

/* In 3.11 each evaluation loop has a _PyCFrame, which names the innermost of its frames. */
static bool walk_cframes(Walk *walk, uint64_t cframe)
{
	PyReader *reader = walk->reader;
	const PyLayout *layout = reader->layout;
	uint64_t frame = py_read_word(reader, cframe + layout->cframe.frame);

	for (guint steps = 0; frame != 0; steps++) {
		uint64_t outer = py_read_word(reader, cframe + layout->cframe.previous);
		uint64_t end = py_read_word(reader, outer + layout->cframe.frame);

		if (steps >= FRAMES_MOST || !walk_frames(walk, frame, end))
			return false;
		anchor_frames(walk, cframe);
		cframe = outer;
		frame = end;
	}
	return true;
}

static bool walk_state(Walk *walk, uint64_t top)
{
	const PyLayout *layout = walk->reader->layout;

	if (layout->cframe.previous && !layout->frame.owner)
		return walk_cframes(walk, top);
	if (layout->cframe.previous)
		top = py_read_word(walk->reader, top + layout->cframe.frame);
	return walk_frames(walk, top, 0) &&
	       (!layout->frame.owner || walk->anchored == walk->raw->count);
}

PyRawStack *py_raw_stack_read(PyReader *reader, PyCodeCache *cache, const uint64_t *tops,
                              size_t count)
{
	PyRawStack *raw = g_new(PyRawStack, 1);
	Walk walk = { reader, .raw = raw };
	bool is_whole = true;

	*raw =
	    (PyRawStack){ g_new(PyRawFrame, USUAL_DEPTH), 0, USUAL_DEPTH,
		              g_array_sized_new(FALSE, FALSE, sizeof(PyCodeUse), USUAL_DEPTH), count > 1 };
	for (size_t i = 0; i < count && is_whole; i++)
		is_whole = walk_state(&walk, tops[i]);
	if (!is_whole || raw->count == 0 ||
	    (cache && !py_code_cache_resolve_urgent(cache, reader, raw->uses)))
		g_clear_pointer(&raw, py_raw_stack_free);
	return raw;
}

void py_raw_stack_free(PyRawStack *raw)
{
	if (!raw)
		return;
	for (guint i = 0; i < raw->uses->len; i++)
		py_code_unref(g_array_index(raw->uses, PyCodeUse, i).code);
	g_array_unref(raw->uses);
	g_free(raw->frames);
	g_free(raw);
}

/* False if the frame's instruction is not in that code. */
static bool find_offset(PyReader *reader, const PyRawFrame *frame, const PyCode *code,
                        int32_t *offset)
{
	const PyLayout *layout = reader->layout;
	uint64_t start = code->address + layout->code.bytecode;

	if (!layout->code.bytecode) { /* 3.9 counts bytes, and 3.10 instructions */
		*offset = (int32_t)((uint32_t)frame->instruction << (layout->minor == 10));
		return *offset >= -2;
	}
	if (frame->copy_index > 0) /* the array of copies begins with its size */
		start = py_read_word(reader, py_read_word(reader, code->address + layout->code.copies) +
		                                 (1 + (uint64_t)frame->copy_index) * WORD_BYTES);
	*offset = (int32_t)(frame->instruction - start);
	return frame->instruction - start + 2 <= code->bytecode_size + 2;
}

/* From 3.13 a call of a class has a frame of the interpreter's own under that of __init__. */
static bool is_shim(const PyCode *code)
{
	return code->first_line == 0 && strcmp(code->name, code->file) == 0;
}

static bool place_frames(PyReader *reader, const PyRawFrame *frames, size_t count, PyStack *stack)
{
	for (const PyRawFrame *found = frames; found < frames + count; found++) {
		const PyCode *code = stack->codes->pdata[found->code];
		PyFrame frame = { found->code, .anchor = found->anchor };

		if (is_shim(code))
			continue;
		if (!find_offset(reader, found, code, &frame.offset))
			return false;
		g_array_append_val(stack->frames, frame);
	}
	return stack->frames->len > 0;
}

PyStack *py_stack_new(PyReader *reader, const PyRawFrame *frames, guint count, GPtrArray *codes)
{
	PyStack *stack = g_new(PyStack, 1);

	*stack = (PyStack){ g_array_sized_new(FALSE, FALSE, sizeof(PyFrame), count), codes,
		                .tid = reader->tid };
	if (count == 0 || !place_frames(reader, frames, count, stack))
		g_clear_pointer(&stack, py_stack_free);
	return stack;
}

static int compare_anchors(const void *left, const void *right)
{
	const PyFrame *a = left, *b = right;

	return (a->anchor > b->anchor) - (a->anchor < b->anchor);
}

PyStack *py_raw_stack_resolve(PyRawStack *raw, PyReader *reader, PyCodeCache *cache)
{
	if (!py_code_cache_resolve_rest(cache, reader, raw->uses))
		return NULL;
	GPtrArray *codes = g_ptr_array_new_full(raw->uses->len, (GDestroyNotify)py_code_unref);

	for (guint i = 0; i < raw->uses->len; i++)
		g_ptr_array_add(codes, g_steal_pointer(&g_array_index(raw->uses, PyCodeUse, i).code));
	PyStack *stack = py_stack_new(reader, raw->frames, raw->count, codes);

	if (stack && raw->has_several_states) /* a stable sort, so a loop's frames keep their order */
		g_array_sort(stack->frames, compare_anchors);
	return stack;
}

void py_stack_free(PyStack *stack)
{
	if (!stack)
		return;
	g_array_unref(stack->frames);
	g_ptr_array_unref(stack->codes);
	g_free(stack);
}
