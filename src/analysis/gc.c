#include "analysis/gc.h"

#include <string.h>

#include "text/text.h"

/* By stack, whether it has the frame [gc]. NULL if none has. */
static bool *mark_stacks(const Profile *profile)
{
	g_autofree bool *modules = g_new(bool, profile->modules->len);
	bool has_any = false;

	for (uint32_t id = 0; id < profile->modules->len; id++)
		has_any |= modules[id] = strcmp(profile_module(profile, id)->path, GC_FRAME_NAME) == 0;
	if (!has_any)
		return NULL;
	bool *marks = g_new0(bool, profile->stacks->len);

	for (uint32_t id = 1; id < profile->stacks->len; id++) {
		const ProfileStack *stack = profile_stack(profile, id);

		marks[id] =
		    marks[stack->parent] || modules[profile_location(profile, stack->location)->module];
	}
	return marks;
}

static void sum_samples(const Selection *selection, GcFigures *figures)
{
	g_autofree bool *collects = mark_stacks(selection->profile);

	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		const ProfileSample *sample = totals_at(selection->totals, i);
		if (!selection_admits(selection, sample->thread, sample->stack))
			continue;
		cost_add(&figures->whole, sample_cost(sample, METRIC_CPU));
		if (collects && collects[sample->stack])
			cost_add(&figures->cost, sample_cost(sample, METRIC_CPU));
	}
}

bool *gc_mark_processes(const Selection *selection)
{
	const Profile *profile = selection->profile;
	bool *marks = g_new0(bool, profile->processes->len);

	for (uint32_t id = 0; id < profile->threads->len; id++)
		marks[profile_thread(profile, id)->process] |= selection->thread_marks[id];
	return marks;
}

GcPauses gc_pauses_of_row(const ProfileCollections *row)
{
	return (GcPauses){
		(double)row->count,
		(double)row->paused_ns,
		(double)row->longest_least_ns,
		(double)row->longest_most_ns,
		.has_timed = row->is_timed,
		.has_sampled = !row->is_timed,
		.is_partial = row->is_partial,
	};
}

void gc_pauses_add(GcPauses *sum, GcPauses added)
{
	sum->count += added.count;
	sum->paused_ns += added.paused_ns;
	sum->longest_least_ns = MAX(sum->longest_least_ns, added.longest_least_ns);
	sum->longest_most_ns = MAX(sum->longest_most_ns, added.longest_most_ns);
	sum->has_timed |= added.has_timed;
	sum->has_sampled |= added.has_sampled;
	sum->is_count_unsure |= added.is_count_unsure;
	sum->is_partial |= added.is_partial;
}

static bool straddles(const ProfileCollections *row, int64_t time_ns)
{
	return time_ns > 0 && row->time_ns - row->window_ns < time_ns && time_ns <= row->time_ns;
}

GcPauses gc_pauses_of(const Selection *selection)
{
	const Profile *profile = selection->profile;
	const Filter *filter = &selection->filter;
	g_autofree bool *passes = gc_mark_processes(selection);
	GcPauses sum = { 0 };

	for (uint32_t i = 0; i < profile->collections->len; i++) {
		const ProfileCollections *row = profile_collections(profile, i);
		if (!passes[row->process])
			continue;
		sum.is_count_unsure |= straddles(row, filter->from_ns) || straddles(row, filter->to_ns);
		if (row->time_ns >= filter->from_ns && (!filter->to_ns || row->time_ns < filter->to_ns))
			gc_pauses_add(&sum, gc_pauses_of_row(row));
	}
	return sum;
}

GcFigures gc_figures_of(const Selection *selection)
{
	GcFigures figures = { 0 };

	if (selection->profile->counters.has_gc) {
		sum_samples(selection, &figures);
		figures.pauses = gc_pauses_of(selection);
	}
	return figures;
}

void gc_figures_add(GcFigures *sum, const GcFigures *added)
{
	cost_add(&sum->cost, added->cost);
	cost_add(&sum->whole, added->whole);
	gc_pauses_add(&sum->pauses, added->pauses);
}

const char *gc_qualify_count(const GcPauses *pauses)
{
	if (pauses->is_partial)
		return pauses->is_count_unsure ? "at least about " : "at least ";
	return pauses->is_count_unsure ? "about " : "";
}

char *gc_describe_longest(const GcPauses *pauses)
{
	g_autofree char *least = text_time(pauses->longest_least_ns);
	g_autofree char *most = text_time(pauses->longest_most_ns);

	if (strcmp(least, most) == 0)
		return g_steal_pointer(&most);
	return pauses->longest_least_ns > 0 ? g_strconcat(least, " to ", most, NULL)
	                                    : g_strconcat("at most ", most, NULL);
}

char *gc_describe_pauses(const GcPauses *pauses)
{
	g_autofree char *longest = gc_describe_longest(pauses);
	bool is_one = pauses->count == 1;
	GString *text = g_string_new(gc_qualify_count(pauses));

	g_string_append_printf(text, "%.0f %s %s", pauses->count, is_one ? "pause," : "pauses, longest",
	                       longest);
	if (!is_one && pauses->paused_ns > 0) {
		g_string_append(text, pauses->has_sampled || pauses->is_count_unsure ? ", about " : ", ");
		text_append_time(text, pauses->paused_ns);
		g_string_append(text, " in all");
	}
	return g_string_free(text, FALSE);
}

static char *describe_figures(const GcFigures *figures)
{
	g_autofree char *pauses =
	    figures->pauses.count > 0 ? gc_describe_pauses(&figures->pauses) : NULL;

	return g_strdup_printf("%.1f%% of CPU%s%s", cost_percent(figures->cost, figures->whole),
	                       pauses ? "; " : "", pauses ? pauses : "");
}

static const char *describe_method(const GcPauses *pauses)
{
	if (pauses->count == 0)
		return "The share is sampled";
	if (pauses->is_partial)
		return "The share and the pauses' lengths are sampled; the runtime counted only some of "
		       "the pauses";
	if (!pauses->has_sampled)
		return "The share is sampled; the runtime counted and timed the pauses";
	return pauses->has_timed ? "The share and some pauses' lengths are sampled; the runtimes "
	                           "counted all pauses and timed the others"
	                         : "The share and the pauses' lengths are sampled; the runtime counted "
	                           "the pauses";
}

void gc_find(const Selection *selection, GPtrArray *texts)
{
	const Filter *filter = &selection->filter;
	GcFigures figures = gc_figures_of(selection);
	if (!gc_figures_exist(&figures))
		return;
	g_autofree char *description = describe_figures(&figures);
	bool is_wider = figures.pauses.count > 0 &&
	                (filter->threads || filter->modules || filter->focus || filter->ignore);

	text_add_note(texts, "Garbage collection: %s. %s%s.", description,
	              describe_method(&figures.pauses),
	              is_wider ? ", which are those of whole processes" : "");
}
