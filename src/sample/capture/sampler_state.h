/* The state of a sampler, with its threads and processes, and the reading of their /proc files. */
#pragma once

#include "arch/tcb.h"
#include "sample/capture/schedule.h"
#include "sample/capture/source.h"

/* With up to this many awake threads, all of them are kept active. */
enum { FEW_THREADS = 16 };

struct SampledProcess {
	Process *process;
	bool is_sampled;     /* false for a child that is traced only to have its probes removed */
	TraceeOrigin origin; /* of its first thread */
	uint64_t start_ticks;
	char *name, *command;
	char *loaded_name;       /* of the program that a loader was told to run, once it is known */
	bool runs_no_loader;     /* though a thread is named like one */
	uint64_t stack_top;      /* of the main thread */
	uint64_t searched_bytes; /* in vain, for TCBs at the tops of its stacks */
	Maps *maps;              /* the latest reading; NULL before the first */
	Runtimes *runtimes;      /* the language runtimes that are in it */
	int64_t runtimes_due_ns, runtimes_period_ns; /* of the search for them; see given_name.c */
	int64_t maps_faults; /* the count of page faults just before the mappings were last checked */
	CpuTimes counted_times; /* up to which the batches have counted */
	bool has_no_memory;     /* all of its threads are exiting */
	pid_t exit_stop_tid;    /* the thread that is to stop as it exits; 0 for none */
	void **source_states;
};

/* How much of a thread's time the batches have. Only batcher.c changes it. */
typedef struct {
	TickMark until;
	SchedStats stats;      /* the thread's counts as of `until`, */
	bool has_stats;        /* if they are known */
	int64_t used_cpu_ns;   /* in all, up to `stats` */
	bool sampled;          /* a batch has had a sample of the thread */
	SchedStats gap_stats;  /* its counts when a gap began, */
	bool is_in_gap;        /* if that has not ended */
	SchedStats last_stats; /* its counts when sampling ended, */
	bool has_ended;        /* if it has */
} ReportedUsage;

/* What a thread's last samples tell of its stack. Only stack.c changes it. */
typedef struct {
	uint64_t last_sp;        /* 0 before the first */
	size_t bytes;            /* that the thread's last stop copied; 0 if there was none to copy */
	bool needs_stop;         /* that stop unwound it live, or copied several stacks */
	Snapshot *spare;         /* for the next such copy, with room for `stack_size`; or NULL */
	uint64_t foreign_window; /* what to copy of a foreign stack; 0 to unwind live */
	Tcb tcb;             /* which says where the thread's own stack is; empty until it is found */
	bool has_sought_tcb; /* it was last sought */
	uint64_t sought_pointer; /* while the tracee's thread pointer was this */
	bool has_runtime_frames; /* which only a stop gives, */
	int64_t frames_asked_ns; /* as a runtime was last asked then; 0 for never */
} StackHints;

/* Whether a thread stops as it exits. A new one does if the thread that started it did. */
typedef enum { EXIT_STOP_INHERITED, EXIT_STOP_OFF, EXIT_STOP_ON } ExitStop;

struct SampledThread {
	Sampler *sampler;
	Tracee *tracee;
	SampledProcess *process;
	TracedThread *shared;
	GQueue *queue; /* one of the sampler's; NULL if the thread cannot be sampled */
	GList link;
	guint search_position; /* one more than its index in the sampler's search_list, or 0 */

	SchedStats stats;       /* the latest reading of its counts, */
	int64_t stats_ns;       /* and when that was; 0 for never */
	ThreadStat stat;        /* the latest reading of its stat file, */
	int64_t stat_ns;        /* and when that was; 0 for never */
	int64_t last_active_ns; /* when it was last found to have run */
	char *given_name;       /* by a language runtime, or NULL, */
	int64_t given_name_ns;  /* and when that was last asked; 0 for never */
	bool renamed;           /* since its name was last added to a batch */
	bool wanted;            /* its name matches --thread */
	bool has_no_memory;
	ExitStop exit_stop;
	bool has_run;            /* a sample has found it on a CPU */
	bool has_timer;          /* the kernel's timer samples it while it runs */
	bool is_out_of_reach;    /* it runs on a CPU that we cannot preempt */
	int ring_sources;        /* the sources that may have samples of it waiting in a ring */
	int until_compute_bound; /* samples until it counts as compute-bound */
	int64_t handled_tick;    /* the last tick at which a source dealt with it */

	ReportedUsage reported;
	CpuTimes counted_times; /* as its process's, but only under --thread */
	StackHints stack;
	struct WaitSpan *wait;         /* wait_span.h */
	struct PendingSample *pending; /* observe.c */
	void **source_states;
};

