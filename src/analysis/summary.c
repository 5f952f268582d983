#include "analysis/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/figures.h"
#include "profile/contents.h"
#include "profile/heap_figures.h"
#include "text/text.h"

/* Below these shares, in percent, a fault would not change what a reader concludes. */
#define NOTABLE_PCT 1.0
#define NOTABLE_THROTTLED_PCT 10.0
#define NOTABLE_INCOMPLETE_PCT 5.0
#define NOTABLE_SLOWDOWN_PCT 5.0
#define NOTABLE_UNSEEN_PCT 40.0

/* Below these times, a share says too little to act on. */
#define NOTABLE_TAKEN_NS 10e6
#define NOTABLE_SYSTEM_NS 100e6

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static double percent(double part, double whole)
{
	return whole > 0 ? MIN(100 * part / whole, 100) : 0;
}

static void count_threads(Summary *summary, const Selection *selection)
{
	const Profile *profile = selection->profile;
	g_autofree bool *seen = g_new0(bool, profile->processes->len);

	for (uint32_t id = 0; id < profile->threads->len; id++) {
		if (!thread_cost_exists(&selection->threads[id]))
			continue;
		summary->threads += !selection->threads[id].is_tasks;
		summary->processes += !seen[profile_thread(profile, id)->process];
		seen[profile_thread(profile, id)->process] = true;
	}
}

static bool has_gaps(const Selection *selection)
{
	return heap_figures_are_partial(selection->profile, selection->filter.metric);
}

/* Until a recording is finished, its stacks and its counted total are read at different moments. */
static double shown_total(const Selection *selection)
{
	return filter_has_counted_total(&selection->filter)
	           ? amounts_exact_total(selection->profile, selection->filter.metric)
	           : selection->total.amount;
}

static char *describe_cost(const Summary *summary, const Selection *selection)
{
	GString *text = g_string_new(metrics[selection->filter.metric].title);
	bool by_name = !profile_has(selection->profile, HAS_IDS);
	g_autofree char *amount = metric_format(selection->filter.metric, shown_total(selection));

	g_string_append_printf(text, " %s", amount);
	if (selection->exact || has_gaps(selection))
		g_string_append(text, selection->exact ? ", exact" : ", incomplete");
	else
		g_string_append_printf(text, "%s %" PRId64 " sample%s",
		                       !summary->estimates ? " in"
		                       : filter_has_counted_total(&selection->filter)
		                           ? ", exact; rows estimated from"
		                           : ", estimated from",
		                       selection->total.samples, plural(selection->total.samples));
	g_string_append_printf(text, ", %u %s%s", summary->threads, by_name ? "thread name" : "thread",
	                       plural(summary->threads));
	if (summary->processes > 1)
		g_string_append_printf(text, " of %u %s", summary->processes,
		                       by_name ? "programs" : "processes");
	return g_string_free(text, FALSE);
}

static char *describe_accuracy(const Selection *selection)
{
	Metric metric = selection->filter.metric;
	const char *item = metrics[metric].source->item;

	if (!item)
		return NULL;
	if (has_gaps(selection))
		return g_strconcat("Some allocations or frees were not seen, and are in no figure.",
		                   heap_figures_are_exact(selection->profile)
		                       ? ""
		                       : " The rows are estimated from sampled allocations.",
		                   NULL);
	if (selection->exact)
		return g_strdup_printf("Every %s was recorded.", item);
	if (!filter_has_counted_total(&selection->filter))
		return g_strdup_printf("The total and the rows are estimated from sampled %ss.", item);
	return g_strdup("The total is exact; the rows are estimated from sampled allocations.");
}

static int rate_decimals(double hz)
{
	if (hz > 0 && hz < 0.1)
		return 1 - (int)floor(log10(hz));
	return hz >= 100 || hz == (int)hz ? 0 : hz >= 10 ? 1 : 2;
}

static GString *describe_duration(const ProfileCounters *counters)
{
	GString *text = g_string_new("Duration ");

	if (counters->merged)
		g_string_printf(text, "%" PRId64 " recording%s merged: ", counters->merged,
		                plural(counters->merged));
	text_append_time(text, (double)counters->duration_ns);
	return text;
}

static char *describe_recording(const Summary *summary, const ProfileCounters *counters)
{
	GString *text = describe_duration(counters);

	g_string_append_printf(text,
	                       ", rate %.*f Hz reached of %.*f Hz asked, %" PRId64 " missed interval%s",
	                       rate_decimals(summary->rate_achieved_hz), summary->rate_achieved_hz,
	                       rate_decimals(summary->rate_requested_hz), summary->rate_requested_hz,
	                       counters->missed_ticks, plural(counters->missed_ticks));
	return g_string_free(text, FALSE);
}

