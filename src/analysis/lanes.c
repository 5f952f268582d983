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
	return MAX(MIN(sample_end_ns(sample), to_ns) - MAX(sample->time_ns, from_ns), 0);
}

static void add_amounts(const Selection *selection, Slicing slicing, Slice *const *lanes)
{
	const GArray *rows =
	    totals_list(selection->totals, selection->profile, selection->filter.metric);

	for (uint32_t i = 0; i < rows->len; i++) {
		const StackAmount *row = amounts_at(rows, i);

		if (lanes[row->thread] && selection_admits(selection, row->thread, row->stack))
			lanes[row->thread][slicing_find(slicing, row->time_ns)].amount += row->cost.amount;
	}
}

static int64_t sample_length_ns(const ProfileSample *sample)
{
	return sample->count ? sample->wall_ns / sample->count : 0;
}

/* A row starts when its sample was taken and gets its length afterwards, so it can end a sample or
 * two short of the next row. A longer gap is real, such as a pause. */
static bool is_small_gap(const Profile *profile, const ProfileSample *before,
                         const ProfileSample *after)
{
	int64_t gap_ns = after->time_ns - sample_end_ns(before);
	int64_t step_ns = MAX(sample_length_ns(before), sample_length_ns(after));

	return gap_ns > 0 && gap_ns <= 2 * MAX(step_ns, profile->counters.interval_ns);
}

/* Call this with each of a thread's rows in turn; `latest`, at first NULL, keeps the row that ends
 * last. Returns the row that stands in for a small gap before `sample`, or NULL. */
static const ProfileSample *find_stand_in(const Selection *selection, const ProfileSample **latest,
                                          const ProfileSample *sample)
{
	const ProfileSample *before = *latest;

	if (!before || sample_end_ns(sample) >= sample_end_ns(before))
		*latest = sample;
	return before && is_small_gap(selection->profile, before, sample) &&
	               selection_admits(selection, before->thread, before->stack)
	           ? before
	           : NULL;
}

static void bridge_gap(Slice *lane, Slicing slicing, const int64_t *starts,
                       const ProfileSample *stand_in, int64_t until_ns)
{
	for (uint32_t slice = slicing_find(slicing, sample_end_ns(stand_in));
	     slice < slicing.count && starts[slice + 1] <= until_ns; slice++)
		if (starts[slice] >= sample_end_ns(stand_in))
			lane[slice].stand_in = stand_in;
}

void lanes_fill(const Selection *selection, Slicing slicing, Slice *const *lanes)
{
	const Profile *profile = selection->profile;
	g_autofree int64_t *starts = g_new0(int64_t, slicing.count + 1);
	g_autofree const ProfileSample **latest = g_new0(const ProfileSample *, profile->threads->len);
	uint32_t slice = 0;

	for (uint32_t i = 0; i <= slicing.count; i++)
		starts[i] = slicing_start(slicing, i);
	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		Slice *lane = lanes[sample->thread];

		if (!lane)
			continue;
		const ProfileSample *stand_in = find_stand_in(selection, &latest[sample->thread], sample);

		if (stand_in)
			bridge_gap(lane, slicing, starts, stand_in, sample->time_ns);
		if (!selection_admits(selection, sample->thread, sample->stack))
			continue;
		/* Samples are nearly in time order, so the last one's slice is near. */
		while (slice > 0 && starts[slice] > sample->time_ns)
			slice--;
		for (; slice < slicing.count && starts[slice] < sample_end_ns(sample); slice++)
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
	g_autofree double *sums_ns = g_new0(double, (size_t)profile->stacks->len *STATE_COUNT);
	const ProfileSample *best = NULL, *latest = NULL;
	double best_ns = 0;

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		if (sample->thread != thread)
			continue;
		const ProfileSample *stand_in = find_stand_in(selection, &latest, sample);
		size_t stack = shown_stack_id(selection->shown, sample->stack);
		double *sum_ns = &sums_ns[stack * STATE_COUNT + sample->state];

		if (stand_in && sample_end_ns(stand_in) <= from_ns && to_ns <= sample->time_ns)
			return stand_in;
		*sum_ns += (double)overlap_ns(sample, from_ns, to_ns);
		if (*sum_ns > best_ns && selection_admits(selection, thread, sample->stack)) {
			best = sample;
			best_ns = *sum_ns;
		}
	}
	return best;
}

StackAmount lanes_amount_at(const Selection *selection, Slicing slicing, uint32_t thread,
                            uint32_t slice)
{
	const GArray *rows =
	    totals_list(selection->totals, selection->profile, selection->filter.metric);
	g_autofree double *by_stack = g_new0(double, selection->profile->stacks->len);
	StackAmount found = { .thread = thread, .stack = STACK_EMPTY };

	for (uint32_t i = 0; i < rows->len; i++) {
		const StackAmount *row = amounts_at(rows, i);
		uint32_t stack = shown_stack_id(selection->shown, row->stack);

		if (row->thread != thread || slicing_find(slicing, row->time_ns) != slice ||
		    !selection_admits(selection, thread, row->stack))
			continue;
		cost_add(&found.cost, row->cost);
		by_stack[stack] += row->cost.amount;
		if (by_stack[stack] > by_stack[found.stack])
			found.stack = stack;
	}
	return found;
}
