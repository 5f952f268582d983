#include "lang/python/frames.h"

#include "lang/python/objects.h"
#include "module/runtime/python_copy.h"

enum {
	FRAMES_MOST = 1 << 16,
	FRAME_MOST_BYTES = 128,
};

typedef struct {
	PyReader *reader;
	size_t frame_bytes;
	GArray *frames;      /* PyRawFrame */
	GArray *uses;        /* PyCodeUse */
	GHashTable *indices; /* from a code object's address to its place in `uses`, plus one */
	guint anchored;      /* the frames before this one have their anchors */
} Walk;

uint64_t py_state_frame(PyReader *reader, uint64_t state)
{
	const PyLayout *layout = reader->layout;
	uint64_t frame = py_read_word(reader, state + layout->thread.frame);

	return layout->cframe.previous ? py_read_word(reader, frame + layout->cframe.frame) : frame;
}

static uint32_t index_code(Walk *walk, PyCodeUse use)
{
	void *key = GSIZE_TO_POINTER(use.address);
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(walk->indices, key));

	if (place == 0) {
		place = g_array_append_val(walk->uses, use)->len;
		g_hash_table_insert(walk->indices, key, GUINT_TO_POINTER(place));
	}
	return place - 1;
}

static void add_frame(Walk *walk, ByteReader copy)
{
	const PyLayout *layout = walk->reader->layout;
	PyCodeUse use = { py_field(copy, layout->frame.code, WORD_BYTES) & ~(uint64_t)PY_REFERENCE_TAG,
		              py_field(copy, layout->frame.globals, WORD_BYTES) };
	PyRawFrame frame = { index_code(walk, use),
		                 .instruction = py_field(copy, layout->frame.instruction, WORD_BYTES) };

	if (layout->frame.copy_index)
		frame.copy_index = (uint32_t)py_field(copy, layout->frame.copy_index, sizeof(uint32_t));
	g_array_append_val(walk->frames, frame);
}

static void anchor_frames(Walk *walk, uint64_t anchor)
{
	for (; walk->anchored < walk->frames->len; walk->anchored++)
		g_array_index(walk->frames, PyRawFrame, walk->anchored).anchor = anchor;
}

/* Adds the frames from `address` up to, but not including, `end`. */
static bool walk_frames(Walk *walk, uint64_t address, uint64_t end)
{
	const PyLayout *layout = walk->reader->layout;
	uint8_t bytes[FRAME_MOST_BYTES];
	ByteReader copy = byte_reader_over(bytes, walk->frame_bytes);

	for (guint steps = walk->frames->len; address != end; steps++) {
		if (steps >= FRAMES_MOST || !py_read(walk->reader, address, bytes, walk->frame_bytes))
			return false;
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

static bool walk_state(Walk *walk, uint64_t state)
{
	PyReader *reader = walk->reader;
	const PyLayout *layout = reader->layout;

	if (layout->cframe.previous && !layout->frame.owner)
		return walk_cframes(walk, py_read_word(reader, state + layout->thread.frame));
	return walk_frames(walk, py_state_frame(reader, state), 0) &&
	       (!layout->frame.owner || walk->anchored == walk->frames->len);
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

static bool place_frames(PyReader *reader, const GArray *frames, PyStack *stack)
{
	for (guint i = 0; i < frames->len; i++) {
		const PyRawFrame *raw = &g_array_index(frames, PyRawFrame, i);
		const PyCode *code = stack->codes->pdata[raw->code];
		PyFrame frame = { raw->code, .anchor = raw->anchor };

		if (is_shim(code))
			continue;
		if (!find_offset(reader, raw, code, &frame.offset))
			return false;
		g_array_append_val(stack->frames, frame);
	}
	return stack->frames->len > 0;
}

PyStack *py_stack_new(PyReader *reader, const GArray *frames, GPtrArray *codes)
{
	PyStack *stack = g_new(PyStack, 1);

	*stack = (PyStack){ g_array_sized_new(FALSE, FALSE, sizeof(PyFrame), frames->len), codes,
		                .tid = reader->tid };
	if (!codes || !place_frames(reader, frames, stack))
		g_clear_pointer(&stack, py_stack_free);
	return stack;
}

static int compare_anchors(const void *left, const void *right)
{
	const PyFrame *a = left, *b = right;

	return (a->anchor > b->anchor) - (a->anchor < b->anchor);
}

static size_t count_frame_bytes(const PyLayout *layout)
{
	uint32_t last = MAX(layout->frame.instruction, layout->frame.owner / WORD_BYTES * WORD_BYTES);

	return MIN(last + WORD_BYTES, FRAME_MOST_BYTES);
}

PyStack *py_stack_read(PyReader *reader, PyCodeCache *cache, const uint64_t *states, size_t count)
{
	enum { USUAL_DEPTH = 64 };
	g_autoptr(GArray) frames = g_array_sized_new(FALSE, FALSE, sizeof(PyRawFrame), USUAL_DEPTH);
	g_autoptr(GArray) uses = g_array_sized_new(FALSE, FALSE, sizeof(PyCodeUse), USUAL_DEPTH);
	g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
	Walk walk = { reader, count_frame_bytes(reader->layout), frames, uses, .indices = indices };

	for (size_t i = 0; i < count; i++)
		if (!walk_state(&walk, states[i]))
			return NULL;
	PyStack *stack = py_stack_new(reader, frames, py_code_cache_get(cache, reader, uses));

	if (stack && count > 1) /* a stable sort, so a loop's frames keep their order */
		g_array_sort(stack->frames, compare_anchors);
	return stack;
}

void py_stack_free(PyStack *stack)
{
	if (!stack)
		return;
	g_array_unref(stack->frames);
	g_clear_pointer(&stack->codes, g_ptr_array_unref);
	g_free(stack);
}
