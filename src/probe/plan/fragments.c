#include "probe/plan/fragments.h"

#include "agent/shm.h"

enum { PARTS_MAX = 16, HEIRS_MAX = 32 };

Fragments *fragments_for(Drafting *drafting, const ListedFunction *symbol)
{
	Fragments *fragments = g_hash_table_lookup(drafting->fragments_by_start, &symbol->start);

	if (!fragments) {
		fragments = g_new0(Fragments, 1);
		fragments->symbol = symbol;
		g_hash_table_insert(drafting->fragments_by_start, (void *)(uintptr_t)&symbol->start,
		                    fragments);
	}
	return fragments;
}

void fragments_free(Fragments *fragments)
{
	g_clear_pointer(&fragments->units, g_ptr_array_unref);
	g_free(fragments);
}

static void give_up(Fragments *fragments, uint32_t tasks, const char *reason)
{
	if (fragments->probe)
		probe_fall_short(fragments->probe, fragments->tasks & tasks, reason);
	fragments->tasks &= ~tasks;
}

static uint32_t entry_hook(const Fragments *fragments, bool has_exits)
{
	static const uint32_t hooks[][2] = {
		{ TASK_COUNT, HOOK_COUNT }, { TASK_TIME, HOOK_TIME }, { TASK_FRAME, HOOK_FRAME },
		{ TASK_START, HOOK_START }, { TASK_STOP, HOOK_STOP }, { TASK_LOAD, HOOK_LOAD },
	};
	uint32_t hook = has_exits ? HOOK_ENTER : 0;

	for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++)
		hook |= fragments->tasks & hooks[i][0] ? hooks[i][1] : 0;
	if (fragments->tasks & (TASK_FREE | TASK_REMAP | TASK_SANDBOX | TASK_UNWIND) ||
	    (fragments->tasks & TASK_ALLOCATE && has_exits))
		hook |= fragments->role << HOOK_ROLE_SHIFT;
	return hook | (fragments->probe ? fragments->probe->cell : 0) << HOOK_BITS;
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
	bool has_pads = branch_targets_add_pads(drafting->targets, range);
	const char *failure = unit_read(drafting->targets, range, &unit);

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
			    branch_targets_find_part(drafting->targets, target, &part) &&
			    !g_hash_table_contains(drafting->parts, GSIZE_TO_POINTER(part.start)))
				failure = read_unit(drafting, part, units);
			if (is_in_any(units, target))
				step->flags &= ~(uint32_t)STEP_LEAVES;
		}
	}
	return failure;
}

