#include "probe/plan/plan.h"

#include <string.h>

#include "agent/shm.h"
#include "module/address_search.h"
#include "probe/plan/allocators.h"
#include "probe/plan/function_plan.h"
#include "probe/plan/safety_hooks.h"
#include "symbols/elf/elf_tables.h"

#define LOADER_HOOK "_dl_debug_state"

static void line_counts_clear(LineCounts *tally)
{
	g_free(tally->counts);
	g_clear_pointer(&tally->visits, g_array_unref);
}

static void probe_free(void *data)
{
	Probe *probe = data;

	g_clear_pointer(&probe->reading.bins, g_array_unref);
	line_graph_free(probe->graph);
	line_counts_clear(&probe->lines);
	line_counts_clear(&probe->gap_lines);
	g_free(probe);
}

void plan_free(Plan *plan)
{
	if (!plan)
		return;
	g_ptr_array_unref(plan->units);
	g_ptr_array_unref(plan->probes);
	g_ptr_array_unref(plan->by_cell);
	g_string_chunk_free(plan->strings);
	g_free(plan);
}

uint32_t plan_find_unit(const Plan *plan, uint64_t address)
{
	uint32_t low = 0, high = plan->units->len;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (((const PatchUnit *)plan->units->pdata[middle])->range.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? low - 1 : plan->units->len;
}

void probe_drop_tasks(Probe *probe, uint32_t lost_tasks, const char *reason)
{
	if (!(probe->planned & lost_tasks))
		return;
	probe->planned &= ~lost_tasks;
	probe->has_changed = true;
	if (!probe->reading.reason || !probe->planned)
		probe->reading.reason = reason;
}

static Probe *add_probe(Plan *plan, const ListedFunction *symbol, uint32_t tasks)
{
	Probe *probe = g_new(Probe, 1);
	bool is_piece = symbol->kind == LISTED_PIECE;
	g_autofree char *name = g_strconcat(symbol->name, is_piece ? symbol->suffix : "", NULL);

	*probe = (Probe){ .reading = { plan->module, symbol->start,
		                           g_string_chunk_insert(plan->strings, name), is_piece, tasks,
		                           .is_indirect = symbol->kind == LISTED_INDIRECT },
		              .planned = tasks,
		              .cell = plan->by_cell->len };
	g_ptr_array_add(plan->probes, probe);
	for (int cells = tasks & (TASK_TIME | TASK_FRAME) ? 2 : 1; cells > 0; cells--)
		g_ptr_array_add(plan->by_cell, probe);
	return probe;
}

/* Makes one probe for all the aliases from `first` on that are asked for. Returns their end. */
static const ListedFunction *choose(PlanBuilder *builder, const ProbeChooser *chooser,
                                    const ListedFunction *first, const ListedFunction *end,
                                    GPtrArray *chosen)
{
	Plan *plan = builder->plan;
	const ListedFunction *named = NULL, *alias = first;
	uint32_t tasks = 0, hidden_tasks = 0; /* the second need no probe of their own */
	Role role = ROLE_NONE;
	bool is_internal = builder->exported &&
	                   !g_hash_table_contains(builder->exported, GSIZE_TO_POINTER(first->start));

	for (; alias < end && alias->start == first->start; alias++) {
		uint32_t asked = alias->kind == LISTED_COLD || !builder->is_wanted
		                     ? 0
		                     : chooser->choose(chooser->context, plan->module, alias, is_internal);
		Role own_role = builder->heap_tasks ? allocators_role(alias) : ROLE_NONE;

		if (own_role) {
			role = own_role;
			asked |= builder->heap_tasks & allocators_task(role);
		}
		uint32_t watching = builder->safety_tasks;

		if ((own_role = safety_hooks_role(alias, &watching))) {
			role = own_role;
			hidden_tasks |= watching;
		}
		hidden_tasks |= strcmp(alias->name, LOADER_HOOK) == 0 ? TASK_LOAD : 0;
		if (alias->kind == LISTED_PIECE)
			asked &= ~(uint32_t)TASK_FRAME;
		if (asked && alias->kind == LISTED_INDIRECT) {
			probe_drop_tasks(add_probe(plan, alias, asked), asked,
			                 "it is an ifunc, which only picks one of several implementations; "
			                 "probe those");
		} else if (asked) {
			tasks |= asked;
			named = named ? named : alias;
		}
	}
	if (!named && !hidden_tasks)
		return alias;
	FunctionPlan *function = function_plan_get(builder, named ? named : first);

	function->tasks = tasks | hidden_tasks;
	function->role = role;
	function->probe = named ? add_probe(plan, named, tasks) : NULL;
	g_ptr_array_add(chosen, function);
	return alias;
}

static bool lists(const FunctionList *list, const char *name)
{
	for (uint32_t i = 0; i < list->functions->len; i++)
		if (strcmp(g_array_index(list->functions, ListedFunction, i).name, name) == 0)
			return true;
	return false;
}

static const char *find_refusal(const CodeScan *scan)
{
	if (go_has_runtime(scan->module->elf) || lists(scan->functions, "runtime.main"))
		return "Go's runtime moves stacks, and must know all the code on them";
	if (branch_targets_has_text_relocations(scan))
		return "the loader writes to its module's code; compile that with -fPIC";
	if (lists(scan->functions, "__morestack"))
		return "its module has split stacks, whose code inspects its callers'";
	return NULL;
}

static int by_start(const void *left, const void *right)
{
	return compare_starts(&(*(PatchUnit *const *)left)->range,
	                      &(*(PatchUnit *const *)right)->range);
}

/* Hand-written code can have one function inside another. */
static void drop_overlaps(Plan *plan)
{
	uint64_t end = 0;

	g_ptr_array_sort(plan->units, by_start);
	for (uint32_t i = 0; i < plan->units->len; i++) {
		const PatchUnit *unit = plan->units->pdata[i];

		if (unit->range.start >= end) {
			end = unit->range.start + g_bytes_get_size(unit->code);
			plan->has_load_hook |= unit->entry_hook & HOOK_LOAD;
			plan->has_unwinder |= hook_role(unit->entry_hook) == ROLE_FIND_FDE;
			continue;
		}
		if (unit->probe)
			probe_drop_tasks(unit->probe,
			                 unit->entry_hook ? UINT32_MAX : TASKS_WITH_EXITS | TASK_LINES,
			                 "its code is part of another probed function's");
		g_ptr_array_remove_index(plan->units, i--);
	}
}

static void build(PlanBuilder *builder, FunctionList *functions, const GPtrArray *chosen)
{
	g_autoptr(CodeScan) scan = builder->scan =
	    branch_targets_find(builder->plan->module, functions);
	const char *refusal = builder->plan->refusal = find_refusal(scan);

	for (uint32_t i = 0; refusal && i < builder->plan->probes->len; i++)
		probe_drop_tasks(builder->plan->probes->pdata[i], UINT32_MAX, refusal);
	for (uint32_t i = 0; !refusal && i < chosen->len; i++)
		function_plan_build_whole(builder, chosen->pdata[i]);
	for (uint32_t i = 0; !refusal && i < chosen->len; i++)
		function_plan_build_entry(builder, chosen->pdata[i]);
	drop_overlaps(builder->plan);
}

static bool is_loader(const char *name)
{
	return g_str_has_prefix(name, "ld-") || g_str_has_prefix(name, "ld.so");
}

static bool is_c_library(const char *name)
{
	return is_loader(name) || g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc-");
}

bool plan_is_c_library(const Module *module)
{
	g_autofree char *name = g_path_get_basename(module->path);

	return is_c_library(name);
}

static GHashTable *find_exported(const Module *module)
{
	GHashTable *addresses = g_hash_table_new(NULL, NULL);
	ElfSymbols symbols = elf_symbols_dynamic(module->elf);
	const char *name = NULL;
	Elf64_Sym entry;

	for (size_t i = 0; elf_symbols_get(&symbols, i, &entry, &name); i++)
		g_hash_table_add(addresses, GSIZE_TO_POINTER(entry.st_value));
	elf_symbols_clear(&symbols);
	return addresses;
}

/* Notes which functions of interest it uses. Returns false if it has no dynamic table, and so has
 * its own C library. */
static bool read_imports(Plan *plan)
{
	static const char *const ways[] = { "dlopen", "dlmopen", "exec", "fexecve", "syscall" };
	ElfSymbols symbols = elf_symbols_dynamic(plan->module->elf);
	const char *name = NULL;
	Elf64_Sym entry;
	size_t count = 0;

	for (; elf_symbols_get(&symbols, count, &entry, &name); count++) {
		if (!name || entry.st_shndx != SHN_UNDEF)
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
			plan->may_load_code |= g_str_has_prefix(name, ways[i]);
		plan->locks_memory |= strcmp(name, "mlockall") == 0;
	}
	elf_symbols_clear(&symbols);
	return count > 1;
}

Plan *plan_new(Module *module, Symbolizer *symbolizer, const ProbeChooser *chooser)
{
	Plan *plan = g_new(Plan, 1);
	g_autofree char *name = g_path_get_basename(module->path);
	g_autoptr(GHashTable) functions = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
	                                                        (GDestroyNotify)function_plan_free);
	g_autoptr(GHashTable) taken_fragments = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	g_autoptr(GHashTable) exported = is_c_library(name) ? find_exported(module) : NULL;
	bool has_heap = chooser->heap_tasks && allocators_may_be_in(module);

	*plan = (Plan){ module, g_ptr_array_new_with_free_func(probe_free),
		            g_ptr_array_new_with_free_func((GDestroyNotify)patch_unit_free),
		            g_ptr_array_new(), .strings = g_string_chunk_new(1 << 12) };
	bool is_static = !read_imports(plan), has_wrappers = is_static || is_c_library(name);
	uint32_t wrapper_tasks =
	    (chooser->heap_tasks & TASK_REMAP) | (chooser->reads_clock ? TASK_SANDBOX : 0);
	PlanBuilder builder = { plan,
		                    NULL,
		                    symbolizer,
		                    functions,
		                    taken_fragments,
		                    exported,
		                    chooser->wants_module(chooser->context, module),
		                    TASK_UNWIND | (has_wrappers ? wrapper_tasks : 0),
		                    has_heap ? chooser->heap_tasks : 0 };

	plan->may_load_code =
	    !is_c_library(name) &&
	    (is_static || (plan->may_load_code && !g_str_has_prefix(name, "libstdc++.")));
	if (!is_loader(name) && !builder.is_wanted && !has_heap && !(has_wrappers && wrapper_tasks) &&
	    !safety_hooks_has_unwinder(module))
		return plan;
	g_autoptr(FunctionList) list = symbolizer_functions(symbolizer, module);

	plan->locks_memory |= is_static && lists(list, "mlockall");
	const ListedFunction *next = (const void *)list->functions->data;

	for (const ListedFunction *end = next ? next + list->functions->len : NULL; next < end;)
		next = choose(&builder, chooser, next, end, chosen);
	if (chosen->len > 0)
		build(&builder, list, chosen);
	return plan;
}

bool plan_has_unit_in(const Plan *plan, uint64_t start, uint64_t end)
{
	uint32_t index = plan_find_unit(plan, end - 1);

	return index < plan->units->len &&
	       ((const PatchUnit *)plan->units->pdata[index])->range.start >= start;
}
