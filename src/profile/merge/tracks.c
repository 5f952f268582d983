#include "profile/merge/tracks.h"

#include <string.h>

#include "profile/contents.h"
#include "profile/file/schema.h"
#include "profile/heap_figures.h"
#include "profile/key.h"

struct TrackMerger {
	Profile *sum;
	GHashTable *allocations, *sites, *events; /* Key tables */
	bool has_input;
};

typedef struct {
	const Profile *profile;
	const uint32_t *threads, *stacks;
	HeapFigures factors; /* inputs differ in their error, so each is scaled by itself */
} Input;

TrackMerger *track_merger_new(Profile *sum)
{
	TrackMerger *merger = g_new(TrackMerger, 1);

	*merger = (TrackMerger){ sum, key_table_new(), key_table_new(), key_table_new(), false };
	return merger;
}

void track_merger_free(TrackMerger *merger)
{
	if (!merger)
		return;
	g_hash_table_unref(merger->allocations);
	g_hash_table_unref(merger->sites);
	g_hash_table_unref(merger->events);
	g_free(merger);
}

/* These three stop at what a file can hold. */
static void add_count(uint32_t *sum, uint32_t added)
{
	*sum += MIN(added, UINT32_MAX - *sum);
}

static void add_exact(int64_t *sum, int64_t added)
{
	*sum = MIN(*sum + added, FORMAT_TIME_MAX_NS);
}

static void add_estimate(double *sum, double added)
{
	*sum = MIN(*sum + added, (double)FORMAT_TIME_MAX_NS);
}

/* The index of the row with this key, which is `blank` if it is new. */
static uint32_t find_row(GHashTable *table, GArray *rows, Key key, const void *blank)
{
	uint32_t index = key_table_intern(table, key, rows->len);

	if (index == rows->len)
		g_array_append_vals(rows, blank, 1);
	return index;
}

static void add_allocations(TrackMerger *merger, const Input *input)
{
	Profile *sum = merger->sum;
	const ProfileCounters *counters = &input->profile->counters;

	for (uint32_t i = 0; i < input->profile->allocations->len; i++) {
		const ProfileAllocation *added = profile_allocation(input->profile, i);
		ProfileAllocation blank = { .thread = input->threads[added->thread],
			                        .stack = input->stacks[added->stack],
			                        .size_class = added->size_class };
		uint32_t at = find_row(merger->allocations, sum->allocations,
		                       (Key){ { blank.thread, blank.stack, blank.size_class } }, &blank);
		ProfileAllocation *row = profile_allocation(sum, at);

		add_estimate(&row->bytes, added->bytes * input->factors.bytes);
		add_estimate(&row->blocks, added->blocks * input->factors.blocks);
		add_count(&row->count, added->count);
	}
	for (size_t i = 0; i < SIZE_CLASSES; i++) {
		add_exact(&sum->sizes[i].bytes, input->profile->sizes[i].bytes);
		add_exact(&sum->sizes[i].blocks, input->profile->sizes[i].blocks);
	}
	sum->counters.alloc_interval = MAX(sum->counters.alloc_interval, counters->alloc_interval);
	add_exact(&sum->counters.lost_stacks, counters->lost_stacks);
	add_exact(&sum->counters.heap_gaps, counters->heap_gaps);
}

