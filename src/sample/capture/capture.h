/* What the sampler delivers to the collector: batches of captures, which are not yet unwound. */
#pragma once

#include <stdatomic.h>

#include "lang/runtimes.h"
#include "os/procfs.h"
#include "profile/profile.h"
#include "sample/capture/observation.h"

/* What the tracer and the collector share of a thread. Reference-counted. */
typedef struct {
	pid_t pid;
	pid_t tid;
	/* Set by the unwinder: the thread's stack went beyond a copy, or a wait needs all registers. */
	atomic_bool overruns_snapshots, overruns_ring;
	atomic_uint wait_needing_stop; /* a Capture's wait_serial */
	/* Counts snapshots down from an overrun. Another overrun before 0 sets overruns_snapshots. */
	int recent_overrun;
	int overrun_debt; /* rises with the timer's overruns, and falls with its other samples */
	/* Counts the timer's samples down from one that ended with CHAIN_NEEDS_TASK. */
	atomic_int lacked_callers;
} TracedThread;

typedef enum {
	CAPTURE_NAME,        /* comes before a thread's first sample, and when a name changes */
	CAPTURE_OBSERVATION, /* made at a tick */
	CAPTURE_TIMER,       /* an observation that the kernel's timer made, with a stack of its own */
	CAPTURE_EVENT_STACK, /* of an event or an allocation */
	CAPTURE_COLLECTIONS, /* of the garbage collector of the thread's process */
	CAPTURE_TASKS,       /* likewise, of its goroutines */
	CAPTURE_EXIT,        /* the thread is gone, and its id may be reused */
	CAPTURE_RELEASE,     /* tracing ends, and the thread runs on */
} CaptureKind;

enum { HELD_MUTEXES_MOST = 4 };

/* The mutexes that a thread holds, of those on which others have lately slept. */
typedef struct {
	uint64_t futexes[HELD_MUTEXES_MOST]; /* their addresses, then zeros */
	uint64_t gil;                        /* the address of a runtime's GlobalLock, or 0 */
} HeldMutexes;

/* Where in the kernel a thread is, and what it holds. */
typedef struct {
	const char *call; /* not owned; NULL outside the kernel */
	char *object;
	WaitRole role;
	GlobalLock gil; /* with ROLE_GIL */
	HeldMutexes holds;
} CallContext;

typedef struct {
	CaptureKind kind;
	TracedThread *thread;
	Observation observation; /* times are of CLOCK_MONOTONIC; an end has only its usage */

	/* With neither snapshot nor chain, the stack is that of the thread's last observation. */
	Snapshot *snapshot;
	CallChain *chain;
	MapsSpan chain_maps;     /* what the chain was found with */
	RuntimeSample *runtimes; /* what the process's language runtimes add to the stack; or NULL */
	GArray *kernel_frames;   /* uint64_t, innermost first, with 0 for unknown ones; or NULL */
	bool may_overrun_ring;   /* a CAPTURE_TIMER, of a stack whose top is not known */
	CallContext context;
	uint32_t wait_serial; /* of a snapshot taken without a stop, else 0 */
	bool woke;            /* the thread is in another wait than at its last sample */

	/* CAPTURE_EVENT_STACK, with a snapshot. Only an event has an amount and a count. */
	int64_t time_ns;
	Metric event;
	int64_t amount;
	uint32_t count;

	ProfileCollections *collections; /* CAPTURE_COLLECTIONS; its time is of CLOCK_MONOTONIC */
	GArray *tasks;                   /* CAPTURE_TASKS, with `chain_maps`: TaskSample */

	/* CAPTURE_NAME. Start times tell apart the holders of a reused id. */
	char *name, *given_name; /* the kernel's, and a language runtime's or NULL */
	char *process_name;
	char *command;
	uint64_t start_ticks;
	uint64_t process_start_ticks;
} Capture;

typedef struct {
	GArray *captures;         /* Capture; owns what they point to */
	GArray *resident;         /* ProfileGauge: the total of the traced processes, at each change */
	ProfileCounters counters; /* those of sampling, for the time since the last batch */
	CpuTimes cpu_times; /* likewise; only their ratio counts, since the kernel's tick is coarse */
	int64_t end_ns;     /* CLOCK_MONOTONIC */
	size_t bytes;
	bool is_checkpoint; /* a checkpoint: it has every thread's time up to `end_ns` */
	GPtrArray *notes;   /* static warnings for the user */
	void *extra;        /* the probes' Readings, or NULL; freed with the batch */
	GDestroyNotify free_extra;
} CaptureBatch;

/* Once the capture's snapshot is unwound: tells the sampler how to take better ones. */
void capture_note_unwound(const Capture *capture);

/* Frees the snapshot or the chain, and what goes with it. */
void capture_drop_stack(Capture *capture);

CaptureBatch *capture_batch_new(void);
void capture_batch_free(CaptureBatch *batch);
