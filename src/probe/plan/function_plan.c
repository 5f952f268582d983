#include "probe/plan/function_plan.h"

#include "module/unwind_tables.h"
#include "probe/plan/jump_sites.h"

enum { FRAGMENTS_MAX = 16, TAIL_CALLEES_MAX = 32 };

FunctionPlan *function_plan_get(PlanBuilder *builder, const ListedFunction *symbol)
{
	FunctionPlan *function = g_hash_table_lookup(builder->functions, &symbol->start);

	if (!function) {
		function = g_new0(FunctionPlan, 1);
		function->symbol = symbol;
		g_hash_table_insert(builder->functions, (void *)(uintptr_t)&symbol->start, function);
	}
	return function;
}

static void function_plan_free(void *function)
{
	g_clear_pointer(&((FunctionPlan *)function)->units, g_ptr_array_unref);
	g_free(function);
}

PlanBuilder plan_builder_init(Plan *plan, Symbolizer *symbolizer)
{
	return (PlanBuilder){ plan, .symbolizer = symbolizer, .source = plan->module,
		                  .functions = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
		                                                     function_plan_free),
		                  .taken_fragments = g_hash_table_new(NULL, NULL) };
}

void plan_builder_clear(PlanBuilder *builder)
{
	g_hash_table_unref(builder->functions);
	g_hash_table_unref(builder->taken_fragments);
	g_clear_pointer(&builder->exported, g_hash_table_unref);
}

void function_plan_drop_tasks(FunctionPlan *function, uint32_t tasks, const char *reason)
{
	if (function->probe)
		probe_drop_tasks(function->probe, function->tasks & tasks, reason);
	function->tasks &= ~tasks;
}

static uint32_t entry_hook(const FunctionPlan *function, bool has_exits)
{
	static const uint32_t hooks[][2] = {
		{ TASK_COUNT, HOOK_COUNT }, { TASK_TIME, HOOK_TIME }, { TASK_FRAME, HOOK_FRAME },
		{ TASK_START, HOOK_START }, { TASK_STOP, HOOK_STOP }, { TASK_LOAD, HOOK_LOAD },
	};
	uint32_t hook = has_exits ? HOOK_ENTER : 0;

	for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++)
		hook |= function->tasks & hooks[i][0] ? hooks[i][1] : 0;
	if (function->tasks & (TASK_FREE | TASK_GC_ENTRY | TASK_REMAP | TASK_SANDBOX | TASK_UNWIND) ||
	    (function->tasks & TASK_ALLOCATE && has_exits))
		hook |= function->role << HOOK_ROLE_SHIFT;
	return hook | (function->probe ? function->probe->cell : 0) << HOOK_BITS;
}

/* Why a function must stay as it is, or NULL. Some code is recognised by its bytes, or copied. */
static const char *find_refusal(const PlanBuilder *builder, const ListedFunction *symbol)
{
	const CfiRange *unwound = cfi_index_find(module_cfi(builder->plan->module), symbol->start);

	if (unwound && unwound->common->signal_frame)
		return "signal handlers return through it, and unwinders know it by its bytes";
	if (g_str_has_prefix(symbol->name, "Builtins_"))
		return "V8 copies its built-in functions elsewhere";
	return symbol->kind == LISTED_LABEL ? "its symbol does not say that it is a function" : NULL;
}

static const char *read_unit(PlanBuilder *builder, Extent range, GPtrArray *units)
{
	PatchUnit *unit = NULL;
	bool has_pads = code_scan_add_landing_pads(builder->scan, range);
	const char *failure = patch_unit_read(builder->scan, range, &unit);

	g_ptr_array_add(units, unit);
	return has_pads ? failure : "its exception table cannot be read";
}

static bool is_in_any(const GPtrArray *units, uint64_t address)
{
	for (uint32_t i = 0; i < units->len; i++)
		if (extent_has(((const PatchUnit *)units->pdata[i])->range, address))
			return true;
	return false;
}

