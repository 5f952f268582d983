#include "symbols/dwarf/debug_info.h"

#include <dwarf.h>

#include "module/address_search.h"
#include "os/clock.h"
#include "symbols/dwarf/die_ranges.h"
#include "symbols/dwarf/inline_scan.h"
#include "symbols/dwarf/orphans.h"
#include "symbols/dwarf/split_units.h"

/* Of those that have lines for one piece of code. Hundreds can have had a copy of a template. */
enum { TWIN_UNITS_MAX = 16 };

/* One inlined call. */
typedef struct {
	DieRef callee;
	DieValue call_file;
	uint64_t call_line;
	unsigned depth; /* of its entry */
	int caller;     /* the number of the call that it is within, or -1 */
} InlinedCall;

/* The inlined calls within one function, each before those within it. */
typedef struct {
	CompileUnit *unit;
	GArray *calls;
	GArray *ranges; /* Range, with the number of its call, in the order of the calls */
	int open_call;  /* during the walk: the innermost call that it has not left, or -1 */
	bool damaged;
} InlineTree;

struct DebugInfo {
	UnitList *units;
	UnitList *supplement;
	SplitUnits split_units;
	GArray *by_address; /* a range map to the numbers of units */
	GHashTable *trees;  /* a function's DieRef to its InlineTree */
	GArray *sequences; /* a range map from where line sequences start to units; made on first use */
	FunctionNames *names;
	Definitions *definitions;
	Orphans *orphans;
	DebugInfoGaps gaps;
};

static void inline_tree_free(void *data)
{
	InlineTree *tree = data;

	g_array_unref(tree->calls);
	g_array_unref(tree->ranges);
	g_free(tree);
}

static UnitList *read_units(const ElfFile *file, GArray *code, UnitList *supplement)
{
	Sections sections;

	return file && sections_load(&sections, file, false)
	           ? unit_list_new(&sections, code, supplement)
	           : NULL;
}

DebugInfo *debug_info_new(const DebugSearch *search, const ElfFile *file, const char *path,
                          SymbolTable *table, GArray *code)
{
	DebugInfo *info = g_new0(DebugInfo, 1);
	bool wanted = false;
	g_autoptr(ElfFile) supplement = debug_file_find_supplement(search, file, path, &wanted);

	info->supplement = read_units(supplement, code, NULL);
	info->gaps.lacks_supplement = wanted && !info->supplement;
	info->units = read_units(file, code, info->supplement);
	info->split_units.search = search;
	info->by_address = range_map_new();
	info->trees = g_hash_table_new_full(die_ref_hash, die_ref_equal, g_free, inline_tree_free);
	info->names = function_names_new();
	info->definitions = definitions_new(info->names);
	info->orphans = orphans_new(info->names, table);
	if (!info->units || info->units->units->len == 0) {
		debug_info_free(info);
		return NULL;
	}
	for (guint i = 0; i < info->units->units->len; i++) {
		const CompileUnit *unit = &g_array_index(info->units->units, CompileUnit, i);
		die_add_ranges(unit, &unit->header.root, info->by_address, i);
	}
	range_map_seal(info->by_address);
	return info;
}

void debug_info_free(DebugInfo *info)
{
	if (!info)
		return;
	orphans_free(info->orphans);
	definitions_free(info->definitions);
	g_clear_pointer(&info->sequences, g_array_unref);
	function_names_free(info->names);
	g_hash_table_unref(info->trees);
	g_array_unref(info->by_address);
	unit_list_free(info->units);
	unit_list_free(info->supplement);
	g_clear_pointer(&info->split_units.packages, g_array_unref);
	g_free(info);
}

typedef struct {
	CompileUnit *unit;
	Orphans *orphans;
} FunctionWalk;

