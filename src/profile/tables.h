/* The tables of a profile: dictionaries that only grow, and samples that refer to them. An id is an
 * index into a table's array. schema.h says how each member is saved, checked and merged. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "profile/heap_rows.h"
#include "profile/layer.h"
#include "profile/metric.h"

/* The most that any time, size or count may be. As nanoseconds it is 73 years, and the sum of two
 * cannot overflow. */
#define PROFILE_AMOUNT_MAX (INT64_C(1) << 61)

/* In an order in which a table refers only to itself and to those before it. */
typedef enum {
	TABLE_COUNTERS,
	TABLE_PROPERTIES,
	TABLE_NOTES,
	TABLE_MODULES,
	TABLE_FILES,
	TABLE_FUNCTIONS,
	TABLE_CODE,
	TABLE_LABELS,
	TABLE_LOCATIONS,
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_PROCESSES,
	TABLE_THREADS,
	TABLE_WAITS,
	TABLE_HOLDS,
	TABLE_SAMPLES,
	TABLE_PROBES,
	TABLE_VISITS,
	TABLE_SPANS,
	TABLE_EVENTS,
	TABLE_ALLOCATIONS,
	TABLE_SIZES,
	TABLE_HEAP_SITES,
	TABLE_GAUGES,
	TABLE_COLLECTIONS,
	TABLE_TASK_WAITS,
	TABLE_COUNT,
} TableId;

/* Entries that every profile starts with. */
enum {
	NO_MODULE = 0,
	NO_FILE = 0,
	NO_WAIT = 0,
	NO_HOLD = 0,
	FUNCTION_UNNAMED = 0,    /* "[unnamed]": stands in for a location that has no frames yet */
	FUNCTION_INCOMPLETE = 1, /* "[incomplete]" */
	LOCATION_INCOMPLETE = 0, /* the outermost location of every stack that was not finished */
	STACK_EMPTY = 0,         /* the parent of outermost locations; no sample has it */
};

typedef struct {
	const char *path;
	const char *name;     /* the base name of `path`, and so not saved */
	const char *build_id; /* hexadecimal, or "" */
	const char *symbols;  /* what names were found, such as "DWARF"; "" until it is known */
	const char *advice;   /* how to get what is missing, or "" */
	/* A module of a language, such as Julia's Base, has functions but no code: theirs lies in files
	 * and in generated code. Its path is the runtime's, a slash and its name, as "[julia]/Base" is.
	 * The bare "[julia]" has what belongs to none. */
	bool is_of_language;
} ProfileModule;

/* A source file. Set its members before the profile is next saved or mirrored. */
typedef struct {
	const char *path;
	GBytes *text; /* the source as it was when recorded, or NULL */
	bool stale;   /* the file was newer than the module built from it, and no MD5 vouched for it */
	bool differs; /* there is no text because the file that was found is not the compiled one */
	const char *md5;      /* from the debug information, in hexadecimal; or "" */
	const char *found_at; /* where the text was, if not at `path`; or "" */
} ProfileFile;

typedef struct {
	const char *name; /* demangled, in full */
	uint32_t module;
	uint32_t file; /* where it is declared */
	uint32_t line;
} ProfileFunction;

enum { CODE_MAX_BYTES = 1 << 20 };

/* A contiguous piece of a function in which a sample landed. */
typedef struct {
	uint32_t function;
	uint64_t address;
	GBytes *bytes;
	GBytes *lines;   /* as line_map_encode gives them, or NULL */
	uint32_t module; /* its function's, unless that is merged from several builds */
} ProfileCode;

/* A symbol that saved code starts in, calls or jumps to. */
typedef struct {
	uint64_t address;
	uint32_t size;
	uint32_t module;
	const char *name;   /* demangled, in full */
	const char *suffix; /* of a part or clone, such as ".cold"; or "" */
} ProfileLabel;

typedef struct {
	uint32_t function;
	uint32_t file;
	uint32_t line; /* 0 if unknown */
} ProfileFrame;

/* A code address. Its frames run from the innermost inlined function to the real one. In the kernel
 * the address is a stand-in, which docs/format.md describes. */
