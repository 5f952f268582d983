#include "probe/read/results.h"

void results_note_placement(Plan *plan, const char *failure, bool was_placed_late,
                            bool was_placed_again)
{
	for (uint32_t i = 0; i < plan->probes->len; i++) {
		Probe *probe = plan->probes->pdata[i];

		probe->has_changed = true;
		probe->reading.was_placed_late |= was_placed_late || (failure && probe->times_placed > 0);
		probe->reading.was_placed_again = was_placed_again;
		if (failure && probe->planned && probe->times_placed == 0)
			probe->reading.reason = g_string_chunk_insert_const(plan->strings, failure);
	}
}

/* The first probe that can do one of `tasks`; or else the first that was asked to; or NULL. */
static const Probe *find_best(const GPtrArray *plans, uint32_t tasks)
{
	const Probe *failed = NULL;

	for (uint32_t i = 0; i < plans->len; i++) {
		const GPtrArray *probes = ((const Plan *)plans->pdata[i])->probes;
		for (uint32_t k = 0; k < probes->len; k++) {
			const Probe *probe = probes->pdata[k];
			if (probe->planned & tasks)
				return probe;
			failed = !failed && probe->reading.asked & tasks ? probe : failed;
		}
	}
	return failed;
}

/* A probe that was asked for one of `tasks` and cannot do it, unless another one can. */
static const Probe *find_failure(const GPtrArray *plans, uint32_t tasks)
{
	const Probe *best = find_best(plans, tasks);

	return best && !(best->planned & tasks) ? best : NULL;
}

bool results_check_plans(const GPtrArray *plans, GError **error)
{
	const Probe *failed = find_failure(plans, TASK_START);

	failed = failed ? failed : find_failure(plans, TASK_STOP);
	if (failed)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot watch for a call of %s: %s",
		            failed->reading.name, failed->reading.reason);
	for (uint32_t i = 0; !failed && i < plans->len; i++) {
		const Plan *plan = plans->pdata[i];
		if (plan->refusal && plan->probes->len > 0 && (failed = find_failure(plans, UINT32_MAX)))
			g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot put probes into %s: %s",
			            plan->module->path, plan->refusal);
	}
	return !failed;
}

bool results_check_allocators(const GPtrArray *plans, GError **error)
{
	const Probe *best = find_best(plans, TASK_ALLOCATE);

	if (best && best->planned & TASK_ALLOCATE)
		return true;
	if (best)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "--alloc: cannot probe %s: %s",
		            best->reading.name, best->reading.reason);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
		            "--alloc: the program has no symbol for malloc; it is static and stripped, or "
		            "allocates in a way of its own, as Go does");
	return false;
}

static void note_allocator(Probe *probe, Readings *readings)
{
	const ProbeReading *reading = &probe->reading;
	uint32_t asked = reading->asked & (TASK_ALLOCATE | TASK_GC_ENTRY | TASK_FREE);

	if (asked && reading->reason && (!(probe->planned & asked) || probe->times_placed == 0))
		readings_note_gap(readings,
		                  "%s in %s has no probe: %s. Its calls count only if it passes them on.",
		                  reading->name, reading->module->path, reading->reason);
	else if (asked && reading->was_placed_late)
		readings_note_gap(readings, "The first allocations by %s may be missing.",
		                  reading->module->path);
}

static GArray *take_visits(const Probe *probe, LineCounts *lines)
{
	GArray *totals = line_graph_visits(probe->graph, lines->counts), *gains = g_array_copy(totals);

	for (uint32_t i = 0; lines->visits && i < gains->len; i++)
		g_array_index(gains, LineVisits, i).count -=
		    g_array_index(lines->visits, LineVisits, i).count;
	g_clear_pointer(&lines->visits, g_array_unref);
	lines->visits = totals;
	return gains;
}

static void take_reading(Probe *probe, Readings *readings)
{
	ProbeReading reading = probe->reading;

	reading.asked &= TASKS_WITH_FIGURES;
	reading.done = probe->times_placed > 0 ? probe->planned & TASKS_WITH_FIGURES : 0;
	reading.reason = reading.done == reading.asked ? NULL : reading.reason;
	reading.active = reading.done && !probe->is_retired;
	if (reading.done & TASK_LINES) {
		reading.visits = take_visits(probe, &probe->lines);
		reading.gap_visits = take_visits(probe, &probe->gap_lines);
	}
	g_array_append_val(readings->probes, reading);
	probe->reading = (ProbeReading){ reading.module,
		                             reading.address,
		                             reading.name,
		                             reading.is_piece,
		                             probe->reading.asked,
		                             .is_indirect = reading.is_indirect,
		                             .reason = probe->reading.reason };
}

void results_take_changed(const GPtrArray *plans, Readings *readings)
{
	for (uint32_t i = 0; i < plans->len; i++) {
		const Plan *plan = plans->pdata[i];

		if (plan->uncounted)
			g_ptr_array_add(readings->uncounted, (void *)(uintptr_t)plan->uncounted);
		for (uint32_t k = 0; k < plan->probes->len; k++) {
			Probe *probe = plan->probes->pdata[k];
			if (probe->has_changed)
				note_allocator(probe, readings);
			if (probe->has_changed && probe->reading.asked & TASKS_WITH_FIGURES)
				take_reading(probe, readings);
			probe->has_changed = false;
		}
	}
}