static double system_pct(const ProfileCounters *counters)
{
	return percent((double)counters->system_ns, (double)(counters->user_ns + counters->system_ns));
}

static char *describe_cpu_split(const ProfileCounters *counters)
{
	if (!counters_have_cpu_split(counters))
		return NULL;
	g_autofree char *user = text_time((double)counters->user_ns);
	g_autofree char *system = text_time((double)counters->system_ns);

	return g_strdup_printf("Whole recording: user %s, system %s (%.0f%% system)", user, system,
	                       system_pct(counters));
}

static char *describe_headline(const Summary *summary, const ProfileCounters *counters)
{
	if (!counters_have_cpu_split(counters))
		return describe_recording(summary, counters);
	GString *text = describe_duration(counters);
	g_autofree char *user = text_time((double)counters->user_ns);
	g_autofree char *system = text_time((double)counters->system_ns);

	g_string_append_printf(text, ", user %s, system %s, %.*f Hz", user, system,
	                       rate_decimals(summary->rate_achieved_hz), summary->rate_achieved_hz);
	/* The number of recordings takes the room of the rate that was asked for. */
	if (!counters->merged)
		g_string_append_printf(text, " reached of %.*f Hz",
		                       rate_decimals(summary->rate_requested_hz),
		                       summary->rate_requested_hz);
	return g_string_free(text, FALSE);
}

static char *describe_quality(const Selection *selection)
{
	const ProfileCounters *counters = &selection->profile->counters;
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%" PRId64 " incomplete stack%s, threads stopped ",
	                selection->incomplete.samples, plural(selection->incomplete.samples));
	text_append_time(text, (double)counters->stopped_ns);
	if (counters->stops > 0) {
		g_string_append_printf(text, " in %" PRId64 " stop%s (longest ", counters->stops,
		                       plural(counters->stops));
		text_append_time(text, (double)counters->stopped_max_ns);
		g_string_append_c(text, ')');
	}
	return g_string_free(text, FALSE);
}

/* `available` is 0 if all that the filters leave out is time in rows without samples. */
static char *describe_filtered_out(const Selection *selection, int64_t available, bool has_waits)
{
	const Filter *filter = &selection->filter;
	bool may_be_hidden = selection_shows_language(selection) && (filter->focus || filter->modules);
	g_autofree char *filters = filter_describe_samples(filter);
	g_autofree char *without = g_strdup_printf("; without them there are %" PRId64, available);

	return g_strdup_printf(
	    "No samples pass the filters (%s)%s. Try wider ones%s%s.%s", filters,
	    available ? without : "",
	    has_waits && filter->metric == METRIC_CPU ? ", or --metric wall" : "",
	    filter->threads || filter->modules || filter->focus
	        ? "; a pattern must match a whole name, as '*part*' does"
	        : "",
	    may_be_hidden ? " An interpreter's own functions match only under --native." : "");
}

static char *describe_no_amounts(const Selection *selection, bool live)
{
	const Profile *profile = selection->profile;
	Metric metric = selection->filter.metric;
	g_autoptr(GError) error = NULL;
	int64_t available = 0;

	if (selection->total.samples > 0)
		return NULL;
	if (!totals_check_filter(profile, &selection->filter, &error))
		return g_strconcat(error->message, ".", NULL);
	g_autoptr(GArray) amounts = amounts_sum(profile, &(Filter){ .metric = metric });

	for (uint32_t i = 0; i < amounts->len; i++)
		available += amounts_at(amounts, i)->cost.samples;
	if (available > 0)
		return describe_filtered_out(selection, available, false);
	if (amounts_exact_total(profile, metric) > 0)
		return g_strdup("These allocations were too few for any stack to be sampled. "
		                "--alloc-interval 0 records every one.");
	g_autofree char *title = g_ascii_strdown(metrics[metric].title, -1);

	if (has_gaps(selection))
		return g_strdup_printf("No %s were counted%s.", title, live ? " yet" : "");
	return g_strdup_printf("There are no %s%s.", title, live ? " yet" : "");
}

static char *describe_emptiness(const Selection *selection, bool live)
{
	const Cost *recorded = selection->totals->recorded;
	Metric metric = selection->filter.metric;
	Cost waiting = recorded[STATE_RUNNABLE], available = { 0 };

	if (metrics[metric].source->table != FROM_SAMPLES)
		return describe_no_amounts(selection, live);
	if (!cost_is_zero(selection->total))
		return NULL;
	cost_add(&waiting, recorded[STATE_BLOCKED]);
	if (cost_is_zero(recorded[STATE_RUNNING]) && cost_is_zero(waiting))
		return g_strdup(live ? "No samples yet."
		                     : "No samples were recorded. Try a longer run or a higher --rate.");
	if (metrics[metric].time.running)
		cost_add(&available, recorded[STATE_RUNNING]);
	if (metrics[metric].time.waiting)
		cost_add(&available, waiting);
	if (!cost_is_zero(available))
		return describe_filtered_out(selection, available.samples, !cost_is_zero(waiting));
	if (!metrics[metric].time.waiting)
		return g_strdup("No samples of CPU time: every thread was waiting whenever it was sampled. "
		                "Try --metric wait to see where.");
	return g_strdup("No samples of waiting: every thread was running whenever it was sampled. Try "
	                "--metric cpu.");
}

