#include "probe/family.h"

#include "runtime/board.h"

enum { PARTS_MAX = 16, HEIRS_MAX = 32 };

Family *family_for(Drafting *drafting, const ListedFunction *symbol)
{
	Family *family = g_hash_table_lookup(drafting->families, &symbol->start);

	if (!family) {
		family = g_new0(Family, 1);
		family->symbol = symbol;
		g_hash_table_insert(drafting->families, (void *)(uintptr_t)&symbol->start, family);
	}
	return family;
}

void family_free(Family *family)
{
	g_clear_pointer(&family->units, g_ptr_array_unref);
	g_free(family);
}

static void give_up(Family *family, uint32_t tasks, const char *reason)
{
	if (family->probe)
		probe_fall_short(family->probe, family->tasks & tasks, reason);
	family->tasks &= ~tasks;
}

static uint32_t entry_hook(const Family *family, bool has_exits)
{
	static const uint32_t hooks[][2] = {
		{ TASK_COUNT, HOOK_COUNT }, { TASK_TIME, HOOK_TIME }, { TASK_FRAME, HOOK_FRAME },
		{ TASK_START, HOOK_START }, { TASK_STOP, HOOK_STOP }, { TASK_LOAD, HOOK_LOAD },
	};
	uint32_t hook = has_exits ? HOOK_ENTER : 0;

	for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++)
		hook |= family->tasks & hooks[i][0] ? hooks[i][1] : 0;
	if (family->tasks & (TASK_FREE | TASK_REMAP | TASK_SANDBOX | TASK_UNWIND) ||
	    (family->tasks & TASK_ALLOCATE && has_exits))
		hook |= family->role << HOOK_ROLE_SHIFT;
	return hook | (family->probe ? family->probe->cell : 0) << HOOK_BITS;
}

/* Code that others find by its bytes or its place must stay as it is. */
static const char *find_objection(const Drafting *drafting, const ListedFunction *symbol)
{
	const CfiRange *unwound = cfi_index_find(module_cfi(drafting->plan->module), symbol->start);

	if (unwound && unwound->common->signal_frame)
		return "signal handlers return through it, and unwinders know it by its bytes";
	if (g_str_has_prefix(symbol->name, "Builtins_"))
		return "V8 copies its built-in functions elsewhere";
	return symbol->kind == LISTED_LABEL ? "its symbol does not say that it is a function" : NULL;
}

static const char *read_unit(Drafting *drafting, Extent range, GPtrArray *units)
{
	Unit *unit = NULL;
	bool has_pads = survey_add_pads(drafting->survey, range);
	const char *failure = unit_read(drafting->survey, range, &unit);

	g_ptr_array_add(units, unit);
	return has_pads ? failure : "its exception table cannot be read";
}

static bool is_in_any(const GPtrArray *units, uint64_t address)
{
	for (uint32_t i = 0; i < units->len; i++) {
		const Unit *unit = units->pdata[i];
		if (address >= unit->range.start && address < unit->range.end)
			return true;
	}
	return false;
}

/* A jump between the parts of one function leaves nothing. */
static const char *read_parts(Drafting *drafting, GPtrArray *units)
{
	const char *failure = NULL;
	Extent part;

	for (uint32_t i = 0; i < units->len && !failure; i++) {
		const Unit *unit = units->pdata[i];
		for (uint32_t k = 0; k < unit->steps->len && !failure; k++) {
			Step *step = step_at(unit, k);
			uint64_t target = step->instruction.target;

			if (!(step->flags & STEP_LEAVES) || !instruction_is_direct(&step->instruction) ||
			    (i == 0 && target == unit->range.start))
				continue;
			if (!is_in_any(units, target) && units->len < PARTS_MAX &&
			    survey_find_part(drafting->survey, target, &part) &&
			    !g_hash_table_contains(drafting->parts, GSIZE_TO_POINTER(part.start)))
				failure = read_unit(drafting, part, units);
			if (is_in_any(units, target))
				step->flags &= ~(uint32_t)STEP_LEAVES;
		}
	}
	return failure;
}

/* On success the family has its units. */
static const char *take_whole(Drafting *drafting, Family *family, bool sees_all)
{
	g_autoptr(GPtrArray) units = g_ptr_array_new_with_free_func((GDestroyNotify)unit_free);
	const ListedFunction *symbol = family->symbol;
	const char *failure = find_objection(drafting, symbol);

	failure =
	    failure ? failure : read_unit(drafting, (Extent){ symbol->start, symbol->end }, units);
	failure = failure ? failure : read_parts(drafting, units);
	if (!failure)
		((Unit *)units->pdata[0])->entry_hook = HOOK_ENTER;
	for (uint32_t i = 0; i < units->len && !failure; i++)
		failure = unit_take_whole(units->pdata[i], drafting->survey, sees_all);
	if (failure)
		return failure;
	g_ptr_array_set_free_func(units, NULL);
	g_ptr_array_extend(family->units, units, NULL, NULL);
	for (uint32_t i = 0; i < units->len; i++) {
		Unit *unit = units->pdata[i];
		unit->probe = family->probe;
		g_hash_table_add(drafting->parts, GSIZE_TO_POINTER(unit->range.start));
		g_ptr_array_add(drafting->plan->units, unit);
	}
	return NULL;
}

static Outline *outline_of(const Drafting *drafting, Extent range)
{
	g_autoptr(GArray) no_targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	return symbolizer_outline(drafting->symbolizer, drafting->plan->module, range.start, range.end,
	                          no_targets);
}

