/* Chooses a unit's form, and finds room in its code for the jumps to its stub. On failure these
 * leave the unit as it was; the last two then return why, as a static text, and otherwise NULL. */
#pragma once

#include "probe/plan/patch_unit.h"

bool jump_sites_divert_first_call(PatchUnit *unit, const CodeScan *scan);
const char *jump_sites_move_entry(PatchUnit *unit, const CodeScan *scan);

/* With `counts_lines`, even a lone instruction between two entries must run in the copy. */
const char *jump_sites_move_whole(PatchUnit *unit, const CodeScan *scan, bool counts_lines);