/* On success the family has its units. */
static const char *take_whole(Drafting *drafting, Fragments *fragments, bool sees_all)
{
	g_autoptr(GPtrArray) units = g_ptr_array_new_with_free_func((GDestroyNotify)unit_free);
	const ListedFunction *symbol = fragments->symbol;
	const char *failure = find_objection(drafting, symbol);

	failure =
	    failure ? failure : read_unit(drafting, (Extent){ symbol->start, symbol->end }, units);
	failure = failure ? failure : read_parts(drafting, units);
	if (!failure)
		((Unit *)units->pdata[0])->entry_hook = HOOK_ENTER;
	for (uint32_t i = 0; i < units->len && !failure; i++)
		failure = unit_take_whole(units->pdata[i], drafting->targets, sees_all);
	if (failure)
		return failure;
	g_ptr_array_set_free_func(units, NULL);
	g_ptr_array_extend(fragments->units, units, NULL, NULL);
	for (uint32_t i = 0; i < units->len; i++) {
		Unit *unit = units->pdata[i];
		unit->probe = fragments->probe;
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

static void add_lines(Drafting *drafting, const Fragments *fragments)
{
	Plan *plan = drafting->plan;
	Probe *probe = fragments->probe;

	probe->graph = line_graph_new();
	probe->first_line_cell = plan->by_cell->len;
	for (uint32_t i = 0; i < fragments->units->len; i++) {
		Unit *unit = fragments->units->pdata[i];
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
static bool try_whole(Drafting *drafting, Fragments *fragments, bool for_exits)
{
	const char *failure = NULL;

	if (fragments->units)
		return fragments->units->len > 0;
	fragments->units = g_ptr_array_new();
	if (fragments->tasks & TASK_LINES) {
		failure = has_lines(drafting, fragments->symbol)
		              ? take_whole(drafting, fragments, true)
		              : "it has no line numbers; compile it with -g";
		if (failure)
			give_up(fragments, TASK_LINES, failure);
		else
			add_lines(drafting, fragments);
	}
	if (fragments->units->len == 0 && for_exits &&
	    (failure = take_whole(drafting, fragments, false)))
		give_up(fragments, TASKS_WITH_EXITS, failure);
	if (fragments->units->len > 0)
		((Unit *)fragments->units->pdata[0])->entry_hook = entry_hook(fragments, false);
	return fragments->units->len > 0;
}

/* The function that starts at `address`, named or not; NULL if none does. */
static Fragments *find_heir(Drafting *drafting, uint64_t address)
{
	const ListedFunction *symbol = branch_targets_symbol(drafting->targets, address);
	Fragments *fragments = g_hash_table_lookup(drafting->fragments_by_start, &address);
	Extent range;

	if (symbol)
		return symbol->start == address && symbol->kind <= LISTED_PIECE
		           ? fragments_for(drafting, symbol)
		           : NULL;
	if (fragments || !branch_targets_find_unnamed(drafting->targets, address, &range))
		return fragments;
	fragments = g_new(Fragments, 1);
	*fragments = (Fragments){ &fragments->unnamed,
		                      .unnamed = { range.start, range.end, "", "", LISTED_WHOLE } };
	g_hash_table_insert(drafting->fragments_by_start, &fragments->unnamed.start, fragments);
	return fragments;
}

/* A call that ends in a jump to a function of this module is timed until that one returns. */
static void add_exits(Drafting *drafting, Fragments *fragments, uint32_t *heirs_left)
{
	fragments->has_exits = true;
	((Unit *)fragments->units->pdata[0])->entry_hook = entry_hook(fragments, true);
	for (uint32_t i = 0; i < fragments->units->len; i++) {
		Unit *unit = fragments->units->pdata[i];

		unit->has_exit_hooks = true;
		for (Step *step = step_at(unit, 0), *end = step + unit->steps->len; step < end; step++) {
			bool jumps = step->flags & STEP_LEAVES && instruction_is_direct(&step->instruction);
			Fragments *heir = jumps ? find_heir(drafting, step->instruction.target) : NULL;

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

void fragments_build_whole(Drafting *drafting, Fragments *fragments)
{
	if (fragments->tasks & (TASKS_WITH_EXITS | TASK_LINES) &&
	    try_whole(drafting, fragments, fragments->tasks & TASKS_WITH_EXITS) &&
	    fragments->tasks & TASKS_WITH_EXITS && !fragments->has_exits)
		add_exits(drafting, fragments, &(uint32_t){ HEIRS_MAX });
}

void fragments_build_entry(Drafting *drafting, Fragments *fragments)
{
	g_autoptr(GPtrArray) read = g_ptr_array_new_with_free_func((GDestroyNotify)unit_free);
	const ListedFunction *symbol = fragments->symbol;
	if (!fragments->tasks || (fragments->units && fragments->units->len > 0))
		return;
	const char *failure = find_objection(drafting, symbol);

	failure = failure ? failure : read_unit(drafting, (Extent){ symbol->start, symbol->end }, read);
	if (!failure) {
		Unit *unit = read->pdata[0];

		unit->entry_hook = entry_hook(fragments, false);
		unit->probe = fragments->probe;
		if (fragments->tasks != TASK_COUNT || !unit_take_first_call(unit, drafting->targets))
			failure = unit_take_entry(unit, drafting->targets);
		if (failure && !unit_take_whole(unit, drafting->targets, false))
			failure = NULL;
	}
	if (failure)
		give_up(fragments, UINT32_MAX, failure);
	else
		g_ptr_array_add(drafting->plan->units, g_ptr_array_steal_index(read, 0));
}