/* Also enters classes and functions: local classes and nested procedures have code too. */
static bool note_function(const DieCursor *cursor, uint64_t offset, unsigned tag,
                          G_GNUC_UNUSED unsigned depth, void *context)
{
	const FunctionWalk *walk = context;
	const CompileUnit *unit = walk->unit;
	Die die;

	switch (tag) {
	case DW_TAG_subprogram:
		if (die_cursor_has_code(cursor)) {
			die_cursor_read(cursor, &die);
			die_add_ranges(unit->content, &die, unit->functions, offset);
		} else {
			orphans_offer(walk->orphans, unit->content, cursor, offset);
		}
		return true;
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_lexical_block:
		return true;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_interface_type:
	case DW_TAG_enumeration_type:
		return compile_unit_language(unit->content) != LANGUAGE_C;
	default:
		return false;
	}
}

/* False if the walk met damage, in which case the visitor's results could mislead. */
static bool walk_whole(DebugInfo *info, DieRef top, DieVisitor *visit, void *context)
{
	DwarfReader *reader = top.unit->list->reader;
	unsigned failures = dwarf_reader_failures(reader);

	dwarf_reader_walk(reader, top.offset, visit, context);
	bool whole = dwarf_reader_failures(reader) == failures;
	info->gaps.damaged |= !whole;
	return whole;
}

static void find_content(DebugInfo *info, CompileUnit *unit)
{
	const char *dwo_name = unit->header.root.dwo_name;
	if (unit->content_searched)
		return;

	unit->content_searched = true;
	unit->content = dwo_name ? split_units_find(&info->split_units, unit) : unit;
	if (!unit->content && !info->gaps.missing_dwo)
		info->gaps.missing_dwo = dwo_name;
}

static void index_functions(DebugInfo *info, CompileUnit *unit)
{
	unit->functions = range_map_new();
	find_content(info, unit);
	/* The assembler writes an entry for every alias; the symbol table chooses among them. */
	if (!unit->content || compile_unit_language(unit->content) == LANGUAGE_ASSEMBLY)
		return;
	if (!walk_whole(info, (DieRef){ unit->content, unit->content->header.root.offset },
	                note_function, &(FunctionWalk){ unit, info->orphans }))
		g_array_set_size(unit->functions, 0);
	range_map_seal(unit->functions);
}

static bool note_call(const DieCursor *cursor, uint64_t offset, unsigned tag, unsigned depth,
                      void *context)
{
	InlineTree *tree = context;
	const InlinedCall *calls = (const void *)tree->calls->data;
	Die die;

	while (tree->open_call >= 0 && calls[tree->open_call].depth >= depth)
		tree->open_call = calls[tree->open_call].caller;
	if (tag != DW_TAG_inlined_subroutine)
		return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;

	die_cursor_read(cursor, &die);
	DieRef origin = compile_unit_follow(tree->unit, die.origin);
	InlinedCall call = { .callee = origin.unit ? origin : (DieRef){ tree->unit, offset },
		                 .call_file = die.call_file,
		                 .call_line = die.call_line.number,
		                 .depth = depth,
		                 .caller = tree->open_call };
	die_add_ranges(tree->unit, &die, tree->ranges, tree->calls->len);
	tree->open_call = (int)tree->calls->len;
	g_array_append_val(tree->calls, call);
	return true;
}

static const InlineTree *inline_tree(DebugInfo *info, DieRef function)
{
	InlineTree *tree = g_hash_table_lookup(info->trees, &function);

	if (!tree) {
		tree = g_new0(InlineTree, 1);
		tree->unit = function.unit;
		tree->open_call = -1;
		tree->calls = g_array_new(FALSE, FALSE, sizeof(InlinedCall));
		tree->ranges = range_map_new();
		tree->damaged = !walk_whole(info, function, note_call, tree);
		g_hash_table_insert(info->trees, g_memdup2(&function, sizeof function), tree);
	}
	return tree;
}

