#include "sample/accounting.h"

#define SPLIT_KEPT 0.95 /* from one window to the next */

enum {
	/* More CPU time than this many intervals does not go unsampled by chance. */
	CHANCE_INTERVALS = 4,
	/* A running sample carries at most this many times its weight, and a new wait this many times
	 * its span. Time beyond that was not spent where these few samples are. */
	RUNNING_STRETCH = 16,
	ASLEEP_STRETCH = 3,
	LIGHT_THREADS_FEW = 16,
	WAKE_UP_MOST_NS = 30000,
};

/* A row whose times may not be known until the window closes. */
typedef struct {
	ProfileSample sample;
	ThreadAccount *account;
	ObservationKind kind;
	int64_t end_ns, span_ns, weight_ns;
	double lost_share;
	int64_t wake_ups; /* of a running sample: since the last or until the next, whichever is less */
} PendingRow;

/* CPU time within the kernel and outside it, with the past fading away. */
typedef struct {
	double inside_ns, outside_ns;
} Split;

struct Accounting {
	Split counted, sampled;
	double call_factor; /* for the weight of a sample in a system call */
	int64_t interval_ns;
	GArray *pending;
	GPtrArray *accounts;   /* those used in this window */
	int64_t pooled_cpu_ns; /* that is in no row yet */
	int64_t usual_weight_ns;
	int64_t unsampled_ns;
};

Accounting *accounting_new(int64_t interval_ns)
{
	Accounting *accounting = g_new0(Accounting, 1);

	accounting->interval_ns = interval_ns;
	accounting->usual_weight_ns = interval_ns;
	accounting->call_factor = 1;
	accounting->pending = g_array_new(FALSE, FALSE, sizeof(PendingRow));
	accounting->accounts = g_ptr_array_new();
	return accounting;
}

void accounting_free(Accounting *accounting)
{
	if (!accounting)
		return;
	g_array_unref(accounting->pending);
	g_ptr_array_unref(accounting->accounts);
	g_free(accounting);
}

void account_forget_samples(ThreadAccount *account)
{
	account->last.known = account->last_running.known = account->last_queued.known = false;
	account->last_row_ns = 0;
}

static void give_up_cpu(Accounting *accounting, ThreadAccount *account, int64_t cpu_ns)
{
	accounting->unsampled_ns += cpu_ns;
	account->due.cpu_ns -= cpu_ns;
	account->due.wall_ns -= cpu_ns;
}

static void add_usage(Accounting *accounting, ThreadAccount *account,
                      const Observation *observation)
{
	const TimeUsed *used = &observation->used;

	if (!account->listed)
		g_ptr_array_add(accounting->accounts, account);
	account->listed = true;
	account->due.wall_ns += used->wall_ns;
	account->due.cpu_ns += used->cpu_ns;
	account->due.queued_ns += used->queued_ns;
	if (observation->stayed_awake) {
		account->taken_ns += used->wall_ns - used->cpu_ns - used->queued_ns;
		account->awake_cpu_ns += used->cpu_ns;
	}
	account->sums.wake_ups += MAX(observation->timeslices - 1, 0); /* one follows our last stop */
	if (observation->was_unwatched)
		give_up_cpu(accounting, account, used->cpu_ns);
}

/* Adds a row whose wall time is known already. */
static void add_exact(Accounting *accounting, ThreadAccount *account, ProfileSample sample,
                      int64_t end_ns)
{
	PendingRow pending = { sample, account, OBSERVED_USAGE, .end_ns = end_ns };

	account->due.wall_ns -= sample.wall_ns;
	account->due.queued_ns -= sample.state == STATE_RUNNABLE ? sample.wall_ns : 0;
	g_array_append_val(accounting->pending, pending);
}

/* Stacks are seldom taken of threads in the run queue, so each stands until the next. Without one,
 * the thread waited where it had last been: in the call that it woke from, or where it ran. Less
 * than `least_ns` makes no row. */
static void add_queued_time(Accounting *accounting, ThreadAccount *account, int64_t end_ns,
                            int64_t least_ns)
{
	bool was_queued = account->last.sample.state == STATE_RUNNABLE || account->awaits_gil;
	const KnownSample *prototype =
	    account->last_queued.known && !was_queued ? &account->last_queued : &account->last;
	ProfileSample sample = prototype->sample;
	if (!prototype->known || account->due.queued_ns < least_ns)
		return;

	sample.state = STATE_RUNNABLE;
	sample.wall_ns = account->due.queued_ns;
	sample.count = 0;
	sample.woke = false;
	add_exact(accounting, account, sample, end_ns);
}

static ThreadState state_of(ObservationKind kind)
{
	if (kind == OBSERVED_RUNNING)
		return STATE_RUNNING;
	return kind == OBSERVED_QUEUED || kind == OBSERVED_STILL_QUEUED ? STATE_RUNNABLE
	                                                                : STATE_BLOCKED;
}

