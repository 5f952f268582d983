#include "report/task_groups.h"

#include <inttypes.h>
#include <string.h>

enum { ID_RANGES_MOST = 8 };

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* A task without a stack is running, and has a group to itself, which names its thread. */
static int compare_places(const ListedTask *a, const ListedTask *b)
{
	return ORDER(a->process, b->process) ?: ORDER(a->stack, b->stack) ?: ORDER(a->creator, b->creator) ?: strcmp(a->state, b->state) ?: a->stack == STACK_EMPTY ? ORDER(a->id, b->id) : 0;
}

static int compare_tasks(const void *left, const void *right)
{
	const ListedTask *a = left, *b = right;

	return compare_places(a, b) ?: ORDER(a->id, b->id);
}

static int compare_groups(const void *left, const void *right)
{
	const TaskGroup *a = left, *b = right;

	return ORDER(a->tasks->process, b->tasks->process) ?: ORDER(a->tasks->is_system, b->tasks->is_system) ?: ORDER(b->count, a->count) ?: ORDER(a->tasks->id, b->tasks->id);
}

GArray *task_groups_find(GArray *tasks)
{
	GArray *groups = g_array_new(FALSE, FALSE, sizeof(TaskGroup));

	g_array_sort(tasks, compare_tasks);
	for (guint i = 0; i < tasks->len; i++) {
		const ListedTask *task = &g_array_index(tasks, ListedTask, i);

		if (i == 0 || compare_places(task - 1, task) != 0)
			g_array_append_vals(groups, &(TaskGroup){ task, 0 }, 1);
		g_array_index(groups, TaskGroup, groups->len - 1).count++;
	}
	g_array_sort(groups, compare_groups);
	return groups;
}

static void append_ids(GString *line, const TaskGroup *group)
{
	uint32_t at = 0;

	for (int ranges = 0; at < group->count && ranges < ID_RANGES_MOST; ranges++) {
		uint32_t first = at++;

		while (at < group->count && group->tasks[at].id == group->tasks[at - 1].id + 1)
			at++;
		g_string_append_printf(line, "%s%" PRIu64, first ? ", " : "", group->tasks[first].id);
		if (at - first > 1)
			g_string_append_printf(line, "-%" PRIu64, group->tasks[at - 1].id);
	}
	if (at < group->count)
		g_string_append(line, ", ...");
}

static void append_waiting(GString *line, const Profile *profile, const TaskGroup *group)
{
	const ProfileWait *wait = profile_wait(profile, group->tasks->wait);
	int64_t longest_ns = 0;
	bool shares_object = *wait->object;

	for (uint32_t i = 0; i < group->count; i++) {
		longest_ns = MAX(longest_ns, group->tasks[i].waited_ns);
		shares_object &= group->tasks[i].wait == group->tasks->wait;
	}
	g_autofree char *longest = metric_format(METRIC_WAIT, (double)longest_ns);

	if (shares_object)
		g_string_append_printf(line, " on %s", profile_wait_name(wait));
	if (longest_ns > 0)
		g_string_append_printf(line, ", %sfor at least %s", group->count > 1 ? "the longest " : "",
		                       longest);
}

GString *task_group_heading(const Profile *profile, const TaskGroup *group)
{
	const ListedTask *first = group->tasks;
	GString *line = g_string_new(NULL);

	if (group->count == 1) {
		g_string_printf(line, "%c%s %" PRIu64, g_ascii_toupper(*first->noun), first->noun + 1,
		                first->id);
	} else {
		g_string_printf(line, "%u %ss (", group->count, first->noun);
		append_ids(line, group);
		g_string_append_c(line, ')');
	}
	if (profile->processes->len > 1)
		g_string_append_printf(line, " of process %d",
		                       profile_process(profile, first->process)->pid);
	g_string_append_printf(line, ": %s", first->state);
	if (first->tid && group->count == 1)
		g_string_append_printf(line, " on thread %d", first->tid);
	append_waiting(line, profile, group);
	return line;
}
