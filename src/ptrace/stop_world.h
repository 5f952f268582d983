/* Stop-the-world: keeps a process's threads still while its code is changed, and has one of them
 * make system calls. None of this may be called from within the listener. */
#pragma once

#include "ptrace/code_cave.h"

typedef struct {
	pid_t tid;
	uint64_t pc, sp;
	bool stopped;            /* else it is asleep in the kernel, and cannot be changed */
	bool may_wake;           /* asleep, and free to go on: see stop_world_is_intact() */
	uint64_t thread_pointer; /* if it is stopped */
	int64_t timeslices;      /* private: its count when it was listed */
} WorldThread;

/* Every scope stops the running threads. None stops a sleeper whose transfer that would cut short,
 * unless no other thread can make system calls. */
typedef enum {
	STOP_SCOPE_RUNNING, /* or one sleeper, if there are none */
	STOP_SCOPE_GENTLE,  /* and sleepers that would not start a long timeout anew; maybe no thread */
	STOP_SCOPE_ALL,
} StopScope;

typedef struct {
	TraceeSet *set;
	pid_t pid;
	GArray *threads;
	StopScope scope;
	int memory_fd;
} StopWorld;

#define stop_world_thread(world, index) (&g_array_index((world)->threads, WorldThread, index))

/* Stops nothing until stop_world_stop(). */
StopWorld *stop_world_new(TraceeSet *set, pid_t pid, StopScope scope);

/* Lets the threads go on. */
void stop_world_free(StopWorld *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StopWorld, stop_world_free)

/* Stops the threads, and lists them anew. False if the process is gone or does not stop in time. */
bool stop_world_stop(StopWorld *world, GError **error);

/* Lets one thread run until the next stop_world_stop(). */
void stop_world_let_run(const StopWorld *world, WorldThread *thread);

/* Gives the threads that were let run some time, and their signals. Stop the world again after. */
void stop_world_wait(const StopWorld *world, int64_t time_ns);

/* Whether the threads that were left asleep have not run since the last stop_world_stop(). */
bool stop_world_is_intact(const StopWorld *world);

/* These change a stopped thread. */
void stop_world_set_pc(WorldThread *thread, uint64_t pc);
void stop_world_set_thread_pointer(WorldThread *thread, uint64_t pointer);

/* These also reach memory that the process itself cannot read or write. */
bool stop_world_read(const StopWorld *world, uint64_t address, void *bytes, size_t size);
bool stop_world_write(const StopWorld *world, uint64_t address, const void *bytes, size_t size);

/* Detaches from a stopped process that has one thread. */
void stop_world_detach(StopWorld *world);

/* A stopped thread that can make system calls, or NULL. */
WorldThread *stop_world_caller(const StopWorld *world);

/* Has one of the threads make a system call, as inject_call() does. May stop the world anew. */
bool stop_world_call(StopWorld *world, uint64_t cave, const Syscall *call, int64_t *result,
                     GError **error);
