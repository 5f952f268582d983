/* The source lines and inlined calls of a piece of code, and names for the addresses that it refers
 * to. Disassemblies and line counts need these. */
#pragma once

#include <glib.h>

#include "symbols/base/symbol.h"

/* An inlined call. Names and files are indices into the outline's lists, where 0 is "". Calls are
 * numbered from 1, and 0 stands for the real function. */
typedef struct {
	uint32_t caller; /* lower than this call's number */
	uint32_t file, line;
	uint32_t name, declared_file, declared_line; /* of the function that was inlined */
} OutlineCall;

typedef struct {
	uint32_t size;
	uint32_t call; /* the innermost */
	uint32_t file, line;
} OutlineSpan;

typedef struct {
	uint64_t start, end;
	uint32_t name, suffix;
} OutlineLabel;

typedef struct {
	GPtrArray *names, *files;
	GArray *calls;
	GArray *spans; /* one after the other from the start of the code; none without DWARF */
	GArray *labels;
	GHashTable *name_numbers, *file_numbers, *call_numbers; /* private */
} Outline;

Outline *outline_new(void);
void outline_free(Outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

/* The next `size` bytes have these frames, the innermost first. */
void outline_add_span(Outline *outline, uint32_t size, const SymbolFrame *frames, uint32_t count);
void outline_add_label(Outline *outline, uint64_t start, uint64_t end, const char *name,
                       const char *suffix);

/* Sets the SymbolFrames that a span was added with. The real function's name is empty. */
void outline_get_frames(const Outline *outline, const OutlineSpan *span, GArray *frames);

/* Whether every index and call number in the outline is in range. */
bool outline_is_sound(const Outline *outline);
