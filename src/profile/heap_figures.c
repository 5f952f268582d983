#include "profile/heap_figures.h"

HeapFigures heap_figures_exact(const Profile *profile)
{
	const ProfileCounters *counters = &profile->counters;
	HeapFigures exact = { .live_bytes = (double)counters->live_bytes,
		                  .live_blocks = (double)counters->live_blocks,
		                  .peak_bytes = (double)counters->peak_bytes,
		                  .short_lived = (double)counters->short_lived };

	for (size_t i = 0; i < SIZE_CLASSES; i++) {
		exact.bytes += (double)profile->sizes[i].bytes;
		exact.blocks += (double)profile->sizes[i].blocks;
	}
	return exact;
}

/* The totals and the stacks are read at different moments, so they agree only once the recording
 * has finished. */
bool heap_figures_are_exact(const Profile *profile)
{
	const ProfileCounters *counters = &profile->counters;
	double recorded = 0;

	if (counters->alloc_interval > 0 || counters->lost_stacks > 0)
		return false;
	for (uint32_t i = 0; i < profile->allocations->len; i++)
		recorded += profile_allocation(profile, i)->count;
	return !counters->finished || recorded == heap_figures_exact(profile).blocks;
}

bool heap_figures_are_partial(const Profile *profile, Metric metric)
{
	return metrics[metric].source->has_counted_total &&
	       (profile->counters.heap_gaps ||
	        (metrics[metric].tracks == TRACKS_FREES && profile->counters.gc_blocks));
}

/* Leaves out a figure with no recorded blocks behind it, which is only an error of rounding. */
static HeapFigures sum_estimates(const Profile *profile)
{
	HeapFigures sum = { 0 };

	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *allocation = profile_allocation(profile, i);

		sum.bytes += allocation->count ? allocation->bytes : 0;
		sum.blocks += allocation->count ? allocation->blocks : 0;
	}
	for (uint32_t i = 0; i < profile->heap_sites->len; i++) {
		const ProfileHeapSite *site = profile_heap_site(profile, i);

		sum.live_bytes += site->live_count ? site->live_bytes : 0;
		sum.live_blocks += site->live_count ? site->live_blocks : 0;
		sum.peak_bytes += site->peak_count ? site->peak_bytes : 0;
		sum.short_lived += site->short_count ? site->short_lived : 0;
	}
	return sum;
}

/* A recorded block weighs at least 1. A smaller sum has none, and dividing by it could overflow. */
static double factor(double exact, double estimated)
{
	return estimated >= 0.5 ? exact / estimated : 0;
}

HeapFigures heap_figures_factors(const Profile *profile)
{
	if (heap_figures_are_exact(profile))
		return (HeapFigures){ 1, 1, 1, 1, 1, 1 };
	HeapFigures exact = heap_figures_exact(profile), sum = sum_estimates(profile);

	return (HeapFigures){
		.bytes = factor(exact.bytes, sum.bytes),
		.blocks = factor(exact.blocks, sum.blocks),
		.live_bytes = factor(exact.live_bytes, sum.live_bytes),
		.live_blocks = factor(exact.live_blocks, sum.live_blocks),
		.peak_bytes = factor(exact.peak_bytes, sum.peak_bytes),
		.short_lived = factor(exact.short_lived, sum.short_lived),
	};
}