void accounting_add_split(Accounting *accounting, int64_t user_ns, int64_t system_ns)
{
	accounting->counted.inside_ns += (double)system_ns;
	accounting->counted.outside_ns += (double)user_ns;
}

/* Where the scheduler refuses some ticks, those that it allows lean towards the moments at which
 * threads switch, which are in system calls. System calls cannot have taken more than the kernel's
 * own system time, so their samples are limited to that, as far as the lost ticks can explain an
 * excess. */
static int64_t adjust_weight(Accounting *accounting, const Observation *running)
{
	double weight_ns = (double)running->weight_ns;

	*(running->in_call ? &accounting->sampled.inside_ns : &accounting->sampled.outside_ns) +=
	    weight_ns;
	if (running->in_call)
		weight_ns *= MAX(accounting->call_factor, 1 - running->lost_share);
	return MAX((int64_t)weight_ns, 1);
}

static void review_split(Accounting *accounting)
{
	Split counted = accounting->counted, sampled = accounting->sampled;
	double allowed = counted.inside_ns * sampled.outside_ns;
	double found = sampled.inside_ns * counted.outside_ns;

	accounting->call_factor = found > allowed ? allowed / found : 1;
	accounting->counted =
	    (Split){ counted.inside_ns * SPLIT_KEPT, counted.outside_ns * SPLIT_KEPT };
	accounting->sampled =
	    (Split){ sampled.inside_ns * SPLIT_KEPT, sampled.outside_ns * SPLIT_KEPT };
}

/* For the running sample that is about to be added. */
static int64_t take_wake_ups(const Accounting *accounting, WindowSums *sums)
{
	int64_t since = sums->wake_ups - sums->wake_ups_taken;

	if (sums->last_running_end > 0) {
		PendingRow *last =
		    &g_array_index(accounting->pending, PendingRow, sums->last_running_end - 1);
		int64_t excess = MAX(last->wake_ups - since, 0);

		last->wake_ups -= excess;
		sums->running_wake_ups -= excess;
	}
	sums->last_running_end = accounting->pending->len + 1;
	sums->wake_ups_taken = sums->wake_ups;
	sums->running_wake_ups += since;
	return since;
}

static void add_estimate(Accounting *accounting, ThreadAccount *account,
                         const Observation *observation, ProfileSample sample)
{
	PendingRow pending = { sample,
		                   account,
		                   observation->kind,
		                   observation->end_ns,
		                   MAX(observation->span_ns, 1),
		                   .lost_share = observation->lost_share };

	add_queued_time(accounting, account, pending.end_ns - pending.span_ns, accounting->interval_ns);
	if (observation->kind == OBSERVED_RUNNING) {
		pending.weight_ns = adjust_weight(accounting, observation);
		account->sums.running_weight_ns += pending.weight_ns;
		account->sums.running_span_ns += pending.span_ns;
		pending.wake_ups = take_wake_ups(accounting, &account->sums);
		account->last_running = (KnownSample){ true, sample };
	} else {
		account->sums.asleep_span_ns += pending.span_ns;
	}
	g_array_append_val(accounting->pending, pending);
}

void accounting_add(Accounting *accounting, ThreadAccount *account, const Observation *observation,
                    const ProfileSample *prototype)
{
	add_usage(accounting, account, observation);
	account->ended = false;
	account->last_queued.known &= !observation->stayed_awake;
	if (observation->kind == OBSERVED_USAGE) {
		add_queued_time(accounting, account, observation->end_ns, accounting->interval_ns);
		return;
	}
	ProfileSample sample = *prototype;

	/* A thread that is found in the queue shows for itself whether it had the GIL there. */
	if (account->awaits_gil && !observation->awaits_gil && observation->kind != OBSERVED_QUEUED)
		add_queued_time(accounting, account, observation->end_ns - observation->span_ns, 1);
	sample.state = state_of(observation->kind);
	sample.count = observation->count;
	sample.wall_ns = sample.cpu_ns = 0;
	if (observation->kind == OBSERVED_RUNNING || observation->kind == OBSERVED_ASLEEP) {
		add_estimate(accounting, account, observation, sample);
	} else if (observation->kind == OBSERVED_QUEUED) {
		sample.wall_ns = MAX(account->due.queued_ns, 0);
		add_exact(accounting, account, sample, observation->end_ns);
		/* A wait for the GIL must not stand for the queuing of the thread that has since got it. */
		account->last_queued = (KnownSample){ !observation->awaits_gil, sample };
	} else {
		sample.wall_ns = observation->span_ns;
		add_exact(accounting, account, sample, observation->end_ns);
	}
	account->last = (KnownSample){ true, sample };
	account->awaits_gil = observation->awaits_gil;
}