/* The number of the innermost call that holds `address`, or -1. */
static int innermost_call(const InlineTree *tree, uint64_t address)
{
	for (guint i = tree->ranges->len; i-- > 0;) {
		const Range *range = &g_array_index(tree->ranges, Range, i);
		if (address >= range->start && address < range->end)
			return (int)range->value;
	}
	return -1;
}

/* Appends the inlined frames at `place`, and returns the place in the function around them. */
static SourceLine add_inlined_frames(DebugInfo *info, const InlineTree *tree, uint64_t address,
                                     SourceLine place, GArray *frames)
{
	guint first = frames->len;

	if (tree->damaged)
		return (SourceLine){ NULL, 0 };
	for (int number = innermost_call(tree, address); number >= 0;) {
		const InlinedCall *call = &g_array_index(tree->calls, InlinedCall, number);
		DebugFrame frame = { function_names_get(info->names, call->callee), place };
		const FunctionName *shared = orphans_shared_name(info->orphans, call->callee);

		/* The lines and calls inside may be those of a twin that did not run. */
		if (shared) {
			g_array_set_size(frames, first);
			frame = (DebugFrame){ shared, { NULL, 0 } };
		}
		number = call->caller;
		/* The body of an OpenMP construct is no call in the source. Its lines are the caller's. */
		if (frame.function->is_openmp)
			continue;
		if (frame.function->name)
			g_array_append_val(frames, frame);
		place = line_table_place(compile_unit_lines(tree->unit), call->call_file, call->call_line);
	}
	return place;
}

const Range *debug_info_find(DebugInfo *info, uint64_t address, GArray *frames)
{
	const Range *covering = range_map_find(info->by_address, address), *function = NULL;
	DebugFrame frame = { 0 };

	if (covering) {
		CompileUnit *unit = &g_array_index(info->units->units, CompileUnit, covering->value);
		if (!unit->functions)
			index_functions(info, unit);
		frame.place = line_table_find(compile_unit_lines(unit), address);
		/* Nothing else tells in which file a function that Julia has inlined is. */
		if (!frame.place.file && compile_unit_language(unit) == LANGUAGE_JULIA)
			frame.place.file = line_table_find_file(compile_unit_lines(unit), address);
		function = range_map_find(unit->functions, address);
		if (function) {
			DieRef entry = { unit->content, function->value };
			frame.place =
			    add_inlined_frames(info, inline_tree(info, entry), address, frame.place, frames);
			frame.function = function_names_get(info->names, entry);
		}
	}
	g_array_append_val(frames, frame);
	return function;
}

uint32_t debug_info_unit_number(const DebugInfo *info, uint64_t address)
{
	const Range *covering = range_map_find(info->by_address, address);

	return covering ? (uint32_t)covering->value + 1 : 0;
}

void debug_info_describe_source(DebugInfo *info, uint32_t number, const char *path,
                                SourceFacts *facts)
{
	if (number == 0 || number > info->units->units->len)
		return;
	CompileUnit *unit = &g_array_index(info->units->units, CompileUnit, number - 1);

	line_table_describe(compile_unit_lines(unit), path, facts);
}

DieRef debug_info_function(DebugInfo *info, uint64_t address)
{
	const Range *covering = range_map_find(info->by_address, address);
	if (!covering)
		return (DieRef){ 0 };
	CompileUnit *unit = &g_array_index(info->units->units, CompileUnit, covering->value);

	if (!unit->functions)
		index_functions(info, unit);
	const Range *function = range_map_find(unit->functions, address);

	return function ? (DieRef){ unit->content, function->value } : (DieRef){ 0 };
}

const FunctionName *debug_info_name(DebugInfo *info, DieRef entry)
{
	return function_names_get(info->names, entry);
}

