#include "probe/plan/planner.h"

#include <stdatomic.h>
#include <string.h>

#include "probe/plan/plan_builder.h"

enum { WAIT_PERIOD_US = 20000 };

struct Planner {
	const ProbeChooser *chooser;
	Symbolizer *symbolizer;
	GThreadPool *thread;
	GAsyncQueue *results;
	GPtrArray *plans;
	GHashTable *current; /* Module to its Plan, unless that is retired */
	char **name_filter;  /* words, one of which a wanted name has; NULL for all names */
	const Module *_Atomic current_module;
	CompiledContext compiled;
};

typedef enum {
	JOB_PLAN,
	JOB_FUNCTIONS,
	JOB_INLINED,
	JOB_CHOOSE_COMPILED,
	JOB_PLAN_COMPILED
} JobKind;

typedef struct {
	Module *module;
	JobKind kind;
	CompiledCode *code;
	CompiledProcess process;
} PlannerJob;

static void run_job(void *data, void *context)
{
	const PlannerJob *job = data;
	Planner *planner = context;
	void *result = planner; /* a queue cannot hold NULL */

	planner->current_module = job->module;
	if (job->kind == JOB_FUNCTIONS)
		result = symbolizer_functions(planner->symbolizer, job->module, NULL);
	else if (job->kind == JOB_INLINED)
		result = symbolizer_inlined(planner->symbolizer, job->module);
	else if (job->kind == JOB_CHOOSE_COMPILED)
		compiled_code_choose(job->code, &planner->compiled, job->process.maps);
	else if (job->kind == JOB_PLAN_COMPILED)
		result = compiled_code_plan(job->code, &planner->compiled, &job->process);
	else
		result =
		    plan_build(job->module, planner->symbolizer, planner->chooser, planner->name_filter);
	planner->current_module = NULL;
	g_async_queue_push(planner->results, result);
}

Planner *planner_new(const SymbolOptions *symbols, const ProbeChooser *chooser, ModuleSet *modules)
{
	Planner *planner = g_new(Planner, 1);

	*planner = (Planner){ chooser,
		                  symbolizer_new(symbols),
		                  g_thread_pool_new(run_job, planner, 1, TRUE, NULL),
		                  g_async_queue_new(),
		                  g_ptr_array_new_with_free_func((GDestroyNotify)plan_free),
		                  g_hash_table_new(NULL, NULL),
		                  .name_filter = NULL };
	planner->compiled = (CompiledContext){
		chooser, planner->symbolizer, module_set_transition(modules, TRANSITION_PROBE),
		g_hash_table_new(NULL, NULL), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)
	};
	return planner;
}

void planner_free(Planner *planner)
{
	if (!planner)
		return;
	g_thread_pool_free(planner->thread, FALSE, TRUE);
	symbolizer_free(planner->symbolizer);
	g_async_queue_unref(planner->results);
	g_ptr_array_unref(planner->plans);
	g_hash_table_unref(planner->current);
	g_hash_table_unref(planner->compiled.names);
	g_hash_table_unref(planner->compiled.places);
	g_strfreev(planner->name_filter);
	g_free(planner);
}

void planner_set_name_filter(Planner *planner, char **name_filter)
{
	g_strfreev(planner->name_filter);
	planner->name_filter = name_filter;
}

bool planner_takes(const Module *module)
{
	return module->elf && !module->generated && *module->path == '/';
}

Plan *planner_find(const Planner *planner, const Module *module)
{
	return g_hash_table_lookup(planner->current, module);
}

/* `while_waiting` may be NULL. */
static void *await_job(Planner *planner, PlannerJob job, void (*while_waiting)(void *data),
                       void *data)
{
	void *result = NULL;

	g_thread_pool_push(planner->thread, &job, NULL);
	while (!(result = g_async_queue_timeout_pop(planner->results, WAIT_PERIOD_US)))
		if (while_waiting)
			while_waiting(data);
	return result;
}

Plan *planner_get(Planner *planner, Module *module, void (*while_waiting)(void *data), void *data)
{
	Plan *plan = planner_find(planner, module);

	if (plan)
		return plan;
	plan = await_job(planner, (PlannerJob){ module, .kind = JOB_PLAN }, while_waiting, data);
	g_ptr_array_add(planner->plans, plan);
	g_hash_table_insert(planner->current, module, plan);
	return plan;
}

void planner_choose_compiled(Planner *planner, CompiledCode *code, const Maps *maps,
                             void (*while_waiting)(void *data), void *data)
{
	await_job(planner, (PlannerJob){ NULL, JOB_CHOOSE_COMPILED, code, { .maps = maps } },
	          while_waiting, data);
}

GPtrArray *planner_plan_compiled(Planner *planner, CompiledCode *code,
                                 const CompiledProcess *process, void (*while_waiting)(void *data),
                                 void *data)
{
	GPtrArray *plans = await_job(planner, (PlannerJob){ NULL, JOB_PLAN_COMPILED, code, *process },
	                             while_waiting, data);

	g_ptr_array_extend(planner->plans, plans, NULL, NULL);
	return plans;
}

const Compiler *planner_compiler(const Planner *planner)
{
	const Compiler *compiler = NULL;

	for (uint32_t i = 0; !compiler && i < planner->plans->len; i++)
		compiler = ((const Plan *)planner->plans->pdata[i])->compiler;
	return compiler;
}

GHashTable *planner_compiled_names(const Planner *planner)
{
	return planner->compiled.names;
}

void planner_retire(Planner *planner, const char *path)
{
	for (uint32_t i = 0; i < planner->plans->len; i++) {
		const Plan *plan = planner->plans->pdata[i];
		if (!plan->is_compiled && ((!plan->compiler && strcmp(plan->module->path, path) != 0) ||
		                           planner_find(planner, plan->module) != plan))
			continue;
		g_hash_table_remove(planner->current, plan->module);
		for (uint32_t k = 0; k < plan->probes->len; k++) {
			Probe *probe = plan->probes->pdata[k];
			probe->is_retired = probe->has_changed = true;
		}
	}
}

const GPtrArray *planner_plans(const Planner *planner)
{
	return planner->plans;
}

FunctionList *planner_functions(Planner *planner, Module *module)
{
	return await_job(planner, (PlannerJob){ module, .kind = JOB_FUNCTIONS }, NULL, NULL);
}

GPtrArray *planner_inlined(Planner *planner, Module *module)
{
	return await_job(planner, (PlannerJob){ module, .kind = JOB_INLINED }, NULL, NULL);
}

const Module *planner_current_module(const Planner *planner)
{
	return planner->current_module;
}
