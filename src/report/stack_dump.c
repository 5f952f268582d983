#include "report/stack_dump.h"

#include "analysis/filter.h"
#include "analysis/shown_stacks.h"
#include "report/task_groups.h"
#include "text/text.h"

/* Frees `line`. */
static void write_line(FILE *out, GString *line)
{
	g_autofree char *printable = text_printable(line->str);

	fprintf(out, "%s\n", printable);
	g_string_free(line, TRUE);
}

static void write_heading(FILE *out, const Profile *profile, const ProfileSample *sample)
{
	const ProfileThread *thread = profile_thread(profile, sample->thread);
	const ProfileWait *wait = profile_wait(profile, sample->wait);
	GString *line = g_string_new(NULL);

	g_string_printf(line, "Thread %d (%s)", thread->tid, thread->name);
	if (profile->processes->len > 1)
		g_string_append_printf(line, " of process %d",
		                       profile_process(profile, thread->process)->pid);
	g_string_append_printf(line, ": %s", state_name(sample->state));
	if (*wait->call)
		g_string_append_printf(line, " in %s", wait->call);
	if (*wait->object)
		g_string_append_printf(line, " on %s", profile_wait_name(wait));
	for (uint32_t id = sample->holds; id != NO_HOLD; id = profile_hold(profile, id)->rest)
		if (profile_wait(profile, profile_hold(profile, id)->wait)->role == ROLE_GIL)
			g_string_append(line, ", holding the GIL");
	write_line(out, line);
}

static void append_frame(GString *line, const Profile *profile, const ProfileFrame *frame)
{
	g_string_append(line, profile_function(profile, frame->function)->name);
	if (frame->line > 0)
		g_string_append_printf(line, "  %s:%u", profile_file(profile, frame->file)->path,
		                       frame->line);
}

static void write_location(FILE *out, const Profile *profile, uint32_t id, unsigned *depth)
{
	const ProfileLocation *location = profile_location(profile, id);

	for (uint32_t i = 0; i < location->frame_count; i++) {
		const ProfileFrame *frame = profile_frame(profile, location->first_frame + i);
		uint32_t module = profile_frame_module(profile, id, frame);
		GString *line = g_string_new(NULL);

		g_string_printf(line, "  #%-3u ", (*depth)++);
		append_frame(line, profile, frame);
		if (module != NO_MODULE)
			g_string_append_printf(line, "  (%s%s)", profile_module(profile, module)->name,
			                       i + 1 < location->frame_count ? ", inlined" : "");
		write_line(out, line);
	}
}

static int compare_threads(const void *left, const void *right, void *context)
{
	const Profile *profile = context;
	const ProfileThread *a = profile_thread(profile, (*(const ProfileSample *const *)left)->thread);
	const ProfileThread *b =
	    profile_thread(profile, (*(const ProfileSample *const *)right)->thread);

	return a->process != b->process ? profile_process(profile, a->process)->pid -
	                                      profile_process(profile, b->process)->pid
	                                : a->tid - b->tid;
}

static void write_stack(FILE *out, const Profile *profile, const ShownStacks *shown, uint32_t stack)
{
	unsigned depth = 0;

	for (; stack != STACK_EMPTY; stack = shown_stack(shown, profile, stack)->parent)
		write_location(out, profile, shown_stack(shown, profile, stack)->location, &depth);
}

static void write_creator(FILE *out, const Profile *profile, const ProfileLocation *location)
{
	const ProfileFrame *frame = profile_frame(profile, location->first_frame);
	GString *line = g_string_new("  created by ");

	append_frame(line, profile, frame);
	write_line(out, line);
}

static void write_tasks(FILE *out, const Profile *profile, const ShownStacks *shown)
{
	g_autoptr(GArray) tasks = g_array_copy(profile->listed_tasks);
	g_autoptr(GArray) groups = task_groups_find(tasks);

	for (guint i = 0; i < groups->len; i++) {
		const TaskGroup *group = &g_array_index(groups, TaskGroup, i);
		const ProfileLocation *creator = profile_location(profile, group->tasks->creator);

		fputc('\n', out);
		write_line(out, task_group_heading(profile, group));
		write_stack(out, profile, shown, group->tasks->stack);
		if (group->tasks->creator && creator->frame_count > 0)
			write_creator(out, profile, creator);
	}
}

void stack_dump_write(FILE *out, const Profile *profile, bool native)
{
	g_autoptr(Ownership) ownership = ownership_new(profile);
	g_autoptr(ShownStacks) shown =
	    shown_stacks_new(profile, ownership, &(Filter){ .native = native });
	g_autoptr(GPtrArray) latest = g_ptr_array_new();
	g_autofree bool *listed = g_new0(bool, profile->threads->len);

	for (guint i = profile->samples->len; i-- > 0;) {
		ProfileSample *sample = profile_sample(profile, i);
		if (sample->count > 0 && !listed[sample->thread]) {
			listed[sample->thread] = true;
			g_ptr_array_add(latest, sample);
		}
	}
	g_ptr_array_sort_with_data(latest, compare_threads, (void *)(uintptr_t)profile);

	for (guint i = 0; i < latest->len; i++) {
		const ProfileSample *sample = g_ptr_array_index(latest, i);
		if (i > 0)
			fputc('\n', out);
		write_heading(out, profile, sample);
		write_stack(out, profile, shown, sample->stack);
	}
	write_tasks(out, profile, shown);
}
