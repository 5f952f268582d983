/* The harness for code that a runtime has compiled, and that probes read from its memory. */
#include <unistd.h>

#include "harnesses.h"
#include "module/module_set.h"
#include "probe/plan/emit.h"
#include "probe/plan/function_plan.h"
#include "probe/plan/live_scan.h"

/* Whether to time it, the size of a function, its code, and data that may have its jump tables. */
void fuzz_compiled(ByteReader input)
{
	uint32_t tasks = byte_reader_fixed(&input, 1) % 2 ? TASK_COUNT | TASK_TIME : TASK_COUNT;
	uint64_t size = byte_reader_fixed(&input, 1), start = (uintptr_t)input.at;
	ListedFunction symbol = { start, start + MIN(size, byte_reader_left(&input)), "f", "",
		                      LISTED_WHOLE };
	ModuleSet *modules = module_set_new(NULL);
	Plan *plan = plan_new(module_set_transition(modules, TRANSITION_PROBE));
	g_autoptr(FunctionList) list = function_list_new();
	g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_auto(PlanBuilder) builder = plan_builder_init(plan, NULL);
	FunctionPlan *function = function_plan_get(&builder, &symbol);

	function_list_add(list, symbol);
	builder.scan = live_scan_new(plan->module, list, getpid(), references);
	function->tasks = tasks;
	function->probe = plan_add_probe(plan, &symbol, tasks);
	function_plan_build_whole(&builder, function);
	function_plan_build_entry(&builder, function);
	for (int pass = 0; pass < 2 && plan->units->len > 0; pass++) {
		g_auto(EmittedArea) emitted = emit_area(plan, &(LoadAddresses){ .area = start }, NULL);

		for (guint i = 0; i < emitted.patches->len; i++) {
			const AreaPatch *patch = &g_array_index(emitted.patches, AreaPatch, i);
			g_assert_true(patch->address >= start && patch->address + patch->size <= symbol.end);
		}
	}
	code_scan_free(builder.scan);
	plan_free(plan);
	module_set_free(modules);
}
