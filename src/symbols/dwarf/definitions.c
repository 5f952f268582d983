#include "symbols/dwarf/definitions.h"

#include <dwarf.h>

#include "symbols/base/range_map.h"
#include "symbols/dwarf/die_ranges.h"
#include "text/shorten.h"

struct Definitions {
	FunctionNames *names;
	GHashTable *units; /* a CompileUnit to a table from each name to a GArray of entry offsets */
};

Definitions *definitions_new(FunctionNames *names)
{
	Definitions *definitions = g_new(Definitions, 1);

	*definitions =
	    (Definitions){ names, g_hash_table_new_full(NULL, NULL, NULL,
		                                            (GDestroyNotify)g_hash_table_unref) };
	return definitions;
}

void definitions_free(Definitions *definitions)
{
	if (!definitions)
		return;
	g_hash_table_unref(definitions->units);
	g_free(definitions);
}

static bool note_definition(const DieCursor *cursor, uint64_t offset, unsigned tag,
                            G_GNUC_UNUSED unsigned depth, void *offsets)
{
	if (tag == DW_TAG_subprogram && !die_cursor_has(cursor, DW_AT_declaration))
		g_array_append_val((GArray *)offsets, offset);
	return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static GHashTable *index_unit(FunctionNames *names, CompileUnit *unit)
{
	GHashTable *index =
	    g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	dwarf_reader_walk(unit->list->reader, unit->header.root.offset, note_definition, offsets);
	for (guint i = 0; i < offsets->len; i++) {
		uint64_t offset = g_array_index(offsets, uint64_t, i);
		char *name = function_names_get(names, (DieRef){ unit, offset })->name;
		if (!name)
			continue;
		GArray *entries = g_hash_table_lookup(index, name);

		if (!entries)
			g_hash_table_insert(index, name, entries = g_array_new(FALSE, FALSE, sizeof offset));
		g_array_append_val(entries, offset);
	}
	return index;
}

static const GArray *entries_named(Definitions *definitions, CompileUnit *unit, const char *name)
{
	GHashTable *index = g_hash_table_lookup(definitions->units, unit);

	if (!index)
		g_hash_table_insert(definitions->units, unit, index = index_unit(definitions->names, unit));
	const GArray *entries = g_hash_table_lookup(index, name);
	/* gcc's entry for a C++ function with internal linkage has no mangled name. */
	g_autofree char *bare = entries ? NULL : name_without_signature(name);

	return entries ? entries : g_hash_table_lookup(index, bare);
}

CodeFate definition_fate(DieRef entry, uint64_t address)
{
	g_autoptr(GArray) ranges = range_map_new();
	Die die;

	if (!dwarf_reader_entry(entry.unit->list->reader, entry.offset, &die))
		return CODE_ELSEWHERE;
	if (die.low_pc.kind == VALUE_ABSENT && die.ranges.kind == VALUE_ABSENT)
		return CODE_NEVER_EMITTED;
	die_add_ranges(entry.unit, &die, ranges, 0);
	range_map_seal(ranges);
	return range_map_find(ranges, address) ? CODE_HERE
	       : ranges->len > 0               ? CODE_ELSEWHERE
	                                       : CODE_DISCARDED;
}

DieRef definitions_find(Definitions *definitions, CompileUnit *unit, const char *name,
                        uint64_t address)
{
	const GArray *entries = entries_named(definitions, unit, name);
	CodeFate best_fate = CODE_ELSEWHERE;
	DieRef best = { 0 };
	bool is_tied = false;

	for (guint i = 0; entries && i < entries->len; i++) {
		DieRef entry = { unit, g_array_index(entries, uint64_t, i) };
		CodeFate fate = definition_fate(entry, address);

		if (fate > best_fate) {
			best_fate = fate;
			best = entry;
			is_tied = false;
		} else if (best.unit && fate == best_fate) {
			is_tied |= !source_line_equal(function_names_get(definitions->names, entry)->declared,
			                              function_names_get(definitions->names, best)->declared);
		}
	}
	return is_tied ? (DieRef){ 0 } : best;
}
