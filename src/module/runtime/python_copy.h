/* Python's frames live on the heap, and have moved on by the time that an allocation's record is
 * read. So the agent copies them as it records the allocation. This is what it is told of the
 * interpreter, and the form of its copy. The agent includes this file. */
#pragma once

#include <stdint.h>

typedef enum { PY_TEXT_NAME, PY_TEXT_FILE, PY_TEXT_LINES, PY_TEXT_COUNT } PyText;

/* Its offsets are those of lang/python/layout.h. */
typedef struct {
	/* The address of the word that is set once the interpreter shuts down. 0 turns copying off. */
	uint64_t finalizing;
	/* When this changes, the agent must describe each code object anew. It is never 0. */
	uint64_t epoch;
	/* Where a thread's TCB has its thread state, and the word before that, which is another if the
	 * state was an earlier interpreter's. */
	uint32_t state, state_serial;
	struct {
		uint32_t pthread, frame;
	} thread;
	struct {
		uint32_t frame, previous;
	} cframe;
	struct {
		uint32_t previous, code, instruction, owner, globals, copy_index;
	} frame;
	struct {
		uint32_t first_line, version, texts[PY_TEXT_COUNT];
	} code;
	struct {
		uint32_t length, bytes;
	} object;
	struct {
		uint32_t kind_bit, state, ascii_text, compact_text;
	} string;
} PyCopyGuide;

enum {
	PY_OWNED_BY_C = 3,    /* and above, in a frame's owner: only the mark of a call from C */
	PY_REFERENCE_TAG = 3, /* from 3.14 a reference keeps flags in these bits */
	/* In a string's state, from its `kind_bit` on. */
	PY_STRING_WIDTH_MASK = 7,
	PY_STRING_IS_COMPACT = 1 << 3,
	PY_STRING_IS_ASCII = 1 << 4,
};

/* A copy is a series of these, innermost first. */
typedef struct {
	/* A hash of the code object's address and contents. 0 if this is no frame, but gives the frames
	 * since the last such entry their anchor. */
	uint64_t code;
	uint64_t instruction; /* or that anchor */
	uint32_t copy_index;
	uint32_t is_described; /* a PyCopiedCode follows, since the thread has not yet sent one */
} PyCopiedFrame;

/* Its texts follow it, without padding. Those of strings end with a zero. */
typedef struct {
	uint64_t address, length, globals, first_line;
	uint32_t sizes[PY_TEXT_COUNT];
	uint32_t widths[PY_TEXT_COUNT]; /* the bytes in each character */
} PyCopiedCode;
