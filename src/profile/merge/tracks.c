#include "profile/merge/tracks.h"

#include <string.h>

#include "profile/contents.h"
#include "profile/heap_figures.h"

static void add_events(ProfileSum *sum, const GArray *events)
{
	for (uint32_t i = 0; i < events->len; i++) {
		const ProfileEvent *event = &g_array_index(events, ProfileEvent, i);

		if (profile_has_metric(sum->profile, event->metric))
			sum_add(sum, TABLE_EVENTS, event);
	}
}

void tracks_drop_partial(ProfileSum *sum)
{
	Profile *profile = sum->profile;
	g_autoptr(GArray) events = g_array_copy(profile->events);

	if (!(profile->counters.tracks & TRACKS_ALLOCATIONS)) {
		sum_clear_table(sum, TABLE_ALLOCATIONS);
		memset(profile->sizes, 0, sizeof profile->sizes);
	}
	if (!(profile->counters.tracks & TRACKS_FREES))
		sum_clear_table(sum, TABLE_HEAP_SITES);
	sum_clear_table(sum, TABLE_EVENTS);
	add_events(sum, events);
}

static void add_allocations(ProfileSum *sum, const HeapFigures *factors)
{
	for (uint32_t i = 0; i < sum->input->allocations->len; i++) {
		ProfileAllocation allocation = *profile_allocation(sum->input, i);

		allocation.bytes *= factors->bytes;
		allocation.blocks *= factors->blocks;
		sum_add(sum, TABLE_ALLOCATIONS, &allocation);
	}
	for (size_t i = 0; i < SIZE_CLASSES; i++)
		sum_combine(sum, TABLE_SIZES, &sum->profile->sizes[i], &sum->input->sizes[i]);
}

static void add_heap_sites(ProfileSum *sum, const HeapFigures *factors)
{
	for (uint32_t i = 0; i < sum->input->heap_sites->len; i++) {
		ProfileHeapSite site = *profile_heap_site(sum->input, i);

		site.live_bytes *= factors->live_bytes;
		site.live_blocks *= factors->live_blocks;
		site.peak_bytes *= factors->peak_bytes;
		site.short_lived *= factors->short_lived;
		sum_add(sum, TABLE_HEAP_SITES, &site);
	}
}

void tracks_add(ProfileSum *sum)
{
	/* The estimates of each input are off by another factor, so they are scaled before the sum. */
	HeapFigures factors = heap_figures_factors(sum->input);

	if (sum->profile->counters.tracks & TRACKS_ALLOCATIONS)
		add_allocations(sum, &factors);
	if (sum->profile->counters.tracks & TRACKS_FREES)
		add_heap_sites(sum, &factors);
	add_events(sum, sum->input->events);
}
