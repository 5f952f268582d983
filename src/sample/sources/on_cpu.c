#include "sample/sources/on_cpu.h"

#include <sched.h>

#include "ptrace/stops.h"
#include "sample/capture/activity.h"
#include "sample/capture/observe.h"
#include "sample/sources/perf_session.h"
#include "sample/sources/processors.h"
#include "sample/sources/table.h"

#define CPU_WANTED_FOR SECOND /* after a thread was last there */
#define WORK_RECENT_FOR (250 * MILLISECOND)
#define SATURATED_RATE 0.6 /* of the default */
#define FAIR_SHARE_LEAST 0.125

enum {
	/* Beside compute-bound threads, others that do next to nothing are searched for at one tick in
	 * this many, so that they do not make every tick expensive. */
	SPARSE_TICKS = 8,
	SEARCHED_MOST = 96, /* of the light threads, on one CPU at one tick */
	CPU_KNOWN_FOR_INTERVALS = 4,
	SEARCHES_MOST = 2, /* at once: the tracer's CPU, and one other */
};

/* The search for the thread that we have just preempted on one CPU. */
typedef struct {
	Processor *processor;
	Preemption preemption;
	bool is_open; /* the thread that was preempted has not been found */
	bool is_found;
	SampledThread *nearest; /* the best inexact match so far */
} CpuSearch;

typedef struct {
	int64_t searched_tick;   /* the last tick that searched for the thread, */
	int64_t cpu_before_ns;   /* the thread's CPU time as known before that tick, */
	int64_t searched_cpu_ns; /* and as read during it */
	bool ran_lately;         /* the two differ */
} SearchHistory;

#define PROCESSORS(sampler) ((Processors *)(sampler)->source_states[SOURCE_ON_CPU])
#define THREAD_STATE(thread) ((SearchHistory *)(thread)->source_states[SOURCE_ON_CPU])

/* A sample also stands for its part of the ticks that are lost on its CPU, and of those that do not
 * search for its thread. */
static Coverage coverage_of(const SampledThread *thread, const Processor *processor)
{
	const Sampler *sampler = thread->sampler;
	Coverage tick = coverage_of_ticks(sampler, sampler->search_ticks);
	double share = MAX(fairness_share(processor->fairness), FAIR_SHARE_LEAST);
	double chance =
	    share *
	    (processor->number == sched_getcpu() ? 1 : processors_taken_share(PROCESSORS(sampler))) *
	    (thread->search_position
	         ? (double)SEARCHED_MOST / MAX(sampler->search_list->len, SEARCHED_MOST)
	         : 1);

	return (Coverage){ (int64_t)((double)tick.span_ns / chance),
		               (int64_t)((double)tick.weight_ns / chance), 1 - share };
}

static void release_cpu(Sampler *sampler, CpuSearch *search)
{
	processors_release(PROCESSORS(sampler), search->processor, search->preemption.is_fair,
	                   sampler->schedule.weight_ns, sampler->search_ticks == 1);
	search->is_open = false;
}

static void take_found(SampledThread *thread, CpuSearch *search)
{
	Sampler *sampler = thread->sampler;
	Processor *processor = search->processor;
	/* A compute-bound thread is sampled at every tick, whether or not that has a search. */
	Coverage coverage = activity_is_compute_bound(thread) ? coverage_of_ticks(sampler, 1)
	                                                      : coverage_of(thread, processor);

	thread_read_stats(thread);
	observe_preempted(thread, coverage,
	                  preemption_began_ns(search->preemption.due_ns, search->preemption.woke_ns));
	release_cpu(sampler, search);
	search->is_found = true;
	activity_note_work(thread);
	activity_mark_handled(thread);
	thread->stat.cpu = processor->number;
	processor->last_found = thread->tracee->tid;
}

/* Preemption brings a thread's CPU time up to date, so its counts, which are much cheaper to read
 * than the time of its last switch, rule out one that has not run since they were last read. */
