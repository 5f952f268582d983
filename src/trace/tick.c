#include "trace/tick.h"

#include <sched.h>

#include "trace/events.h"
#include "trace/monitor.h"
#include "trace/mutexes.h"
#include "trace/outbox.h"
#include "trace/sampler.h"
#include "trace/stack.h"

#define STAT_AGE (16 * MILLISECOND)
#define POLL_COST (25 * MICROSECOND) /* of an interval, for each dormant thread polled */
#define SPIN_LIMIT (60 * MICROSECOND)
#define SERVICE_PERIOD (30 * MICROSECOND)
#define NEWBORN_SERVICE_PERIOD (300 * MICROSECOND)
#define PREEMPT_LIMIT (40 * MICROSECOND)
#define HELPER_SPACING (5 * MICROSECOND)
#define LEAD_STEP MICROSECOND
#define LEAD_MOST (140 * MICROSECOND)
#define STEADY_AFTER (100 * MILLISECOND)
#define STOP_ALL_LIMIT (20 * MILLISECOND)

enum {
	BACKLOG_MAX_BYTES = 32 << 20, /* beyond this, ticks are left out */
	POLLS_LEAST = 16,
	LEAD_RISE_STEPS = 8,
	NO_CPU = -1,
	HELD_WEIGHT = 4,
	FAILURES_AVERAGED_OVER = 32
};

typedef struct {
	pid_t tid;
	int cpu_to_take;
	bool was_asleep;
	bool is_new; /* it began under us, and no tick has seen it */
} Visit;

typedef struct {
	int own_cpu;
	Takeover own;
	int64_t next_helper_ns; /* when the next CPU is to be taken, in the next tick */
} Tick;

/* New threads come first: a child may exec within 100 µs of its start. Then come those whose CPU
 * is to be taken, by CPU, the likely runner leading. */
static int compare_visits(const void *left, const void *right)
{
	const Visit *a = left, *b = right;

	if (a->is_new != b->is_new)
		return b->is_new - a->is_new;
	if (a->cpu_to_take != b->cpu_to_take)
		return b->cpu_to_take - a->cpu_to_take;
	/* Among the rest, sleepers lead: nobody is held while their stacks are copied. */
	return a->cpu_to_take == NO_CPU ? b->was_asleep - a->was_asleep : a->was_asleep - b->was_asleep;
}

static void plan_round(Session *session, const Tick *tick, const GList *first)
{
	const TracerOptions *options = session->options;

	g_array_set_size(session->round, 0);
	for (const GList *link = first; link; link = link->next) {
		Tracee *tracee = link->data;
		bool cure = tracee->cure_ticks > 0 && tracee->stat_ns != 0 && tracee->wanted &&
		            !tracee->requested && !options->stop_all && !options->once;
		if (cure) /* to know its CPU */
			tracee_refresh(session, tracee, tracee->asleep ? STAT_AGE : 0);
		if (!tracee->asleep && !tracee->requested && tracee->stat.cpu != tick->own_cpu)
			stack_prepare(tracee);
		Visit visit = { tracee->tid,
			            cure && tracee->stat.cpu != tick->own_cpu ? tracee->stat.cpu : NO_CPU,
			            tracee->asleep, tracee->stat_ns == 0 && tracee->resumed_ns != 0 };
		g_array_append_val(session->round, visit);
	}
	g_array_sort(session->round, compare_visits);
}

static void visit(Session *session, const Tick *tick, const Visit *planned, Look look)
{
	Tracee *tracee = session_find(session, planned->tid);
	if (!tracee || tracee->queue != &session->awake || tracee->held || tracee->process->pinned)
		return;

	if (look.takeover.since_ns == NEVER)
		tracee_refresh(session, tracee, tracee->wanted ? STAT_AGE : 0);
	if (!tracee->process->maps && tracee->wanted && !planned->is_new)
		outbox_refresh_maps(session, tracee);
	if (tracee->stat.cpu == tick->own_cpu)
		look = (Look){ .takeover = tick->own };
	sampler_look(session, tracee, look);
}

/* Spinning halves the time that a thread is held, but only one on another CPU can stop meanwhile.
 */
static bool stop_is_near(const Session *session, const Tick *tick)
{
	for (const GList *link = session->requests.head; link; link = link->next) {
		const Tracee *tracee = link->data;
		if (tracee->stat.cpu != tick->own_cpu &&
		    tracee->request.first.ticks == session->schedule.now.ticks)
			return true;
	}
	return false;
}

static void collect_stops(Session *session, const Tick *tick)
{
	for (int64_t end = clock_now() + SPIN_LIMIT; stop_is_near(session, tick) && clock_now() < end;)
		events_check_requests(session);
}

/* Helpers must wake just after we do, so follow the ninth decile of our own lateness. */
static void adjust_lead(Session *session, int64_t late_ns)
{
	session->lead_ns += late_ns > session->lead_ns ? LEAD_RISE_STEPS * LEAD_STEP : -LEAD_STEP;
	session->lead_ns = CLAMP(session->lead_ns, 0, LEAD_MOST);
}

