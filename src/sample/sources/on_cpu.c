#include "sample/sources/on_cpu.h"

#include <sched.h>

#include "ptrace/stops.h"
#include "sample/capture/observe.h"
#include "sample/sources/perf_session.h"
#include "sample/sources/processors.h"
#include "sample/sources/runner.h"

#define CPU_WANTED_FOR SECOND /* after a thread was last there */
#define WORK_RECENT_FOR (250 * MILLISECOND)
#define FAIR_SHARE_LEAST 0.125

enum {
	/* Beside computing threads, others that do next to nothing are looked for at one tick in this
	 * many, so that they do not make every tick expensive. */
	SPARSE_TICKS = 8,
	SOUGHT_MOST = 96,  /* of the dozing threads, on one CPU at one tick */
	SEARCHES_MOST = 2, /* at once: the tracer's CPU, and one helper's */
};

/* A CPU that is ours for the moment. */
typedef struct {
	Processor *processor;
	Preemption preemption;
	bool is_open; /* the thread that was preempted has not been found */
	bool is_found;
	SampledThread *nearest; /* the best inexact match so far */
} Search;

/* A sample also stands for its part of the ticks that are lost on its CPU, and of those that
 * do not look for its thread. */
static Coverage coverage_of(const SampledThread *thread, const Processor *processor)
{
	const Sampler *sampler = thread->sampler;
	Coverage tick = coverage_of_ticks(sampler, sampler->search_ticks);
	double share = MAX(fairness_share(processor->fairness), FAIR_SHARE_LEAST);
	double chance =
	    share *
	    (processor->number == sched_getcpu() ? 1 : processors_taken_share(sampler->processors)) *
	    (thread->sought_place ? (double)SOUGHT_MOST / MAX(sampler->sought->len, SOUGHT_MOST) : 1);

	return (Coverage){ (int64_t)((double)tick.span_ns / chance),
		               (int64_t)((double)tick.weight_ns / chance), 1 - share };
}

static void let_go(Sampler *sampler, Search *search)
{
	processors_release(sampler->processors, search->processor, search->preemption.is_fair,
	                   sampler->schedule.weight_ns, sampler->search_ticks == 1);
	search->is_open = false;
}

static void take_found(SampledThread *thread, Search *search)
{
	Sampler *sampler = thread->sampler;
	Processor *processor = search->processor;
	/* One that computes is sampled at every tick, whether or not that has a search. */
	Coverage coverage = runner_is_computing(thread) ? coverage_of_ticks(sampler, 1)
	                                                : coverage_of(thread, processor);

	thread_read_stats(thread);
	observe_preempted(thread, coverage,
	                  preemption_began_ns(search->preemption.due_ns, search->preemption.woke_ns));
	let_go(sampler, search);
	search->is_found = true;
	runner_note_work(thread);
	runner_cover(thread);
	thread->stat.cpu = processor->number;
	processor->last_found = thread->tracee->tid;
}

/* Preemption brings a thread's CPU time up to date, so its counts, which are much cheaper to read
 * than the time of its last switch, rule out one that has not run since they were last read. */
static bool read_switch_time(SampledThread *thread, SwitchTime *last)
{
	Runner *runner = thread->runner;
	int64_t tick = thread->sampler->schedule.now.ticks;
	SleepPoint point;

	if (runner->searched_tick != tick)
		runner->cpu_before_ns = MAX(thread->stats.cpu_ns, runner->searched_cpu_ns);
	runner->searched_tick = tick;
	if (!runner->ran_lately &&
	    (!thread_read_stats(thread) || thread->stats.cpu_ns == runner->cpu_before_ns))
		return false;
	/* Nearly all dozing threads are asleep, which is cheaper to tell too. That leaves out the last
	 * microseconds before each of their sleeps. */
	if (thread->sought_place && procfs_poll_thread(&thread->tracee->files, &point) != SEEN_RUNNABLE)
		return false;
	if (!procfs_switch_time(&thread->tracee->files, last))
		return false;
	runner->searched_cpu_ns = last->cpu_ns;
	runner->ran_lately = !thread->sought_place && last->cpu_ns != runner->cpu_before_ns;
	return true;
}

static void examine(SampledThread *thread, Search *searches, size_t count)
{
	SwitchTime last;
	if (!runner_is_eligible(thread) || runner_is_covered(thread) ||
	    !read_switch_time(thread, &last))
		return;

	for (Search *search = searches; search < searches + count; search++) {
		if (search->is_open && last.time_ns == search->preemption.switch_ns) {
			take_found(thread, search);
			return;
		}
		if (search->is_open && last.time_ns < search->preemption.switch_ns &&
		    last.time_ns >= search->preemption.switch_from_ns) {
			search->preemption.switch_from_ns = last.time_ns;
			search->nearest = thread;
		}
	}
}

/* Without an exact match, the last to leave that CPU within the bounds was preempted, unless it
 * went to sleep. The clocks of all CPUs may agree. */
static void conclude(Sampler *sampler, Search *search)
{
	SampledThread *thread = search->nearest;

	if (thread && !runner_is_covered(thread)) {
		thread_refresh(thread, 0);
		if (thread->stat.cpu == search->preemption.cpu && thread->stat.state == 'R') {
			take_found(thread, search);
			return;
		}
	}
	let_go(sampler, search);
}

static bool any_is_open(const Search *searches, size_t count)
{
	return searches[0].is_open || searches[count - 1].is_open;
}

