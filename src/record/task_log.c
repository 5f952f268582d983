#include "record/task_log.h"

#include "record/wait_table.h"
#include "sample/capture/task_samples.h"

/* One entry among the threads stands for all tasks of a process. */
static uint32_t thread_id(Profile *profile, uint32_t process, const char *noun)
{
	uint32_t id = profile_id_for(profile, TABLE_THREADS, (Key){ { process, (uintptr_t)noun } });

	if (id == profile->threads->len) {
		g_autofree char *name = g_strconcat(noun, "s", NULL);
		profile_add_thread(profile, process, 0, name);
	}
	return id;
}

static uint32_t location_id(StackTable *table, const TaskPlace *place, uint64_t address)
{
	return stack_table_location_id(table, (CodeAddress){ place->module, address });
}

static uint32_t stack_id(StackTable *table, const TaskPlace *place)
{
	uint32_t stack = place->is_whole
	                     ? STACK_EMPTY
	                     : profile_intern_stack(table->profile, STACK_EMPTY, LOCATION_INCOMPLETE);

	for (uint32_t i = place->depth; i-- > 0;)
		stack = profile_intern_stack(table->profile, stack,
		                             location_id(table, place, place->frames[i]));
	return stack;
}

void task_log_add(StackTable *table, const Capture *capture, uint32_t process, int64_t origin_ns)
{
	Profile *profile = table->profile;

	for (guint i = 0; i < capture->tasks->len; i++) {
		const TaskSample *sample = &g_array_index(capture->tasks, TaskSample, i);
		const TaskPlace *place = sample->place;
		uint32_t stack = stack_id(table, place);
		uint32_t wait = wait_table_task_id(table, process, &capture->chain_maps, place);
		int64_t from_ns = MAX(sample->from_ns - origin_ns, 0);

		if (sample->to_ns) {
			ProfileTaskWait row = {
				from_ns,       MAX(sample->to_ns - origin_ns - from_ns, 0), sample->waited_ns,
				sample->count, thread_id(profile, process, place->noun),    stack,
				wait
			};
			g_array_append_val(profile->task_waits, row);
		} else {
			ListedTask task = { place->noun,
				                place->state,
				                sample->id,
				                sample->waited_ns,
				                process,
				                sample->tid,
				                place->depth > 0 ? stack : STACK_EMPTY,
				                wait,
				                place->creator ? location_id(table, place, place->creator) : 0,
				                place->is_system };
			g_array_append_val(profile->listed_tasks, task);
		}
	}
}