/* Adds the fragments that `units` jump to. A jump between a function's fragments is no exit. */
static const char *read_fragments(PlanBuilder *builder, GPtrArray *units)
{
	const char *failure = NULL;
	Extent fragment;

	for (uint32_t i = 0; i < units->len && !failure; i++) {
		const PatchUnit *unit = units->pdata[i];
		for (uint32_t k = 0; k < unit->insns->len && !failure; k++) {
			PatchInsn *insn = insn_at(unit, k);
			uint64_t target = insn->decoded.target;

			if (!(insn->flags & INSN_EXITS) || !instruction_is_direct(&insn->decoded) ||
			    (i == 0 && target == unit->range.start))
				continue;
			if (!is_in_any(units, target) && units->len < FRAGMENTS_MAX &&
			    code_scan_find_fragment(builder->scan, target, &fragment) &&
			    !g_hash_table_contains(builder->taken_fragments, GSIZE_TO_POINTER(fragment.start)))
				failure = read_unit(builder, fragment, units);
			if (is_in_any(units, target))
				insn->flags &= ~(uint32_t)INSN_EXITS;
		}
	}
	return failure;
}

/* Moves the function and all its fragments, or none of them. Returns why it failed, or NULL. */
static const char *move_whole(PlanBuilder *builder, FunctionPlan *function, bool counts_lines)
{
	g_autoptr(GPtrArray) units = g_ptr_array_new_with_free_func((GDestroyNotify)patch_unit_free);
	const ListedFunction *symbol = function->symbol;
	const char *failure = find_refusal(builder, symbol);

	failure = failure ? failure : read_unit(builder, (Extent){ symbol->start, symbol->end }, units);
	failure = failure ? failure : read_fragments(builder, units);
	if (!failure)
		((PatchUnit *)units->pdata[0])->entry_hook = HOOK_ENTER;
	for (uint32_t i = 0; i < units->len && !failure; i++)
		failure = jump_sites_move_whole(units->pdata[i], builder->scan, counts_lines);
	if (failure)
		return failure;
	g_ptr_array_set_free_func(units, NULL);
	g_ptr_array_extend(function->units, units, NULL, NULL);
	for (uint32_t i = 0; i < units->len; i++) {
		PatchUnit *unit = units->pdata[i];
		unit->probe = function->probe;
		g_hash_table_add(builder->taken_fragments, GSIZE_TO_POINTER(unit->range.start));
		g_ptr_array_add(builder->plan->units, unit);
	}
	return NULL;
}

static Outline *outline_of(const PlanBuilder *builder, Extent range)
{
	return builder->source->elf ? symbolizer_outline(builder->symbolizer, builder->source,
	                                                 range.start - builder->source_bias,
	                                                 range.end - builder->source_bias, NULL)
	                            : outline_new();
}

static Symbol symbol_at(const PlanBuilder *builder, uint64_t address)
{
	return symbolizer_resolve(builder->symbolizer,
	                          (CodeAddress){ builder->source, address - builder->source_bias });
}

static void add_lines(PlanBuilder *builder, const FunctionPlan *function)
{
	Plan *plan = builder->plan;
	Probe *probe = function->probe;
	uint32_t cells = 0;

	probe->graph = line_graph_new();
	probe->first_line_cell = plan->by_cell->len;
	for (uint32_t i = 0; i < function->units->len; i++) {
		PatchUnit *unit = function->units->pdata[i];
		g_autoptr(Outline) outline = outline_of(builder, unit->range);
		Symbol symbol = symbol_at(builder, unit->range.start);

		cells = line_graph_add(probe->graph, unit, outline,
		                       i ? NULL : &symbol.frames[symbol.frame_count - 1],
		                       probe->first_line_cell);
	}
	probe->lines.counts = g_new0(int64_t, cells);
	probe->gap_lines.counts = g_new0(int64_t, cells);
	for (uint32_t i = 0; i < cells; i++)
		g_ptr_array_add(plan->by_cell, probe);
}

static bool has_lines(const PlanBuilder *builder, const ListedFunction *symbol)
{
	g_autoptr(Outline) outline = outline_of(builder, (Extent){ symbol->start, symbol->start + 1 });

	return outline->spans->len > 0 && g_array_index(outline->spans, OutlineSpan, 0).line > 0;
}

static const char *explain_no_lines(const PlanBuilder *builder, const ListedFunction *symbol)
{
	return symbol_at(builder, symbol->start).sharing == SHARING_FOLDED
	           ? "its code is shared, and has no lines of its own"
	           : "it has no line numbers; compile it with -g";
}

