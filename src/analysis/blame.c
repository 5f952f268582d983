#include "analysis/blame.h"

#include <math.h>

#include "profile/contents.h"

/* How far from its true time a busy machine can put a row of the GIL's holder. */
#define GIL_SLACK_NS INT64_C(50000000)

/* A time during which a thread waited for one mutex, or, for one sample, held it. */
typedef struct {
	uint32_t sample, mutex;
	bool holds;
	double samples_per_ns; /* of a waiter */
	Cost blame;            /* of a holder */
} MutexInterval;

/* The start or end of an interval. */
typedef struct {
	int64_t time_ns;
	uint32_t mutex;
	uint32_t interval : 31, begins : 1;
} IntervalEdge;

typedef struct {
	GArray *intervals, *edges;
} MutexHistory;

/* Waiting, summed over threads. The samples are fractional, since intervals need not line up. */
typedef struct {
	double ns, samples;
} WaitSum;

static void add_interval(MutexHistory *history, const ProfileSample *sample,
                         const MutexInterval *interval)
{
	uint32_t index = history->intervals->len;
	IntervalEdge edges[] = { { sample->time_ns, interval->mutex, index & INT32_MAX, true },
		                     { sample_end_ns(sample), interval->mutex, index & INT32_MAX, false } };

	g_array_append_vals(history->intervals, interval, 1);
	g_array_append_vals(history->edges, edges, G_N_ELEMENTS(edges));
}

/* Joins a thread's unbroken waiting into one interval, since sorting the edges takes most of the
 * time. `last_end` is the edge that ends the thread's previous interval, or 0. */
static void add_waiter(MutexHistory *history, const ProfileSample *sample, guint *last_end)
{
	MutexInterval interval = { .mutex = sample->wait,
		                       .samples_per_ns = sample->count / (double)sample->wall_ns };
	IntervalEdge *end = *last_end ? &g_array_index(history->edges, IntervalEdge, *last_end) : NULL;

	if (end && end->time_ns == sample->time_ns && end->mutex == interval.mutex &&
	    g_array_index(history->intervals, MutexInterval, end->interval).samples_per_ns ==
	        interval.samples_per_ns) {
		end->time_ns += sample->wall_ns;
		return;
	}
	add_interval(history, sample, &interval);
	*last_end = history->edges->len - 1;
}

static bool is_wanted(const Profile *profile, uint32_t wait, uint32_t wanted)
{
	return (wanted == ALL_MUTEXES || wait == wanted) &&
	       role_has_holder(profile_wait(profile, wait)->role);
}

static void collect_intervals(MutexHistory *history, const Selection *selection, uint32_t wanted)
{
	const Profile *profile = selection->profile;
	g_autofree guint *last_ends = g_new0(guint, profile->threads->len);

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const ProfileSample *sample = profile_sample(profile, i);
		ProfileSample waiter = *sample;

		if ((sample->state == STATE_BLOCKED || sample_waits_for_gil(profile, sample)) &&
		    is_wanted(profile, sample->wait, wanted) &&
		    selection_admits(selection, sample->thread, sample->stack) &&
		    sample_clip(&selection->filter, &waiter) && waiter.wall_ns > 0)
			add_waiter(history, &waiter, &last_ends[waiter.thread]);
		for (uint32_t id = sample->holds; id != NO_HOLD; id = profile_hold(profile, id)->rest)
			if (sample->wall_ns > 0 && is_wanted(profile, profile_hold(profile, id)->wait, wanted))
				add_interval(history, sample,
				             &(MutexInterval){ i, profile_hold(profile, id)->wait, .holds = true });
	}
}