typedef struct {
	uint64_t address; /* link-time; for a caller, the last byte of the call */
	uint32_t module;
	uint32_t first_frame;
	uint32_t frame_count; /* 0 until it is named, and for good if the recorder was killed first */
} ProfileLocation;

/* A parent's id is always lower than its child's. */
typedef struct {
	uint32_t parent;
	uint32_t location;
	Layer layer; /* of its innermost frames, those of `location` */
} ProfileStack;

typedef struct {
	int32_t pid;
	const char *name;    /* of the last program that it ran */
	const char *command; /* its command line */
} ProfileProcess;

typedef struct {
	uint32_t process;
	int32_t tid;
	const char *name;
	const char *kernel_name; /* if `name` is a language runtime's, else "" */
} ProfileThread;

#define FUTEX_CALL "futex"

/* What a futex is used for, where that could be proved. */
typedef enum {
	ROLE_UNKNOWN,
	ROLE_MUTEX,
	ROLE_JOIN,
	ROLE_GIL,  /* one entry stands for all the futexes in it */
	ROLE_SYNC, /* a language's queue, event or lock; one entry stands for all of one kind */
	ROLE_CHANNEL,
	ROLE_COUNT
} WaitRole;

static inline bool role_has_holder(WaitRole role)
{
	return role == ROLE_MUTEX || role == ROLE_GIL;
}

/* Where in the kernel a sample found its thread. Each futex has an entry of its own. */
typedef struct {
	const char *call;   /* a system call, "(page fault)", "(stopped)", "(frozen)" or "(exiting)" */
	const char *object; /* a descriptor's name, a futex's address as 0x…, or "" */
	const char *symbol; /* a futex's variable, a socket's addresses, or ""; it may come late */
	int32_t pid;        /* of a futex's process, else 0 */
	WaitRole role;
} ProfileWait;

/* A linked list of the mutexes that a thread holds. `rest` is always a lower id. */
typedef struct {
	uint32_t rest;
	uint32_t wait;
} ProfileHold;

/* One byte, to keep a sample small: every analysis reads all of them. */
typedef enum __attribute__((packed)) {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_BLOCKED,
	STATE_COUNT
} ThreadState;

/* `count` equal samples of one thread in a row. A thread's rows are in the order of `time_ns`, but
 * may overlap a little or leave small gaps. Costs are the times, never `count` times the interval:
 * a sample can weigh nothing, or many intervals. */
typedef struct {
	int64_t time_ns; /* from the start of the recording; the row covers the next `wall_ns` */
	int64_t wall_ns;
	int64_t cpu_ns; /* 0 unless running */
	uint32_t count; /* 0 for time that the kernel counted, under a neighbouring sample's stack */
	uint32_t thread;
	uint32_t stack;
	uint32_t wait; /* may be set in any state: a thread can run inside a call */
	ThreadState state;
	bool woke; /* of a blocked row: the thread has run since its last row, so this is a new wait */
	bool is_task;   /* it was made from a ProfileTaskWait, and is no thread's time; never saved */
	uint32_t holds; /* the mutexes that the thread held, of those that lately had sleepers */
} ProfileSample;

/* The time for which a process's tasks, such as goroutines, waited at one place, within the
 * `window_ns` from `time_ns` on. Many can wait at once. Their `thread` has no samples. */
typedef struct {
	int64_t time_ns, window_ns;
	int64_t wall_ns;
	uint32_t count, thread, stack, wait;
} ProfileTaskWait;

/* One task, for `dump`. */
typedef struct {
	const char *noun, *state; /* "goroutine", "chan receive" */
	uint64_t id;
	int64_t waited_ns; /* at least */
	uint32_t process;
	int32_t tid;    /* of the thread that has it, or 0 */
	uint32_t stack; /* STACK_EMPTY if it cannot be read */
	uint32_t wait;
	uint32_t creator; /* the location that started it, or 0 */
	bool is_system;   /* the runtime's own */
} ListedTask;

