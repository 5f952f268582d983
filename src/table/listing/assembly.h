/* A function's machine code, with each instruction's cost and the source lines between them. */
#pragma once

#include "table/rows.h"

typedef struct Assembly Assembly;

/* Refers to the selection's profile. Names are shortened with `ellipsis`, or whole for NULL. */
Assembly *assembly_new(const Selection *selection, uint32_t function, const char *ellipsis);
void assembly_free(Assembly *assembly);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assembly, assembly_free)

/* The caller frees the rows. There are none if the function has neither code nor cost.
 *   ROW_INSTRUCTION  has the cost, an `address`, and the `file` and `line` in the function itself.
 *                    Its self cost includes what is inlined. One row with no address has the cost
 *                    in code that was not saved.
 *   ROW_LINE         a source line, of the function or of one inlined in it
 *   ROW_OTHER        the heading of a piece of code, or a gap in an inlined function */
Rows *assembly_rows(const Assembly *assembly);

/* The text of one of those rows, printable. Free it. */
char *assembly_text(const Assembly *assembly, const Row *row);

typedef enum { JUMP_TO_NOTHING, JUMP_TO_ROW, JUMP_TO_FUNCTION } JumpTargetKind;

typedef struct {
	JumpTargetKind kind;
	uint32_t index; /* of the row, or the function's id */
} JumpTarget;

/* Where a jump or call goes: to a row of the listing, or else to the most expensive function that
 * the samples found called from that instruction. */
JumpTarget assembly_follow(const Assembly *assembly, const Selection *selection, const Row *row);