/* Lets go of each CPU as soon as its thread is found. Returns how long it took. */
static int64_t find_preempted(Sampler *sampler, Search *searches, size_t count)
{
	const GPtrArray *sought = sampler->sought;
	guint first_sought = sought->len > SOUGHT_MOST ? g_random_int() % sought->len : 0;
	int64_t began = clock_now();
	SampledThread *likely[SEARCHES_MOST] = { NULL };

	for (size_t i = 0; i < count; i++) {
		searches[i].is_open = true;
		if (searches[i].preemption.switch_ns == 0)
			let_go(sampler, &searches[i]);
	}
	for (size_t i = count; i-- > 0;) {
		SampledThread *last = roster_find(sampler, searches[i].processor->last_found);
		if (searches[i].is_open && last && last->queue == &sampler->active &&
		    last != likely[count - 1])
			examine(likely[i] = last, searches, count);
	}
	for (const GList *link = sampler->active.head; link && any_is_open(searches, count);
	     link = link->next)
		if (link->data != likely[0] && link->data != likely[1])
			examine(link->data, searches, count);
	for (guint i = 0; i < MIN(sought->len, SOUGHT_MOST) && any_is_open(searches, count); i++)
		examine(sought->pdata[(first_sought + i) % sought->len], searches, count);
	for (size_t i = 0; i < count; i++)
		if (searches[i].is_open)
			conclude(sampler, &searches[i]);
	int64_t took_ns = clock_now() - began;

	sampler->delay_ns = MAX(sampler->delay_ns, took_ns);
	return took_ns;
}

static Search claim(Sampler *sampler, Processor *processor)
{
	Preemption preemption = processors_claim(processor);

	if (preemption.woke_ns != 0)
		perf_session_note_takeover(sampler, processor->number, preemption.woke_ns);
	return (Search){ processor, .preemption = preemption };
}

/* The next CPU from `*number` on whose helper is armed, or NULL. */
static Processor *next_armed(const Processors *processors, guint *number, int own_cpu)
{
	while (*number < processors->by_number->len) {
		Processor *processor = processors->by_number->pdata[(*number)++];
		if (processor && processor->is_armed && processor->number != own_cpu)
			return processor;
	}
	return NULL;
}

/* The tracer's CPU and the first helper's are searched together, and then each other by itself. */
void search_sample(Sampler *sampler, const Preemption *own)
{
	Processors *processors = sampler->processors;
	Search first[SEARCHES_MOST] = { { processors_at(processors, own->cpu), .preemption = *own } };
	guint number = 0;

	processors_aim(processors, sampler->schedule.next_ns);
	if (sampler->search_ticks == 0)
		return;
	Processor *processor = next_armed(processors, &number, own->cpu);

	if (processor) {
		first[1] = claim(sampler, processor);
		processors_align(processors, own, &first[1].preemption);
	}
	processors_space(processors, find_preempted(sampler, first, processor ? 2 : 1));
	for (const Processor *last = processor; (processor = next_armed(processors, &number, own->cpu));
	     last = processor) {
		Search search = claim(sampler, processor);

		processors_space(processors, find_preempted(sampler, &search, 1));
		if (roster_find(
		        sampler,
		        last->last_found)) /* it has stopped by now, and must not wait for all the others */
			stops_handle_thread(sampler->set, last->last_found);
	}
	if (first[0].is_found)
		sampler->delay_ns = MAX(sampler->delay_ns, clock_now() - own->woke_ns);
}

/* Returns how many ticks the next one's search is to stand for. */
static int choose_search(Sampler *sampler, int64_t now_ns)
{
	bool some_compute = false, some_need_search = sampler->sought->len > 0;

	for (const GList *link = sampler->active.head; link; link = link->next) {
		const SampledThread *thread = link->data;
		if (!runner_is_eligible(thread))
			continue;
		some_compute |= runner_is_computing(thread);
		some_need_search |= !runner_is_computing(thread);
		if (!runner_is_computing(thread))
			processors_want(sampler->processors, thread->stat.cpu, now_ns + CPU_WANTED_FOR);
	}
	if (!some_need_search)
		return 0;
	if (!some_compute || now_ns - sampler->work_ns < WORK_RECENT_FOR)
		return 1;
	return g_random_int_range(0, SPARSE_TICKS) == 0 ? SPARSE_TICKS : 0;
}

void search_plan(Sampler *sampler)
{
	sampler->search_ticks = choose_search(sampler, clock_now());
	processors_arm(sampler->processors, sampler->search_ticks > 0);
}

void search_cancel(Sampler *sampler)
{
	sampler->search_ticks = 0;
	processors_cancel(sampler->processors);
	processors_aim(sampler->processors, sampler->schedule.next_ns);
}

bool search_covers_all_cpus(const Sampler *sampler)
{
	return sampler->processors->wanted + 1 >= sampler->processors->online;
}

void search_note_birth(const SampledThread *thread)
{
	Sampler *sampler = thread->sampler;
	int cpu = thread->stat.cpu;
	if (!sampler->processors)
		return;

	runner_note_work(thread);
	if (!processors_want(sampler->processors, cpu, clock_now() + CPU_WANTED_FOR) ||
	    sampler->search_ticks != 1)
		search_plan(sampler);
}

void search_note_dozer(const SampledThread *thread)
{
	processors_want(thread->sampler->processors, thread->stat.cpu, clock_now() + CPU_WANTED_FOR);
}