static bool read_switch_time(SampledThread *thread, SwitchTime *last)
{
	SearchHistory *history = THREAD_STATE(thread);
	int64_t tick = thread->sampler->schedule.now.ticks;
	SleepPoint point;

	if (history->searched_tick != tick)
		history->cpu_before_ns = MAX(thread->stats.cpu_ns, history->searched_cpu_ns);
	history->searched_tick = tick;
	if (!history->ran_lately &&
	    (!thread_read_stats(thread) || thread->stats.cpu_ns == history->cpu_before_ns))
		return false;
	/* Nearly all light threads are asleep, which is cheaper to tell too. That leaves out the last
	 * microseconds before each of their sleeps. */
	if (thread->search_position &&
	    procfs_poll_thread(&thread->tracee->files, &point) != POLLED_RUNNABLE)
		return false;
	if (!procfs_switch_time(&thread->tracee->files, last))
		return false;
	history->searched_cpu_ns = last->cpu_ns;
	history->ran_lately = !thread->search_position && last->cpu_ns != history->cpu_before_ns;
	return true;
}

static void examine(SampledThread *thread, CpuSearch *searches, size_t count)
{
	SwitchTime last;
	if (!activity_needs_stops(thread) || activity_is_handled(thread) ||
	    !read_switch_time(thread, &last))
		return;

	for (CpuSearch *search = searches; search < searches + count; search++) {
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
static void conclude(Sampler *sampler, CpuSearch *search)
{
	SampledThread *thread = search->nearest;

	if (thread && !activity_is_handled(thread)) {
		thread_refresh(thread, 0);
		if (thread->stat.cpu == search->preemption.cpu && thread->stat.state == 'R') {
			take_found(thread, search);
			return;
		}
	}
	release_cpu(sampler, search);
}

static bool any_is_open(const CpuSearch *searches, size_t count)
{
	return searches[0].is_open || searches[count - 1].is_open;
}

/* Releases each CPU as soon as its thread is found. Returns how long it took. */
static int64_t find_preempted(Sampler *sampler, CpuSearch *searches, size_t count)
{
	const GPtrArray *search_list = sampler->search_list;
	guint first_searched = search_list->len > SEARCHED_MOST ? g_random_int() % search_list->len : 0;
	int64_t began = clock_now();
	SampledThread *likely[SEARCHES_MOST] = { NULL };

	for (size_t i = 0; i < count; i++) {
		searches[i].is_open = true;
		if (searches[i].preemption.switch_ns == 0)
			release_cpu(sampler, &searches[i]);
	}
	for (size_t i = count; i-- > 0;) {
		SampledThread *last = sampler_find_thread(sampler, searches[i].processor->last_found);
		if (searches[i].is_open && last && last->queue == &sampler->active &&
		    last != likely[count - 1])
			examine(likely[i] = last, searches, count);
	}
	for (const GList *link = sampler->active.head; link && any_is_open(searches, count);
	     link = link->next)
		if (link->data != likely[0] && link->data != likely[1])
			examine(link->data, searches, count);
	for (guint i = 0; i < MIN(search_list->len, SEARCHED_MOST) && any_is_open(searches, count); i++)
		examine(search_list->pdata[(first_searched + i) % search_list->len], searches, count);
	for (size_t i = 0; i < count; i++)
		if (searches[i].is_open)
			conclude(sampler, &searches[i]);
	int64_t took_ns = clock_now() - began;

	sampler->delay_ns = MAX(sampler->delay_ns, took_ns);
	return took_ns;
}

static CpuSearch claim(Sampler *sampler, Processor *processor)
{
	Preemption preemption = preempt_thread_claim(processor->thread);

	if (preemption.woke_ns != 0)
		perf_session_note_preemption(sampler, processor->number, preemption.woke_ns);
	return (CpuSearch){ processor, .preemption = preemption };
}

/* The next CPU from `*number` on whose preempt thread is armed, or NULL. */
static Processor *next_armed(const Processors *processors, guint *number, int own_cpu)
{
	while (*number < processors->by_number->len) {
		Processor *processor = processors->by_number->pdata[(*number)++];
		if (processor && processor->is_armed && processor->number != own_cpu)
			return processor;
	}
	return NULL;
}

/* The tracer's CPU and the first armed one are searched together, and then each other alone. */
static void on_cpu_tick(Sampler *sampler, const Preemption *own)
{
	Processors *processors = PROCESSORS(sampler);
	CpuSearch first[SEARCHES_MOST] = { { processors_at(processors, own->cpu),
		                                 .preemption = *own } };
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
		CpuSearch search = claim(sampler, processor);

		processors_space(processors, find_preempted(sampler, &search, 1));
		/* The last CPU's thread has stopped by now, and must not wait for all the others. */
		if (sampler_find_thread(sampler, last->last_found))
			stops_handle_thread(sampler->set, last->last_found);
	}
	if (first[0].is_found)
		sampler->delay_ns = MAX(sampler->delay_ns, clock_now() - own->woke_ns);
}

/* Returns how many ticks the next one's search is to stand for. */
static int choose_search(Sampler *sampler, int64_t now_ns)
{
	bool some_are_compute_bound = false, some_need_search = sampler->search_list->len > 0;

	for (const GList *link = sampler->active.head; link; link = link->next) {
		const SampledThread *thread = link->data;
		if (!activity_needs_stops(thread))
			continue;
		some_are_compute_bound |= activity_is_compute_bound(thread);
		some_need_search |= !activity_is_compute_bound(thread);
		if (!activity_is_compute_bound(thread))
			processors_want(PROCESSORS(sampler), thread->stat.cpu, now_ns + CPU_WANTED_FOR);
	}
	if (!some_need_search)
		return 0;
	if (!some_are_compute_bound || now_ns - sampler->work_ns < WORK_RECENT_FOR)
		return 1;
	return g_random_int_range(0, SPARSE_TICKS) == 0 ? SPARSE_TICKS : 0;
}

void on_cpu_plan_tick(Sampler *sampler)
{
	sampler->search_ticks = choose_search(sampler, clock_now());
	processors_arm(PROCESSORS(sampler), sampler->search_ticks > 0);
}

void on_cpu_cancel_tick(Sampler *sampler)
{
	if (!PROCESSORS(sampler)->by_number)
		return;
	sampler->search_ticks = 0;
	processors_cancel(PROCESSORS(sampler));
	processors_aim(PROCESSORS(sampler), sampler->schedule.next_ns);
}

/* Searching the CPUs is what costs a server throughput, so on a busy machine the default rate is
 * lowered for it, as far as ticks are not being lost anyway. */
static void on_cpu_pace(Sampler *sampler)
{
	if (sampler->options->is_default_rate && sampler->is_saturated && sampler->search_ticks > 0)
		sampler->schedule.least_slots =
		    fairness_share(PROCESSORS(sampler)->fairness) / SATURATED_RATE;
}

/* A new thread may be gone before the tick after next, so its first stop has its CPU searched. */
static void on_cpu_after_stop(SampledThread *thread, bool was_sample G_GNUC_UNUSED)
{
	Sampler *sampler = thread->sampler;
	if (!thread->queue || thread->queue == &sampler->unpolled || thread->stat_ns != 0)
		return;

	thread_refresh(thread, 0);
	if (!PROCESSORS(sampler)->by_number)
		return;
	activity_note_work(thread);
	if (!processors_want(PROCESSORS(sampler), thread->stat.cpu, clock_now() + CPU_WANTED_FOR) ||
	    sampler->search_ticks != 1)
		on_cpu_plan_tick(sampler);
}

void on_cpu_locate(SampledThread *thread)
{
	const Sampler *sampler = thread->sampler;
	Processors *processors = PROCESSORS(sampler);
	if (!processors->by_number)
		return;

	if (!thread->has_timer && processors->wanted + 1 < sampler->online_cpus)
		thread_refresh(thread, CPU_KNOWN_FOR_INTERVALS * sampler->schedule.interval_ns);
	if (thread->search_position)
		processors_want(processors, thread->stat.cpu, clock_now() + CPU_WANTED_FOR);
}

bool on_cpu_is_out_of_reach(const Sampler *sampler, int cpu)
{
	return processor_is_out_of_reach(processors_at(PROCESSORS(sampler), cpu));
}

static bool on_cpu_create(Sampler *sampler, GError **error G_GNUC_UNUSED)
{
	*PROCESSORS(sampler) = processors_init();
	return true;
}

void on_cpu_start(Sampler *sampler)
{
	processors_aim(PROCESSORS(sampler), sampler->schedule.next_ns);
	on_cpu_plan_tick(sampler);
}

static void on_cpu_stop(Sampler *sampler)
{
	processors_clear(PROCESSORS(sampler));
}

const SampleSource on_cpu_source = {
	.state_bytes = { [PER_SAMPLER] = sizeof(Processors), [PER_THREAD] = sizeof(SearchHistory) },
	.create = on_cpu_create,
	.stop = on_cpu_stop,
	.destroy = on_cpu_stop,
	.pace = on_cpu_pace,
	.tick = on_cpu_tick,
	.after_stop = on_cpu_after_stop,
};
