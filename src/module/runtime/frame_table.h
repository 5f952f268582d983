/* Frames that have no machine code of their own, such as an interpreter's. The language's runtime
 * names them, and each distinct one gets a number that serves as its address. For any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
	const char *function;   /* never empty */
	const char *file;       /* NULL if it has none */
	uint32_t declared_line; /* of the function; this and the next are 0 if unknown */
	uint32_t line;
	const char *module; /* as in a SymbolFrame, and never freed */
} NamedFrame;

typedef struct FrameTable FrameTable;

FrameTable *frame_table_new(void);
void frame_table_free(FrameTable *table);

/* The number of an equal frame, which is added if there is none. The strings are copied. */
uint64_t frame_table_intern(FrameTable *table, const NamedFrame *frame);

/* For functions whose whole names only some processes can tell. `key` identifies one in all
 * processes, and `name` is NULL if this one cannot. Returns the name to use, which lives as long as
 * the table. That is NULL for good if the first could not tell, so that the function stays one. */
const char *frame_table_settle_name(FrameTable *table, const char *key, const char *name);

/* For a number that the table gave. The result lives as long as the table. */
const NamedFrame *frame_table_find(FrameTable *table, uint64_t number);
