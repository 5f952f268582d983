#include "probe/compiled_probes.h"

#include "os/memory.h"

static CompiledCode *code_of(const Prober *prober, pid_t pid)
{
	return g_hash_table_lookup(prober->compiled, GINT_TO_POINTER(pid));
}

static CompiledCode *add_code(Prober *prober, pid_t pid, const Maps *maps,
                              const CompiledCode *parent)
{
	CompiledCode *code = maps ? compiled_code_new(maps, parent) : NULL;

	if (code)
		g_hash_table_insert(prober->compiled, GINT_TO_POINTER(pid), code);
	return code;
}

/* The planner calls this only if it takes long, as for a system image. */
static void begin_gap(void *data)
{
	Prober *prober = data;

	if (prober->session)
		hooks_pause_sampling(prober->session);
	prober_renew_wait_budgets(prober);
}

void compiled_probes_choose(Prober *prober, pid_t pid, const Maps *maps)
{
	CompiledCode *code = code_of(prober, pid);

	if (!code && prober->options.chooser.wants_compiled(prober->options.chooser.context))
		code = add_code(prober, pid, maps, NULL);
	if (code && maps)
		planner_choose_compiled(prober->planner, code, maps, begin_gap, prober);
}

static void place_plans(Prober *prober, Session *session, Instrumentation *process,
                        const GPtrArray *plans, CodeAge age)
{
	g_autoptr(StopWorld) world = hooks_stop_world(
	    session, process->pid, age == CODE_FRESH ? STOP_SCOPE_RUNNING : STOP_SCOPE_ALL);

	stop_world_stop(world, NULL);
	if (shm_reader_take_timeout(process->shm_reader, SHM_REQUEST_CODE)) {
		age = CODE_MISSED;
		world->scope = STOP_SCOPE_ALL;
		stop_world_stop(world, NULL);
	}
	for (guint i = 0; i < plans->len; i++)
		if (((Plan *)plans->pdata[i])->units->len > 0)
			placing_place(prober, process, world, plans->pdata[i], 0, age);
}

static bool has_figures(const GPtrArray *plans)
{
	for (guint i = 0; i < plans->len; i++) {
		const GPtrArray *probes = ((const Plan *)plans->pdata[i])->probes;
		for (guint k = 0; k < probes->len; k++)
			if (((const Probe *)probes->pdata[k])->planned & TASKS_WITH_FIGURES)
				return true;
	}
	return false;
}

void compiled_probes_catch_up(Prober *prober, Session *session, Instrumentation *process,
                              CodeAge age)
{
	g_autoptr(Maps) known = hooks_maps(session, process->pid, false);

	/* Memory is read through the thread of the mappings, which may have ended. */
	if (known && !memory_read_all(known->tid, process->agent.start, &(char){ 0 }, 1)) {
		maps_unref(known);
		known = hooks_maps(session, process->pid, true);
	}

	age = process->has_missed_code ? CODE_MISSED : age;
	process->has_missed_code = false;
	compiled_probes_choose(prober, process->pid, known);
	CompiledCode *code = code_of(prober, process->pid);
	if (!code || !known)
		return;
	instrumentation_follow_tasks(process, session);
	if (!compiled_code_has_chosen(code)) {
		shm_reader_take_timeout(process->shm_reader, SHM_REQUEST_CODE);
		return;
	}
	g_autoptr(Maps) maps = hooks_maps(session, process->pid, true);
	g_autoptr(RuntimeSample) runtimes = hooks_capture_runtimes(session, process->pid);
	CompiledProcess now = { maps, runtimes, process->follows_tasks };
	g_autoptr(GPtrArray) plans =
	    maps ? planner_plan_compiled(prober->planner, code, &now, begin_gap, prober) : NULL;
	if (!plans || plans->len == 0)
		return;

	if (has_figures(plans))
		readings_note(prober->readings, "%s", compiled_code_compiler(code)->uncounted_note);
	place_plans(prober, session, process, plans, age);
}

bool compiled_probes_are_hooked(const Prober *prober, const Instrumentation *process)
{
	const CompiledCode *code = code_of(prober, process->pid);
	guint hooks = 0;

	for (guint i = 0; code && i < process->stub_areas->len; i++)
		hooks += g_array_index(process->stub_areas, StubArea, i).publishers;
	return !process->has_missed_code &&
	       (!code ||
	        hooks >= g_strv_length((char **)(uintptr_t)compiled_code_compiler(code)->publishers));
}

void compiled_probes_inherit(Prober *prober, Session *session, pid_t parent, pid_t child)
{
	const CompiledCode *code = code_of(prober, parent);
	g_autoptr(Maps) maps = code ? hooks_maps(session, child, true) : NULL;

	add_code(prober, child, maps, code);
}
