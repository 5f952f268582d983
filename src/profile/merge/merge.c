#include "profile/merge/merge.h"

#include <inttypes.h>
#include <string.h>

#include "profile/file/schema.h"
#include "profile/key.h"
#include "profile/merge/places.h"
#include "profile/merge/tracks.h"
#include "profile/merge/waits.h"

#define AND_OTHERS " (and others)"
#define FIRST_IN " (first in "

enum { NOTES_MOST = 20, FINGERPRINT_DIGITS = 16 };

struct Merge {
	Profile *sum;
	const char *first_name;
	GPtrArray *differences;
	GHashTable *recordings; /* a fingerprint to the name of the input that had it */
	GHashTable *notes;      /* the gist of each */
	GHashTable *processes, *threads, *samples; /* Key tables */
	GArray *open_rows;                         /* by a sample's number, the row that takes more */
	PlaceMerger *places;
	WaitMerger *waits;
	TrackMerger *tracks;
	bool lacks_cpu_split, lacks_time_taken; /* some input that used the CPU does */
};

Merge *merge_new(void)
{
	Merge *merge = g_new0(Merge, 1);

	merge->sum = profile_new();
	merge->differences = g_ptr_array_new_with_free_func(g_free);
	merge->recordings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	merge->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	merge->processes = key_table_new();
	merge->threads = key_table_new();
	merge->samples = key_table_new();
	merge->open_rows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	merge->places = place_merger_new(merge->sum, merge->differences);
	merge->waits = wait_merger_new(merge->sum);
	merge->tracks = track_merger_new(merge->sum);
	return merge;
}

void merge_free(Merge *merge)
{
	if (!merge)
		return;
	GHashTable *tables[] = { merge->recordings, merge->notes, merge->processes, merge->threads,
		                     merge->samples };

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
	g_array_unref(merge->open_rows);
	place_merger_free(merge->places);
	wait_merger_free(merge->waits);
	track_merger_free(merge->tracks);
	g_ptr_array_unref(merge->differences);
	profile_free(merge->sum);
	g_free(merge);
}

/* Containers on two hosts can start in the same microsecond with the same pid, so a time in
 * nanoseconds is part of it: if possible one that a copy taken during the recording has too. */
static char *fingerprint(const Profile *input)
{
	int64_t chance_ns = 0;

	for (uint32_t i = 0; i < input->samples->len && !chance_ns; i++)
		chance_ns = profile_sample(input, i)->cpu_ns;
	g_autofree char *facts =
	    g_strdup_printf("%" PRId64 " %" PRId64 " %" PRId64 " %d %s", input->counters.started_us,
	                    input->counters.offset_ns, chance_ns ? chance_ns : input->counters.held_ns,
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
	int64_t wanted_ns = merge->sum->counters.interval_ns, found_ns = input->counters.interval_ns;

	if (!merge->first_name || found_ns == wanted_ns)
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
	            "%s was sampled at %.9g Hz and %s at %.9g Hz, so their sample counts cannot be "
	            "added; merge each rate by itself",
	            merge->first_name, 1e9 / (double)wanted_ns, name, 1e9 / (double)found_ns);
	return false;
}