/* What a probe does. Every bit implies PROBE_COUNTS. */
enum { PROBE_COUNTS = 1, PROBE_TIMES = 2, PROBE_LINES = 4, PROBE_FRAMES = 8 };

/* `count` timed calls took from `low_ns` up to, but not including, `high_ns`. */
typedef struct {
	int64_t low_ns, high_ns, count;
} ProfileBin;

/* The timed calls of a probe. Times are wall time, less the probes' own cost. */
typedef struct {
	int64_t calls;        /* those that were seen to end: not all, after an exception or longjmp */
	int64_t tail_calls;   /* those of them that ended in a jump to a callee that is left out */
	int64_t sum_ns;       /* of their durations */
	int64_t inclusive_ns; /* the same, but once however deep it recurses */
	int64_t exclusive_ns; /* without the timed calls inside */
	int64_t min_ns, max_ns;
} ProfileTiming;

/* An entry point that a pattern matched, over all threads and processes. A function has several if
 * the compiler cloned it. Its figures only grow, and have no time or thread. */
typedef struct {
	const char *name; /* of its symbol, demangled */
	uint32_t module;
	uint64_t address;
	/* Its last frame is the function, once that is named. LOCATION_INCOMPLETE until the first call,
	 * and for good for a piece of a function (f.part.0), whose calls are not the function's. */
	uint32_t location;
	uint32_t asked, done; /* PROBE_ bits; with none done it was skipped, and has no figures */
	const char *reason;   /* why less was done than asked, or "" */
	bool active;          /* the probe is in place now, or was when the recording ended */
	bool partial;         /* it was not in place for all of the time that has samples */
	bool inlined;         /* debug information shows inlined copies, which are not counted */
	int64_t calls;
	int64_t gap_calls; /* those that began while sampling waited for probes to be placed */
	ProfileTiming timing;
	GArray *bins; /* ProfileBin, rising; NULL if no call was timed */
} ProfileProbe;

/* A line of a probe's own function that has code. Inlined code is on the line of its call. */
typedef struct {
	uint32_t probe, file, line;
	int64_t count;
	int64_t gap_count; /* as a probe's gap_calls */
} ProfileVisits;

typedef enum { SPAN_CALL, SPAN_FRAME, SPAN_KIND_COUNT } SpanKind;

/* A slow call of a timed function, or the time from one call of --frame's to its thread's next.
 * Spans are in the order in which they ended. */
typedef struct {
	int64_t time_ns, duration_ns;
	uint32_t probe;
	uint32_t thread; /* NO_THREAD if it is not known */
	SpanKind kind;
} ProfileSpan;

#define NO_THREAD UINT32_MAX

/* `count` samples of one stack, taken within some milliseconds, that stand for `amount` events. */
typedef struct {
	int64_t time_ns, amount;
	uint32_t count, thread, stack;
	Metric metric;
} ProfileEvent;

typedef enum { GAUGE_RESIDENT, GAUGE_LIVE, GAUGE_KIND_COUNT } GaugeKind;

/* Bytes of memory in all processes, from this time until the next gauge of its kind. */
typedef struct {
	int64_t time_ns, value;
	GaugeKind kind;
} ProfileGauge;

/* `count` garbage collections of a process, which ended within the `window_ns` up to `time_ns`. */
typedef struct {
	int64_t time_ns, window_ns;
	int64_t count;
	int64_t paused_ns;                         /* the sum of their pauses */
	int64_t longest_least_ns, longest_most_ns; /* equal if the longest of those is known */
	uint32_t process;
	bool is_timed;   /* by the runtime; otherwise `paused_ns` is estimated from samples */
	bool is_partial; /* the runtime does not count every pause, so `count` is a lower bound */
} ProfileCollections;