static void add_lines(Drafting *drafting, const Family *family)
{
	Plan *plan = drafting->plan;
	Probe *probe = family->probe;

	probe->graph = line_graph_new();
	probe->first_line_cell = plan->by_cell->len;
	for (uint32_t i = 0; i < family->units->len; i++) {
		Unit *unit = family->units->pdata[i];
		g_autoptr(Outline) outline = outline_of(drafting, unit->range);
		Symbol symbol = symbolizer_resolve(drafting->symbolizer,
		                                   (CodeAddress){ plan->module, unit->range.start });

		line_graph_add(probe->graph, unit, outline,
		               i ? NULL : &symbol.frames[symbol.frame_count - 1], probe->first_line_cell);
	}
	probe->lines.counts = g_new0(int64_t, line_graph_cells(probe->graph));
	probe->gap_lines.counts = g_new0(int64_t, line_graph_cells(probe->graph));
	for (uint32_t i = 0; i < line_graph_cells(probe->graph); i++)
		g_ptr_array_add(plan->by_cell, probe);
}

static bool has_lines(const Drafting *drafting, const ListedFunction *symbol)
{
	g_autoptr(Outline) outline = outline_of(drafting, (Extent){ symbol->start, symbol->start + 1 });

	return outline->spans->len > 0 && g_array_index(outline->spans, OutlineSpan, 0).line > 0;
}

/* Returns whether it has whole units. */
static bool try_whole(Drafting *drafting, Family *family, bool for_exits)
{
	const char *failure = NULL;

	if (family->units)
		return family->units->len > 0;
	family->units = g_ptr_array_new();
	if (family->tasks & TASK_LINES) {
		failure = has_lines(drafting, family->symbol)
		              ? take_whole(drafting, family, true)
		              : "it has no line numbers; compile it with -g";
		if (failure)
			give_up(family, TASK_LINES, failure);
		else
			add_lines(drafting, family);
	}
	if (family->units->len == 0 && for_exits && (failure = take_whole(drafting, family, false)))
		give_up(family, TASKS_WITH_EXITS, failure);
	if (family->units->len > 0)
		((Unit *)family->units->pdata[0])->entry_hook = entry_hook(family, false);
	return family->units->len > 0;
}

/* The function that starts at `address`, named or not; NULL if none does. */
static Family *find_heir(Drafting *drafting, uint64_t address)
{
	const ListedFunction *symbol = survey_symbol(drafting->survey, address);
	Family *family = g_hash_table_lookup(drafting->families, &address);
	Extent range;

	if (symbol)
		return symbol->start == address && symbol->kind <= LISTED_PIECE
		           ? family_for(drafting, symbol)
		           : NULL;
	if (family || !survey_find_unnamed(drafting->survey, address, &range))
		return family;
	family = g_new(Family, 1);
	*family =
	    (Family){ &family->unnamed, .unnamed = { range.start, range.end, "", "", LISTED_WHOLE } };
	g_hash_table_insert(drafting->families, &family->unnamed.start, family);
	return family;
}

/* A call that ends in a jump to a function of this module is timed until that one returns. */
static void add_exits(Drafting *drafting, Family *family, uint32_t *heirs_left)
{
	family->has_exits = true;
	((Unit *)family->units->pdata[0])->entry_hook = entry_hook(family, true);
	for (uint32_t i = 0; i < family->units->len; i++) {
		Unit *unit = family->units->pdata[i];

		unit->has_exit_hooks = true;
		for (Step *step = step_at(unit, 0), *end = step + unit->steps->len; step < end; step++) {
			bool jumps = step->flags & STEP_LEAVES && instruction_is_direct(&step->instruction);
			Family *heir = jumps ? find_heir(drafting, step->instruction.target) : NULL;

			if (!heir)
				continue;
			if (!heir->has_exits && *heirs_left > 0 && try_whole(drafting, heir, true)) {
				--*heirs_left;
				add_exits(drafting, heir, heirs_left);
			}
			step->flags |= heir->has_exits ? STEP_HANDS_OVER : 0;
		}
	}
}

void family_build_whole(Drafting *drafting, Family *family)
{
	if (family->tasks & (TASKS_WITH_EXITS | TASK_LINES) &&
	    try_whole(drafting, family, family->tasks & TASKS_WITH_EXITS) &&
	    family->tasks & TASKS_WITH_EXITS && !family->has_exits)
		add_exits(drafting, family, &(uint32_t){ HEIRS_MAX });
}

void family_build_entry(Drafting *drafting, Family *family)
{
	g_autoptr(GPtrArray) read = g_ptr_array_new_with_free_func((GDestroyNotify)unit_free);
	const ListedFunction *symbol = family->symbol;
	if (!family->tasks || (family->units && family->units->len > 0))
		return;
	const char *failure = find_objection(drafting, symbol);

	failure = failure ? failure : read_unit(drafting, (Extent){ symbol->start, symbol->end }, read);
	if (!failure) {
		Unit *unit = read->pdata[0];

		unit->entry_hook = entry_hook(family, false);
		unit->probe = family->probe;
		if (family->tasks != TASK_COUNT || !unit_take_first_call(unit, drafting->survey))
			failure = unit_take_entry(unit, drafting->survey);
		if (failure && !unit_take_whole(unit, drafting->survey, false))
			failure = NULL;
	}
	if (failure)
		give_up(family, UINT32_MAX, failure);
	else
		g_ptr_array_add(drafting->plan->units, g_ptr_array_steal_index(read, 0));
}
