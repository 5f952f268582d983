/* CPython's part of module/runtime/copy_guide.h: the guide's offsets, and the form of the agent's
 * copy. The agent includes this file. */
#pragma once

#include "module/runtime/copy_guide.h"

typedef enum { PY_TEXT_NAME, PY_TEXT_FILE, PY_TEXT_LINES, PY_TEXT_COUNT } PyText;

/* A guide's `instance` has in its upper half where a thread's TCB has its thread state. Its lower
 * half is the word before that, which is another if the state was an earlier interpreter's. */
enum { PY_INSTANCE_STATE_SHIFT = 32 };

/* As in lang/python/layout.h. */
typedef struct __attribute__((may_alias)) {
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
} PyCopyOffsets;

_Static_assert(sizeof(PyCopyOffsets) <= COPY_GUIDE_OFFSETS * sizeof(uint32_t), "they must fit");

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