/* How the recording went. Paused time is in none of these. */
typedef struct {
	int64_t started_us; /* Unix time */
	int64_t offset_ns;  /* where this file starts in a rotated recording, else 0 */
	int64_t duration_ns;
	int64_t interval_ns; /* as asked for */
	int64_t ticks;       /* taken; ticks / duration is the rate reached */
	int64_t missed_ticks;
	int64_t throttled_ticks; /* those of the missed that were left out to limit the load */
	int64_t stops;
	int64_t stopped_ns; /* for which threads were stopped, summed over the stops */
	int64_t stopped_max_ns;
	int64_t taken_ns;            /* what sampling took from the target's threads */
	int64_t user_ns;             /* this and the next are the kernel's split of the CPU time, */
	int64_t system_ns;           /* and are both 0 if that is not known */
	int64_t unsampled_cpu_ns;    /* CPU time measured in threads that no sample caught running */
	int64_t unseen_cpu_ns;       /* CPU time while no sample could be taken; nearby ones carry it */
	int64_t skid_samples;        /* running samples that may have slid to a system call or fault */
	int64_t short_transfers;     /* blocking transfers that a stop may have cut short */
	int64_t probe_cost_ps;       /* picoseconds that were subtracted from each timed call */
	int64_t lost_spans;          /* spans that came faster than they were read */
	int64_t tracks;              /* TRACKS_ bits */
	int64_t alloc_interval;      /* the mean bytes between recorded stacks, at most; 0 for all */
	int64_t lost_stacks;         /* of allocations, that came faster than they were read */
	int64_t heap_gaps;           /* unless 0, some allocations or frees are in no total */
	int64_t gc_bytes, gc_blocks; /* allocated by garbage collectors, whose frees are not seen */
	int64_t gc_grown_bytes;      /* gained in place by D's blocks, and in no other figure */
	int64_t lost_events;         /* samples of events that came faster than they were read */
	/* With TRACKS_FREES, and exact. */
	int64_t frees;         /* of blocks that were seen to be allocated */
	int64_t foreign_frees; /* of others */
	int64_t live_bytes, live_blocks, short_lived;
	int64_t peak_bytes, peak_ns;
	int64_t has_gc;   /* 1 if garbage collectors were looked for, which release 0.1.0 did not do */
	int64_t finished; /* 0 while recording, and if the recorder was killed */
	/* How many recordings the profile sums; 0 for a plain one. A merged profile has no time order,
	 * no process or thread ids and no holds, and may have several locations at one address. */
	int64_t merged;
	int64_t unmatched; /* 1 if the recording failed because a probe's pattern matched nothing */
} ProfileCounters;

static inline bool counters_have_cpu_split(const ProfileCounters *counters)
{
	return counters->user_ns > 0 || counters->system_ns > 0;
}

/* Release 0.1.0 recorded neither that split nor `taken_ns`, so a 0 in its files means nothing. */
static inline bool counters_have_time_taken(const ProfileCounters *counters)
{
	return counters->taken_ns > 0 || counters_have_cpu_split(counters);
}

/* It has no lock of its own. */
typedef struct {
	ProfileCounters counters;
	const char *command;    /* the target's command line */
	const char *mode;       /* such as "snapshot" or "live, stop-all" */
	const char *ending;     /* such as "exited with status 0"; "" if the target ran on */
	const char *recordings; /* a fingerprint of each merged recording, with spaces between */
	const char *uncounted;  /* the heaps whose allocations were not seen, with "; " between */
	GPtrArray *notes;       /* const char *: warnings and hints for whoever reads the profile */

	GArray *modules, *files, *functions, *code, *labels, *frames, *locations, *stacks;
	GArray *processes, *threads, *waits, *holds, *samples, *task_waits;
	GArray *probes, *visits, *spans, *events, *allocations, *heap_sites, *gauges, *collections;
	ProfileSizes sizes[SIZE_CLASSES];

	/* Counts changes to entries already added: module symbols, thread and process names, waits. */
	uint64_t revision;
	GArray *listed_tasks;  /* ListedTask; never saved */
	GArray *renamed;       /* uint32_t: the locations whose only frame was replaced, in turn */
	GArray *relocated;     /* uint32_t: the stacks whose location was replaced, in turn */
	GStringChunk *strings; /* for profile_string() */
	GHashTable *ids[TABLE_COUNT]; /* key tables, for profile_id_for() */
} Profile;
