/* Finds the inlined calls of whole units. It skims their entries, since a walk through libdwarf
 * takes many times as long. */
#pragma once

#include "symbols/dwarf/compile_unit.h"

/* Appends a DieRef to what each inlined call in `unit` is a copy of, with repeats. It stops at
 * damage. */
void inline_scan_unit(const CompileUnit *unit, GArray *origins);
