#include "analysis/amounts.h"

#include <math.h>

#include "analysis/pairs.h"
#include "profile/heap_figures.h"

typedef struct {
	GArray *amounts;
	GHashTable *numbers; /* of threads and stacks; NULL to keep every row apart */
	double factor;       /* that scales the estimates to the exact total */
} AmountList;

static double figure_of(HeapFigures figures, Metric metric)
{
	return G_STRUCT_MEMBER(double, &figures, metrics[metric].heap.total);
}

/* `items` is how many allocations or events the row's samples stand for. A sample that was certain
 * to be taken, as that of a large block is, adds no variance. */
static void add_amount(const AmountList *list, StackAmount row, double items)
{
	GArray *amounts = list->amounts;
	double samples = (double)row.cost.samples;

	if (samples == 0)
		return;
	uint32_t at = list->numbers ? pair_number(list->numbers, row.thread, row.stack) : amounts->len;

	if (at == amounts->len)
		g_array_append_vals(amounts,
		                    &(StackAmount){ row.thread, row.stack, .time_ns = row.time_ns }, 1);
	row.cost.amount *= list->factor;
	cost_add(&amounts_at(amounts, at)->cost, row.cost);
	if (items > samples)
		amounts_at(amounts, at)->variance +=
		    row.cost.amount * row.cost.amount / samples * (1 - samples / items);
}

static void add_events(const AmountList *list, const Profile *profile, const Filter *filter)
{
	for (uint32_t i = 0; i < profile->events->len; i++) {
		const ProfileEvent *event = profile_event(profile, i);
		Cost cost = { (double)event->amount, event->count };

		if (event->metric == filter->metric && filter_covers(filter, event->time_ns))
			add_amount(
			    list, (StackAmount){ event->thread, event->stack, cost, .time_ns = event->time_ns },
			    cost.amount);
	}
}

/* `row` is a ProfileAllocation or a ProfileHeapSite. If the number of blocks is not known, no
 * sample counts as certain. */
static void add_heap_row(const AmountList *list, Metric metric, const void *row, StackAmount entry)
{
	const MetricInfo *info = &metrics[metric];

	entry.cost = (Cost){ G_STRUCT_MEMBER(double, row, info->heap.amount),
		                 G_STRUCT_MEMBER(uint32_t, row, info->heap.samples) };
	add_amount(list, entry,
	           info->heap.blocks == BLOCKS_UNKNOWN
	               ? INFINITY
	               : G_STRUCT_MEMBER(double, row, info->heap.blocks));
}

static void add_allocations(const AmountList *list, const Profile *profile, const Filter *filter)
{
	for (uint32_t i = 0; i < profile->allocations->len; i++) {
		const ProfileAllocation *row = profile_allocation(profile, i);

		if (filter_covers(filter, row->time_ns))
			add_heap_row(list, filter->metric, row,
			             (StackAmount){ row->thread, row->stack, .time_ns = row->time_ns });
	}
}

static void add_sites(const AmountList *list, const Profile *profile, const Filter *filter)
{
	for (uint32_t i = 0; !filter->from_ns && !filter->to_ns && i < profile->heap_sites->len; i++) {
		const ProfileHeapSite *site = profile_heap_site(profile, i);

		add_heap_row(list, filter->metric, site,
		             (StackAmount){ site->thread, .stack = site->stack });
	}
}

static GArray *collect(const Profile *profile, const Filter *filter, GHashTable *numbers)
{
	Metric metric = filter->metric;
	AmountList list = { g_array_new(FALSE, FALSE, sizeof(StackAmount)), numbers,
		                metrics[metric].source->has_counted_total
		                    ? figure_of(heap_figures_factors(profile), metric)
		                    : 1 };

	if (metrics[metric].source->table == FROM_EVENTS)
		add_events(&list, profile, filter);
	else if (metrics[metric].source->table == FROM_HEAP_SITES)
		add_sites(&list, profile, filter);
	else if (metrics[metric].source->table == FROM_ALLOCATIONS)
		add_allocations(&list, profile, filter);
	return list.amounts;
}

/* `owed` carries the error of rounding from one amount to the next. */
static void round_off(double *amount, double *owed)
{
	double wanted = *amount + *owed;

	*amount = wanted > 0 ? round(wanted) : 0;
	*owed = wanted - *amount;
}

GArray *amounts_sum(const Profile *profile, const Filter *filter)
{
	g_autoptr(GHashTable) numbers = pair_numbers_new();
	GArray *amounts = collect(profile, filter, numbers);
	double owed = 0;

	for (uint32_t i = 0; i < amounts->len; i++)
		round_off(&amounts_at(amounts, i)->cost.amount, &owed);
	return amounts;
}

GArray *amounts_list(const Profile *profile, const Filter *filter)
{
	g_autoptr(GHashTable) numbers = pair_numbers_new();
	g_autoptr(GArray) unrounded = collect(profile, filter, numbers);
	g_autoptr(GArray) sums = amounts_sum(profile, filter);
	g_autofree double *owed = g_new0(double, sums->len + 1);
	GArray *rows = collect(profile, filter, NULL);

	for (uint32_t i = 0; i < sums->len; i++)
		owed[i] = amounts_at(sums, i)->cost.amount - amounts_at(unrounded, i)->cost.amount;
	for (uint32_t i = 0; i < rows->len; i++) {
		StackAmount *row = amounts_at(rows, i);
		round_off(&row->cost.amount, &owed[pair_number(numbers, row->thread, row->stack)]);
	}
	return rows;
}

double amounts_exact_total(const Profile *profile, Metric metric)
{
	return metrics[metric].source->has_counted_total
	           ? figure_of(heap_figures_exact(profile), metric)
	           : 0;
}

bool amounts_are_exact(const Profile *profile, Metric metric)
{
	if (metrics[metric].source->table != FROM_EVENTS)
		return metrics[metric].source->has_counted_total && heap_figures_are_exact(profile) &&
		       !heap_figures_are_partial(profile, metric);
	for (uint32_t i = 0; i < profile->events->len; i++) {
		const ProfileEvent *event = profile_event(profile, i);

		if (event->metric == metric && event->amount != event->count)
			return false;
	}
	return profile->counters.lost_events == 0 && !metrics[metric].event.is_never_exact;
}