static bool has_kernel_frames(const Profile *profile)
{
	return strstr(profile->mode, "kernel");
}

/* The lower limits spare a target that barely runs, where a large share costs nothing. */
static void warn_of_slowdown(Summary *summary, const Profile *profile)
{
	double taken_ns = (double)profile->counters.taken_ns;

	if (summary->slowdown_pct > NOTABLE_SLOWDOWN_PCT && taken_ns >= NOTABLE_TAKEN_NS &&
	    100 * taken_ns >= NOTABLE_PCT * (double)profile->counters.duration_ns)
		text_add_note(summary->warnings,
		              "Sampling slowed the target by about %.0f%%. A lower --rate may help.",
		              summary->slowdown_pct);
}

static void warn_of_system_time(Summary *summary, const Profile *profile)
{
	const ProfileCounters *counters = &profile->counters;

	if (counters->system_ns > counters->user_ns &&
	    (double)counters->system_ns >= NOTABLE_SYSTEM_NS && !has_kernel_frames(profile))
		text_add_note(summary->warnings,
		              "%.0f%% of the CPU time is system time. Record with --kernel to see where.",
		              system_pct(counters));
}

static void warn_of_cpu_bias(Summary *summary, const Selection *selection)
{
	double unsampled_ns = (double)selection->profile->counters.unsampled_cpu_ns;

	/* The filters may keep all the misplaced samples and leave out the others. */
	double skid_pct =
	    MAX(summary->skid_pct, percent((double)selection->profile->counters.skid_samples,
	                                   (double)selection->total.samples));

	if (skid_pct >= NOTABLE_PCT)
		text_add_note(summary->warnings,
		              "System calls and page faults may be overstated by up to %.1f points.",
		              skid_pct);
	if (summary->unseen_pct >= NOTABLE_UNSEEN_PCT)
		text_add_note(
		    summary->warnings,
		    "cgattach could not sample during %.0f%% of the CPU time; neighbouring samples carry "
		    "that time.",
		    summary->unseen_pct);
	if (unsampled_ns >= 1e6 &&
	    percent(unsampled_ns, unsampled_ns + selection->totals->recorded_cpu_ns) >= NOTABLE_PCT) {
		g_autofree char *time = text_time(unsampled_ns);
		text_add_note(
		    summary->warnings,
		    "%s of CPU time is in no row: no sample caught its threads running. A higher --rate "
		    "may.",
		    time);
	}
}

static void warn_of_metric(Summary *summary, const Selection *selection)
{
	const ProfileCounters *counters = &selection->profile->counters;
	Metric metric = selection->filter.metric;

	if (metrics[metric].time.running) {
		warn_of_system_time(summary, selection->profile);
		warn_of_cpu_bias(summary, selection);
	}
	if (counters->lost_events > 0)
		text_add_note(summary->warnings,
		              "%" PRId64
		              " of the events' samples came too fast to be kept; their events are in the "
		              "total, some without a stack.",
		              counters->lost_events);
	if (counters->lost_stacks > 0)
		text_add_note(
		    summary->warnings,
		    "%" PRId64
		    " of the allocations' stacks came too fast to be kept; the others stand in for them.",
		    counters->lost_stacks);
	if (metrics[metric].merged_note && counters->merged > 1)
		text_add_note(summary->warnings, "%s", metrics[metric].merged_note);
}

static void warn_of_builds(Summary *summary, const Profile *profile)
{
	g_autoptr(GHashTable) build_ids = g_hash_table_new(NULL, NULL); /* by name */
	g_autoptr(GHashTable) mixed = g_hash_table_new(NULL, NULL);
	const char *first = NULL;

	for (uint32_t id = 1; id < profile->modules->len; id++) {
		const ProfileModule *module = profile_module(profile, id);
		void *name = (void *)(uintptr_t)module->name;
		const char *known = g_hash_table_lookup(build_ids, name);

		g_hash_table_insert(build_ids, name, (void *)(uintptr_t)module->build_id);
		if (known && known != module->build_id && g_hash_table_add(mixed, name) && !first)
			first = module->name;
	}
	if (!first)
		return;
	guint more = g_hash_table_size(mixed) - 1;
	g_autofree char *others =
	    more ? g_strdup_printf(" and of %u other module%s", more, plural(more)) : g_strdup("");
	text_add_note(summary->warnings, "Several builds of %s%s are merged.", first, others);
}

