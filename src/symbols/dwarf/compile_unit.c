#include "symbols/dwarf/compile_unit.h"

#include <dwarf.h>

#include "module/address_search.h"

/* Later than Debian 12's dwarf.h. */
enum { LANG_CXX_17 = 0x2a, LANG_CXX_20 = 0x2b, LANG_C_17 = 0x2c };

static void unit_clear(void *data)
{
	CompileUnit *unit = data;

	unit_list_free(unit->split);
	line_table_free(unit->lines);
	g_clear_pointer(&unit->functions, g_array_unref);
}

UnitList *unit_list_new(Sections *sections, GArray *code, UnitList *supplement)
{
	UnitList *list = g_new0(UnitList, 1);

	list->sections = *sections;
	list->code = code;
	list->supplement = supplement;
	list->units = g_array_new(FALSE, FALSE, sizeof(CompileUnit));
	g_array_set_clear_func(list->units, unit_clear);
	list->reader = dwarf_reader_new(&list->sections, supplement ? supplement->reader : NULL);
	if (!list->reader) {
		unit_list_free(list);
		return NULL;
	}
	for (CompileUnit unit = { .list = list }; dwarf_reader_next_unit(list->reader, &unit.header);)
		g_array_append_val(list->units, unit);
	for (guint i = 0; i < list->units->len; i++) {
		CompileUnit *unit = &g_array_index(list->units, CompileUnit, i);
		unit->skeleton = unit;
	}
	return list;
}

void unit_list_free(UnitList *list)
{
	if (!list)
		return;
	g_array_unref(list->units);
	dwarf_reader_free(list->reader);
	sections_clear(&list->sections);
	g_free(list);
}

guint die_ref_hash(const void *key)
{
	return (guint)((const DieRef *)key)->offset;
}

gboolean die_ref_equal(const void *left, const void *right)
{
	const DieRef *a = left, *b = right;

	return a->unit == b->unit && a->offset == b->offset;
}

DieRef compile_unit_follow(const CompileUnit *unit, DieValue reference)
{
	const UnitList *list =
	    reference.kind == VALUE_IN_SUPPLEMENT ? unit->list->supplement : unit->list;
	CompileUnit *holder = list && reference.kind != VALUE_ABSENT
	                          ? address_search_last(list->units, reference.number)
	                          : NULL;

	return (DieRef){ holder && reference.number < holder->header.end ? holder : NULL,
		             reference.number };
}

LineTable *compile_unit_lines(CompileUnit *unit)
{
	CompileUnit *owner = unit->skeleton;
	const UnitList *list = owner->list;

	if (!owner->lines)
		owner->lines = line_table_new(list->reader, &owner->header.root,
		                              list->sections.bytes[SECTION_LINE], list->code);
	return owner->lines;
}

SourceLanguage compile_unit_language(const CompileUnit *unit)
{
	switch (unit->header.root.language.number) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case LANG_C_17:
		return LANGUAGE_C;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case LANG_CXX_17:
	case LANG_CXX_20:
		return LANGUAGE_CXX;
	case DW_LANG_D:
		return LANGUAGE_D;
	case DW_LANG_Julia:
		return LANGUAGE_JULIA;
	case DW_LANG_Mips_Assembler:
		return LANGUAGE_ASSEMBLY;
	default:
		return LANGUAGE_OTHER;
	}
}

bool compile_unit_is_link_time(const CompileUnit *unit)
{
	return g_strcmp0(unit->header.root.name, "<artificial>") == 0;
}