/* When batches leave, and how much of the recording they have covered; see batcher.h. */
typedef struct {
	int64_t due_ns;
	int64_t counted_until_ns; /* 0 before the first batch with samples */
	int64_t counted_ticks, counted_missed, counted_throttled;
	int64_t code_changed_ns; /* when a process last mapped or unmapped code */
	int64_t maps_cost_ns;    /* of the readings for the last batch */
	int64_t refresh_allowed_ns;
} Batcher;

struct Sampler {
	const SampleOptions *options;
	TraceeSet *set;
	const SampleSource **sources; /* those that are enabled, then NULL */
	void **source_states;
	int wake_fd;  /* ends sampler_sleep; a source may replace it with an epoll set that holds it */
	bool started; /* false before the first exec of a launch */
	bool is_stopping_all; /* during a --stop-all tick */
	Schedule schedule;
	int64_t deadline_ns; /* when sampling is to end, or NEVER */
	int64_t end_ns;      /* NEVER until sampling has ended */
	int64_t gap_from_ns; /* 0 unless a gap is going on */
	StopCounters stops_before_gap;
	int64_t checkpoint_due_ns;
	int64_t delivered_cpu_ns; /* our own CPU time at the last batch */

	/* The threads, by how much they have lately run. */
	GQueue unpolled;        /* not polled yet */
	GQueue active;          /* every tick searches the CPUs for these */
	GQueue light;           /* they run little, so a tick searches for only some of them */
	GPtrArray *search_list; /* the light threads that have no kernel timer */
	GQueue dormant;         /* long asleep, and only checked in rotation for having run */

	int64_t polls_due_ns; /* of the current tick; NEVER once they are done */
	int64_t poll_ns;      /* the moment that the polls stand for, a little before they are made */
	int64_t serviced_ns;  /* when sampler_service_stops last handled stops */
	/* What the kernel has taken from the target on our behalf, for the next batch. It cannot be
	 * measured from outside, and is estimated in units of what it costs to set a timer. */
	int64_t kernel_taken_ns, timer_cost_ns;
	int search_ticks; /* the ticks that the next search of the CPUs stands for; 0 for no search */
	int64_t work_ns;  /* when a thread that needs a search was last seen at work */
	int64_t last_tick_ns;
	guint online_cpus;
	bool is_saturated; /* no CPU is to spare, so all our work comes out of the target's */
	int64_t idle_ns, idle_read_ns; /* our CPUs' idle time, by which that was last judged */
	/* What the next tick is to be charged: CPU time, and the longest that it delayed the target. */
	int64_t cost_ns, delay_ns;
	TickMark charged; /* our CPU time, as last read to check such a charge */

	CaptureBatch *batch; /* that is being filled */
	Batcher batcher;
	struct TickTimer *tick_timer;
	GPtrArray *mutexes;
};

/* These give NULL for what is not traced. */
SampledThread *sampler_find_thread(const Sampler *sampler, pid_t tid);
SampledProcess *sampler_find_process(const Sampler *sampler, pid_t pid);

/* The thread of a link in Process.tracees. */
static inline SampledThread *thread_at(const GList *link)
{
	return ((const Tracee *)link->data)->data;
}

/* Moves a thread to the end of one of the sampler's queues, or to none with NULL. */
void thread_move(SampledThread *thread, GQueue *queue);

/* For a thread that has just run: makes it active, if it is light or dormant. */
void thread_activate(SampledThread *thread);

/* For long work: now and then handles stops, so that their threads are not kept waiting. */
void sampler_service_stops(Sampler *sampler);

/* Visits up to `most` threads of a queue, until `end_ns`, and handles stops meanwhile. `visit` must
 * move its thread from the head of the queue. */
void sampler_visit_queue(Sampler *sampler, GQueue *queue, guint most, int64_t end_ns,
                         void (*visit)(SampledThread *thread));

/* Whether more threads are active than a tick can search cheaply. */
static inline bool sampler_has_many_active(const Sampler *sampler)
{
	enum { ACTIVE_MOST = 48 };

	return sampler->active.length > ACTIVE_MOST;
}

/* Updates the thread's `stats`. False if it is gone, or /proc hides it. */
bool thread_read_stats(SampledThread *thread);

/* Reads the thread's stat file, unless that was done within `age_ns`, and notes a new name. */
void thread_refresh(SampledThread *thread, int64_t age_ns);

/* For when either of the thread's names has changed. */
void thread_note_rename(SampledThread *thread);

/* As thread_refresh, as often as it takes to follow the thread's name. */
void thread_follow_name(SampledThread *thread);

/* At a stop: looks again at a thread that is still named after its loader. */
void thread_follow_loader(SampledThread *thread);

/* Reads the name, command and stack top of the thread's process, unless they are known. */
void thread_identify_process(const SampledThread *thread);

static inline bool sched_stats_differ(const SchedStats *a, const SchedStats *b)
{
	return a->timeslices != b->timeslices || a->cpu_ns != b->cpu_ns;
}
