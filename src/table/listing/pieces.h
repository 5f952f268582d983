/* The saved code that holds a function, decoded and with each instruction's cost: the function's
 * own pieces, and those of the functions in which it has cost as inlined code. */
#pragma once

#include "analysis/selection.h"
#include "arch/disassembly.h"

typedef struct {
	const ProfileCode *code;
	const ProfileLabel *label; /* at its start, or NULL */
	GArray *instructions;
	guint first_tally; /* the index in `tallies` of its first instruction */
} Piece;

typedef struct {
	GArray *pieces; /* the function's own first, and whole functions before their parts */
	Tally *tallies;
	Tally unsaved;           /* the cost at addresses whose code the profile lacks */
	bool has_several_builds; /* as in a merged profile */
	GArray *labels;          /* these two are private */
	GStringChunk *strings;
} Pieces;

/* Refers to the selection's profile. */
Pieces *pieces_new(const Selection *selection, uint32_t function);
void pieces_free(Pieces *pieces);

/* The symbol around an address in a module, or NULL. */
const ProfileLabel *pieces_find_label(const Pieces *pieces, uint32_t module, uint64_t address);
