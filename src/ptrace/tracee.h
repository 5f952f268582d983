/* The threads and processes that are being traced. This directory knows nothing of samples: it
 * keeps the target unharmed, and tells a listener what happens. All of it is for one thread, since
 * the kernel takes ptrace requests only from the thread that attached. */
#pragma once

#include <stdatomic.h>

#include "os/clock.h"
#include "os/procfs.h"

typedef struct TraceeSet TraceeSet;

typedef struct {
	pid_t pid;
	GQueue tracees;
	bool is_32_bit;
	bool is_world_stopped; /* its threads stay at their stops; see stop_world.h */
	/* These keep the world stopped until the listener has dealt with the event. */
	bool has_pending_exec_or_fork, has_pending_thread;
	bool watches_for_thread;
	/* See leak_check.h. */
	int loading_calls;    /* to follow yet, in case they load the sanitizer */
	bool awaits_program;  /* it runs a loader that has yet to map the program */
	bool is_leak_checked; /* its threads are detached at their next stops */
	int64_t ignored_ns;   /* when one of its threads last took an ignored signal */
	uint64_t finisher;    /* see code_cave.h; 0 until it is needed */
	void *data;           /* the listener's */
} Process;

typedef enum {
	TRACEE_FREE,          /* running, asleep, or at a stop that we have not seen yet */
	TRACEE_INTERRUPTED,   /* likewise, but a stop that we asked for is on its way */
	TRACEE_STOPPED,       /* its stop is being handled */
	TRACEE_KEPT_STOPPED,  /* until stops_resume_kept() */
	TRACEE_WORLD_STOPPED, /* until its process's StopWorld is freed */
	TRACEE_DETACHED,      /* for a leak check, or as tracing ends */
} TraceeState;

/* The wait in which a poll last found a thread. The thread may have woken since. */
typedef struct {
	bool known; /* false once it is seen awake */
	SleepPoint point;
	SchedStats stats;
	int64_t since_ns; /* when it was first seen there */
	guint object;     /* g_str_hash() of what it waits on, or 0 */
	int64_t sleeps;   /* its voluntary context switches, once the wait has lasted, if over 0 */
	/* Under --stop-all the wait stays known when the thread is found runnable, since it may only be
	 * on its way back from our last stop. But it may as well be entering a new call. */
	bool may_be_over;
} Sleep;

/* A call that we made start again, or go on, and follow to its end; restart.h explains. */
typedef struct {
	bool active;
	bool is_shielded;
	bool is_interrupted; /* by us, in spite of that */
	bool is_outside;     /* it has yet to enter the call again; a stop before then ends nothing */
	int64_t timeout_ns, deadline_ns;
	/* At its last stop: what it had moved, and the thread's time awake. */
	int64_t count, awake_ns;
} Restart;

/* A thread's history of ignored signals; ignored_signals.h explains. */
typedef struct {
	int64_t last_ns;       /* when the thread last took one; 0 for never */
	int64_t next_call_ns;  /* no further call is followed before this time */
	uint64_t blocked;      /* the signals that we have added to its mask */
	int64_t checked_ns;    /* when those were last known to be ignored */
	uint64_t interrupters; /* those that have broken off a shielded call, */
	uint64_t broken_sp;    /* made at this place */
	bool follows_wait;     /* the wait that it was in at the attach, until that returns */
} IgnoredSignals;

/* What seccomp.h has found out about a thread's filters, valid while their number stays. */
typedef struct {
	int64_t filters; /* 0 until they have been judged */
	bool allows_socket_calls;
} SeccompVerdict;

/* A socket option that a thread was made to read, kept while one call is being repaired. */
typedef struct {
	int fd, name;
	uint8_t value[16];
} SocketAnswer;

enum { SOCKET_ANSWERS_MOST = 5 };

/* The call that the kernel resumes through restart_syscall. */
typedef struct {
	uint64_t pc, sp;
	int64_t number;
} ResumedCall;