static void index_sequences(DebugInfo *info)
{
	info->sequences = range_map_new();
	for (guint i = 0; i < info->units->units->len; i++) {
		const Die *root = &g_array_index(info->units->units, CompileUnit, i).header.root;

		/* Other kinds of unit only borrow a compilation unit's table. */
		if ((root->tag == DW_TAG_compile_unit || root->tag == DW_TAG_skeleton_unit) &&
		    root->stmt_list.kind != VALUE_ABSENT)
			line_program_add_starts(info->units->sections.bytes[SECTION_LINE],
			                        root->stmt_list.number, info->sequences, i);
	}
	range_map_seal(info->sequences);
}

guint debug_info_sequences_at(DebugInfo *info, uint64_t address)
{
	if (!info->sequences)
		index_sequences(info);
	return (guint)(address_search_count(info->sequences, address) -
	               (address ? address_search_count(info->sequences, address - 1) : 0));
}

/* The unit that answers for `start`, and then up to `most` - 1 others that have lines there. */
static GPtrArray *units_at(DebugInfo *info, uint64_t start, guint most)
{
	const Range *covering = range_map_find(info->by_address, start);
	guint count = most > 1 ? debug_info_sequences_at(info, start) : 0;
	const Range *last = count > 0 ? address_search_last(info->sequences, start) : NULL;
	GPtrArray *units = g_ptr_array_new();

	if (covering)
		g_ptr_array_add(units, &g_array_index(info->units->units, CompileUnit, covering->value));
	for (guint back = 0; back < count && units->len < most; back++) {
		CompileUnit *unit = &g_array_index(info->units->units, CompileUnit, (last - back)->value);
		if (!g_ptr_array_find(units, unit, NULL))
			g_ptr_array_add(units, unit);
	}
	return units;
}

DieRef debug_info_definition(DebugInfo *info, const char *name, uint64_t start, guint skipped)
{
	g_autoptr(GPtrArray) units = units_at(info, start, TWIN_UNITS_MAX);

	for (guint i = 0; i < units->len; i++) {
		CompileUnit *unit = units->pdata[i];

		find_content(info, unit);
		DieRef found = unit->content
		                   ? definitions_find(info->definitions, unit->content, name, start)
		                   : (DieRef){ 0 };
		if (found.unit && skipped-- == 0)
			return found;
	}
	return (DieRef){ 0 };
}

GArray *debug_info_functions_at(DebugInfo *info, uint64_t start, bool in_all_units)
{
	g_autoptr(GPtrArray) units = units_at(info, start, in_all_units ? TWIN_UNITS_MAX : 1);
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(DieRef));

	for (guint i = 0; i < units->len; i++) {
		CompileUnit *unit = units->pdata[i];
		if (!unit->functions)
			index_functions(info, unit);
		for (size_t at = address_search_count(unit->functions, start); at-- > 0;) {
			const Range *function = &g_array_index(unit->functions, Range, at);
			if (function->start != start)
				break;
			g_array_append_vals(entries, &(DieRef){ unit->content, function->value }, 1);
		}
	}
	return entries;
}

const GArray *debug_info_orphans(DebugInfo *info, DieRef clone)
{
	Die die;

	return dwarf_reader_entry(clone.unit->list->reader, clone.offset, &die)
	           ? orphans_like(info->orphans, compile_unit_follow(clone.unit, die.origin))
	           : NULL;
}

/* The inlined calls of a function that the linker discarded have lost their addresses. Its line is
 * its own only if nothing was inlined at this place of the same code. */
static bool is_own_line(DebugInfo *info, DieRef twin, uint64_t address, SourceLine place)
{
	DieRef survivor = debug_info_function(info, address);
	SourceLine declared = debug_info_name(info, twin)->declared;
	guint calls = inline_tree(info, twin)->calls->len;

	return calls == 0 || (survivor.unit && inline_tree(info, survivor)->calls->len == calls &&
	                      innermost_call(inline_tree(info, survivor), address) < 0 &&
	                      g_strcmp0(place.file, declared.file) == 0 && place.line >= declared.line);
}

