#include "profile/merge/merge.h"

#include <inttypes.h>
#include <string.h>

#include "profile/merge/locations.h"
#include "profile/merge/probes.h"
#include "profile/merge/tracks.h"
#include "profile/merge/waits.h"

#define FIRST_IN " (first in "

enum { NOTES_MOST = 20, FINGERPRINT_DIGITS = 16 };

struct Merge {
	ProfileSum sum;
	const char *first_name;
	GHashTable *recordings; /* a fingerprint to the name of the input that had it */
	GHashTable *notes;      /* the set of their texts without digits */
	GHashTable *waits;      /* for waits_add() */
	Builds builds;
	LocationMerger locations;
	ProbeMerger probes;
	bool lacks_cpu_split, lacks_time_taken; /* some input that used the CPU does */
};

Merge *merge_new(void)
{
	Merge *merge = g_new0(Merge, 1);

	merge->sum.profile = profile_new();
	merge->sum.differences = g_ptr_array_new_with_free_func(g_free);
	merge->recordings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	merge->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	merge->waits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	merge->builds = builds_init(&merge->sum);
	merge->locations = location_merger_init(&merge->sum, &merge->builds);
	merge->probes = probe_merger_init(&merge->sum, &merge->builds);
	return merge;
}

void merge_free(Merge *merge)
{
	if (!merge)
		return;
	g_hash_table_unref(merge->recordings);
	g_hash_table_unref(merge->notes);
	g_hash_table_unref(merge->waits);
	builds_clear(&merge->builds);
	location_merger_clear(&merge->locations);
	probe_merger_clear(&merge->probes);
	g_ptr_array_unref(merge->sum.differences);
	profile_free(merge->sum.profile);
	g_free(merge);
}

/* Identifies a recording. Containers on two hosts can start in the same microsecond with the same
 * pid, so a measured time in nanoseconds is hashed too: if possible one that is also in a copy of
 * the file that was taken during the recording. */
static char *fingerprint(const Profile *input)
{
	int64_t measured_ns = 0;

	for (uint32_t i = 0; i < input->samples->len && !measured_ns; i++)
		measured_ns = profile_sample(input, i)->cpu_ns;
	g_autofree char *facts = g_strdup_printf(
	    "%" PRId64 " %" PRId64 " %" PRId64 " %d %s", input->counters.started_us,
	    input->counters.offset_ns, measured_ns ? measured_ns : input->counters.stopped_ns,
	    input->processes->len ? profile_process(input, 0)->pid : 0, input->command);
	char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, facts, -1);

	digest[FINGERPRINT_DIGITS] = '\0';
	return digest;
}

static char **list_recordings(const Profile *input)
{
	g_autofree char *own = input->counters.merged ? NULL : fingerprint(input);

	return g_strsplit(own ? own : input->recordings, " ", -1);
}

static bool check_overlap(const Merge *merge, const Profile *input, const char *name,
                          char **recordings, GError **error)
{
	for (; *recordings; recordings++) {
		const char *other = g_hash_table_lookup(merge->recordings, *recordings);
		if (!other)
			continue;
		if (strcmp(other, name) == 0)
			g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			            "%s is given twice, and would count double", name);
		else
			g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			            "%s and %s hold the same recording, which would count double%s", other,
			            name, input->counters.merged ? "; the second is a merged profile" : "");
		return false;
	}
	return true;
}

static bool check_rate(const Merge *merge, const Profile *input, const char *name, GError **error)
{
	int64_t wanted_ns = merge->sum.profile->counters.interval_ns,
	        found_ns = input->counters.interval_ns;

	if (!merge->first_name || found_ns == wanted_ns)
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
	            "%s was sampled at %.9g Hz and %s at %.9g Hz, so their sample counts cannot be "
	            "added; merge each rate by itself",
	            merge->first_name, 1e9 / (double)wanted_ns, name, 1e9 / (double)found_ns);
	return false;
}

static bool used_cpu(const Profile *input)
{
	for (uint32_t i = 0; i < input->samples->len; i++)
		if (profile_sample(input, i)->cpu_ns > 0)
			return true;
	return input->counters.unsampled_cpu_ns > 0;
}

/* A sum over only some of the recordings would pass for that of all. */
static void drop_partial_counters(Merge *merge, const Profile *input)
{
	ProfileCounters *sum = &merge->sum.profile->counters;

	if (used_cpu(input)) {
		merge->lacks_cpu_split |= !counters_have_cpu_split(&input->counters);
		merge->lacks_time_taken |= !counters_have_time_taken(&input->counters);
	}
	if (merge->lacks_cpu_split)
		sum->user_ns = sum->system_ns = 0;
	if (merge->lacks_time_taken)
		sum->taken_ns = 0;
}

/* Notes that differ only in their numbers, such as a pid, are one. */
static void add_note(Merge *merge, const char *note, const char *name)
{
	const char *origin = g_strrstr(note, FIRST_IN);
	GString *gist = g_string_new(NULL);

	for (const char *at = note; *at && at != origin; at++)
		if (!g_ascii_isdigit(*at))
			g_string_append_c(gist, *at);
	g_autofree char *key = g_string_free(gist, FALSE);
	if (g_hash_table_contains(merge->notes, key))
		return;
	if (merge->sum.profile->notes->len >= NOTES_MOST) {
		profile_add_note(merge->sum.profile, "The recordings have more notes than these.");
		return;
	}
	g_autofree char *marked = g_strconcat(note, origin ? NULL : FIRST_IN, name, ")", NULL);
	g_hash_table_add(merge->notes, g_steal_pointer(&key));
	profile_add_note(merge->sum.profile, marked);
}