/* Visits the threads of one CPU, starting with round[index]. Returns the index after them. */
static guint visit_cpu(Session *session, Tick *tick, guint index)
{
	const Visit *round = &g_array_index(session->round, Visit, 0);
	int cpu = round[index].cpu_to_take;
	Takeover takeover = { NEVER, 0 };
	bool taken = preempter_take(session->preempter, cpu, &takeover);
	int64_t began = clock_now();

	if (taken)
		monitor_note_takeover(session, cpu, takeover.since_ns);
	while (taken && index < session->round->len && round[index].cpu_to_take == cpu &&
	       clock_now() - began < PREEMPT_LIMIT)
		visit(session, tick, &round[index++], (Look){ .takeover = takeover });
	preempter_release(session->preempter, cpu, tick->next_helper_ns, tick->own.switch_ns != 0);
	collect_stops(session, tick);
	/* Now and then a helper is not let onto its CPU in time, and a sample is better put off than
	 * biased. If that is the rule, samples are taken regardless, and the summary gives the risk. */
	session->cure_failures += (!taken - session->cure_failures) / FAILURES_AVERAGED_OVER;
	while (index < session->round->len && round[index].cpu_to_take == cpu)
		visit(session, tick, &round[index++],
		      (Look){ .takeover.since_ns = NEVER,
		              .would_skid = !taken && session->cure_failures < 0.75 });
	tick->next_helper_ns += MIN(clock_now() - began, 2 * SPIN_LIMIT) + HELPER_SPACING;
	return index;
}

static void visit_round(Session *session, Tick *tick)
{
	const GArray *round = session->round;
	int64_t serviced_ns = clock_now();

	for (guint i = 0; i < round->len;) {
		if (g_array_index(round, Visit, i).cpu_to_take != NO_CPU)
			i = visit_cpu(session, tick, i);
		else
			visit(session, tick, &g_array_index(round, Visit, i++),
			      (Look){ .takeover.since_ns = NEVER });
		/* In a long round, do not keep the threads that have stopped waiting. A new child's sample
		 * is slow, though, and would delay the look at its parent whenever that has just forked. */
		int64_t period_ns =
		    g_array_index(round, Visit, i - 1).is_new ? NEWBORN_SERVICE_PERIOD : SERVICE_PERIOD;
		if (i < round->len && !session->holding && clock_now() - serviced_ns > period_ns) {
			events_service(session);
			serviced_ns = clock_now();
		}
	}
	collect_stops(session, tick);
}

/* Polls the next few dormant threads, and visits those that have woken. */
static void visit_dormant(Session *session, Tick *tick)
{
	int64_t most = MAX(session->options->interval_ns / POLL_COST, POLLS_LEAST);
	const GList *last_awake = session->awake.tail;

	for (int64_t left = MIN(session->dozing.length, 2 * most); left > 0; left--)
		sampler_poll(session, g_queue_peek_head(&session->dozing));
	for (int64_t left = MIN(session->dormant.length, most); left > 0; left--)
		sampler_poll(session, g_queue_peek_head(&session->dormant));
	if (session->awake.tail != last_awake) {
		plan_round(session, tick, last_awake ? last_awake->next : session->awake.head);
		visit_round(session, tick);
	}
}

/* A thread asked at an earlier tick cannot stop just now, and is not waited for. */
static void finish_stop_all(Session *session)
{
	const Tick anywhere = { .own_cpu = NO_CPU };
	int64_t end = clock_now() + STOP_ALL_LIMIT;

	while (stop_is_near(session, &anywhere) && clock_now() < end) {
		events_wait(session, -1, end);
		events_service(session);
	}
	events_release_held(session);
}

void tick_run(Session *session)
{
	const TracerOptions *options = session->options;
	Tick tick = { .own_cpu = sched_getcpu(), .own.since_ns = clock_now() };
	/* The reading takes 10 µs, and tells nothing of threads that just run on. */
	bool all_steady =
	    session->dozing.length == 0 && tick.own.since_ns - session->unsteady_ns > STEADY_AFTER;
	tick.own.switch_ns = all_steady ? 0 : procfs_switch_time(&session->own_files);
	int64_t due_ns = session->schedule.next_ns;

	if (options->backlog(options->context) > BACKLOG_MAX_BYTES) {
		schedule_skip(&session->schedule, tick.own.since_ns);
		return;
	}
	int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	schedule_take(&session->schedule, tick.own.since_ns);
	session->batch->counters.ticks++;
	session->holding = options->stop_all;

	plan_round(session, &tick, session->awake.head);
	if (session->round->len > 0 && g_array_index(session->round, Visit, 0).cpu_to_take != NO_CPU)
		adjust_lead(session, clock_now() - due_ns);
	tick.next_helper_ns = session->schedule.next_ns + session->lead_ns;
	visit_round(session, &tick);
	visit_dormant(session, &tick);
	if (session->holding)
		finish_stop_all(session);
	mutexes_review(session);

	/* Time for which a thread is held counts extra, unless the user asked for that. */
	int64_t cost_ns = session->cost_ns + clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	int64_t held_ns = options->unwind_live ? 0 : MIN(session->longest_copy_ns, cost_ns);
	schedule_charge(&session->schedule, MAX(cost_ns, HELD_WEIGHT * held_ns));
	session->cost_ns = session->longest_copy_ns = 0;
}

GArray *tick_round_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(Visit));
}
