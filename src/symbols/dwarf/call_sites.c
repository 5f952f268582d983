#include "symbols/dwarf/call_sites.h"

#include <dwarf.h>

#include "symbols/dwarf/die_ranges.h"

typedef struct {
	const CompileUnit *unit;
	GArray *sites;
} SiteWalk;

static bool note_site(const DieCursor *cursor, G_GNUC_UNUSED uint64_t offset, unsigned tag,
                      G_GNUC_UNUSED unsigned depth, void *context)
{
	const SiteWalk *walk = context;
	Die die;

	if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site)
		return tag != DW_TAG_subprogram;
	die_cursor_read(cursor, &die);
	CallSite site = { die_address(walk->unit, tag == DW_TAG_call_site ? die.return_pc : die.low_pc),
		              compile_unit_follow(walk->unit, die.origin) };

	if (site.callee.unit)
		g_array_append_val(walk->sites, site);
	return false;
}

GArray *call_sites_read(DieRef function)
{
	SiteWalk walk = { function.unit, g_array_new(FALSE, FALSE, sizeof(CallSite)) };

	/* Where rustc folds two functions it also points the calls at the survivor. */
	if (function.unit->header.root.language.number != DW_LANG_Rust)
		dwarf_reader_walk(function.unit->list->reader, function.offset, note_site, &walk);
	return walk.sites;
}
