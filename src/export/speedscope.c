/* speedscope's JSON format: each thread's samples in order, with their weights. */
#include <jansson.h>

#include "analysis/exported_stacks.h"
#include "export/writers.h"
#include "profile/contents.h"
#include "text/text.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

/* Consecutive samples of a thread that have the same stack. */
typedef struct {
	uint32_t stack;
	double amount;
} Streak;

typedef struct {
	FILE *out;
	ExportedStacks *stacks;
	GArray *functions; /* uint32_t: the function of each frame of the file */
	uint32_t *frames;  /* by function: 1 more than the index of its frame, or 0 */
} Speedscope;

static void write_string(FILE *out, const char *text)
{
	g_autofree char *printable = text_printable(text);
	json_t *string = json_string(printable);

	json_dumpf(string, out, JSON_ENCODE_ANY);
	json_decref(string);
}

static void add_streak(GArray *streaks, Streak streak)
{
	Streak *last = streaks->len > 0 ? &g_array_index(streaks, Streak, streaks->len - 1) : NULL;

	if (last && last->stack == streak.stack)
		last->amount += streak.amount;
	else if (streak.amount > 0)
		g_array_append_val(streaks, streak);
}

static void add_sample(GPtrArray *threads, const Selection *selection, const ProfileSample *sample)
{
	if (selection_admits(selection, sample->thread, sample->stack))
		add_streak(threads->pdata[sample->thread],
		           (Streak){ shown_stack_id(selection->shown, sample->stack),
		                     sample_cost(sample, selection->filter.metric).amount });
}

static void add_samples(GPtrArray *threads, const Selection *selection)
{
	const Profile *profile = selection->profile;
	ProfileSample sample;

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		sample = *profile_sample(profile, i);
		if (sample_clip(&selection->filter, &sample))
			add_sample(threads, selection, &sample);
	}
	for (uint32_t i = 0; i < profile->task_waits->len; i++)
		if (task_wait_clip(&selection->filter, profile_task_wait(profile, i), &sample))
			add_sample(threads, selection, &sample);
}

static void add_weights(GPtrArray *threads, const Selection *selection)
{
	g_autoptr(GArray) weights = amounts_list(selection->profile, &selection->filter);

	for (uint32_t i = 0; i < weights->len; i++) {
		const StackAmount *weight = amounts_at(weights, i);

		if (selection_admits(selection, weight->thread, weight->stack))
			add_streak(
			    threads->pdata[weight->thread],
			    (Streak){ shown_stack_id(selection->shown, weight->stack), weight->cost.amount });
	}
}

/* By thread, a GArray of the streaks that have weight. */
static GPtrArray *collect_streaks(const Selection *selection)
{
	GPtrArray *threads = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	for (uint32_t id = 0; id < selection->profile->threads->len; id++)
		g_ptr_array_add(threads, g_array_new(FALSE, FALSE, sizeof(Streak)));
	if (metrics[selection->filter.metric].source->table == FROM_SAMPLES)
		add_samples(threads, selection);
	else
		add_weights(threads, selection);
	return threads;
}

/* printf would take most of the time of an export. */
static void write_number(FILE *out, uint32_t number)
{
	char digits[10];
	size_t count = 0;

	do
		digits[count++] = (char)('0' + number % 10);
	while (number /= 10);
	while (count > 0)
		putc_unlocked(digits[--count], out);
}

static void write_stack(Speedscope *file, uint32_t stack)
{
	const uint32_t *locations;
	uint32_t depth = exported_stacks_stack(file->stacks, stack, &locations);

	putc_unlocked('[', file->out);
	while (depth-- > 0) {
		const ExportedLocation *location = exported_stacks_location(file->stacks, locations[depth]);

		for (uint32_t i = location->frame_count; i-- > 0;) {
			uint32_t function = exported_stacks_frames(file->stacks, location)[i].function;

			if (!file->frames[function])
				file->frames[function] = g_array_append_val(file->functions, function)->len;
			write_number(file->out, file->frames[function] - 1);
			putc_unlocked(depth || i ? ',' : ']', file->out);
		}
	}
}

