#include "analysis/lanes.h"

Slicing slicing_of(const Selection *selection, uint32_t count)
{
	const Filter *filter = &selection->filter;
	int64_t end_ns = selection->totals->recorded_until_ns;

	if (filter->to_ns)
		end_ns = MIN(end_ns, filter->to_ns);
	count = MAX(count, 1);
	return (Slicing){ filter->from_ns, MAX(end_ns, filter->from_ns + count), count };
}

int64_t slicing_start(Slicing slicing, uint32_t slice)
{
	int64_t span_ns = slicing.to_ns - slicing.from_ns;

	return slicing.from_ns + span_ns / slicing.count * slice +
	       span_ns % slicing.count * slice / slicing.count;
}

uint32_t slicing_find(Slicing slicing, int64_t time_ns)
{
	double part = (double)(time_ns - slicing.from_ns) / (double)(slicing.to_ns - slicing.from_ns);

	return (uint32_t)CLAMP(part * slicing.count, 0, slicing.count - 1);
}

static int64_t overlap_ns(const ProfileSample *sample, int64_t from_ns, int64_t to_ns)
{
	return MAX(MIN(sample->time_ns + sample->wall_ns, to_ns) - MAX(sample->time_ns, from_ns), 0);
}

static void add_amounts(const Selection *selection, Slicing slicing, Slice *const *lanes)
{
	const GArray *rows =
	    totals_list(selection->totals, selection->profile, selection->filter.metric);

	for (uint32_t i = 0; i < rows->len; i++) {
		const Weight *row = weights_at(rows, i);

		if (lanes[row->thread] && selection_admits(selection, row->thread, row->stack))
			lanes[row->thread][slicing_find(slicing, row->time_ns)].amount += row->cost.amount;
	}
}

void lanes_fill(const Selection *selection, Slicing slicing, Slice *const *lanes)
{
	const Profile *profile = selection->profile;
	g_autofree int64_t *starts = g_new0(int64_t, slicing.count + 1);
	uint32_t slice = 0;

	for (uint32_t i = 0; i <= slicing.count; i++)
		starts[i] = slicing_start(slicing, i);
	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		Slice *lane = lanes[sample->thread];

		if (!lane || !selection_admits(selection, sample->thread, sample->stack))
			continue;
		/* Samples are nearly in time order, so the last one's slice is near. */
		while (slice > 0 && starts[slice] > sample->time_ns)
			slice--;
		for (; slice < slicing.count && starts[slice] < sample->time_ns + sample->wall_ns; slice++)
			lane[slice].state_ns[sample->state] +=
			    (double)overlap_ns(sample, starts[slice], starts[slice + 1]);
	}
	if (lanes_have_amounts(selection))
		add_amounts(selection, slicing, lanes);
}

const ProfileSample *lanes_sample_at(const Selection *selection, Slicing slicing, uint32_t thread,
                                     uint32_t slice)
{
	const Profile *profile = selection->profile;
	int64_t from_ns = slicing_start(slicing, slice), to_ns = slicing_start(slicing, slice + 1);
	const ProfileSample *best = NULL;
	int64_t best_ns = 0;

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		if (sample->thread == thread && overlap_ns(sample, from_ns, to_ns) > best_ns &&
		    selection_admits(selection, thread, sample->stack)) {
			best = sample;
			best_ns = overlap_ns(sample, from_ns, to_ns);
		}
	}
	return best;
}

Weight lanes_weight_at(const Selection *selection, Slicing slicing, uint32_t thread, uint32_t slice)
{
	const GArray *rows =
	    totals_list(selection->totals, selection->profile, selection->filter.metric);
	g_autofree double *by_stack = g_new0(double, selection->profile->stacks->len);
	Weight found = { .thread = thread, .stack = STACK_EMPTY };

	for (uint32_t i = 0; i < rows->len; i++) {
		const Weight *row = weights_at(rows, i);

		if (row->thread != thread || slicing_find(slicing, row->time_ns) != slice ||
		    !selection_admits(selection, thread, row->stack))
			continue;
		cost_add(&found.cost, row->cost);
		by_stack[row->stack] += row->cost.amount;
		if (by_stack[row->stack] > by_stack[found.stack])
			found.stack = row->stack;
	}
	return found;
}