typedef struct {
	TraceeSet *set;
	Process *process;
	pid_t tid;
	ThreadFiles files;
	GList set_link, process_link, interrupted_link;
	TraceeState state;
	bool job_stopped;
	int signal;            /* that it is stopped for, or 0 */
	bool is_followed;      /* it stops when it enters or leaves a system call */
	bool is_in_call;       /* as of its last stop */
	int64_t entered_ns;    /* when it entered that call, if it stopped there; else 0 */
	bool may_have_seccomp; /* use tracee_may_have_seccomp */
	pid_t own_tid;         /* use tracee_own_tid */
	int64_t born_ns;       /* before its first instruction; 0 if it was there before us */
	int64_t stopped_since_ns;
	uint64_t thread_pointer;     /* as of its last stop */
	Sleep sleep;                 /* set by whoever polls the thread */
	bool comes_from_polled_wait; /* `sleep`, though an injected call has run since */
	Restart restart;
	IgnoredSignals ignored;
	ResumedCall resumed;
	SeccompVerdict seccomp;
	SocketAnswer answers[SOCKET_ANSWERS_MOST];
	size_t answer_count;
	void *data; /* the listener's */
} Tracee;

typedef enum {
	STOP_SIGNAL,    /* about to be delivered */
	STOP_INTERRUPT, /* ours; also a new thread's first stop, and the end of a job-control stop */
	STOP_JOB,       /* job control */
	STOP_SYSCALL,   /* the entry or exit of a call that we follow */
	STOP_EXEC,
	STOP_SPAWN,
	STOP_EXIT, /* only after tracee_stop_at_exit() */
} StopKind;

typedef struct {
	StopKind kind;
	int signal; /* of a STOP_SIGNAL, else 0 */
	KernelRegisters registers;
	int64_t seen_ns;
} Stop;

typedef enum {
	ORIGIN_SEIZED,         /* it ran before we knew it */
	ORIGIN_THREAD,         /* it is new, and at its first stop, */
	ORIGIN_FORK,           /* and the first of its process, */
	ORIGIN_VFORK,          /* which runs in its parent's memory, */
	ORIGIN_UNWANTED_CHILD, /* or traced only because of `reports_unwanted_forks` */
} TraceeOrigin;

typedef enum {
	FATE_EXITED,   /* its files can still be read */
	FATE_REPLACED, /* by an exec in another thread; its files now show that one */
	FATE_DETACHED, /* for good */
	FATE_RELEASED, /* tracing ends */
} TraceeFate;

/* Calls a function of the set's listener. A rescue has no listener, so any may be NULL. */
#define TRACE_NOTIFY(set, function, ...)                                                           \
	((set)->listener.function ? (set)->listener.function((set)->listener.context, __VA_ARGS__)     \
	                          : (void)0)

typedef struct {
	void *context;
	void (*on_add)(void *context, Tracee *tracee, TraceeOrigin origin);
	void (*on_remove)(void *context, Tracee *tracee, TraceeFate fate);
	/* At an exec's stop: first for the thread that made the call, then for the new program's. */
	void (*on_end_program)(void *context, Tracee *tracee);
	void (*on_begin_program)(void *context, Tracee *tracee);
	/* Where a sample is taken. The thread is stopped, so be brief. True keeps it stopped. */
	bool (*on_stop)(void *context, Tracee *tracee, const Stop *stop);
	void (*on_before_resume)(void *context, Tracee *tracee);
	/* Once the thread has been resumed or kept stopped: for work that can wait. */
	void (*on_after_stop)(void *context, Tracee *tracee, const Stop *stop);
	void (*on_warning)(void *context, const char *text); /* static, for the user */
	/* The size of the instruction at `pc`, if its fault is to be skipped; else 0. */
	size_t (*own_fault)(void *context, const Tracee *tracee, uint64_t pc);
} TraceListener;

typedef struct {
	pid_t pid;
	pid_t own_pid;               /* cgattach's, which need not be the tracer's */
	bool launched;               /* so tracing ends when it does, even if its children run on */
	bool children;               /* they are traced too */
	bool reports_unwanted_forks; /* without `children`, the listener still gets each forked child */
	int wake_fd;                 /* an eventfd, signalled when a launched command is suspended */
	/* For other threads to read. */
	atomic_int *seizing; /* the process being attached to, or 0 */
	atomic_bool *suspended;
} TraceTarget;