void accounting_end(Accounting *accounting, ThreadAccount *account, const Observation *last,
                    bool exited)
{
	add_usage(accounting, account, last);
	add_queued_time(accounting, account, last->end_ns, accounting->interval_ns);
	account->ended = true;
	account->exited = exited;
}

static bool is_brief(const Accounting *accounting, const ThreadAccount *account)
{
	return account->ended && account->exited && !account->has_carried &&
	       account->due.cpu_ns <= CHANCE_INTERVALS * accounting->interval_ns;
}

/* Takes from `*amount` the part that `weight` is of `*total`, so that rounding loses nothing. */
static int64_t take_share(int64_t *amount, int64_t weight, int64_t total)
{
	int64_t share =
	    weight >= total ? *amount : (int64_t)((double)*amount * (double)weight / (double)total);

	*amount -= share;
	return share;
}

/* Too little CPU time to be sure of a sample, at the rate of those that carry most of the time. */
static bool is_light(const Accounting *accounting, const ThreadAccount *account)
{
	return account->due.cpu_ns <= CHANCE_INTERVALS * accounting->usual_weight_ns;
}

static void choose_pool(Accounting *accounting)
{
	const GPtrArray *accounts = accounting->accounts;
	double sum = 0, sum_of_squares = 0;
	guint light = 0;

	for (guint i = 0; i < accounting->pending->len; i++) {
		double weight = (double)g_array_index(accounting->pending, PendingRow, i).weight_ns;
		sum += weight;
		sum_of_squares += weight * weight;
	}
	if (sum > 0)
		accounting->usual_weight_ns = (int64_t)(sum_of_squares / sum);
	for (guint i = 0; i < accounts->len; i++) {
		const ThreadAccount *account = g_ptr_array_index(accounts, i);
		light += account->due.cpu_ns > 0 && is_light(accounting, account);
	}
	for (guint i = 0; i < accounts->len; i++) {
		ThreadAccount *account = g_ptr_array_index(accounts, i);
		account->is_pooled = is_brief(accounting, account) ||
		                     (light > LIGHT_THREADS_FEW && is_light(accounting, account));
	}
}

/* Threads that are short-lived, or many and light, pool their CPU time. Otherwise those that are
 * caught would carry only their own, and their code would seem cheaper than it is. */
static void share_pool(Accounting *accounting)
{
	const GPtrArray *accounts = accounting->accounts;
	int64_t weight_ns = 0;

	for (guint i = 0; i < accounts->len; i++) {
		ThreadAccount *account = g_ptr_array_index(accounts, i);
		if (!account->is_pooled)
			continue;
		weight_ns += account->sums.running_weight_ns;
		accounting->pooled_cpu_ns += account->due.cpu_ns;
		account->due.wall_ns -= account->due.cpu_ns;
		account->due.cpu_ns = 0;
	}
	int64_t cpu_ns = MIN(accounting->pooled_cpu_ns, CHANCE_INTERVALS * weight_ns);

	accounting->pooled_cpu_ns -= cpu_ns;
	for (guint i = 0; i < accounts->len; i++) {
		ThreadAccount *account = g_ptr_array_index(accounts, i);
		if (!account->is_pooled)
			continue;
		account->shares.cpu_ns = take_share(&cpu_ns, account->sums.running_weight_ns, weight_ns);
		account->shares.wall_ns = account->shares.cpu_ns;
		weight_ns -= account->sums.running_weight_ns;
	}
}

/* The kernel charges a thread for waking its CPU and for setting that CPU's timer, and no timer's
 * interrupt can find it there. So CPU time that the samples do not explain, as far as its wake-ups
 * can, goes to the samples in the midst of those. A sample's weight is time by the clock, and
 * explains only the part that stops and the hypervisor leave to the thread. */
static int64_t estimate_waking_ns(const ThreadAccount *account)
{
	const WindowSums *sums = &account->sums;
	int64_t most_ns = sums->running_wake_ups > 0 ? sums->wake_ups * WAKE_UP_MOST_NS : 0;
	double taken_ns = (double)MAX(account->taken_ns, 0);
	double taken_share = taken_ns / MAX(taken_ns + (double)account->awake_cpu_ns, 1);
	int64_t explained_ns = (int64_t)((double)sums->running_weight_ns * (1 - taken_share));

	return CLAMP(account->due.cpu_ns - explained_ns, 0, most_ns);
}

