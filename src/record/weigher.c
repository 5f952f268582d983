#include "record/weigher.h"

/* More CPU time than this many intervals does not go unsampled by chance. */
enum { CHANCE_INTERVALS = 4 };

/* About what the kernel takes to start and end a thread. For a process there is no telling. */
enum { THREAD_UPKEEP_NS = 50000 };

/* At most this much CPU time around a wait is out of a tick's sight. */
enum { TURN_DOUBT_NS = 25000 };

typedef struct {
	ProfileSample sample;
	CpuAccount *account;
	bool steady;
	bool exiting; /* it has its CPU time already */
} Pending;

struct Weigher {
	int64_t interval_ns;
	GArray *pending;
	GPtrArray *accounts; /* those used in this window */
	/* Threads too short-lived to be sure of a sample share one account. Otherwise the few that are
	 * caught would carry only their own time, and their code would seem cheaper than it is. */
	CpuAccount brief;
	int64_t brief_spare_ns;
	int64_t unsampled_ns;
	int64_t unseen_ns; /* chance errors of either sign cancel in this sum */
	GRand *random;
};

Weigher *weigher_new(int64_t interval_ns)
{
	Weigher *weigher = g_new0(Weigher, 1);

	weigher->interval_ns = interval_ns;
	weigher->pending = g_array_new(FALSE, FALSE, sizeof(Pending));
	weigher->accounts = g_ptr_array_new();
	weigher->random = g_rand_new_with_seed(0);
	return weigher;
}

void weigher_free(Weigher *weigher)
{
	if (!weigher)
		return;
	g_array_unref(weigher->pending);
	g_ptr_array_unref(weigher->accounts);
	g_rand_free(weigher->random);
	g_free(weigher);
}

static void use_account(Weigher *weigher, CpuAccount *account, int64_t cpu_ns)
{
	if (!account->listed)
		g_ptr_array_add(weigher->accounts, account);
	account->listed = true;
	account->window.all.cpu_ns += cpu_ns;
}

/* A sample counts for the ticks missed before it too, since a busy thread is what delays them. The
 * limit keeps one sample after a long gap from outweighing the rest. */
static int64_t weight_of(const Weigher *weigher, const ProfileSample *sample)
{
	int64_t count = sample->count;

	return CLAMP(sample->wall_ns / weigher->interval_ns, count, CHANCE_INTERVALS * count);
}

static void add_to_pool(const Weigher *weigher, CpuPool *pool, const ProfileSample *sample)
{
	pool->weight += weight_of(weigher, sample);
	pool->wall_ns += sample->wall_ns;
}

static void make_steady(Weigher *weigher, CpuWindow *window, guint place)
{
	Pending *pending = &g_array_index(weigher->pending, Pending, place);

	if (!pending->steady && pending->sample.state == STATE_RUNNING) {
		pending->steady = true;
		add_to_pool(weigher, &window->steady, &pending->sample);
	}
}

void weigher_add(Weigher *weigher, CpuAccount *account, const ProfileSample *sample, Run run)
{
	CpuWindow *window = &account->window;
	Pending pending = { *sample, account, .exiting = run.exiting };

	pending.sample.cpu_ns = run.exiting ? MIN(sample->cpu_ns, sample->wall_ns) : 0;
	use_account(weigher, account, sample->cpu_ns - pending.sample.cpu_ns);
	account->ended = false;
	g_array_append_val(weigher->pending, pending);
	if (run.exiting)
		return;
	if (sample->state == STATE_RUNNING) {
		add_to_pool(weigher, &window->all, sample);
		account->last = *sample;
		account->has_last = true;
	} else if (sample->state == STATE_RUNNABLE) {
		window->runnable_ns += sample->wall_ns;
	}
	if (run.unbroken_ns > 0) {
		window->unbroken_ns += run.unbroken_ns;
		window->unbroken_cpu_ns += sample->cpu_ns;
		make_steady(weigher, window, weigher->pending->len - 1);
		if (window->latest > 0)
			make_steady(weigher, window, window->latest - 1);
	} else {
		window->turns += run.turns;
	}
	window->latest = weigher->pending->len;
	account->last.time_ns = sample->time_ns + sample->wall_ns;
}

