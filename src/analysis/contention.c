#include "analysis/contention.h"

#include "analysis/blame.h"
#include "analysis/pairs.h"
#include "text/text.h"

/* Waiting for the GIL matters from this share of the time that threads ran or could have, and of
 * the recording's length. */
#define GIL_SHARE_LEAST 0.1
#define GIL_DURATION_SHARE_LEAST 0.02
/* Waiting for a mutex matters from this share of the recording's length, and of the CPU time. */
#define MUTEX_SHARE_LEAST 0.1

enum {
	WAITING_LEAST_SAMPLES = 10,
	/* Finding the holder sorts the samples. With more, that would hold up the browser. */
	BLAMED_SAMPLES_MOST = 200000,
};

typedef struct {
	const ProfileFrame *frame; /* one of selection_sites() */
	uint32_t wait;             /* NO_WAIT for more than one */
	Cost waiting;
} LineSum;

/* Waiting, summed by the line that stands for each stack. */
typedef struct {
	const Selection *selection;
	LineSum worst;              /* has no frame until something is added */
	const ProfileFrame **sites; /* this and the rest are made on first use */
	GHashTable *numbers;
	GArray *sums;
} LineSums;

static void line_sums_add(LineSums *sums, uint32_t stack, uint32_t wait, Cost waiting)
{
	if (!sums->sites) {
		sums->sites = selection_sites(sums->selection);
		sums->numbers = pair_numbers_new();
		sums->sums = g_array_new(FALSE, FALSE, sizeof(LineSum));
	}
	const ProfileFrame *frame = sums->sites[stack];
	uint32_t number = pair_number(sums->numbers, frame->function, frame->line);

	if (number == sums->sums->len)
		g_array_append_vals(sums->sums, &(LineSum){ frame, .wait = wait }, 1);
	LineSum *sum = &g_array_index(sums->sums, LineSum, number);

	sum->wait = sum->wait == wait ? wait : NO_WAIT;
	cost_add(&sum->waiting, waiting);
	if (sum->waiting.amount >= sums->worst.waiting.amount)
		sums->worst = *sum;
}

static void line_sums_clear(LineSums *sums)
{
	g_clear_pointer(&sums->sites, g_free);
	g_clear_pointer(&sums->numbers, g_hash_table_unref);
	g_clear_pointer(&sums->sums, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineSums, line_sums_clear)

static bool has_gil(const Profile *profile)
{
	for (uint32_t id = 0; id < profile->waits->len; id++)
		if (wait_is_gil(profile, id))
			return true;
	return false;
}

/* Adds to `working_ns` the time that threads ran, or waited only for a CPU. */
static Cost sum_gil_waiting(const Selection *selection, double *working_ns)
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
static LineSum find_worst_holder(const Selection *selection)
{
	g_autoptr(GArray) blames = blame_holders(selection, ALL_MUTEXES);
	g_auto(LineSums) sums = { .selection = selection };

	for (guint i = 0; i < blames->len; i++) {
		const Blame *blame = &g_array_index(blames, Blame, i);

		if (blame->holder && wait_is_gil(selection->profile, blame->mutex))
			line_sums_add(&sums, blame->holder->stack, blame->mutex, blame->waiting);
	}
	return sums.worst;
}

/* A comma and a clause, or "". */
static char *describe_holder(const Selection *selection, double waiting_ns)
{
	const Profile *profile = selection->profile;
	LineSum site = profile->samples->len <= BLAMED_SAMPLES_MOST ? find_worst_holder(selection)
	                                                            : (LineSum){ 0 };

	if (!site.frame || !site.frame->line)
		return g_strdup("");
	return g_strdup_printf(", %.0f%% of it while %s:%u held it, in %s",
	                       100 * site.waiting.amount / waiting_ns,
	                       text_base_name(profile_file(profile, site.frame->file)->path),
	                       site.frame->line, profile_function(profile, site.frame->function)->name);
}

void contention_find_gil(const Selection *selection, GPtrArray *texts)
{
	const Profile *profile = selection->profile;
	if (!has_gil(profile))
		return;
	double working_ns = 0;
	Cost waiting = sum_gil_waiting(selection, &working_ns);
	double ready_ns = waiting.amount + working_ns;

	if (waiting.samples < WAITING_LEAST_SAMPLES || waiting.amount <= GIL_SHARE_LEAST * ready_ns ||
	    waiting.amount < GIL_DURATION_SHARE_LEAST * (double)selection_duration_ns(selection))
		return;
	g_autofree char *time = text_time(waiting.amount);
	g_autofree char *holder = describe_holder(selection, waiting.amount);

	text_add_note(texts,
	              "Threads waited %s for the GIL%s. That is %.0f%% of the time that they had work.",
	              time, holder, 100 * waiting.amount / ready_ns);
}

static bool waits_for_mutex(const Selection *selection, const ProfileSample *sum)
{
	return sum->is_task && sum->stack != STACK_EMPTY &&
	       profile_wait(selection->profile, sum->wait)->role == ROLE_MUTEX &&
	       selection_admits(selection, sum->thread, sum->stack);
}

static LineSum find_worst_waiter(const Selection *selection)
{
	g_auto(LineSums) sums = { .selection = selection };

	for (uint32_t i = 0; i < selection->totals->sums->len; i++) {
		const ProfileSample *sum = totals_at(selection->totals, i);

		if (waits_for_mutex(selection, sum))
			line_sums_add(&sums, sum->stack, sum->wait, sample_wall_cost(sum));
	}
	return sums.worst;
}

void contention_find_mutex(const Selection *selection, GPtrArray *texts)
{
	const Profile *profile = selection->profile;
	if (cost_is_zero(selection->task_waits))
		return;
	LineSum site = find_worst_waiter(selection);
	double duration_ns = (double)selection_duration_ns(selection);

	if (site.waiting.samples < WAITING_LEAST_SAMPLES || !site.frame->line ||
	    site.waiting.amount <
	        MUTEX_SHARE_LEAST * MAX(duration_ns, selection->states[STATE_RUNNING].amount))
		return;
	g_autofree char *time = text_time(site.waiting.amount);

	text_add_note(texts, "Goroutines waited %s for %s%s at %s:%u, in %s.", time,
	              site.wait == NO_WAIT ? "mutexes" : "the mutex ",
	              site.wait == NO_WAIT ? "" : profile_wait_name(profile_wait(profile, site.wait)),
	              text_base_name(profile_file(profile, site.frame->file)->path), site.frame->line,
	              profile_function(profile, site.frame->function)->name);
}