static void write_profile(Speedscope *file, const char *name, const Streak *streaks, uint32_t count)
{
	FILE *out = file->out;
	double total = 0;

	fprintf(out, "{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":",
	        metric_unit(file->stacks->selection->filter.metric)->speedscope_name);
	write_string(out, name);
	fputs(",\"samples\":[", out);
	for (uint32_t i = 0; i < count && !ferror(out); i++) {
		fputs(i ? ",\n" : "\n", out);
		write_stack(file, streaks[i].stack);
	}
	fputs("],\n\"weights\":[", out);
	for (uint32_t i = 0; i < count; i++) {
		fprintf(out, "%s%.0f", i ? "," : "", streaks[i].amount);
		total += streaks[i].amount;
	}
	fprintf(out, "],\n\"startValue\":0,\"endValue\":%.0f}", total);
}

static char *thread_title(const Profile *profile, uint32_t id)
{
	const ProfileThread *thread = profile_thread(profile, id);
	const ProfileProcess *process = profile_process(profile, thread->process);

	if (!profile_has(profile, HAS_IDS))
		return g_strdup_printf("%s in %s, merged and not in time order", thread->name,
		                       process->name);
	if (profile->processes->len == 1)
		return g_strdup_printf("%s (%d)", thread->name, thread->tid);
	return g_strdup_printf("%s (%d) in %s (%d)", thread->name, thread->tid, process->name,
	                       process->pid);
}

static void write_profiles(Speedscope *file)
{
	const Selection *selection = file->stacks->selection;
	g_autoptr(GPtrArray) threads = collect_streaks(selection);
	uint32_t written = 0, busiest = 0;
	double most = 0;

	fputs("\"profiles\":[\n", file->out);
	for (uint32_t id = 0; id < threads->len; id++) {
		const GArray *streaks = threads->pdata[id];
		if (streaks->len == 0)
			continue;
		g_autofree char *title = thread_title(selection->profile, id);

		if (selection->threads[id].cost.amount > most) {
			most = selection->threads[id].cost.amount;
			busiest = written;
		}
		fputs(written++ ? ",\n" : "", file->out);
		write_profile(file, title, &g_array_index(streaks, Streak, 0), streaks->len);
	}
	if (written == 0) /* speedscope needs one to open */
		write_profile(file, "No samples", NULL, 0);
	fprintf(file->out, "],\n\"activeProfileIndex\":%u,\n", busiest);
}

static void write_frames(const Speedscope *file)
{
	FILE *out = file->out;

	fputs("\"shared\":{\"frames\":[", out);
	for (uint32_t i = 0; i < file->functions->len; i++) {
		const ProfileFunction *function =
		    &file->stacks->functions[g_array_index(file->functions, uint32_t, i)];

		fprintf(out, "%s\n{\"name\":", i ? "," : "");
		write_string(out, function->name);
		if (function->file != NO_FILE) {
			fputs(",\"file\":", out);
			write_string(out, file->stacks->file_paths[function->file]);
		}
		if (function->line > 0)
			fprintf(out, ",\"line\":%u", function->line);
		fputc('}', out);
	}
	fputs("]}", out);
}

void speedscope_write(FILE *out, const Selection *selection)
{
	g_autoptr(ExportedStacks) stacks = exported_stacks_new(selection);
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree uint32_t *frames = g_new0(uint32_t, stacks->function_count);
	Speedscope file = { out, stacks, functions, frames };
	g_autofree char *filters = filter_describe(&selection->filter);
	Metric metric = selection->filter.metric;
	bool estimated = metrics[metric].source->can_be_exact && !selection->exact;
	g_autofree char *title =
	    g_strdup_printf("%s%s of %s%s%s", metrics[metric].title, estimated ? " (estimated)" : "",
	                    selection->profile->command, *filters ? ", with " : "", filters);

	fputs("{\"$schema\":\"" SCHEMA "\",\"exporter\":\"cgattach\",\"name\":", out);
	write_string(out, title);
	fputs(",\n", out);
	write_profiles(&file);
	write_frames(&file);
	fputs("}\n", out);
}
