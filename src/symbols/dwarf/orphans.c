#include "symbols/dwarf/orphans.h"

#include <dwarf.h>
#include <inttypes.h>

#include "text/shared_name.h"

typedef struct {
	GArray *offsets;
	GHashTable *by_shape; /* to a GArray of DieRefs; made on first use */
} UnitOrphans;

typedef struct {
	const GArray *twins;
	FunctionName all;
} Survivor;

struct Orphans {
	FunctionNames *names;
	SymbolTable *table;
	GHashTable *units;     /* a CompileUnit to its UnitOrphans, if it has any */
	GHashTable *survivors; /* a DieRef to its Survivor */
};

static void unit_orphans_free(void *data)
{
	UnitOrphans *unit = data;

	g_array_unref(unit->offsets);
	g_clear_pointer(&unit->by_shape, g_hash_table_unref);
	g_free(unit);
}

static void survivor_free(void *survivor)
{
	g_free(((Survivor *)survivor)->all.name);
	g_free(survivor);
}

Orphans *orphans_new(FunctionNames *names, SymbolTable *table)
{
	Orphans *orphans = g_new(Orphans, 1);

	*orphans =
	    (Orphans){ names, table, g_hash_table_new_full(NULL, NULL, NULL, unit_orphans_free),
		           g_hash_table_new_full(die_ref_hash, die_ref_equal, g_free, survivor_free) };
	return orphans;
}

void orphans_free(Orphans *orphans)
{
	if (!orphans)
		return;
	g_hash_table_unref(orphans->units);
	g_hash_table_unref(orphans->survivors);
	g_free(orphans);
}

void orphans_offer(Orphans *orphans, CompileUnit *unit, const DieCursor *cursor, uint64_t offset)
{
	if (die_cursor_has(cursor, DW_AT_declaration) || die_cursor_has(cursor, DW_AT_inline))
		return;
	UnitOrphans *own = g_hash_table_lookup(orphans->units, unit);

	if (!own) {
		own = g_new0(UnitOrphans, 1);
		own->offsets = g_array_new(FALSE, FALSE, sizeof offset);
		g_hash_table_insert(orphans->units, unit, own);
	}
	g_array_append_val(own->offsets, offset);
}

typedef struct {
	GString *text;
	bool has_variable;
} Shape;

static bool note_part(const DieCursor *cursor, G_GNUC_UNUSED uint64_t offset, unsigned tag,
                      unsigned depth, void *context)
{
	Shape *shape = context;
	Die die;

	die_cursor_read(cursor, &die);
	g_string_append_printf(shape->text, " %u %u %s %" PRIx64, depth, tag, die.name ? die.name : "",
	                       die.type.number);
	shape->has_variable |= tag == DW_TAG_variable;
	return tag == DW_TAG_lexical_block;
}

/* The function's type, and the names and types of what it declares. Functions that gcc found dead
 * are orphans too, and parameters alone would often match by chance, so it is NULL without a
 * variable. */
static char *shape_of(DieRef function)
{
	DwarfReader *reader = function.unit->list->reader;
	Die die;
	if (!dwarf_reader_entry(reader, function.offset, &die))
		return NULL;
	Shape shape = { g_string_new(NULL), false };

	g_string_printf(shape.text, "%" PRIx64, die.type.number);
	dwarf_reader_walk(reader, function.offset, note_part, &shape);
	return g_string_free(shape.text, !shape.has_variable);
}

static bool has_symbol(const Orphans *orphans, DieRef function)
{
	Die die;
	if (!dwarf_reader_entry(function.unit->list->reader, function.offset, &die))
		return false;
	DieRef declaration = compile_unit_follow(function.unit, die.origin);

	if (!die.name && !die.linkage_name && declaration.unit)
		dwarf_reader_entry(declaration.unit->list->reader, declaration.offset, &die);
	const char *symbol = die.linkage_name ? die.linkage_name : die.name;

	return symbol && symbol_table_has_name(orphans->table, symbol);
}

static GHashTable *index_shapes(Orphans *orphans, CompileUnit *unit, const GArray *offsets)
{
	GHashTable *index =
	    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);

	for (guint i = 0; i < offsets->len; i++) {
		DieRef orphan = { unit, g_array_index(offsets, uint64_t, i) };
		g_autofree char *shape = shape_of(orphan);
		if (!shape || has_symbol(orphans, orphan) ||
		    !function_names_get(orphans->names, orphan)->name)
			continue;
		GArray *alike = g_hash_table_lookup(index, shape);

		if (!alike)
			g_hash_table_insert(index, g_steal_pointer(&shape),
			                    alike = g_array_new(FALSE, FALSE, sizeof orphan));
		g_array_append_val(alike, orphan);
	}
	return index;
}

/* NULL if the function is one of the twins, as happens with a C++ constructor's kinds. */
static char *join_names(Orphans *orphans, DieRef survivor, const GArray *twins)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	char *own = function_names_get(orphans->names, survivor)->name;

	g_ptr_array_add(names, own);
	for (guint i = 0; own && i < twins->len; i++) {
		char *name = function_names_get(orphans->names, g_array_index(twins, DieRef, i))->name;
		if (strcmp(name, own) == 0)
			return NULL;
		g_ptr_array_add(names, name);
	}
	return own ? shared_name_join(names) : NULL;
}

static const Survivor *find_survivor(Orphans *orphans, DieRef abstract)
{
	UnitOrphans *unit = g_hash_table_lookup(orphans->units, abstract.unit);
	Survivor *survivor = unit ? g_hash_table_lookup(orphans->survivors, &abstract) : NULL;

	if (unit && !unit->by_shape)
		unit->by_shape = index_shapes(orphans, abstract.unit, unit->offsets);
	if (unit && !survivor && g_hash_table_size(unit->by_shape) > 0) {
		g_autofree char *shape = shape_of(abstract);

		survivor = g_new0(Survivor, 1);
		survivor->twins = shape ? g_hash_table_lookup(unit->by_shape, shape) : NULL;
		survivor->all.name =
		    survivor->twins ? join_names(orphans, abstract, survivor->twins) : NULL;
		g_hash_table_insert(orphans->survivors, g_memdup2(&abstract, sizeof abstract), survivor);
	}
	return survivor && survivor->all.name ? survivor : NULL;
}

const GArray *orphans_like(Orphans *orphans, DieRef abstract)
{
	const Survivor *survivor = find_survivor(orphans, abstract);

	return survivor ? survivor->twins : NULL;
}

const FunctionName *orphans_shared_name(Orphans *orphans, DieRef abstract)
{
	const Survivor *survivor = find_survivor(orphans, abstract);

	return survivor ? &survivor->all : NULL;
}
