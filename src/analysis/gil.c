#include "analysis/gil.h"

#include "analysis/blame.h"
#include "analysis/pairs.h"
#include "text/text.h"

/* The waiting matters from this share of the time that threads ran or could have, and of the
 * recording's length. */
#define SHARE_LEAST 0.1
#define DURATION_SHARE_LEAST 0.02

enum {
	WAITING_LEAST_SAMPLES = 10,
	/* Finding the holder sorts the samples. With more, that would hold up the browser. */
	BLAMED_SAMPLES_MOST = 200000,
};

/* A line at which the GIL was held, and the waiting meanwhile. */
typedef struct {
	const ProfileFrame *frame;
	double waiting_ns;
} HeldSite;

static bool has_gil(const Profile *profile)
{
	for (uint32_t id = 0; id < profile->waits->len; id++)
		if (wait_is_gil(profile, id))
			return true;
	return false;
}

/* Adds to `working_ns` the time that threads ran, or waited only for a CPU. */
static Cost sum_waiting(const Selection *selection, double *working_ns)
{
	Cost waiting = { 0 };

	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		const ProfileSample *sum = totals_at(selection->totals, i);
		if (!selection_admits(selection, sum->thread, sum->stack))
			continue;
		if (sample_waits_for_gil(selection->profile, sum))
			cost_add(&waiting, sample_wall_cost(sum));
		else if (sum->state != STATE_BLOCKED)
			*working_ns += (double)sum->wall_ns;
	}
	return waiting;
}

/* The line of the user's own code that is to blame for most of the waiting; no frame if none is. */
static HeldSite find_worst_site(const Selection *selection)
{
	g_autoptr(GArray) blames = blame_holders(selection, ALL_MUTEXES);
	g_autofree const ProfileFrame **sites = selection_sites(selection);
	g_autofree double *sums = g_new0(double, blames->len);
	g_autoptr(GHashTable) numbers = pair_numbers_new();
	HeldSite worst = { 0 };

	for (guint i = 0; i < blames->len; i++) {
		const Blame *blame = &g_array_index(blames, Blame, i);
		if (!blame->holder || !wait_is_gil(selection->profile, blame->mutex))
			continue;
		const ProfileFrame *frame = sites[blame->holder->stack];
		double *sum = &sums[pair_number(numbers, frame->function, frame->line)];

		*sum += blame->waiting.amount;
		if (*sum > worst.waiting_ns)
			worst = (HeldSite){ frame, *sum };
	}
	return worst;
}

/* A space and a sentence, or "". */
static char *describe_holder(const Selection *selection, double waiting_ns)
{
	const Profile *profile = selection->profile;
	HeldSite site =
	    profile->samples->len <= BLAMED_SAMPLES_MOST ? find_worst_site(selection) : (HeldSite){ 0 };

	if (!site.frame || !site.frame->line)
		return g_strdup("");
	return g_strdup_printf(
	    " For %.0f%% of the wait, %s (%s:%u) held it.", 100 * site.waiting_ns / waiting_ns,
	    profile_function(profile, site.frame->function)->name,
	    text_base_name(profile_file(profile, site.frame->file)->path), site.frame->line);
}

void gil_find(const Selection *selection, GPtrArray *texts)
{
	const Profile *profile = selection->profile;
	if (!has_gil(profile))
		return;
	double working_ns = 0;
	Cost waiting = sum_waiting(selection, &working_ns);
	double ready_ns = waiting.amount + working_ns;

	if (waiting.samples < WAITING_LEAST_SAMPLES || waiting.amount <= SHARE_LEAST * ready_ns ||
	    waiting.amount < DURATION_SHARE_LEAST * (double)selection_duration_ns(selection))
		return;
	g_autofree char *time = text_time(waiting.amount);
	g_autofree char *holder = describe_holder(selection, waiting.amount);

	text_add_note(texts, "Threads waited %s for the GIL, %.0f%% of the time that they had work.%s",
	              time, 100 * waiting.amount / ready_ns, holder);
}
