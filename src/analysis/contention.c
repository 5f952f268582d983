#include "analysis/contention.h"

#include "analysis/pairs.h"
#include "text/text.h"

/* The waiting matters from this share of the recording's length, and of the CPU time. */
#define SHARE_LEAST 0.1

enum { WAITING_LEAST_SAMPLES = 10 };

typedef struct {
	const ProfileFrame *frame;
	uint32_t mutex; /* its wait; NO_WAIT for more than one */
	Cost waiting;
} LockSite;

static bool waits_for_mutex(const Selection *selection, const ProfileSample *sum)
{
	return sum->is_task && sum->stack != STACK_EMPTY &&
	       profile_wait(selection->profile, sum->wait)->role == ROLE_MUTEX &&
	       selection_admits(selection, sum->thread, sum->stack);
}

static LockSite find_worst_site(const Selection *selection)
{
	g_autofree const ProfileFrame **frames = NULL;
	g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(LockSite));
	g_autoptr(GHashTable) numbers = pair_numbers_new();
	LockSite worst = { 0 };

	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		const ProfileSample *sum = totals_at(selection->totals, i);
		if (!waits_for_mutex(selection, sum))
			continue;
		frames = frames ?: selection_sites(selection);
		const ProfileFrame *frame = frames[sum->stack];
		uint32_t number = pair_number(numbers, frame->function, frame->line);

		if (number == sites->len)
			g_array_append_vals(sites, &(LockSite){ frame, .mutex = sum->wait }, 1);
		LockSite *site = &g_array_index(sites, LockSite, number);

		site->mutex = site->mutex == sum->wait ? sum->wait : NO_WAIT;
		cost_add(&site->waiting, sample_wall_cost(sum));
		if (site->waiting.amount >= worst.waiting.amount)
			worst = *site;
	}
	return worst;
}

void contention_find(const Selection *selection, GPtrArray *texts)
{
	const Profile *profile = selection->profile;
	if (cost_is_zero(selection->task_waits))
		return;
	LockSite site = find_worst_site(selection);
	double duration_ns = (double)selection_duration_ns(selection);

	if (site.waiting.samples < WAITING_LEAST_SAMPLES || !site.frame->line ||
	    site.waiting.amount <
	        SHARE_LEAST * MAX(duration_ns, selection->states[STATE_RUNNING].amount))
		return;
	g_autofree char *time = text_time(site.waiting.amount);

	text_add_note(texts, "Goroutines waited %s for %s%s at %s:%u, in %s.", time,
	              site.mutex == NO_WAIT ? "mutexes" : "the mutex ",
	              site.mutex == NO_WAIT ? "" : profile_wait_name(profile_wait(profile, site.mutex)),
	              text_base_name(profile_file(profile, site.frame->file)->path), site.frame->line,
	              profile_function(profile, site.frame->function)->name);
}