static void add_frees(TrackMerger *merger, const Input *input)
{
	Profile *sum = merger->sum;
	const ProfileCounters *counters = &input->profile->counters;

	for (uint32_t i = 0; i < input->profile->heap_sites->len; i++) {
		const ProfileHeapSite *added = profile_heap_site(input->profile, i);
		ProfileHeapSite blank = { .thread = input->threads[added->thread],
			                      .stack = input->stacks[added->stack] };
		uint32_t at = find_row(merger->sites, sum->heap_sites,
		                       (Key){ { blank.thread, blank.stack } }, &blank);
		ProfileHeapSite *site = profile_heap_site(sum, at);

		add_estimate(&site->live_bytes, added->live_bytes * input->factors.live_bytes);
		add_estimate(&site->live_blocks, added->live_blocks * input->factors.live_blocks);
		add_estimate(&site->peak_bytes, added->peak_bytes * input->factors.peak_bytes);
		add_estimate(&site->short_lived, added->short_lived * input->factors.short_lived);
		add_count(&site->live_count, added->live_count);
		add_count(&site->peak_count, added->peak_count);
		add_count(&site->short_count, added->short_count);
	}
	add_exact(&sum->counters.frees, counters->frees);
	add_exact(&sum->counters.foreign_frees, counters->foreign_frees);
	add_exact(&sum->counters.live_bytes, counters->live_bytes);
	add_exact(&sum->counters.live_blocks, counters->live_blocks);
	add_exact(&sum->counters.short_lived, counters->short_lived);
	add_exact(&sum->counters.peak_bytes, counters->peak_bytes);
}

static bool has_event(const Profile *sum, const ProfileEvent *event)
{
	return profile_has_metric(sum, event->metric);
}

static void add_event(TrackMerger *merger, const ProfileEvent *added)
{
	ProfileEvent blank = { .thread = added->thread,
		                   .stack = added->stack,
		                   .metric = added->metric };
	uint32_t at = find_row(merger->events, merger->sum->events,
	                       (Key){ { blank.thread, blank.stack, blank.metric } }, &blank);

	add_exact(&profile_event(merger->sum, at)->amount, added->amount);
	add_count(&profile_event(merger->sum, at)->count, added->count);
}

static void add_events(TrackMerger *merger, const Input *input)
{
	for (uint32_t i = 0; i < input->profile->events->len; i++) {
		ProfileEvent event = *profile_event(input->profile, i);

		event.thread = input->threads[event.thread];
		event.stack = input->stacks[event.stack];
		if (has_event(merger->sum, &event))
			add_event(merger, &event);
	}
	add_exact(&merger->sum->counters.lost_events, input->profile->counters.lost_events);
}

/* What is dropped never comes back, so only the events need their table again. */
static void drop_untracked(TrackMerger *merger)
{
	Profile *sum = merger->sum;
	ProfileCounters *counters = &sum->counters;
	g_autoptr(GArray) events = g_array_copy(sum->events);

	if (!(counters->tracks & TRACKS_ALLOCATIONS)) {
		g_array_set_size(sum->allocations, 0);
		memset(sum->sizes, 0, sizeof sum->sizes);
		counters->alloc_interval = counters->lost_stacks = counters->heap_gaps = 0;
	}
	if (!(counters->tracks & TRACKS_FREES)) {
		g_array_set_size(sum->heap_sites, 0);
		counters->frees = counters->foreign_frees = counters->short_lived = 0;
		counters->live_bytes = counters->live_blocks = counters->peak_bytes = 0;
	}
	if (counters->tracks < TRACKS_EVENTS)
		counters->lost_events = 0;
	g_array_set_size(sum->events, 0);
	g_hash_table_remove_all(merger->events);
	for (uint32_t i = 0; i < events->len; i++)
		if (has_event(sum, &g_array_index(events, ProfileEvent, i)))
			add_event(merger, &g_array_index(events, ProfileEvent, i));
}

bool track_merger_add(TrackMerger *merger, const Profile *input, const uint32_t *threads,
                      const uint32_t *stacks)
{
	Input source = { input, threads, stacks, heap_figures_factors(input) };
	int64_t *tracks = &merger->sum->counters.tracks;
	int64_t before = merger->has_input ? *tracks : input->counters.tracks;

	merger->has_input = true;
	*tracks = before & input->counters.tracks;
	if (*tracks != before)
		drop_untracked(merger);
	if (*tracks & TRACKS_ALLOCATIONS)
		add_allocations(merger, &source);
	if (*tracks & TRACKS_FREES)
		add_frees(merger, &source);
	if (*tracks >= TRACKS_EVENTS)
		add_events(merger, &source);
	return before == input->counters.tracks;
}
