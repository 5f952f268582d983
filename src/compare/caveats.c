#include "compare/caveats.h"

#include <math.h>
#include <string.h>

#include "compare/matching.h"
#include "text/text.h"

/* Recordings that are cut by the clock and differ by more than this are of different lengths. */
#define LENGTH_TOLERANCE 0.05
enum { RUN_WARNINGS_MAX = 4 };

bool caveats_runs_are_whole(const RunSet *set)
{
	for (uint32_t i = 0; i < set->runs->len; i++)
		if (!*run_at(set, i)->ending)
			return false;
	return true;
}

static double length_ns(const RunSet *set, const ComparedRun *run)
{
	int64_t end = run->counters.duration_ns / run_recordings(run);
	int64_t limit = set->filter.to_ns;

	return (double)MAX((limit ? MIN(end, limit) : end) - set->filter.from_ns, 0);
}

static bool check_lengths(const RunSet *set, GError **error)
{
	const ComparedRun *shortest = run_at(set, 0), *longest = shortest;

	for (const ComparedRun *run = shortest, *end = run + set->runs->len; run < end; run++) {
		shortest = length_ns(set, run) < length_ns(set, shortest) ? run : shortest;
		longest = length_ns(set, run) > length_ns(set, longest) ? run : longest;
	}
	if (length_ns(set, longest) <= length_ns(set, shortest) * (1 + LENGTH_TOLERANCE))
		return true;
	g_autoptr(GString) text = g_string_new(NULL);
	for (int i = 0; i < 2; i++) {
		g_string_append_printf(text, "%s%s covers ", i ? " and " : "",
		                       (i ? longest : shortest)->name);
		text_append_time(text, length_ns(set, i ? longest : shortest));
	}
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
	            "the recordings differ in duration, and not all are of a whole run: %s. Compare "
	            "them with --share or --ops, or cut them alike with --to",
	            text->str);
	return false;
}

bool caveats_check(const RunSet *set, GError **error)
{
	const ComparedRun *empty = NULL;
	uint32_t empty_count = 0;

	for (uint32_t i = set->runs->len; i-- > 0;) {
		if (run_at(set, i)->total.amount > 0)
			continue;
		empty = run_at(set, i);
		empty_count++;
	}
	/* A counted total of 0 is a result: no run leaks, or allocates. */
	bool lacks_data = empty_count == set->runs->len && !filter_has_counted_total(&set->filter);

	if (empty && (lacks_data || set->basis == BASIS_SHARE)) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s has nothing to compare. %s",
		            empty->name, empty->emptiness);
		return false;
	}
	return set->basis != BASIS_RUN || caveats_runs_are_whole(set) || check_lengths(set, error);
}

static void note_power(Comparison *comparison)
{
	const char *subject = comparison->basis == BASIS_SHARE ? " in the hottest function" : "";
	Metric metric = comparison->filter.metric;

	if (!comparison_is_tested(comparison))
		text_add_note(
		    comparison->notes,
		    "One run %s cannot show run-to-run noise, so there is no verdict: these differences "
		    "may be chance. Record several on each side, as `compare --runs 10` does.",
		    comparison->runs[BEFORE] == comparison->runs[AFTER] ? "a side" : "on one side");
	else if (!comparison_has_verdict(comparison))
		text_add_note(comparison->notes,
		              "There are too few samples for a verdict. Try longer runs%s%s.",
		              metrics[metric].source->more_samples ? " or " : "",
		              metrics[metric].source->more_samples ?: "");
	else if (comparison->visible_pct > SMALL_CHANGE_PCT)
		text_add_note(
		    comparison->notes,
		    "These runs are too few to see a change of %.0f%%%s: they can show one of about "
		    "%.*f%%. About %u runs a side would do.",
		    SMALL_CHANGE_PCT, subject, comparison->visible_pct < 10, comparison->visible_pct,
		    comparison->runs_needed);
}

/* Each once, from the first run that has it. Returns whether there are any. */
static bool note_omissions(Comparison *comparison, const RunSet *set)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (const ComparedRun *run = run_at(set, 0), *end = run + set->runs->len; run < end; run++)
		if (*run->omission && g_hash_table_add(seen, (void *)(uintptr_t)run->omission))
			text_add_note(comparison->notes, "%s: %s.", run->name, run->omission);
	return g_hash_table_size(seen) > 0;
}

static void note_basis(Comparison *comparison, const RunSet *set)
{
	Metric metric = set->filter.metric;
	const ComparedRun *merged = NULL;
	bool is_partial = note_omissions(comparison, set);

	for (uint32_t i = set->runs->len; i-- > 0;)
		merged = run_recordings(run_at(set, i)) > 1 ? run_at(set, i) : merged;
	if (merged)
		text_add_note(comparison->notes,
		              "%s is merged, and counts as one run: the mean of its recordings. Only the "
		              "recordings themselves show their noise.",
		              merged->name);
	if (comparison->basis == BASIS_SHARE)
		text_add_note(comparison->notes,
		              "Shares add up to 100%%: when one function gets %s, the others' shares "
		              "fall and read as %s. --ops tells the two apart.",
		              verdict_name(VERDICT_SLOWER, metric), verdict_name(VERDICT_FASTER, metric));
	if (metrics[metric].source->item && !comparison->exact)
		text_add_note(comparison->notes, "%s estimated from sampled %ss.",
		              filter_has_counted_total(&set->filter) && !is_partial
		                  ? "The whole is counted; the functions' figures are"
		                  : "The figures are",
		              metrics[metric].source->item);
	if (comparison->basis == BASIS_RUN && !caveats_runs_are_whole(set))
		text_add_note(comparison->notes,
		              "Recordings of fixed duration show load, not speed: a slower program may "
		              "just do less work. Compare them with --ops or --share.");
}

