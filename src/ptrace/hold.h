/* Keeps a process's threads still while its code is changed, and has one of them make system calls.
 * None of this may be called from within the listener. */
#pragma once

#include "ptrace/cave.h"

typedef struct {
	pid_t tid;
	uint64_t pc, sp;
	bool stopped;            /* else it is asleep in the kernel, and cannot be changed */
	bool may_wake;           /* and nothing keeps it from going on: see hold_is_intact() */
	uint64_t thread_pointer; /* if it is stopped */
	int64_t turns;           /* private */
} HeldThread;

/* Each stops the running threads. None stops a sleeper whose transfer that would cut short, unless
 * no other thread can make system calls. */
typedef enum {
	HOLD_RUNNERS, /* or one sleeper, if there are none */
	HOLD_GENTLY,  /* and sleepers, but not those that would start a long timeout anew; maybe none */
	HOLD_ALL,
} HoldReach;

typedef struct {
	TraceeSet *set;
	pid_t pid;
	GArray *threads;
	HoldReach reach;
	int memory_fd;
} Hold;

#define held_at(hold, index) (&g_array_index((hold)->threads, HeldThread, index))

/* Stops nothing yet. */
Hold *hold_new(TraceeSet *set, pid_t pid, HoldReach reach);

/* Lets the threads go on. */
void hold_free(Hold *hold);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hold, hold_free)

/* Stops the threads, and lists them anew. False if the process is gone or does not stop in time. */
bool hold_gather(Hold *hold, GError **error);

/* Lets one thread run until the next gathering. */
void hold_let_run(const Hold *hold, HeldThread *thread);

/* Gives such threads some time, and their signals. A gathering must follow. */
void hold_wait(const Hold *hold, int64_t time_ns);

/* Whether the threads that were left asleep have not run since the last gathering. */
bool hold_is_intact(const Hold *hold);

/* These change a stopped thread. */
void hold_set_pc(HeldThread *thread, uint64_t pc);
void hold_set_thread_pointer(HeldThread *thread, uint64_t pointer);

/* These also reach memory that the process itself cannot read or write. */
bool hold_read(const Hold *hold, uint64_t address, void *bytes, size_t size);
bool hold_write(const Hold *hold, uint64_t address, const void *bytes, size_t size);

/* Stops tracing a held process that has one thread. */
void hold_dismiss(Hold *hold);

/* A stopped thread that can make system calls, or NULL. */
HeldThread *hold_caller(const Hold *hold);

/* Has one of the threads make a system call, as inject_call() does. May gather. */
bool hold_call(Hold *hold, uint64_t cave, const Syscall *call, int64_t *result, GError **error);