uint32_t debug_info_find_twin(DebugInfo *info, DieRef twin, uint64_t start, uint64_t address,
                              GArray *frames)
{
	DebugFrame frame = { debug_info_name(info, twin), { NULL, 0 } };
	CodeFate fate = definition_fate(twin, address);
	SourceLine place = line_table_find_twin(compile_unit_lines(twin.unit), address, start,
	                                        frame.function->declared);

	if (fate == CODE_HERE)
		frame.place = add_inlined_frames(info, inline_tree(info, twin), address, place, frames);
	else if (fate == CODE_DISCARDED && is_own_line(info, twin, address, place))
		frame.place = place;
	g_array_append_val(frames, frame);
	return (uint32_t)(twin.unit->skeleton - &g_array_index(info->units->units, CompileUnit, 0)) + 1;
}

static void add_ends(const Range *range, GArray *bounds)
{
	g_array_append_vals(bounds, &range->start, 1);
	g_array_append_vals(bounds, &range->end, 1);
}

static void add_unit_bounds(DebugInfo *info, CompileUnit *unit, uint64_t start, uint64_t end,
                            GArray *bounds)
{
	if (!unit->functions)
		index_functions(info, unit);
	line_table_add_bounds(compile_unit_lines(unit), start, end, bounds);
	for (guint i = 0; i < unit->functions->len; i++) {
		const Range *function = &g_array_index(unit->functions, Range, i);
		if (function->end <= start || function->start >= end)
			continue;
		const GArray *inlined =
		    inline_tree(info, (DieRef){ unit->content, function->value })->ranges;
		add_ends(function, bounds);
		for (guint call = 0; call < inlined->len; call++)
			add_ends(&g_array_index(inlined, Range, call), bounds);
	}
}

void debug_info_add_bounds(DebugInfo *info, uint64_t start, uint64_t end, GArray *bounds)
{
	/* Many units can claim one copy of a template; only the one that answers is read. */
	for (const Range *covering; start < end && (covering = range_map_find(info->by_address, start));
	     start = covering->end) {
		add_ends(covering, bounds);
		add_unit_bounds(info, &g_array_index(info->units->units, CompileUnit, covering->value),
		                start, end, bounds);
	}
}

void debug_info_visit_inlined(DebugInfo *info, unsigned budget_ms, InlinedVisitor *visit,
                              void *context)
{
	enum { CALLS_PER_CHECK = 1024 };
	int64_t deadline_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) + budget_ms * MILLISECOND;
	g_autoptr(GHashTable) mangled = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) entries =
	    g_hash_table_new_full(die_ref_hash, die_ref_equal, g_free, NULL);
	g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(DieRef));

	for (guint i = 0;
	     i < info->units->units->len && clock_read(CLOCK_THREAD_CPUTIME_ID) < deadline_ns; i++) {
		CompileUnit *unit = &g_array_index(info->units->units, CompileUnit, i);
		find_content(info, unit);
		g_array_set_size(origins, 0);
		if (unit->content)
			inline_scan_unit(unit->content, origins);
		for (guint k = 0; k < origins->len; k++) {
			const DieRef *origin = &g_array_index(origins, DieRef, k);
			if ((k + 1) % CALLS_PER_CHECK == 0 &&
			    clock_read(CLOCK_THREAD_CPUTIME_ID) >= deadline_ns)
				return;
			if (g_hash_table_contains(entries, origin))
				continue;
			g_hash_table_add(entries, g_memdup2(origin, sizeof *origin));
			FunctionName function = function_names_get_brief(info->names, *origin, mangled);
			if (function.name)
				visit(&function, context);
			g_free(function.name);
		}
	}
}

DebugInfoGaps debug_info_gaps(const DebugInfo *info)
{
	DebugInfoGaps gaps = info->gaps;

	gaps.damaged |= dwarf_reader_failures(info->units->reader) > 0;
	return gaps;
}