/* Modes and endings are interned, and so are compared as pointers. */
static void note_settings(Comparison *comparison, const RunSet *set)
{
	const ComparedRun *first = run_at(set, 0), *rate = first, *mode = first, *ending = first;
	const ComparedRun *tracks = first;

	for (const ComparedRun *run = first + set->runs->len; run-- > first;) {
		rate = run->counters.interval_ns != first->counters.interval_ns ? run : rate;
		tracks = run->counters.tracks != first->counters.tracks ? run : tracks;
		mode = run->mode != first->mode ? run : mode;
		ending = run->ending != first->ending ? run : ending;
	}
	if (rate != first)
		text_add_note(
		    comparison->notes,
		    "The sampling rates differ, and with them the cost of sampling: %.6g Hz in %s, %.6g "
		    "Hz in %s.",
		    1e9 / (double)first->counters.interval_ns, first->name,
		    1e9 / (double)rate->counters.interval_ns, rate->name);
	if (mode != first)
		text_add_note(
		    comparison->notes,
		    "The sampling modes differ, and with them the cost of sampling: %s in %s, %s in %s.",
		    first->mode, first->name, mode->mode, mode->name);
	if (tracks != first && metrics[set->filter.metric].unit == UNIT_TIME)
		text_add_note(comparison->notes,
		              "%s and %s differ in --alloc, --leaks or --event, which take time.",
		              first->name, tracks->name);
	if (ending != first)
		text_add_note(comparison->notes,
		              "The runs ended differently: the target of %s %s, that of %s %s.",
		              first->name, *first->ending ? first->ending : "ran on", ending->name,
		              *ending->ending ? ending->ending : "ran on");
}

static void note_unnamed_code(Comparison *comparison)
{
	const Profile *profile = comparison->profile;

	for (uint32_t id = 0; id < profile->functions->len; id++) {
		const ProfileFunction *function = profile_function(profile, id);
		if (strcmp(function->name, UNNAMED_CODE) == 0 &&
		    comparison->functions[id].self.means[AFTER] > 0.01 * comparison->whole.means[AFTER])
			text_add_note(
			    comparison->notes,
			    "Code without names in %s cannot be matched between builds, and is one row.",
			    profile_module(profile, function->module)->name);
	}
}

static void note_different_programs(Comparison *comparison)
{
	bool found[PRESENT_VANISHED + 1] = { false };

	for (uint32_t id = 0; id < comparison->profile->functions->len; id++) {
		const FunctionChange *function = &comparison->functions[id];
		bool on_both = function->total.means[BEFORE] > 0 && function->total.means[AFTER] > 0;

		if (function->is_own && (function->presence != PRESENT_IN_BOTH || on_both) &&
		    strcmp(profile_function(comparison->profile, id)->name, "main") != 0)
			found[function->presence] = true;
	}
	if (found[PRESENT_NEW] && found[PRESENT_VANISHED] && !found[PRESENT_IN_BOTH])
		text_add_note(
		    comparison->notes,
		    "These look like different programs: '%s' and '%s' have no function of their own in "
		    "common.",
		    comparison->commands[BEFORE], comparison->commands[AFTER]);
}

/* Drops numbers and plurals, to tell warnings of one kind. */
static char *without_figures(const char *warning)
{
	GString *kind = g_string_new(NULL);

	for (; *warning; warning++)
		if (!g_ascii_isdigit(*warning) && !strchr(".s", *warning))
			g_string_append_c(kind, *warning);
	return g_string_free(kind, FALSE);
}

/* Each kind of warning once, from the first run that has it. */
static void note_warnings(Comparison *comparison, const RunSet *set)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (const ComparedRun *run = run_at(set, 0), *end = run + set->runs->len; run < end; run++) {
		if (*run->emptiness && g_hash_table_add(seen, g_strdup("")))
			text_add_note(comparison->notes, "%s: %s", run->name, run->emptiness);
		for (uint32_t i = 0; i < run->warnings->len; i++)
			if (g_hash_table_add(seen, without_figures(run->warnings->pdata[i])) &&
			    g_hash_table_size(seen) <= RUN_WARNINGS_MAX)
				text_add_note(comparison->notes, "%s: %s", run->name,
				              (const char *)run->warnings->pdata[i]);
	}
}

void caveats_note(Comparison *comparison, const RunSet *set)
{
	if (set->repeated)
		text_add_note(comparison->notes, "%s repeats a recording on its side, which counts once.",
		              set->repeated);
	if (set->on_both_sides)
		text_add_note(comparison->notes,
		              "%s is a recording that both sides have, which hides differences.",
		              set->on_both_sides);
	note_basis(comparison, set);
	note_power(comparison);
	note_settings(comparison, set);
	note_different_programs(comparison);
	note_unnamed_code(comparison);
	note_warnings(comparison, set);
}
