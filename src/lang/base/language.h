/* What cgattach asks of each language runtime that it can read. A runtime is read only through its
 * process's memory, and nothing that comes back is trusted. Any operation but the first three may
 * be NULL. */
#pragma once

#include "lang/base/compiler.h"
#include "lang/base/gc.h"
#include "lang/base/task.h"
#include "module/runtime/copy_guide.h"
#include "module/runtime/task_layout.h"

/* A process in which a runtime is sought. */
typedef struct {
	ModuleSet *modules;
	const Maps *maps; /* its latest reading; memory is read through the thread of that */
	GPtrArray *notes; /* takes warnings for the user, as strings that are never freed */
} RuntimeHost;

/* A thread that stands still while a sample of it is taken. */
typedef struct {
	pid_t tid;
	pid_t own_tid;              /* in its own namespace */
	uint64_t thread_pointer;    /* 0 if it is not known */
	const Registers *registers; /* of a sleeper, only those that /proc shows */
	const Snapshot *snapshot;   /* NULL if the thread was unwound live */
	const Maps *maps;
	bool is_stopped; /* else it sleeps, and the sample is dropped if it proves to have woken */
	bool is_in_call; /* a system call */
	const CallChain *chain; /* if it was unwound live; else NULL */
} StillThread;

/* The lock that a thread must hold to run the language's code, such as Python's GIL. */
typedef struct {
	uint64_t address;   /* 0 for none */
	uint64_t handovers; /* changes whenever it passes to another thread */
} GlobalLock;

typedef struct {
	/* Whether a program or library holds the runtime. Asked once of each module, on the tracer's
	 * thread, so it must be quick. */
	bool (*is_in)(Module *module);

	/* Returns the state of the runtime in a process that has `code` of such a module mapped. The
	 * runtime may not have started yet. NULL, perhaps with a note, if it cannot be read. */
	void *(*open)(const RuntimeHost *host, const CodeMapping *code);
	void (*close)(void *state); /* on any thread */

	/* On the tracer's thread, after each reading of the mappings, the first too. */
	void (*follow_maps)(void *state, const RuntimeHost *host);

	/* Just before a thread's stack is copied, for a runtime that switches it between several.
	 * False if it does not know the thread. */
	bool (*find_stacks)(void *state, const StillThread *thread, ThreadStacks *stacks);

	/* On the tracer's thread, and at the target's cost: copies what the thread's stack alone does
	 * not tell. NULL if there is nothing to copy. */
	void *(*capture)(void *state, const StillThread *thread);
	void (*free_capture)(void *captured);

	/* These shorten a stop, on the same thread. The first comes just before some interrupts, to
	 * warm the caches. The second follows each `capture` that gave something, as soon as the thread
	 * may run again, unless the sample is dropped. */
	void (*prepare)(void *state, pid_t tid, uint64_t thread_pointer);
	void (*finish_capture)(void *state, void *captured);

	/* Whether a thread, which may be running, has frames that only `capture` can give. The kernel's
	 * timer then does not sample it. */
	bool (*needs_stops)(void *state, pid_t tid, uint64_t thread_pointer);

	/* On the collector's thread, or with a `compiler` on any one at a time: puts the language's
	 * frames into the unwound chain of a sample, and marks those that they replace. `captured` is
	 * NULL if the sample has none. */
	void (*weave)(void *state, const void *captured, CallChain *chain);
	bool weaves_from_memory; /* so a process that exits is kept until its samples are woven */

	/* For probes: how the language's functions are found, or else why they can have none. */
	const Compiler *compiler;
	const char *probe_refusal;

	/* On the collector's thread, for the woven chain of a thread in a futex: the part of the
	 * language's library that waits there, such as "Queue.get", or NULL. It lives as long as the
	 * chain's modules. */
	const char *(*name_wait)(void *state, const CallChain *chain);

	/* These are for the tracer's thread, and read through thread `tid`, which need not stand still.
	 * The first gives the lock that a futex is a part of, the second the address of the lock that
	 * the thread holds, and the third a copy of what the program calls the thread. */
	GlobalLock (*find_awaited_lock)(void *state, pid_t tid, uint64_t futex);
	uint64_t (*find_held_lock)(void *state, pid_t tid, uint64_t thread_pointer);
	char *(*name_thread)(void *state, pid_t tid, uint64_t thread_pointer);

	/* For --alloc, on the tracer's thread, while the target runs. Names the type of one
	 * of its collector's blocks, which agent/shm_heap.h describes; gives NULL if that is no type
	 * of this language's. Memory is read through `tid`. */
	char *(*name_type)(pid_t tid, uint64_t type);

	/* For probes, on the tracer's thread. The first says how the agent finds the running task. The
	 * second says whether threads read an address so as to fault when the runtime wants them to
	 * wait, in a signal handler that does not care where they are. */
	TaskLayout (*find_task_layout)(void *state, pid_t tid, const Maps *maps);
	bool (*is_safepoint)(pid_t tid, const Maps *maps, uint64_t address);

	const GcOperations *gc;  /* for its garbage collector */
	const TaskReader *tasks; /* for its goroutines or the like */

	/* Likewise, for frames that the agent must copy at an allocation: what it should go by now, and
	 * what `capture` would have given at the moment of a copy. */
	CopyGuide (*guide_copies)(void *state, pid_t tid);
	void *(*read_copy)(void *state, pid_t tid, ByteReader copy);
} Language;