static void collect_warnings(Summary *summary, const Selection *selection, bool live)
{
	const Profile *profile = selection->profile;
	const ProfileCounters *counters = &profile->counters;
	double incomplete_pct = cost_percent(selection->incomplete, selection->total);
	double unowned_pct = cost_percent(selection->unowned, selection->total);

	if (!counters->finished && !live)
		text_add_note(
		    summary->warnings, "%s",
		    counters->merged
		        ? "Not every recording was finished: one was still going on, or was cut off."
		        : "The recording is unfinished: it is still going on, or it was cut off.");
	warn_of_slowdown(summary, profile);
	if (percent((double)counters->throttled_ticks,
	            (double)counters->ticks + (double)counters->missed_ticks) >= NOTABLE_THROTTLED_PCT)
		text_add_note(summary->warnings, "The rate was lowered to limit the load on the target.");
	if (incomplete_pct >= NOTABLE_INCOMPLETE_PCT)
		text_add_note(summary->warnings,
		              "%.1f%% is in incomplete stacks, so their outer callers' totals are too low.",
		              incomplete_pct);
	if (unowned_pct >= NOTABLE_PCT)
		text_add_note(summary->warnings,
		              "%.1f%% is in stacks with none of your code, which --mine leaves whole.",
		              unowned_pct);
	if (selection->filter.metric == METRIC_WAIT && !cost_is_zero(selection->task_waits))
		text_add_note(summary->warnings,
		              "%.0f%% of this is goroutines' waiting, which is in no thread's time.",
		              percent(selection->task_waits.amount, selection->total.amount));
	warn_of_metric(summary, selection);
	if (counters->short_transfers > 0)
		text_add_note(summary->warnings,
		              "Sampling may have caused %" PRId64
		              " short transfer%s: a read, write or copy that returned early.",
		              counters->short_transfers, plural(counters->short_transfers));
	if (counters->lost_spans > 0)
		text_add_note(summary->warnings,
		              "%" PRId64
		              " of the frames and slow calls came too fast to be kept, and are in no list.",
		              counters->lost_spans);
	if (counters->merged)
		warn_of_builds(summary, profile);
	for (uint32_t i = 0; i < profile->notes->len; i++)
		text_add_note(summary->warnings, "%s", (const char *)profile->notes->pdata[i]);
}

Summary *summary_new(const Selection *selection, bool live)
{
	const ProfileCounters *counters = &selection->profile->counters;
	double cpu_ns = selection->totals->recorded_cpu_ns + (double)counters->unsampled_cpu_ns;
	Summary *summary = g_new0(Summary, 1);

	if (counters->interval_ns > 0)
		summary->rate_requested_hz = 1e9 / (double)counters->interval_ns;
	if (counters->duration_ns > 0)
		summary->rate_achieved_hz = (double)counters->ticks * 1e9 / (double)counters->duration_ns;
	summary->slowdown_pct =
	    percent((double)counters->taken_ns, cpu_ns + (double)counters->taken_ns);
	summary->skid_pct = percent((double)counters->skid_samples,
	                            (double)selection->totals->recorded[STATE_RUNNING].samples);
	summary->unseen_pct =
	    percent((double)counters->unseen_cpu_ns, (double)selection->totals->recorded_cpu_ns);
	count_threads(summary, selection);
	summary->estimates =
	    metrics[selection->filter.metric].source->can_be_exact && !selection->exact;
	summary->figures = figures_describe(selection->profile);
	summary->findings = findings_new(selection);
	summary->cost = describe_cost(summary, selection);
	summary->accuracy = describe_accuracy(selection);
	summary->recording = describe_recording(summary, counters);
	summary->cpu_split = describe_cpu_split(counters);
	summary->headline = describe_headline(summary, counters);
	summary->quality = describe_quality(selection);
	summary->emptiness = describe_emptiness(selection, live);
	summary->warnings = g_ptr_array_new_with_free_func(g_free);
	collect_warnings(summary, selection, live);
	return summary;
}

void summary_free(Summary *summary)
{
	if (!summary)
		return;
	g_free(summary->cost);
	g_free(summary->accuracy);
	g_free(summary->recording);
	g_free(summary->cpu_split);
	g_free(summary->headline);
	g_free(summary->quality);
	g_free(summary->emptiness);
	g_ptr_array_unref(summary->figures);
	g_array_unref(summary->findings);
	g_ptr_array_unref(summary->warnings);
	g_free(summary);
}
