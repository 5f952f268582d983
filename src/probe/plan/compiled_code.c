#include "probe/plan/compiled_code.h"

#include <inttypes.h>

#include "module/address_search.h"
#include "os/memory.h"
#include "probe/plan/function_plan.h"
#include "probe/plan/live_scan.h"

enum { STRETCH_MAX_BYTES = 256 << 20 }; /* a plan's stubs must be within reach of all its code */

typedef struct {
	CompiledFunction function;
	uint32_t tasks;
} Choice;

struct CompiledCode {
	const Compiler *compiler;
	void *reader;
	GArray *waiting;    /* the Choices that have no plan */
	GHashTable *chosen; /* the starts of all Choices so far */
};

CompiledCode *compiled_code_new(const Maps *maps, const CompiledCode *parent)
{
	CompiledCode code = { 0 };
	GHashTableIter iterator;
	void *start;

	if (!(code.reader = runtimes_open_compiler(maps, &code.compiler)))
		return NULL;
	code.waiting = g_array_new(FALSE, FALSE, sizeof(Choice));
	code.chosen = g_hash_table_new(NULL, NULL);
	if (parent)
		g_hash_table_iter_init(&iterator, parent->chosen);
	while (parent && g_hash_table_iter_next(&iterator, &start, NULL))
		g_hash_table_add(code.chosen, start);
	return g_memdup2(&code, sizeof code);
}

void compiled_code_free(CompiledCode *code)
{
	if (!code)
		return;
	code->compiler->close(code->reader);
	g_array_unref(code->waiting);
	g_hash_table_unref(code->chosen);
	g_free(code);
}

const Compiler *compiled_code_compiler(const CompiledCode *code)
{
	return code->compiler;
}

void compiled_code_choose(CompiledCode *code, const CompiledContext *context, const Maps *maps)
{
	const ProbeChooser *chooser = context->chooser;
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(CompiledFunction));

	code->compiler->list_new(code->reader, maps, functions);
	for (guint i = 0; i < functions->len; i++) {
		const CompiledFunction *function = &g_array_index(functions, CompiledFunction, i);
		Choice choice = { *function, chooser->choose_compiled(chooser->context, function) };

		g_hash_table_add(context->names, (void *)(uintptr_t)function->name);
		if (choice.tasks && g_hash_table_add(code->chosen, GSIZE_TO_POINTER(function->start)))
			g_array_append_val(code->waiting, choice);
	}
}

bool compiled_code_has_chosen(const CompiledCode *code)
{
	return code->waiting->len > 0;
}

/* Until then its memory is blank, or not executable. */
static bool is_written(const CompiledFunction *function, const Maps *maps)
{
	uint32_t first_bytes = 0;

	return maps_find_code(maps, function->start) &&
	       memory_read_all(maps->tid, function->start, &first_bytes, sizeof first_bytes) &&
	       first_bytes != 0;
}

static CodeAddress find_place(const CompiledContext *context, const CompiledProcess *process,
                              const CompiledFunction *function, const char *identity)
{
	g_autofree char *key = g_strdup_printf("%s %" PRIx64, identity, function->start);
	const CodeAddress *known = g_hash_table_lookup(context->places, key);
	if (known)
		return *known;
	const CodeMapping *mapping = maps_find_code(process->maps, function->start);
	CodeAddress place = runtime_sample_name_code(
	    process->runtimes, (CodeAddress){ mapping->module, function->start - mapping->bias });

	g_hash_table_insert(context->places, g_steal_pointer(&key), g_memdup2(&place, sizeof place));
	return place;
}

static void plan_function(const CompiledCode *code, const CompiledContext *context,
                          const CompiledProcess *process, Plan *plan, const Choice *choice)
{
	const CompiledFunction *compiled = &choice->function;
	ListedFunction symbol = { compiled->start, compiled->end, compiled->name, "", LISTED_WHOLE };
	g_autoptr(FunctionList) list = function_list_new();
	g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	function_list_add(list, symbol);
	g_autoptr(CodeScan) scan = live_scan_new(plan->module, list, process->maps->tid, references);
	if (code->compiler->only_forwards(code->reader, compiled, references))
		return;
	g_autofree char *identity =
	    g_strdup_printf("%s %s:%u", compiled->name, compiled->file, compiled->line);
	CodeAddress place = find_place(context, process, compiled, identity);
	g_auto(PlanBuilder) builder = plan_builder_init(plan, context->symbolizer);
	FunctionPlan *function = function_plan_get(&builder, &symbol);

	builder.scan = scan;
	builder.source = place.module;
	builder.source_bias = symbol.start - place.address;
	function->tasks = choice->tasks;
	function->probe = plan_add_probe(plan, &symbol, choice->tasks);
	function->probe->function = g_intern_string(identity);
	function->probe->reading.module = place.module;
	function->probe->reading.address = place.address;
	if (!process->follows_tasks)
		function_plan_drop_tasks(
		    function, TASK_TIME,
		    "its runtime is embedded in a way that hides which task makes a call");
	function_plan_build_whole(&builder, function);
	function_plan_build_entry(&builder, function);
}

GPtrArray *compiled_code_plan(CompiledCode *code, const CompiledContext *context,
                              const CompiledProcess *process)
{
	GPtrArray *plans = g_ptr_array_new();
	Plan *plan = NULL;
	guint kept = 0;

	g_array_sort(code->waiting, address_search_compare);
	for (guint i = 0; i < code->waiting->len; i++) {
		const Choice *choice = &g_array_index(code->waiting, Choice, i);

		if (!is_written(&choice->function, process->maps)) {
			g_array_index(code->waiting, Choice, kept++) = *choice;
			continue;
		}
		if (!plan || choice->function.end - plan->extent.start > STRETCH_MAX_BYTES) {
			g_ptr_array_add(plans, plan = plan_new(context->nowhere));
			plan->is_compiled = true;
			plan->extent.start = choice->function.start;
		}
		/* Only a damaged list has functions that overlap. */
		if (choice->function.start < plan->extent.end)
			continue;
		plan->extent.end = choice->function.end;
		plan_function(code, context, process, plan, choice);
	}
	g_array_set_size(code->waiting, kept);
	return plans;
}