/* Wall time that is neither CPU time nor queued was slept, or taken from the thread as it ran. */
static void share_own_time(Accounting *accounting, ThreadAccount *account)
{
	const WindowSums *sums = &account->sums;
	TimeUsed *due = &account->due;
	bool ran = sums->running_weight_ns > 0 && !account->is_pooled;

	if (ran)
		give_up_cpu(accounting, account,
		            MAX(due->cpu_ns - RUNNING_STRETCH * sums->running_weight_ns, 0));
	int64_t other_ns = due->wall_ns - due->cpu_ns - due->queued_ns;
	int64_t most_ns =
	    ran || sums->asleep_span_ns == 0 ? ASLEEP_STRETCH * sums->asleep_span_ns : INT64_MAX;

	/* The waits of a short-lived thread also stand for those of the ones that were never seen. */
	account->asleep_ns = account->is_pooled && is_brief(accounting, account)
	                         ? sums->asleep_span_ns
	                         : CLAMP(other_ns - account->taken_ns, 0, most_ns);
	due->wall_ns -= account->asleep_ns;
	account->has_carried |= sums->running_weight_ns > 0;
	if (!ran)
		return;
	account->waking_ns = estimate_waking_ns(account);
	int64_t cpu_ns = due->cpu_ns - account->waking_ns;

	account->shares = (TimeUsed){ cpu_ns + MAX(other_ns - account->asleep_ns, 0), cpu_ns, 0 };
	account->taken_ns = account->awake_cpu_ns = 0;
	due->wall_ns -= account->shares.wall_ns + account->waking_ns;
	due->cpu_ns = 0;
}

static ProfileSample attribute_time(const PendingRow *pending)
{
	ProfileSample sample = pending->sample;
	ThreadAccount *account = pending->account;
	WindowSums *sums = &account->sums;

	if (pending->kind == OBSERVED_RUNNING) {
		int64_t waking_ns =
		    take_share(&account->waking_ns, pending->wake_ups, sums->running_wake_ups);

		sample.cpu_ns = waking_ns + take_share(&account->shares.cpu_ns, pending->weight_ns,
		                                       sums->running_weight_ns);
		sample.wall_ns = waking_ns + take_share(&account->shares.wall_ns, pending->span_ns,
		                                        sums->running_span_ns);
		sums->running_weight_ns -= pending->weight_ns;
		sums->running_span_ns -= pending->span_ns;
		sums->running_wake_ups -= pending->wake_ups;
	} else if (pending->kind == OBSERVED_ASLEEP) {
		sample.wall_ns = take_share(&account->asleep_ns, pending->span_ns, sums->asleep_span_ns);
		sums->asleep_span_ns -= pending->span_ns;
	}
	sample.time_ns = account->last_row_ns =
	    MAX(pending->end_ns - sample.wall_ns, account->last_row_ns);
	return sample;
}

/* What a thread used after its last running sample belongs with that sample, if it is little. */
static void close_account(Accounting *accounting, ThreadAccount *account, GArray *samples)
{
	ProfileSample remainder = account->last_running.sample;

	remainder.time_ns = account->last_row_ns;
	remainder.count = 0;
	remainder.cpu_ns = account->due.cpu_ns;
	remainder.wall_ns = CLAMP(account->due.wall_ns, 0, MAX(remainder.cpu_ns, 0));
	if (!account->last_running.known ||
	    remainder.cpu_ns > CHANCE_INTERVALS * accounting->interval_ns)
		accounting->unsampled_ns += remainder.cpu_ns;
	else if (remainder.cpu_ns > 0)
		g_array_append_val(samples, remainder);
	account->due = (TimeUsed){ 0 };
	account->taken_ns = account->awake_cpu_ns = 0;
}

Omissions accounting_flush(Accounting *accounting, GArray *samples, bool is_last)
{
	GPtrArray *accounts = accounting->accounts;
	Omissions omissions = { 0 };

	review_split(accounting);
	choose_pool(accounting);
	share_pool(accounting);
	for (guint i = 0; i < accounts->len; i++)
		share_own_time(accounting, g_ptr_array_index(accounts, i));
	for (guint i = 0; i < accounting->pending->len; i++) {
		const PendingRow *pending = &g_array_index(accounting->pending, PendingRow, i);
		ProfileSample sample = attribute_time(pending);

		omissions.unseen_ns += (int64_t)(pending->lost_share * (double)sample.cpu_ns);
		g_array_append_val(samples, sample);
	}
	for (guint i = 0; i < accounts->len; i++) {
		ThreadAccount *account = g_ptr_array_index(accounts, i);
		if (account->ended)
			close_account(accounting, account, samples);
		account->listed = false;
		account->sums = (WindowSums){ 0 };
	}
	g_array_set_size(accounting->pending, 0);
	g_ptr_array_set_size(accounts, 0);

	omissions.unsampled_ns = accounting->unsampled_ns + (is_last ? accounting->pooled_cpu_ns : 0);
	accounting->pooled_cpu_ns = is_last ? 0 : accounting->pooled_cpu_ns;
	accounting->unsampled_ns = 0;
	return omissions;
}