/* Returns whether the function is moved whole. Only the first call for it tries. */
static bool try_whole(PlanBuilder *builder, FunctionPlan *function, bool for_exits)
{
	const char *failure = NULL;

	if (function->units)
		return function->units->len > 0;
	function->units = g_ptr_array_new();
	if (function->tasks & TASK_LINES) {
		failure = has_lines(builder, function->symbol)
		              ? move_whole(builder, function, true)
		              : explain_no_lines(builder, function->symbol);
		if (failure)
			function_plan_drop_tasks(function, TASK_LINES, failure);
		else
			add_lines(builder, function);
	}
	if (function->units->len == 0 && for_exits && (failure = move_whole(builder, function, false)))
		function_plan_drop_tasks(function, TASKS_WITH_EXITS, failure);
	if (function->units->len > 0)
		((PatchUnit *)function->units->pdata[0])->entry_hook = entry_hook(function, false);
	return function->units->len > 0;
}

/* The function that starts at `address`, named or not; NULL if none does. */
static FunctionPlan *find_tail_callee(PlanBuilder *builder, uint64_t address)
{
	const ListedFunction *symbol = code_scan_symbol(builder->scan, address);
	FunctionPlan *function = g_hash_table_lookup(builder->functions, &address);
	Extent range;

	if (symbol)
		return symbol->start == address && symbol->kind <= LISTED_PIECE
		           ? function_plan_get(builder, symbol)
		           : NULL;
	if (function || !code_scan_find_unnamed(builder->scan, address, &range))
		return function;
	function = g_new(FunctionPlan, 1);
	*function = (FunctionPlan){ &function->unnamed,
		                        .unnamed = { range.start, range.end, "", "", LISTED_WHOLE } };
	g_hash_table_insert(builder->functions, &function->unnamed.start, function);
	return function;
}

/* Hooks the function's exits, and those of its tail callees in this module, so that a call is timed
 * until the last callee returns. */
static void add_exits(PlanBuilder *builder, FunctionPlan *function, uint32_t *callees_left)
{
	function->has_exits = true;
	((PatchUnit *)function->units->pdata[0])->entry_hook = entry_hook(function, true);
	for (uint32_t i = 0; i < function->units->len; i++) {
		PatchUnit *unit = function->units->pdata[i];

		unit->has_exit_hooks = true;
		unit->publishes = function->tasks & TASK_PUBLISH;
		for (PatchInsn *insn = insn_at(unit, 0), *end = insn + unit->insns->len; insn < end;
		     insn++) {
			bool jumps = insn->flags & INSN_EXITS && instruction_is_direct(&insn->decoded);
			FunctionPlan *callee = jumps ? find_tail_callee(builder, insn->decoded.target) : NULL;

			if (!callee)
				continue;
			callee->tasks |= function->tasks & TASK_PUBLISH;
			if (!callee->has_exits && *callees_left > 0 && try_whole(builder, callee, true)) {
				--*callees_left;
				add_exits(builder, callee, callees_left);
			}
			insn->flags |= callee->has_exits ? INSN_EXITS_TO_HOOKED : 0;
		}
	}
}

void function_plan_build_whole(PlanBuilder *builder, FunctionPlan *function)
{
	if (function->tasks & (TASKS_WITH_EXITS | TASK_LINES) &&
	    try_whole(builder, function, function->tasks & TASKS_WITH_EXITS) &&
	    function->tasks & TASKS_WITH_EXITS && !function->has_exits)
		add_exits(builder, function, &(uint32_t){ TAIL_CALLEES_MAX });
}

void function_plan_build_entry(PlanBuilder *builder, FunctionPlan *function)
{
	g_autoptr(GPtrArray) read = g_ptr_array_new_with_free_func((GDestroyNotify)patch_unit_free);
	const ListedFunction *symbol = function->symbol;
	if (!function->tasks || (function->units && function->units->len > 0))
		return;
	const char *failure = find_refusal(builder, symbol);

	failure = failure ? failure : read_unit(builder, (Extent){ symbol->start, symbol->end }, read);
	if (!failure) {
		PatchUnit *unit = read->pdata[0];

		unit->entry_hook = entry_hook(function, false);
		unit->probe = function->probe;
		if (function->tasks != TASK_COUNT || !jump_sites_divert_first_call(unit, builder->scan))
			failure = jump_sites_move_entry(unit, builder->scan);
		if (failure && !jump_sites_move_whole(unit, builder->scan, false))
			failure = NULL;
	}
	if (failure)
		function_plan_drop_tasks(function, UINT32_MAX, failure);
	else
		g_ptr_array_add(builder->plan->units, g_ptr_array_steal_index(read, 0));
}
