#include "symbols/dwarf/debug_info.h"

#include <dwarf.h>

#include "os/clock.h"
#include "symbols/dwarf/die_ranges.h"
#include "symbols/dwarf/inline_scan.h"
#include "symbols/dwarf/split_units.h"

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
	GHashTable *trees;  /* a function's Range to its InlineTree */
	FunctionNames *names;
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
                          GArray *code)
{
	DebugInfo *info = g_new0(DebugInfo, 1);
	bool wanted = false;
	g_autoptr(ElfFile) supplement = debug_file_find_supplement(search, file, path, &wanted);

	info->supplement = read_units(supplement, code, NULL);
	info->gaps.lacks_supplement = wanted && !info->supplement;
	info->units = read_units(file, code, info->supplement);
	info->split_units.search = search;
	info->by_address = range_map_new();
	info->trees = g_hash_table_new_full(NULL, NULL, NULL, inline_tree_free);
	info->names = function_names_new();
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
	function_names_free(info->names);
	g_hash_table_unref(info->trees);
	g_array_unref(info->by_address);
	unit_list_free(info->units);
	unit_list_free(info->supplement);
	g_clear_pointer(&info->split_units.packages, g_array_unref);
	g_free(info);
}

/* Also enters classes and functions: local classes and nested procedures have code too. */
static bool note_function(const DieCursor *cursor, uint64_t offset, unsigned tag,
                          G_GNUC_UNUSED unsigned depth, void *context)
{
	const CompileUnit *unit = context;
	Die die;

	switch (tag) {
	case DW_TAG_subprogram:
		if (die_cursor_has_code(cursor)) {
			die_cursor_read(cursor, &die);
			die_add_ranges(unit->content, &die, unit->functions, offset);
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
	                note_function, unit))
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

static const InlineTree *inline_tree(DebugInfo *info, CompileUnit *unit, const Range *function)
{
	InlineTree *tree = g_hash_table_lookup(info->trees, function);

	if (!tree) {
		tree = g_new0(InlineTree, 1);
		tree->unit = unit;
		tree->open_call = -1;
		tree->calls = g_array_new(FALSE, FALSE, sizeof(InlinedCall));
		tree->ranges = range_map_new();
		tree->damaged = !walk_whole(info, (DieRef){ unit, function->value }, note_call, tree);
		g_hash_table_insert(info->trees, (void *)(uintptr_t)function, tree);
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
	if (tree->damaged)
		return (SourceLine){ NULL, 0 };
	for (int number = innermost_call(tree, address); number >= 0;) {
		const InlinedCall *call = &g_array_index(tree->calls, InlinedCall, number);
		DebugFrame frame = { function_names_get(info->names, call->callee), place };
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
		function = range_map_find(unit->functions, address);
		if (function) {
			const InlineTree *tree = inline_tree(info, unit->content, function);
			frame.place = add_inlined_frames(info, tree, address, frame.place, frames);
			frame.function =
			    function_names_get(info->names, (DieRef){ unit->content, function->value });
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

void debug_info_describe_source(DebugInfo *info, uint64_t address, const char *path,
                                SourceFacts *facts)
{
	uint32_t number = debug_info_unit_number(info, address);
	if (number == 0)
		return;
	CompileUnit *unit = &g_array_index(info->units->units, CompileUnit, number - 1);

	line_table_describe(compile_unit_lines(unit), path, facts);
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
		const GArray *inlined = inline_tree(info, unit->content, function)->ranges;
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
