/* The address ranges that a DWARF entry covers. A split unit's range lists mix tables from two
 * files, which libdwarf's versions resolve differently or not at all, so they are decoded here. */
#pragma once

#include "symbols/dwarf/compile_unit.h"

/* Adds the entry's ranges to a range map, except those of code that the linker discarded. */
void die_add_ranges(const CompileUnit *unit, const Die *die, GArray *map, uint64_t value);

/* The address that an attribute of one of the unit's entries gives; 0 if it is absent. */
uint64_t die_address(const CompileUnit *unit, DieValue value);
