#include "probe/plan/plan.h"

static void line_counts_clear(LineCounts *lines)
{
	g_free(lines->counts);
	g_clear_pointer(&lines->visits, g_array_unref);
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

static Extent extent_of(const ElfFile *file)
{
	Extent extent = { UINT64_MAX, 0 };

	for (const Elf64_Phdr *segment = file->segments; segment < file->segments + file->segment_count;
	     segment++)
		if (segment->p_type == PT_LOAD)
			extent = (Extent){ MIN(extent.start, segment->p_vaddr),
				               MAX(extent.end, segment->p_vaddr + segment->p_filesz) };
	return extent;
}

Plan *plan_new(Module *module)
{
	Plan plan = { module,
		          module->elf ? extent_of(module->elf) : (Extent){ 0 },
		          g_ptr_array_new_with_free_func(probe_free),
		          g_ptr_array_new_with_free_func((GDestroyNotify)patch_unit_free),
		          g_ptr_array_new(),
		          .strings = g_string_chunk_new(1 << 12) };

	return g_memdup2(&plan, sizeof plan);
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

bool plan_has_unit_in(const Plan *plan, uint64_t start, uint64_t end)
{
	uint32_t index = plan_find_unit(plan, end - 1);

	return index < plan->units->len &&
	       ((const PatchUnit *)plan->units->pdata[index])->range.start >= start;
}

Probe *plan_add_probe(Plan *plan, const ListedFunction *symbol, uint32_t tasks)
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

void probe_drop_tasks(Probe *probe, uint32_t lost_tasks, const char *reason)
{
	if (!(probe->planned & lost_tasks))
		return;
	probe->planned &= ~lost_tasks;
	probe->has_changed = true;
	if (!probe->reading.reason || !probe->planned)
		probe->reading.reason = reason;
}