void weigher_end(Weigher *weigher, CpuAccount *account, int64_t cpu_ns, bool exited)
{
	/* A long exit that no tick could see is no stack's fault. */
	bool by_chance = cpu_ns <= CHANCE_INTERVALS * weigher->interval_ns;

	use_account(weigher, account, by_chance ? cpu_ns : 0);
	weigher->unsampled_ns += by_chance ? 0 : cpu_ns;
	account->ended = true;
	account->exited = exited;
}

static bool is_brief(const Weigher *weigher, const CpuAccount *account)
{
	return account->ended && account->exited && !account->has_carried &&
	       account->window.all.cpu_ns <= CHANCE_INTERVALS * weigher->interval_ns;
}

/* The brief threads that were caught get the time of those that were not, up to what their samples
 * stand for, or what cannot have been upkeep if that is more: a tick that the thread itself delays
 * misses it. The rest was spent where no tick can look, in starting and exiting. */
static void pool_brief(Weigher *weigher)
{
	CpuAccount *brief = &weigher->brief;
	CpuPool *shared = &brief->window.all;
	int64_t own_work_ns = 0;

	*brief = (CpuAccount){ 0 };
	for (guint i = 0; i < weigher->accounts->len; i++) {
		const CpuAccount *account = g_ptr_array_index(weigher->accounts, i);
		const CpuPool *own = &account->window.all;
		if (!is_brief(weigher, account))
			continue;
		*(own->weight > 0 ? &shared->cpu_ns : &weigher->brief_spare_ns) += own->cpu_ns;
		shared->weight += own->weight;
		shared->wall_ns += own->wall_ns;
		own_work_ns += account->is_process ? 0 : MAX(own->cpu_ns - THREAD_UPKEEP_NS, 0);
	}
	int64_t due_ns = shared->weight > 0 ? MAX(shared->wall_ns, own_work_ns) : 0;
	int64_t room = MAX(due_ns - shared->cpu_ns, 0);
	int64_t added = MIN(room, weigher->brief_spare_ns);
	shared->cpu_ns += added;
	weigher->brief_spare_ns -= added;

	for (guint i = 0; i < weigher->pending->len; i++) {
		Pending *pending = &g_array_index(weigher->pending, Pending, i);
		if (is_brief(weigher, pending->account))
			*pending = (Pending){ pending->sample, brief, .exiting = pending->exiting };
	}
	for (guint i = 0; i < weigher->accounts->len; i++) {
		CpuAccount *account = g_ptr_array_index(weigher->accounts, i);
		if (is_brief(weigher, account))
			account->window = (CpuWindow){ 0 };
	}
}

/* Where threads queue for CPUs, a tick's own stops shuffle them, and more are found running than
 * can have been. A thread ran no longer than its CPU time, so the excess, chosen at random, is time
 * that it waited. Among sleeps an excess is chance, hence the limit of the waiting that was seen,
 * and a shortfall is set against the next window's excess. */
static void plan_demotion(CpuAccount *account)
{
	CpuWindow *window = &account->window;
	if (window->all.weight == 0)
		return;
	int64_t excess_ns = window->all.wall_ns - window->all.cpu_ns - account->shortfall_ns;
	int64_t doubtful_ns = window->all.wall_ns - window->steady.wall_ns;
	int64_t due_ns = MIN(excess_ns, MIN(window->runnable_ns, doubtful_ns));

	account->shortfall_ns = CLAMP(-excess_ns, 0, window->all.wall_ns);
	window->demoted_share = due_ns > 0 ? (double)due_ns / (double)doubtful_ns : 0;
}

static void demote(Weigher *weigher, Pending *pending)
{
	CpuWindow *window = &pending->account->window;
	ProfileSample *sample = &pending->sample;
	int64_t weight = weight_of(weigher, sample);

	if (sample->state != STATE_RUNNING || pending->steady || pending->exiting ||
	    weight == window->all.weight || g_rand_double(weigher->random) >= window->demoted_share)
		return;
	sample->state = STATE_RUNNABLE;
	window->all.weight -= weight;
	window->all.wall_ns -= sample->wall_ns;
}