/* False if a sum is more than a file can hold. */
static bool add_counters(ProfileCounters *sum, const ProfileCounters *added)
{
	bool is_first = sum->merged == 0, fits = true;
	const struct {
		int64_t *sum, added;
	} terms[] = {
		{ &sum->duration_ns, added->duration_ns },
		{ &sum->ticks, added->ticks },
		{ &sum->missed_ticks, added->missed_ticks },
		{ &sum->throttled_ticks, added->throttled_ticks },
		{ &sum->stops, added->stops },
		{ &sum->held_ns, added->held_ns },
		{ &sum->taken_ns, added->taken_ns },
		{ &sum->user_ns, added->user_ns },
		{ &sum->system_ns, added->system_ns },
		{ &sum->unsampled_cpu_ns, added->unsampled_cpu_ns },
		{ &sum->unseen_cpu_ns, added->unseen_cpu_ns },
		{ &sum->skid_samples, added->skid_samples },
		{ &sum->short_transfers, added->short_transfers },
		{ &sum->merged, MAX(added->merged, 1) },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
		fits &= (*terms[i].sum += terms[i].added) <= FORMAT_TIME_MAX_NS;
	sum->interval_ns = added->interval_ns;
	sum->started_us = is_first ? added->started_us : MIN(sum->started_us, added->started_us);
	sum->held_max_ns = MAX(sum->held_max_ns, added->held_max_ns);
	sum->finished = (is_first || sum->finished) && added->finished;
	return fits;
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
	ProfileCounters *sum = &merge->sum->counters;

	if (used_cpu(input)) {
		merge->lacks_cpu_split |= !counters_have_cpu_split(&input->counters);
		merge->lacks_time_taken |= !counters_have_time_taken(&input->counters);
	}
	if (merge->lacks_cpu_split)
		sum->user_ns = sum->system_ns = 0;
	if (merge->lacks_time_taken)
		sum->taken_ns = 0;
}

static const char *join_texts(Profile *sum, const char *known, const char *added)
{
	if (strcmp(known, added) == 0 || g_str_has_suffix(known, AND_OTHERS))
		return known;
	g_autofree char *both = g_strconcat(known, AND_OTHERS, NULL);

	return profile_string(sum, both);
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
	if (merge->sum->notes->len >= NOTES_MOST) {
		profile_add_note(merge->sum, "The recordings have more notes than these.");
		return;
	}
	g_autofree char *marked = g_strconcat(note, origin ? NULL : FIRST_IN, name, ")", NULL);
	g_hash_table_add(merge->notes, g_steal_pointer(&key));
	profile_add_note(merge->sum, marked);
}

static bool is_failure(const char *ending)
{
	return strstr(ending, "killed") ||
	       (strstr(ending, " status ") && !g_str_has_suffix(ending, " status 0"));
}

/* It stays empty if any target ran on, which tells a comparison that the clock cut the runs. */
static const char *join_endings(Profile *sum, const char *known, const char *added)
{
	if (strcmp(known, added) == 0)
		return known;
	return profile_string(sum, *known && *added ? "ended in different ways" : "");
}

static void add_words(Merge *merge, const Profile *input, const char *name)
{
	Profile *sum = merge->sum;

	if (!merge->first_name) {
		merge->first_name = name;
		sum->command = profile_string(sum, input->command);
		sum->mode = profile_string(sum, input->mode);
		sum->ending = profile_string(sum, input->ending);
	}
	const char *mode = join_texts(sum, sum->mode, input->mode);
	if (mode != sum->mode)
		g_ptr_array_add(merge->differences,
		                g_strdup_printf("the mode is '%s' in %s and '%s' in %s", sum->mode,
		                                merge->first_name, input->mode, name));
	sum->mode = mode;
	sum->command = join_texts(sum, sum->command, input->command);
	sum->ending = join_endings(sum, sum->ending, input->ending);
	if (!input->counters.merged && is_failure(input->ending)) {
		g_autofree char *note = g_strdup_printf("A target %s.", input->ending);
		add_note(merge, note, name);
	}
	for (uint32_t i = 0; i < input->notes->len; i++)
		add_note(merge, input->notes->pdata[i], name);
}

static uint32_t add_process(Merge *merge, const ProfileProcess *process)
{
	Profile *sum = merge->sum;
	Key key = { { (uintptr_t)profile_string(sum, process->name) } };
	uint32_t id = key_table_intern(merge->processes, key, sum->processes->len);

	if (id == sum->processes->len)
		profile_add_process(sum, 0, process->name, process->command);
	profile_process(sum, id)->command =
	    join_texts(sum, profile_process(sum, id)->command, process->command);
	return id;
}

/* Returns the sum's id for each of the input's. */
static uint32_t *add_threads(Merge *merge, const Profile *input)
{
	Profile *sum = merge->sum;
	uint32_t *ids = g_new(uint32_t, input->threads->len);

	for (uint32_t id = 0; id < input->threads->len; id++) {
		const ProfileThread *thread = profile_thread(input, id);
		uint32_t process = add_process(merge, profile_process(input, thread->process));
		Key key = { { process, (uintptr_t)profile_string(sum, thread->name) } };

		ids[id] = key_table_intern(merge->threads, key, sum->threads->len);
		if (ids[id] == sum->threads->len)
			profile_add_thread(sum, process, 0, thread->name);
	}
	return ids;
}

/* A row that is full is followed by another. */
static void add_sample(Merge *merge, const ProfileSample *sample)
{
	GArray *rows = merge->sum->samples;
	Key key = { { (uint64_t)sample->thread << 32 | sample->stack, sample->wait, sample->state } };
	uint32_t number = key_table_intern(merge->samples, key, merge->open_rows->len);

	if (number == merge->open_rows->len) {
		g_array_append_val(merge->open_rows, rows->len);
		g_array_append_vals(rows, sample, 1);
		return;
	}
	uint32_t *open = &g_array_index(merge->open_rows, uint32_t, number);
	ProfileSample *row = profile_sample(merge->sum, *open);
	if (sample->count > UINT32_MAX - row->count ||
	    MAX(row->wall_ns + sample->wall_ns, row->cpu_ns + sample->cpu_ns) > FORMAT_TIME_MAX_NS) {
		*open = rows->len;
		g_array_append_vals(rows, sample, 1);
		return;
	}
	row->count += sample->count;
	row->wall_ns += sample->wall_ns;
	row->cpu_ns += sample->cpu_ns;
}

static void note_other_tracks(Merge *merge, const char *name)
{
	g_ptr_array_add(merge->differences,
	                g_strdup_printf("%s differs from the profiles before it in --alloc, --leaks or "
	                                "--event; only what all have is kept",
	                                name));
	profile_add_note(
	    merge->sum,
	    "Allocations, frees or events that only some of the recordings have are left out.");
}

static void add_samples(Merge *merge, const Profile *input, const char *name)
{
	g_autofree uint32_t *stacks = place_merger_add(merge->places, input, name);
	g_autofree uint32_t *threads = add_threads(merge, input);
	g_autofree uint32_t *waits = wait_merger_add(merge->waits, input);

	for (uint32_t i = 0; i < input->samples->len; i++) {
		const ProfileSample *sample = profile_sample(input, i);
		add_sample(merge, &(ProfileSample){ .wall_ns = sample->wall_ns,
		                                    .cpu_ns = sample->cpu_ns,
		                                    .count = sample->count,
		                                    .thread = threads[sample->thread],
		                                    .stack = stacks[sample->stack],
		                                    .wait = waits[sample->wait],
		                                    .state = sample->state });
	}
	if (!track_merger_add(merge->tracks, input, threads, stacks))
		note_other_tracks(merge, name);
}

bool merge_add(Merge *merge, const Profile *input, const char *name, GError **error)
{
	g_auto(GStrv) recordings = list_recordings(input);
	ProfileCounters counters = merge->sum->counters;

	if (!check_overlap(merge, input, name, recordings, error) ||
	    !check_rate(merge, input, name, error))
		return false;
	if (!add_counters(&counters, &input->counters)) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		            "with %s the recordings last over 73 years, more than a profile holds", name);
		return false;
	}
	merge->sum->counters = counters;
	drop_partial_counters(merge, input);
	for (char **recording = recordings; *recording; recording++)
		g_hash_table_insert(merge->recordings, g_strdup(*recording), (void *)(uintptr_t)name);
	add_words(merge, input, name);
	add_samples(merge, input, name);
	return true;
}

const Profile *merge_result(Merge *merge)
{
	g_autofree char **recordings = (char **)g_hash_table_get_keys_as_array(merge->recordings, NULL);
	g_autofree char *list = g_strjoinv(" ", recordings);

	merge->sum->recordings = profile_string(merge->sum, list);
	return merge->sum;
}

const GPtrArray *merge_differences(const Merge *merge)
{
	return merge->differences;
}