static int by_mutex_and_time(const void *left, const void *right)
{
	const IntervalEdge *a = left, *b = right;

	if (a->mutex != b->mutex)
		return a->mutex < b->mutex ? -1 : 1;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static Cost rounded(WaitSum waiting)
{
	return (Cost){ round(waiting.ns), llround(waiting.samples) };
}

static void add_waiting(WaitSum *sum, WaitSum rate, double length_ns)
{
	sum->ns += rate.ns * length_ns;
	sum->samples += rate.samples * length_ns;
}

/* A holder's blame is what `per_holder` gains between a `step` of 1 and one of -1. */
static void mark_holder(MutexInterval *holder, WaitSum per_holder, int step)
{
	Cost so_far = rounded(per_holder);

	cost_add(&holder->blame, (Cost){ -step * so_far.amount, -step * so_far.samples });
}

/* Sweeps the edges of one mutex, and returns the waiting that no holder is to blame for. Threads
 * are sampled apart, so two can both be found holding it; those share the blame. Such misplaced
 * rows leave a gap nearby, so up to `slack_ns` of overlap is saved for the last holder to fill the
 * next gaps with. */
static Cost share_blame(GArray *intervals, const IntervalEdge *edges, const IntervalEdge *end,
                        double slack_ns)
{
	WaitSum rate = { 0 }, per_holder = { 0 }, unseen = { 0 };
	MutexInterval *last_holder = NULL;
	double saved_ns = 0;
	int holders = 0;

	for (const IntervalEdge *edge = edges; edge < end; edge++) {
		MutexInterval *interval = &g_array_index(intervals, MutexInterval, edge->interval);
		double length_ns = edge > edges ? (double)(edge->time_ns - edge[-1].time_ns) : 0;
		double filled_ns = holders > 0 ? 0 : MIN(saved_ns, length_ns);
		int step = edge->begins ? 1 : -1;

		if (last_holder && filled_ns > 0) {
			mark_holder(last_holder, per_holder, 1);
			add_waiting(&per_holder, rate, filled_ns);
			mark_holder(last_holder, per_holder, -1);
		}
		add_waiting(holders > 0 ? &per_holder : &unseen, rate,
		            (length_ns - filled_ns) / MAX(holders, 1));
		saved_ns = CLAMP(saved_ns + (holders - 1) * length_ns, 0, slack_ns);
		if (interval->holds) {
			mark_holder(interval, per_holder, step);
			holders += step;
			last_holder = interval;
		} else {
			rate.ns += step;
			rate.samples = rate.ns > 0 ? MAX(rate.samples + step * interval->samples_per_ns, 0) : 0;
		}
	}
	return rounded(unseen);
}

static void add_blame(GArray *blames, Blame blame)
{
	if (!cost_is_zero(blame.waiting))
		g_array_append_val(blames, blame);
}

GArray *blame_holders(const Selection *selection, uint32_t wanted)
{
	GArray *blames = g_array_new(FALSE, FALSE, sizeof(Blame));
	if (!profile_has(selection->profile, HAS_TIME_ORDER))
		return blames;
	g_autoptr(GArray) intervals = g_array_new(FALSE, FALSE, sizeof(MutexInterval));
	g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(IntervalEdge));

	collect_intervals(&(MutexHistory){ intervals, edges }, selection, wanted);
	g_array_sort(edges, by_mutex_and_time);
	for (guint at = 0, count = 0; at < edges->len; at += count) {
		const IntervalEdge *first = &g_array_index(edges, IntervalEdge, at);
		for (count = 1; at + count < edges->len && first[count].mutex == first->mutex;)
			count++;
		bool is_gil = wait_is_gil(selection->profile, first->mutex);
		Cost unseen = share_blame(intervals, first, first + count, is_gil ? GIL_SLACK_NS : 0);

		add_blame(blames, (Blame){ NULL, first->mutex, unseen });
	}
	for (guint i = 0; i < intervals->len; i++) {
		const MutexInterval *interval = &g_array_index(intervals, MutexInterval, i);
		add_blame(blames, (Blame){ profile_sample(selection->profile, interval->sample),
		                           interval->mutex, interval->blame });
	}
	return blames;
}