/* What a thread used after its last running sample belongs with that sample, if it is little. */
static void settle(Weigher *weigher, CpuAccount *account, Profile *profile)
{
	ProfileSample rest = account->last;

	rest.count = 0;
	rest.wall_ns = 0;
	rest.cpu_ns = account->window.all.cpu_ns;
	if (account->has_last && rest.cpu_ns <= CHANCE_INTERVALS * weigher->interval_ns)
		g_array_append_val(profile->samples, rest);
	else
		weigher->unsampled_ns += rest.cpu_ns;
	account->window.all.cpu_ns = 0;
}

/* Takes the steady samples and their CPU time out of `all`. Returns how much more CPU time the
 * rest have than ticks saw them use. No more is moved or returned than the waits can explain. */
static int64_t split_pools(CpuWindow *window)
{
	CpuPool *rest = &window->all, *steady = &window->steady;
	int64_t doubt_ns = window->turns * TURN_DOUBT_NS;

	if (steady->weight > 0 && steady->weight < rest->weight) {
		int64_t even_ns = rest->cpu_ns / rest->weight * steady->weight;
		double pace = (double)window->unbroken_cpu_ns / (double)window->unbroken_ns;
		int64_t due_ns = (int64_t)MIN(pace * (double)steady->wall_ns, (double)rest->cpu_ns);
		steady->cpu_ns = CLAMP(due_ns, even_ns - doubt_ns, even_ns + doubt_ns);
	} else if (steady->weight > 0) {
		steady->cpu_ns = rest->cpu_ns;
	}
	rest->cpu_ns -= steady->cpu_ns;
	rest->weight -= steady->weight;
	rest->wall_ns -= steady->wall_ns;
	return rest->weight > 0 ? CLAMP(rest->cpu_ns - rest->wall_ns, -doubt_ns, doubt_ns) : 0;
}

static int64_t take_share(CpuPool *pool, int64_t weight)
{
	int64_t share_ns = weight >= pool->weight ? pool->cpu_ns : pool->cpu_ns / pool->weight * weight;

	pool->cpu_ns -= share_ns;
	pool->weight -= weight;
	return share_ns;
}

void weigher_flush(Weigher *weigher, Profile *profile, bool last)
{
	pool_brief(weigher);
	for (guint i = 0; i < weigher->accounts->len; i++)
		plan_demotion(g_ptr_array_index(weigher->accounts, i));
	for (guint i = 0; i < weigher->pending->len; i++)
		demote(weigher, &g_array_index(weigher->pending, Pending, i));
	for (guint i = 0; i < weigher->accounts->len; i++) {
		CpuAccount *account = g_ptr_array_index(weigher->accounts, i);
		weigher->unseen_ns += split_pools(&account->window);
	}
	for (guint i = 0; i < weigher->pending->len; i++) {
		Pending *pending = &g_array_index(weigher->pending, Pending, i);
		CpuAccount *account = pending->account;
		ProfileSample *sample = &pending->sample;
		if (sample->state == STATE_RUNNING && sample->count > 0 && !pending->exiting) {
			sample->cpu_ns =
			    take_share(pending->steady ? &account->window.steady : &account->window.all,
			               weight_of(weigher, sample));
			account->has_carried = true;
		}
		g_array_append_vals(profile->samples, sample, 1);
	}
	for (guint i = 0; i < weigher->accounts->len; i++) {
		CpuAccount *account = g_ptr_array_index(weigher->accounts, i);
		if (account->ended && account->window.all.cpu_ns > 0)
			settle(weigher, account, profile);
		account->listed = false;
		account->window = (CpuWindow){ .all.cpu_ns = account->window.all.cpu_ns };
	}
	g_array_set_size(weigher->pending, 0);
	g_ptr_array_set_size(weigher->accounts, 0);

	profile->counters.unsampled_cpu_ns +=
	    weigher->unsampled_ns + (last ? weigher->brief_spare_ns : 0);
	profile->counters.unseen_cpu_ns = MAX(weigher->unseen_ns, 0);
	weigher->unseen_ns = last ? 0 : weigher->unseen_ns;
	weigher->unsampled_ns = 0;
	weigher->brief_spare_ns = last ? 0 : weigher->brief_spare_ns;
}
