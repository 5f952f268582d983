#include "lang/python/copied_frames.h"

#include "arch/tcb.h"
#include "lang/python/objects.h"
#include "lang/python/threads.h"

enum {
	CODES_MOST = 1 << 16,
	STATES_TRIED = 8,
	SEARCH_PERIOD = 64, /* in askings: an interpreter may have been shut down and started again */
};

struct PyCopies {
	uint64_t runtime;
	CopyGuide guide;
	uint64_t ended_instance; /* the last whose shutdown was seen */
	guint askings;
	GHashTable *codes; /* PyCode, by the agent's hash */
};

PyCopies *py_copies_new(const PyLayout *layout, uint64_t runtime)
{
	PyCopies copies = { runtime, .codes = g_hash_table_new_full(NULL, NULL, NULL,
		                                                        (GDestroyNotify)py_code_unref) };
	PyCopyOffsets offsets = {
		.thread = { layout->thread.pthread, layout->thread.frame },
		.cframe = { layout->cframe.frame, layout->cframe.previous },
		.frame = { layout->frame.previous, layout->frame.code, layout->frame.instruction,
		           layout->frame.owner, layout->frame.globals, layout->frame.copy_index },
		.code = { layout->code.first_line,
		          layout->code.version,
		          { layout->code.name, layout->code.file, layout->code.lines } },
		.object = { layout->object.length, layout->object.bytes },
		.string = { layout->string.kind_bit, layout->string.state, layout->string.ascii_text,
		            layout->string.compact_text },
	};

	copies.guide.epoch = 1;
	memcpy(copies.guide.offsets, &offsets, sizeof offsets);
	return g_memdup2(&copies, sizeof copies);
}

void py_copies_free(PyCopies *copies)
{
	if (!copies)
		return;
	g_hash_table_unref(copies->codes);
	g_free(copies);
}

/* CPython gives each thread's state to pthread_setspecific, under the same key for all. Until a
 * new interpreter has its modules, a TCB may have the last one's key, and the same state. */
static bool find_key(PyCopies *copies, PyReader *reader)
{
	PyStateCursor cursor = { .runtime = copies->runtime };
	uint64_t words[TCB_BYTES / WORD_BYTES];

	for (int tried = 0; tried < STATES_TRIED && py_state_cursor_next(&cursor, reader); tried++) {
		if (!py_read_word(reader, cursor.interpreter + reader->layout->interpreter.modules))
			continue;
		uint64_t pthread = py_read_word(reader, cursor.state + reader->layout->thread.pthread);
		size_t index = py_read(reader, pthread, words, sizeof words)
		                   ? tcb_find_specific(words, pthread, cursor.state)
		                   : 0;
		if (index == 0)
			continue;
		copies->guide.instance =
		    index * WORD_BYTES << PY_INSTANCE_STATE_SHIFT | (uint32_t)words[index - 1];
		return true;
	}
	return false;
}

const CopyGuide *py_copies_guide(PyCopies *copies, PyReader *reader)
{
	uint64_t address = copies->runtime + reader->layout->runtime.finalizing, finalizing = 0;
	CopyGuide *guide = &copies->guide;

	if (!py_read(reader, address, &finalizing, sizeof finalizing) || finalizing) {
		copies->ended_instance = finalizing ? guide->instance : copies->ended_instance;
		guide->shutdown_flag = 0;
	} else if ((!guide->shutdown_flag || ++copies->askings % SEARCH_PERIOD == 0) &&
	           find_key(copies, reader)) {
		guide->shutdown_flag = guide->instance == copies->ended_instance ? 0 : address;
	}
	return guide;
}

static bool take(ByteReader *copy, void *to, size_t size)
{
	ByteReader part = byte_reader_take(copy, size);
	if (byte_reader_left(&part) != size)
		return false;

	memcpy(to, part.at, size);
	return true;
}

static char *take_string(ByteReader *copy, const PyCopiedCode *code, PyText which)
{
	ByteReader text = byte_reader_take(copy, code->sizes[which]);
	uint32_t width = code->widths[which];

	return (width == 1 || width == 2 || width == 4) && byte_reader_left(&text) >= width
	           ? py_encode_utf8(text.at, byte_reader_left(&text) / width - 1, width)
	           : NULL;
}

/* False if the copy ends too soon. */
static bool take_code(PyCopies *copies, const PyLayout *layout, ByteReader *copy, uint64_t id)
{
	PyCopiedCode copied;
	if (!take(copy, &copied, sizeof copied))
		return false;
	PyCode *code = py_code_new(layout, (PyCodeUse){ copied.address, .globals = copied.globals },
	                           (uint32_t)copied.first_line, copied.length);

	code->name = take_string(copy, &copied, PY_TEXT_NAME);
	code->file = take_string(copy, &copied, PY_TEXT_FILE);
	ByteReader lines = byte_reader_take(copy, copied.sizes[PY_TEXT_LINES]);
	bool is_whole = byte_reader_left(&lines) == copied.sizes[PY_TEXT_LINES];

	code->lines = g_bytes_new(lines.at, byte_reader_left(&lines));
	if (is_whole && code->name && code->file &&
	    !g_hash_table_contains(copies->codes, GSIZE_TO_POINTER(id)))
		g_hash_table_insert(copies->codes, GSIZE_TO_POINTER(id), code);
	else
		py_code_unref(code);
	return is_whole;
}

/* Each frame gets a place of its own in `codes`. Goes on past one whose code is not known, for the
 * sake of the descriptions that follow. */
static bool take_frames(PyCopies *copies, const PyLayout *layout, ByteReader copy, GArray *frames,
                        GPtrArray *codes)
{
	guint anchored = 0;
	bool is_known = true;

	for (PyCopiedFrame copied; byte_reader_left(&copy) > 0;) {
		if (!take(&copy, &copied, sizeof copied) ||
		    (copied.is_described && !take_code(copies, layout, &copy, copied.code)))
			return false;
		PyCode *code = g_hash_table_lookup(copies->codes, GSIZE_TO_POINTER(copied.code));
		PyRawFrame frame = { codes->len, copied.copy_index, .instruction = copied.instruction };

		for (; !copied.code && anchored < frames->len; anchored++)
			g_array_index(frames, PyRawFrame, anchored).anchor = copied.instruction;
		is_known &= code || !copied.code;
		if (code && copied.code) {
			g_array_append_val(frames, frame);
			g_ptr_array_add(codes, g_atomic_rc_box_acquire(code));
		}
	}
	return is_known && (!layout->code.bytecode || anchored == frames->len);
}

PyStack *py_copies_read(PyCopies *copies, PyReader *reader, ByteReader copy)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(PyRawFrame));
	g_autoptr(GPtrArray) codes = g_ptr_array_new_with_free_func((GDestroyNotify)py_code_unref);
	bool is_whole = take_frames(copies, reader->layout, copy, frames, codes);
	bool is_full = g_hash_table_size(copies->codes) >= CODES_MOST;

	copies->guide.epoch += !is_whole || is_full;
	if (is_full)
		g_hash_table_remove_all(copies->codes);
	return is_whole ? py_stack_new(reader, (const void *)frames->data, frames->len,
	                               g_steal_pointer(&codes))
	                : NULL;
}
