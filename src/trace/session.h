/* The state of one run of the tracer thread. Private to this directory. */
#pragma once

#include "trace/clock.h"
#include "trace/preempt.h"
#include "trace/procfs.h"
#include "trace/schedule.h"
#include "trace/tracer.h"

typedef struct Monitor Monitor;
typedef struct Watch Watch;

typedef struct {
	pid_t pid;
	GQueue tracees;
	uint64_t start_ticks;
	char *name;
	char *command;
	uint64_t stack_top; /* of the main thread */
	bool is_32_bit;
	Maps *maps;       /* the latest reading; NULL before the first */
	bool pinned;      /* its threads stay at their stops, for a Hold */
	bool has_arrived; /* by an exec or a fork, and the hooks are yet to hear of it */
	bool watches_for_thread, has_new_thread; /* likewise */
	GList resident_link;
	int64_t resident_bytes; /* -1 until it is read */
} Process;

typedef struct {
	GQueue turns; /* Process, the next to be read first */
	int64_t total_bytes, reported_bytes;
	int64_t read_ns;
} Resident;

/* Whether a thread was on the CPU that we took, until we took it. */
typedef enum { TURN_UNKNOWN, TURN_ITS_OWN, TURN_NOT_ITS_OWN } Turn;

/* A tick found the thread runnable, and its sample will be taken at its next stop. */
typedef struct {
	Mark first;           /* that tick */
	int64_t posted_ns;    /* when the interrupt was sent */
	int64_t displaced_ns; /* when we took the CPU that it may have been on, else NEVER */
	SchedStats stats;     /* just before the interrupt */
	bool was_stopped;
	Turn turn;
	bool was_asleep; /* so this stop is for its registers, or for --stop-all */
} Request;

/* A blocking call that we made start again; restart.h explains. */
typedef struct {
	bool active;
	int64_t deadline_ns;
} Restart;

typedef struct {
	TracedThread *thread;
	Process *process;
	pid_t tid;
	pid_t own_tid; /* in its own pid namespace; 0 until it is needed */
	ThreadFiles files;
	GList process_link;
	Watch *watch; /* its perf_event feeds, or NULL */

	/* Sampling. A tracee is in one of the session's three queues, or in none once it is gone. */
	GQueue *queue;
	GList queue_link;
	GList request_link;
	Mark reported;      /* captures cover the time up to here */
	Mark seen;          /* the last tick that looked at it */
	Mark active;        /* the last tick that found that it had run */
	SchedStats stats;   /* at the last sample */
	int64_t stopped_ns; /* for its last running or runnable sample */
	int64_t reported_cpu_ns, reported_arrivals;
	bool sampled;
	bool has_woken; /* from being dormant */
	bool requested;
	Request request;
	bool interrupted; /* an interrupt is on its way, whether or not a sample still waits for it */
	bool held;        /* stopped until the end of a --stop-all tick */
	bool pinned;      /* stopped until its process's Hold ends */
	bool group_stopped;
	bool sandboxed; /* use tracee_is_sandboxed */
	int64_t held_since_ns;
	int64_t resumed_ns;  /* from its last stop, */
	uint64_t resumed_pc; /* which was here */
	int64_t short_count; /* what a transfer that was cut short returned at that stop, or 0 */

	/* The wait in which the last sample found it. */
	bool asleep;
	SleepPoint sleep;
	const char *call;
	char *object;
	FutexUse futex_use;
	Holds holds;
	uint32_t wait_serial;
	int64_t asleep_since_ns;
	SchedStats asleep_stats; /* as of then */
	bool returns_to_wait;    /* we stopped it there, and its stack is known for that wait */
	int64_t wait_arrivals;   /* up to this count, its turns on a CPU were caused by stops */
	int64_t writes_finished;
	Restart restart;

	ThreadStat stat;
	int64_t stat_ns;           /* when that was read */
	int64_t faults, faults_ns; /* a count of its page faults, and when that was */
	bool faults_often;
	bool named;
	bool wanted;
	int64_t owed_ns; /* time that it was seen running, but could not be sampled fairly */
	int cure_ticks;  /* for how many more samples skid is to be prevented */
	uint64_t thread_pointer;
	int64_t born_ns; /* before its first instruction; 0 if it was there before us */
	uint64_t last_sp;
	int64_t still_arrivals;  /* while this is its count, it is where its last sample found it */
	size_t stack_bytes;      /* that its last stop copied; 0 if that unwound it live */
	Snapshot *spare;         /* for the next such copy, with room for `stack_size`; or NULL */
	uint64_t foreign_window; /* what to copy of a stack that is not its own; 0 to unwind live */
} Tracee;