/* A run of LeakSanitizer's checker on the process `pid`; leak_check.h explains. */
typedef struct {
	pid_t pid, checker;
	bool checker_runs;
} LeakCheck;

typedef struct {
	bool target_ended;
	int wait_status;   /* as from waitpid, if it ended. A child of ours has then been reaped. */
	bool had_children; /* that were not traced */
} TraceOutcome;

typedef struct {
	int64_t stops, stopped_ns, stopped_max_ns, short_transfers;
} StopCounters;

struct TraceeSet {
	TraceTarget target;
	TraceListener listener;
	GHashTable *tracees;   /* by tid */
	GHashTable *processes; /* by pid */
	GQueue all;            /* Tracee; unlike a table, valid at any lock, for a rescue */
	GQueue interrupted;
	GPtrArray *kept_stopped;
	GPtrArray *restarts;     /* tracees with an active Restart */
	GArray *unseen_children; /* ids that a parent has reported, of which some have yet to stop */
	GArray *leak_checks;     /* LeakCheck */
	int fd_limit;            /* descriptors from here on are not kept open */
	int signal_fd;           /* for SIGCHLD, which must be blocked in every thread */
	bool scan_wanted;        /* a SIGCHLD came since all tracees were last asked for stops */
	int64_t scan_allowed_ns;
	bool finished; /* there is nothing left to trace */
	bool leaving;  /* the tracing thread is about to exit */
	bool draining; /* and only handles the last stops */
	SeccompVerdict own_seccomp;
	StopCounters counters;
	TraceOutcome outcome;
};

TraceeSet *tracee_set_new(TraceTarget target, TraceListener listener);

/* Forgets every tracee. The kernel lets them go when the calling thread exits. */
void tracee_set_release(TraceeSet *set);
void tracee_set_free(TraceeSet *set);

void tracee_set_warn(const TraceeSet *set, const char *text);

/* Sleeps until a SIGCHLD is pending, or until `until_ns`. */
void tracee_set_wait(const TraceeSet *set, int64_t until_ns);

/* The same, and takes the signal, for a caller that looks for its stop by itself. */
void tracee_set_await(TraceeSet *set, int64_t until_ns);

/* NULL if the thread or process is not traced. */
Tracee *tracee_find(const TraceeSet *set, pid_t tid);
Process *process_find(const TraceeSet *set, pid_t pid);

/* Has the kernel trace a thread for us, without waking it. Sets errno on failure. */
bool tracee_seize(const TraceeSet *set, pid_t tid);

/* Records a thread that the kernel already traces for us. */
Tracee *tracee_add(TraceeSet *set, pid_t pid, pid_t tid, TraceeOrigin origin);

/* Frees the tracee, and its process with its last thread. */
void tracee_remove(Tracee *tracee, TraceeFate fate);

/* The same, and detaches the thread, which must be stopped. */
void tracee_detach(Tracee *tracee);

void tracee_set_state(Tracee *tracee, TraceeState state);

/* Asks the thread to stop. The stop that comes may have another reason. A shielded call is not
 * broken off: the stop then comes when it returns. */
void tracee_interrupt(Tracee *tracee);

/* The same, even in a shielded call. */
void tracee_interrupt_at_once(Tracee *tracee);

/* The thread must be in a ptrace stop, and need not have a Tracee yet. */
bool tracee_read_registers(pid_t tid, KernelRegisters *registers);
bool tracee_write_registers(pid_t tid, const KernelRegisters *registers);

/* Whether we keep the thread stopped, or have detached from it: then it cannot be interrupted. */
bool tracee_is_kept_or_detached(const Tracee *tracee);

/* For a stopped tracee: has it stop once more as it exits, while its memory is still there. The
 * threads and children that it starts inherit that. False if it cannot be changed just now. */
bool tracee_stop_at_exit(const Tracee *tracee, bool wanted);

/* At that stop: whether the whole process is ending. Also true of a thread that another's exec or
 * seccomp has killed. */
bool tracee_exits_with_process(const Tracee *tracee, const Stop *stop);

/* A filter can come at any time, so each call reads /proc until one is found. */
bool tracee_may_have_seccomp(Tracee *tracee);

/* The thread's id in its own pid namespace. */
pid_t tracee_own_tid(Tracee *tracee);
