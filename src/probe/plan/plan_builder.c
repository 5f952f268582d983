#include "probe/plan/plan_builder.h"

#include <string.h>

#include "lang/runtimes.h"
#include "module/address_search.h"
#include "module/go_table.h"
#include "module/loader.h"
#include "probe/plan/branch_targets.h"
#include "probe/plan/function_plan.h"
#include "probe/plan/roles.h"
#include "symbols/elf/elf_tables.h"

#define LOADER_HOOK "_dl_debug_state"

static bool is_publisher(const PlanBuilder *builder, const ListedFunction *function)
{
	for (const char *const *name = builder->publishers; name && *name; name++)
		if (function->kind == LISTED_WHOLE && strstr(function->name, *name))
			return true;
	return false;
}

static uint32_t task_of(Role allocator)
{
	if (allocator == ROLE_JULIA_TYPED_POOL || allocator == ROLE_JULIA_COLLECTED)
		return TASK_GC_ENTRY;
	return allocator == ROLE_FREE ? TASK_FREE : TASK_ALLOCATE;
}

/* Makes one probe for the function at `first`, with the tasks of all its aliases. Returns the end
 * of the aliases. */
static const ListedFunction *choose(PlanBuilder *builder, const ProbeChooser *chooser,
                                    const ListedFunction *first, const ListedFunction *end,
                                    GPtrArray *chosen)
{
	Plan *plan = builder->plan;
	const ListedFunction *named = NULL, *alias = first;
	uint32_t tasks = 0, hidden_tasks = 0; /* hidden tasks get a hook, but no Probe */
	Role role = ROLE_NONE;
	bool is_internal = builder->exported &&
	                   !g_hash_table_contains(builder->exported, GSIZE_TO_POINTER(first->start));

	for (; alias < end && alias->start == first->start; alias++) {
		uint32_t asked = alias->kind == LISTED_COLD || !builder->is_wanted
		                     ? 0
		                     : chooser->choose(chooser->context, plan->module, alias, is_internal);
		Role own_role = builder->heap_tasks ? role_of_allocator(alias) : ROLE_NONE;

		if (!own_role && builder->own_heap)
			own_role = own_heap_role(builder->own_heap, alias);
		if (own_role) {
			role = own_role;
			asked |= builder->heap_tasks & task_of(role);
		}
		uint32_t watching = builder->safety_tasks;

		if ((own_role = role_of_safety_hook(alias, &watching))) {
			role = own_role;
			hidden_tasks |= watching;
		}
		hidden_tasks |= strcmp(alias->name, LOADER_HOOK) == 0 ? TASK_LOAD : 0;
		hidden_tasks |= is_publisher(builder, alias) ? TASK_PUBLISH : 0;
		if (alias->kind == LISTED_PIECE)
			asked &= ~(uint32_t)TASK_FRAME;
		if (asked && alias->kind == LISTED_INDIRECT) {
			probe_drop_tasks(plan_add_probe(plan, alias, asked), asked,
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
	function->probe = named ? plan_add_probe(plan, named, tasks) : NULL;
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
	if (scan->has_text_relocations)
		return "the loader writes to its module's code; compile that with -fPIC";
	if (lists(scan->functions, "__morestack"))
		return "its module has split stacks, whose code inspects its callers'";
	return NULL;
}

static int by_start(const void *left, const void *right)
{
	return address_search_compare(&(*(PatchUnit *const *)left)->range,
	                              &(*(PatchUnit *const *)right)->range);
}

/* Drops units that overlap an earlier one, as nested functions in hand-written code do. */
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

bool plan_is_c_library(const Module *module)
{
	g_autofree char *name = g_path_get_basename(module->path);

	return loader_has_name(name) || g_str_has_prefix(name, "libc.so") ||
	       g_str_has_prefix(name, "libc-");
}

static GHashTable *find_exported(const Module *module)
{
	GHashTable *addresses = g_hash_table_new(NULL, NULL);
	g_auto(ElfSymbols) symbols = elf_symbols_dynamic(module->elf);

	while (elf_symbols_next(&symbols))
		g_hash_table_add(addresses, GSIZE_TO_POINTER(symbols.entry.st_value));
	return addresses;
}

/* Sets the plan's flags that follow from the module's imports. False if the module has no dynamic
 * symbols, and so has its own C library. */
static bool read_imports(Plan *plan)
{
	static const char *const loaders[] = { "dlopen", "dlmopen", "exec", "fexecve", "syscall" };
	g_auto(ElfSymbols) symbols = elf_symbols_dynamic(plan->module->elf);
	size_t count = 0;

	for (; elf_symbols_next(&symbols); count++) {
		if (!symbols.name || symbols.entry.st_shndx != SHN_UNDEF)
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(loaders); i++)
			plan->may_load_code |= g_str_has_prefix(symbols.name, loaders[i]);
		plan->locks_memory |= strcmp(symbols.name, "mlockall") == 0;
	}
	return count > 1;
}

static void ask_chooser(PlanBuilder *builder, const ProbeChooser *chooser)
{
	Plan *plan = builder->plan;
	CompilerPart part = PART_NONE;
	const Compiler *compiler = runtimes_find_compiler(plan->module, &part);

	plan->compiler = part == PART_IMAGE ? NULL : compiler;
	plan->is_image = part == PART_IMAGE;
	builder->is_wanted = chooser->wants_module(chooser->context, plan->module, plan->is_image);
	if (part == PART_COMPILER && chooser->wants_compiled(chooser->context))
		builder->publishers = plan->compiler->publishers;
}

Plan *plan_build(Module *module, Symbolizer *symbolizer, const ProbeChooser *chooser,
                 char *const *name_filter)
{
	Plan *plan = plan_new(module);
	g_autofree char *name = g_path_get_basename(module->path);
	bool is_c_library = plan_is_c_library(module);
	bool is_loader = is_c_library && loader_init(&(Loader){ 0 }, module->elf, 0);
	g_auto(PlanBuilder) builder = plan_builder_init(plan, symbolizer);
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	const OwnHeap *own_heap = chooser->heap_tasks ? own_heap_of(module) : NULL;
	bool has_heap = (own_heap && own_heap->functions) ||
	                (chooser->heap_tasks && roles_may_have_allocator(module));

	bool is_static = !read_imports(plan), has_wrappers = is_static || is_c_library;
	uint32_t wrapper_tasks =
	    (chooser->heap_tasks & TASK_REMAP) | (chooser->reads_clock ? TASK_SANDBOX : 0);

	builder.exported = is_c_library ? find_exported(module) : NULL;
	builder.safety_tasks = TASK_UNWIND | (has_wrappers ? wrapper_tasks : 0);
	builder.heap_tasks = has_heap ? chooser->heap_tasks : 0;
	ask_chooser(&builder, chooser);
	plan->uncounted = own_heap ? own_heap->name : NULL;
	plan->may_load_code =
	    !is_c_library &&
	    (is_static || (plan->may_load_code && !g_str_has_prefix(name, "libstdc++.")));
	if (!builder.is_wanted && !has_heap && !(has_wrappers && wrapper_tasks) && !is_loader &&
	    !builder.publishers && !roles_has_unwinder(module))
		return plan;
	g_autoptr(FunctionList) list =
	    symbolizer_functions(symbolizer, module, builder.publishers ? NULL : name_filter);

	if (own_heap && own_heap_can_be_counted(own_heap, list)) {
		builder.own_heap = own_heap;
		plan->uncounted = NULL;
	}
	plan->locks_memory |= is_static && lists(list, "mlockall");
	const ListedFunction *next = (const void *)list->functions->data;

	for (const ListedFunction *end = next ? next + list->functions->len : NULL; next < end;)
		next = choose(&builder, chooser, next, end, chosen);
	if (chosen->len > 0)
		build(&builder, list, chosen);
	return plan;
}