struct Session {
	const TracerOptions *options;
	atomic_int *seizing; /* the process being attached to, for the thread that waits on us */
	atomic_bool *target_suspended;
	GHashTable *tracees;   /* by tid */
	GHashTable *processes; /* by pid */
	GQueue awake;          /* looked at on every tick */
	GQueue dormant;        /* long asleep; looked at in turn */
	GQueue dozing;         /* likewise, but they have woken before, and so come first */
	GQueue requests;
	GPtrArray *restarts; /* tracees with an active Restart */
	GPtrArray *mutexes;  /* those that lately had waiters; mutexes.h explains */
	int fd_limit;
	int signal_fd;
	ThreadFiles own_files;
	bool scan_wanted; /* a SIGCHLD came since all tracees were last asked for events */
	int64_t scan_allowed_ns;

	bool sampling; /* false before the first exec of a launch */
	bool finished; /* there is nothing left to sample */
	bool leaving;  /* the tracer is about to exit */
	bool holding;  /* during a --stop-all tick */
	Schedule schedule;
	Preempter *preempter;
	double cure_failures;    /* the recent share of CPUs that could not be taken */
	int64_t unsteady_ns;     /* when a thread was last found to have slept or been preempted */
	int64_t lead_ns;         /* how much earlier than the helpers we must ask to wake */
	int64_t cost_ns;         /* CPU time spent on samples since the last tick */
	int64_t longest_copy_ns; /* likewise: the longest that one held its thread */
	GArray *round;           /* the tracees of this tick */

	CaptureBatch *batch;
	int64_t batch_due_ns;
	int64_t checkpoint_due_ns;
	int64_t counted_until_ns;
	int64_t counted_missed, counted_throttled;
	int64_t code_changed_ns; /* when a process last mapped or unmapped code */
	int64_t maps_cost_ns;    /* of the readings for this batch */
	int64_t hurry_allowed_ns;

	Monitor *monitor; /* NULL without events */
	Resident resident;
	GArray *arrivals; /* for the hooks; NULL if there are none */
	GArray *unborn;   /* ids that a parent has reported, of which some have yet to stop */
	GArray *owners;   /* for the hooks: which threads lately had which thread pointers */
	TraceOutcome outcome;
};

/* NULL if it is not traced. */
Tracee *session_find(const Session *session, pid_t tid);
Process *session_find_process(const Session *session, pid_t pid);

/* Records a thread that is already traced. `is_new` if all of its CPU time is ours to count. */
Tracee *session_add(Session *session, pid_t pid, pid_t tid, bool is_new);

/* Accounts for the rest of its time, reports `how` it went (exit or release), and frees it. */
void session_remove(Session *session, Tracee *tracee, CaptureKind how);

void session_start_sampling(Session *session);

/* Notes that the process runs a new program. */
void session_reset_process(Session *session, Process *process);

/* Reads its name, command and stack top through one of its threads, unless they are known. */
void process_identify(Process *process, pid_t tid);

/* Moves a tracee to the end of one of the session's queues, or to none with NULL. */
void tracee_move(Tracee *tracee, GQueue *queue);

/* The part of its CPU time `cpu_ns` that was not reported yet, and now counts as reported. */
int64_t tracee_take_cpu(Tracee *tracee, int64_t cpu_ns);

/* Whether it may be under seccomp. A filter can come at any time, so until then each call asks. */
bool tracee_is_sandboxed(Tracee *tracee);

void tracee_interrupt(Tracee *tracee);
void tracee_set_requested(Session *session, Tracee *tracee, bool requested);

/* Reads its stat file if the last reading is older than `age_ns`, and reports a change of name. */
void tracee_refresh(Session *session, Tracee *tracee, int64_t age_ns);
