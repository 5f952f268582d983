/* Finds the entries that -gsplit-dwarf left outside a module, in .dwo files or a .dwp package. */
#pragma once

#include "module/debug_file.h"
#include "symbols/dwarf/compile_unit.h"

typedef struct {
	const DebugSearch *search;
	GArray *packages; /* NULL until a unit is asked for; the owner frees it */
} SplitUnits;

/* The unit with the skeleton's id, which the skeleton then owns; NULL if it is nowhere. */
CompileUnit *split_units_find(SplitUnits *finder, CompileUnit *skeleton);
