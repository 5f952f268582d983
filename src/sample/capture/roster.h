/* The threads and processes that are being sampled. Each part of the sampler keeps its own state,
 * for all of them and for each thread, behind one of the pointers here. */
#pragma once

#include "ptrace/tracee.h"
#include "sample/capture/options.h"
#include "sample/capture/schedule.h"

typedef struct Sampler Sampler;

typedef struct {
	Process *process;
	uint64_t start_ticks;
	char *name, *command;
	uint64_t stack_top;  /* of the main thread */
	Maps *maps;          /* the latest reading; NULL before the first */
	int64_t maps_faults; /* its count of page faults just before a reading of them */
	bool has_no_memory;  /* all of its threads are exiting */
	GList resident_link;
	int64_t resident_bytes; /* -1 until it is read */
	CpuTimes counted_times;
} SampledProcess;

typedef struct {
	Sampler *sampler;
	Tracee *tracee;
	SampledProcess *process;
	TracedThread *shared;
	GQueue *queue; /* one of the sampler's; NULL if it cannot be sampled */
	GList link;
	guint sought_place; /* one more than its index there, or 0 */

	SchedStats stats; /* the latest reading, */
	int64_t stats_ns; /* when that was; 0 for never */
	ThreadStat stat;  /* the latest reading, */
	int64_t stat_ns;  /* and when that was; 0 for never */
	bool renamed;     /* since its name was last handed on */
	bool wanted;      /* its name matches --thread */
	bool has_no_memory;
	bool has_stopped;
	bool has_run;         /* a sample has found it on a CPU */
	bool has_timer;       /* the kernel's timer samples it while it runs */
	bool is_out_of_reach; /* it runs on a CPU that we cannot take */
	CpuTimes counted_times;

	struct Report *report;     /* batcher.c */
	struct StackHints *stack;  /* stack.c */
	struct Rest *rest;         /* rest.h */
	struct Request *request;   /* observe.c */
	struct Runner *runner;     /* runner.h */
	struct Polled *polled;     /* off_cpu.c */
	struct ThreadTimer *timer; /* timers.c; may be NULL */
	struct Watch *watch;       /* monitor.c; may be NULL */
} SampledThread;

struct Sampler {
	const SampleOptions *options;
	TraceeSet *set;
	bool started; /* false before the first exec of a launch */
	bool holding; /* during a --stop-all tick */
	Schedule schedule;
	int64_t deadline_ns; /* when sampling is to end, or NEVER */
	int64_t end_ns;      /* NEVER until sampling has ended */
	int64_t gap_from_ns; /* 0 unless a gap is going on */
	StopCounters stops_before_gap;
	int64_t checkpoint_due_ns;
	int64_t delivered_cpu_ns; /* our own CPU time at the last batch */
	GQueue unseen;            /* not looked at yet */
	GQueue active;            /* they have lately run, so every tick looks for them on the CPUs */
	GQueue dozing;     /* likewise, but they do little, and a tick looks for only some of so many */
	GPtrArray *sought; /* those of the dozing that have no timer */
	GQueue dormant;    /* long asleep, and only checked in turn for having run */
	int64_t polls_due_ns; /* of the current tick; NEVER once they are done */
	int64_t look_ns;      /* the moment that the polls stand for, a little before they are made */
	bool polls_awake;     /* they include the active and dozing threads */
	/* What the kernel has taken from the target on our behalf, for the next batch. It cannot be
	 * measured from outside, and is estimated in units of what it costs to set a timer. */
	int64_t kernel_taken_ns, timer_cost_ns;
	int search_ticks; /* what the next tick's search stands for; 0 if it has none */
	int64_t work_ns;  /* when a thread that needs a search was last seen at work */
	int64_t last_tick_ns;
	bool is_crowded; /* no CPU is to spare, so all our work comes out of the target's */
	int64_t idle_ns, idle_read_ns; /* our CPUs' idle time, by which that was last judged */
	/* What the next tick is to be charged: CPU time, and the longest that it held the target up. */
	int64_t cost_ns, delay_ns;
	Mark charged; /* our CPU time when that was last checked against it */

	struct Batcher *batcher;
	struct Alarm *alarm;
	struct Processors *processors; /* NULL once sampling has ended */
	struct OffCpu *off_cpu;
	struct Timers *timers;
	struct PerfSession *perf_session; /* NULL without events */
	struct Resident *resident;
	GPtrArray *mutexes;

	/* The parts that own perf_event rings stand above those that need these of them. */
	void (*drain_rings)(SampledProcess *process); /* before its mappings are replaced */
	void (*follow)(SampledThread *thread);        /* it has become wanted, or is no longer */
};

/* NULL if it is not traced. */
SampledThread *roster_find(const Sampler *sampler, pid_t tid);
SampledProcess *roster_find_process(const Sampler *sampler, pid_t pid);

/* The thread of a link in Process.tracees. */
static inline SampledThread *thread_at(const GList *link)
{
	return ((const Tracee *)link->data)->data;
}

/* Moves it to the end of one of the sampler's queues, or to none with NULL. */
void thread_move(SampledThread *thread, GQueue *queue);

/* Whether more threads are active than a tick can look at cheaply. */
static inline bool roster_is_full(const Sampler *sampler)
{
	enum { ACTIVE_MOST = 48 };

	return sampler->active.length > ACTIVE_MOST;
}

/* Updates its `stats`. False if it is gone, or /proc hides it. */
bool thread_read_stats(SampledThread *thread);

/* Reads its stat file if the last reading is older than `age_ns`, and notes a change of name. */
void thread_refresh(SampledThread *thread, int64_t age_ns);

/* The same, as often as it takes to follow its name. */
void thread_follow_name(SampledThread *thread);

/* Reads the name, command and stack top of its process, unless they are known. */
void thread_identify_process(const SampledThread *thread);

static inline bool sched_stats_differ(const SchedStats *a, const SchedStats *b)
{
	return a->arrivals != b->arrivals || a->cpu_ns != b->cpu_ns;
}
