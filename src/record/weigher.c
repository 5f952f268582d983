#include "record/weigher.h"

/* More CPU time than this many intervals does not go unsampled by chance. */
enum { CHANCE_INTERVALS = 4 };

/* About what the kernel takes to start and end a thread. For a process there is no telling. */
enum { THREAD_UPKEEP_NS = 50000 };

typedef struct {
	ProfileSample sample;
	CpuAccount *account;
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
};

Weigher *weigher_new(int64_t interval_ns)
{
	Weigher *weigher = g_new0(Weigher, 1);

	weigher->interval_ns = interval_ns;
	weigher->pending = g_array_new(FALSE, FALSE, sizeof(Pending));
	weigher->accounts = g_ptr_array_new();
	return weigher;
}

void weigher_free(Weigher *weigher)
{
	if (!weigher)
		return;
	g_array_unref(weigher->pending);
	g_ptr_array_unref(weigher->accounts);
	g_free(weigher);
}

static void use_account(Weigher *weigher, CpuAccount *account, int64_t cpu_ns)
{
	if (!account->listed)
		g_ptr_array_add(weigher->accounts, account);
	account->listed = true;
	account->cpu_ns += cpu_ns;
}

/* A sample counts for the ticks missed before it too, since a busy thread is what delays them. The
 * limit keeps one sample after a long gap from outweighing the rest. */
static int64_t weight_of(const Weigher *weigher, const ProfileSample *sample)
{
	int64_t count = sample->count;

	return CLAMP(sample->wall_ns / weigher->interval_ns, count, CHANCE_INTERVALS * count);
}

void weigher_add(Weigher *weigher, CpuAccount *account, const ProfileSample *sample)
{
	Pending pending = { *sample, account };

	use_account(weigher, account, sample->cpu_ns);
	account->ended = false;
	pending.sample.cpu_ns = 0;
	g_array_append_val(weigher->pending, pending);
	if (sample->state == STATE_RUNNING) {
		account->running += weight_of(weigher, sample);
		account->running_wall_ns += sample->wall_ns;
		account->last = *sample;
		account->has_last = true;
	}
	account->last.time_ns = sample->time_ns + sample->wall_ns;
}

void weigher_end(Weigher *weigher, CpuAccount *account, int64_t cpu_ns, bool exited)
{
	/* Tearing down a large process takes long, and no stack is to blame for it. */
	bool by_chance = cpu_ns <= CHANCE_INTERVALS * weigher->interval_ns;

	use_account(weigher, account, by_chance ? cpu_ns : 0);
	weigher->unsampled_ns += by_chance ? 0 : cpu_ns;
	account->ended = true;
	account->exited = exited;
}

static bool is_brief(const Weigher *weigher, const CpuAccount *account)
{
	return account->ended && account->exited && !account->has_carried &&
	       account->cpu_ns <= CHANCE_INTERVALS * weigher->interval_ns;
}

/* The brief threads that were caught get the time of those that were not, up to what their samples
 * stand for, or what cannot have been upkeep if that is more: a tick that the thread itself delays
 * misses it. The rest was spent where no tick can look, in starting and exiting. */
static void pool_brief(Weigher *weigher)
{
	CpuAccount *brief = &weigher->brief;
	int64_t own_work_ns = 0;

	*brief = (CpuAccount){ 0 };
	for (guint i = 0; i < weigher->accounts->len; i++) {
		const CpuAccount *account = g_ptr_array_index(weigher->accounts, i);
		if (!is_brief(weigher, account))
			continue;
		*(account->running > 0 ? &brief->cpu_ns : &weigher->brief_spare_ns) += account->cpu_ns;
		brief->running += account->running;
		brief->running_wall_ns += account->running_wall_ns;
		own_work_ns += account->is_process ? 0 : MAX(account->cpu_ns - THREAD_UPKEEP_NS, 0);
	}
	int64_t due_ns = brief->running > 0 ? MAX(brief->running_wall_ns, own_work_ns) : 0;
	int64_t room = MAX(due_ns - brief->cpu_ns, 0);
	int64_t added = MIN(room, weigher->brief_spare_ns);
	brief->cpu_ns += added;
	weigher->brief_spare_ns -= added;

	for (guint i = 0; i < weigher->pending->len; i++) {
		Pending *pending = &g_array_index(weigher->pending, Pending, i);
		if (is_brief(weigher, pending->account))
			pending->account = brief;
	}
	for (guint i = 0; i < weigher->accounts->len; i++) {
		CpuAccount *account = g_ptr_array_index(weigher->accounts, i);
		if (is_brief(weigher, account))
			account->cpu_ns = 0;
	}
}

/* What a thread used after its last running sample belongs with that sample, if it is little. */
static void settle(Weigher *weigher, CpuAccount *account, Profile *profile)
{
	ProfileSample rest = account->last;

	rest.count = 0;
	rest.wall_ns = 0;
	rest.cpu_ns = account->cpu_ns;
	if (account->has_last && rest.cpu_ns <= CHANCE_INTERVALS * weigher->interval_ns)
		g_array_append_val(profile->samples, rest);
	else
		weigher->unsampled_ns += rest.cpu_ns;
	account->cpu_ns = 0;
}

void weigher_flush(Weigher *weigher, Profile *profile, bool last)
{
	pool_brief(weigher);
	for (guint i = 0; i < weigher->pending->len; i++) {
		Pending *pending = &g_array_index(weigher->pending, Pending, i);
		CpuAccount *account = pending->account;
		ProfileSample *sample = &pending->sample;
		if (sample->state == STATE_RUNNING && sample->count > 0) {
			int64_t weight = weight_of(weigher, sample);
			sample->cpu_ns = weight >= account->running
			                     ? account->cpu_ns
			                     : account->cpu_ns / account->running * weight;
			account->cpu_ns -= sample->cpu_ns;
			account->running -= weight;
			account->has_carried = true;
		}
		g_array_append_vals(profile->samples, sample, 1);
	}
	for (guint i = 0; i < weigher->accounts->len; i++) {
		CpuAccount *account = g_ptr_array_index(weigher->accounts, i);
		if (account->ended && account->cpu_ns > 0)
			settle(weigher, account, profile);
		account->listed = false;
		account->running = account->running_wall_ns = 0;
	}
	g_array_set_size(weigher->pending, 0);
	g_ptr_array_set_size(weigher->accounts, 0);

	profile->counters.unsampled_cpu_ns +=
	    weigher->unsampled_ns + (last ? weigher->brief_spare_ns : 0);
	weigher->unsampled_ns = 0;
	weigher->brief_spare_ns = last ? 0 : weigher->brief_spare_ns;
}