static bool is_failure(const char *ending)
{
	return strstr(ending, "killed") ||
	       (strstr(ending, " status ") && !g_str_has_suffix(ending, " status 0"));
}

/* The ending stays empty if any target ran on, which tells a comparison that the clock cut the
 * runs. */
static const char *join_endings(Profile *sum, const char *known, const char *added)
{
	if (strcmp(known, added) == 0)
		return known;
	return profile_string(sum, *known && *added ? "ended in different ways" : "");
}

static void add_properties_and_notes(Merge *merge, const Profile *input, const char *name)
{
	Profile *sum = merge->sum.profile;

	if (!merge->first_name) {
		merge->first_name = name;
		sum->command = profile_string(sum, input->command);
		sum->mode = profile_string(sum, input->mode);
		sum->ending = profile_string(sum, input->ending);
	}
	const char *mode = sum_join_strings(&merge->sum, sum->mode, input->mode);
	if (mode != sum->mode)
		g_ptr_array_add(merge->sum.differences,
		                g_strdup_printf("the mode is '%s' in %s and '%s' in %s", sum->mode,
		                                merge->first_name, input->mode, name));
	sum->mode = mode;
	sum->command = sum_join_strings(&merge->sum, sum->command, input->command);
	sum->ending = join_endings(sum, sum->ending, input->ending);
	if (!input->counters.merged && is_failure(input->ending)) {
		g_autofree char *note = g_strdup_printf("A target %s.", input->ending);
		add_note(merge, note, name);
	}
	for (uint32_t i = 0; i < input->notes->len; i++)
		add_note(merge, input->notes->pdata[i], name);
	g_auto(GStrv) uncounted = profile_uncounted(input);

	for (char **heap = uncounted; *heap; heap++)
		profile_add_uncounted(sum, *heap);
}

/* A process without threads is left out. */
static void add_threads(ProfileSum *sum)
{
	uint32_t *processes = sum_new_ids(sum, TABLE_PROCESSES);

	for (uint32_t id = 0; id < sum->input->threads->len; id++) {
		uint32_t process = profile_thread(sum->input, id)->process;

		processes[process] = sum_add(sum, TABLE_PROCESSES, profile_process(sum->input, process));
	}
	sum_add_table(sum, TABLE_THREADS);
}

/* A table comes after those that it refers to. Holds, spans and gauges need a time order, and are
 * left out. */
static void add_tables(Merge *merge, const Profile *input, const char *name)
{
	ProfileSum *sum = &merge->sum;

	sum->input = input;
	sum->input_name = name;
	builds_add_modules(&merge->builds);
	location_merger_add(&merge->locations);
	sum_add_table(sum, TABLE_LABELS);
	probe_merger_add(&merge->probes);
	sum_add_stacks(sum);
	add_threads(sum);
	waits_add(sum, merge->waits);
	sum_add_samples(sum);
	sum_add_table(sum, TABLE_TASK_WAITS);
	tracks_add(sum);
	sum_add_table(sum, TABLE_COLLECTIONS);
	sum_end_input(sum);
}

static void note_other_tracks(ProfileSum *sum, const char *name)
{
	g_ptr_array_add(sum->differences,
	                g_strdup_printf("%s differs from the profiles before it in --alloc, --leaks or "
	                                "--event; only what all have is kept",
	                                name));
	profile_add_note(
	    sum->profile,
	    "Allocations, frees or events that only some of the recordings have are left out.");
}

bool merge_add(Merge *merge, const Profile *input, const char *name, GError **error)
{
	g_auto(GStrv) recordings = list_recordings(input);
	bool tracks_differ =
	    merge->first_name && input->counters.tracks != merge->sum.profile->counters.tracks;

	if (!check_overlap(merge, input, name, recordings, error) ||
	    !check_rate(merge, input, name, error))
		return false;
	if (!sum_add_counters(&merge->sum, input->counters)) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		            "with %s the recordings last over 73 years, more than a profile holds", name);
		return false;
	}
	drop_partial_counters(merge, input);
	for (char **recording = recordings; *recording; recording++)
		g_hash_table_insert(merge->recordings, g_strdup(*recording), (void *)(uintptr_t)name);
	add_properties_and_notes(merge, input, name);
	if (tracks_differ)
		tracks_drop_partial(&merge->sum);
	add_tables(merge, input, name);
	if (tracks_differ)
		note_other_tracks(&merge->sum, name);
	return true;
}

const Profile *merge_result(Merge *merge)
{
	g_autofree char **recordings = (char **)g_hash_table_get_keys_as_array(merge->recordings, NULL);
	g_autofree char *list = g_strjoinv(" ", recordings);

	merge->sum.profile->recordings = profile_string(merge->sum.profile, list);
	return merge->sum.profile;
}

const GPtrArray *merge_differences(const Merge *merge)
{
	return merge->sum.differences;
}
